#include "analysis/compare/spreading.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/mapped.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// Logs do not say which runs were on the fabric together, so the cause's share is assumed. It is high where
/// nothing but pauses holds senders back, and the runs show both a slow receiver and bystanders.
constexpr double kShareOfShownPauses = 0.6;
constexpr double kShareOfPossiblePauses = 0.15;
/// Pauses hold a bystander to the receiver's rate and no lower. This allows for noise.
constexpr double kLeastOfReceiversRate = 0.85;

bool has_any_of(const std::vector<std::string>& names, const std::vector<std::string>& wanted) {
  return std::ranges::find_first_of(names, wanted) != names.end();
}

class SpreadingSearch {
 public:
  SpreadingSearch(const FabricSpec& fabric, const CabledHosts& cabled, Comparison& result)
      : lossless_(!fabric.congestion_control), cabled_(cabled), result_(result) {}

  void run(const Suspects& suspects) {
    // They come slowest first.
    const auto slowest = std::ranges::find_if(suspects.sets, [&](const SlowRuns& each) {
      return !each.hosts.empty() && !each.of_leaves && is_networked(each.runs) && !was_fast(each);
    });
    if (slowest != suspects.sets.end()) receiver_ = &*slowest;
    if (receiver_ == nullptr && !lossless_) return;
    std::size_t explained = 0;
    for (std::size_t first = 0; first < result_.causes.size();) {
      const Cause rival = result_.causes[first];
      std::size_t end = first;
      while (end < result_.causes.size() && result_.causes[end].runs == rival.runs) ++end;
      if (could_explain(rival)) {
        add_cause(rival, first, end++);
        explained += rival.runs.size();
        if (lossless_ && receiver_ != nullptr) spare({rival.hosts, rival.runs});
      }
      first = end;
    }
    if (explained > 0) conclude(explained);
  }

 private:
  [[nodiscard]] bool is_networked(const std::vector<std::size_t>& runs) const {
    return !runs.empty() && std::ranges::all_of(runs, [&](std::size_t index) {
      const ComparedRun& run = result_.runs[index];
      return run.ratio && run.scenario->nodes > run.scenario->node.domain_nodes &&
             !run.fell_back_to_sockets();
    });
  }

  /// Whether each of its hosts passed the test that it also failed. A fault of its own would have slowed
  /// both.
  [[nodiscard]] bool was_fast(const SlowRuns& slow_runs) const {
    const auto peers = std::ranges::find_if(result_.peer_sets, [&](const PeerSet& each) {
      return std::ranges::count(each.runs, slow_runs.runs.front()) > 0;
    });
    return peers != result_.peer_sets.end() &&
           std::ranges::all_of(slow_runs.hosts, [&](const std::string& host) {
             return std::ranges::any_of(peers->runs, [&](std::size_t index) {
               return result_.runs[index].verdict == Verdict::Healthy &&
                      has_any_of(result_.runs[index].hosts, {host});
             });
           });
  }

  [[nodiscard]] double usual_ratio(const std::vector<std::size_t>& runs) const {
    return median_of(mapped(runs, [&](std::size_t index) { return result_.runs[index].ratio.value(); }));
  }

  [[nodiscard]] bool could_explain(const Cause& rival) const {
    if (!is_networked(rival.runs)) return false;
    const auto ran_without = [&](const std::vector<std::string>& hosts) {
      return std::ranges::any_of(
          rival.runs, [&](std::size_t index) { return !has_any_of(result_.runs[index].hosts, hosts); });
    };
    // Runs that share a host did not run together, and a host that was fast once is no slow receiver.
    if (receiver_ == nullptr) {
      return ran_without(result_.runs[rival.runs.front()].hosts) &&
             std::ranges::any_of(rival.runs, [&](std::size_t index) {
               return !was_fast({result_.runs[index].hosts, {index}});
             });
    }
    if (!ran_without(receiver_->hosts) ||
        usual_ratio(rival.runs) < usual_ratio(receiver_->runs) * kLeastOfReceiversRate)
      return false;
    return lossless_ || is_beside_receiver(rival);
  }

  /// Two bad hosts are common enough, unless they are neighbours.
  [[nodiscard]] bool is_beside_receiver(const Cause& rival) const {
    return rival.hosts.empty() || has_any_of(cabled_.leaves(rival.hosts), cabled_.leaves(receiver_->hosts));
  }

  [[nodiscard]] std::string receiver_name() const {
    return receiver_ != nullptr ? join(receiver_->hosts, " or ") : "one host";
  }

  /// Among the causes from `first` up to `end`, which give up a part of their shares.
  void add_cause(const Cause& rival, std::size_t first, std::size_t end) {
    const bool shown = lossless_ && receiver_ != nullptr &&
                       (is_beside_receiver(rival) || was_fast({rival.hosts, rival.runs}));
    const double share = shown ? kShareOfShownPauses : kShareOfPossiblePauses;
    std::vector<Cause>& causes = result_.causes;
    std::size_t place = first;
    for (std::size_t index = first; index < end; ++index) {
      causes[index].likelihood *= 1 - share;
      if (causes[index].likelihood > share) place = index + 1;
    }
    for (Cause& cause : causes) {
      for (std::size_t& other : cause.look_alikes) other += other >= place ? 1 : 0;
    }
    causes.insert(
        causes.begin() + static_cast<std::ptrdiff_t>(place),
        {.code = "congestion-spreading",
         .cause = fmt::format(
             "congestion spreads: {} receives slowly, and its pauses hold up sound hosts that run beside it",
             receiver_name()),
         .likelihood = share,
         .confirm = "repeat one such run while nothing else runs: busbw rises. The slow receiver's `ethtool "
                    "-S` counts sent pauses, or `perfquery` shows PortXmitWait on its switch's port",
         .hosts = rival.hosts,
         .subject = rival.subject,
         .runs = rival.runs});
  }

  void spare(const SlowRuns& bystanders) {
    const auto is_bystander = [&](const std::string& host) { return has_any_of(bystanders.hosts, {host}); };
    if (was_fast(bystanders)) {
      std::erase_if(result_.suspect_hosts, is_bystander);
      std::erase_if(result_.hosts_to_pull,
                    [&](const HostToPull& pulled) { return is_bystander(pulled.host); });
      cleared_.insert(cleared_.end(), bystanders.hosts.begin(), bystanders.hosts.end());
    }
    for (HostToPull& pulled : result_.hosts_to_pull) {
      if (is_bystander(pulled.host)) pulled.reason += fmt::format("; or only paused by {}", receiver_name());
    }
  }

  void conclude(std::size_t runs) {
    result_.notes.conclude(
        "congestion-spreading",
        fmt::format("{} may be slow only because {} receives slowly and pauses the fabric{}. Repeat them {} "
                    "before you blame other hosts or cables.{}",
                    count_of(runs, "run"), receiver_name(),
                    lossless_ ? "" : ", if congestion control is not working",
                    receiver_ != nullptr ? "while it is idle" : "one at a time",
                    cleared_.empty()
                        ? ""
                        : fmt::format(" That clears {}, which also ran at full speed.", in_words(cleared_))));
  }

  bool lossless_;
  const CabledHosts& cabled_;
  Comparison& result_;
  /// Null if no host stands out.
  const SlowRuns* receiver_ = nullptr;
  std::vector<std::string> cleared_;
};

}  // namespace

void weigh_spreading(const FabricSpec& fabric, const CabledHosts& cabled, const Suspects& suspects,
                     Comparison& result) {
  if (fabric.kind == FabricSpec::Kind::Tcp || fabric.kind == FabricSpec::Kind::Efa) return;
  SpreadingSearch(fabric, cabled, result).run(suspects);
}

}  // namespace collsim::detail
