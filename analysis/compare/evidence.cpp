#include "analysis/compare/evidence.hpp"

#include <set>

#include "core/statistics.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostSlowTests = 4;
constexpr std::size_t kMostSoundTests = 3;
/// What sound hosts differ by, however often they run.
constexpr double kHostScatter = 0.015;

using HostSet = std::set<std::string_view>;

bool has_any_host(const ComparedRun& run, const HostSet& hosts) {
  return std::ranges::any_of(run.hosts, [&](const std::string& host) { return hosts.contains(host); });
}

class LossFinder {
 public:
  LossFinder(const SlowRuns& slow_runs, const Suspects& suspects, const std::vector<ComparedRun>& runs)
      : slow_runs_(slow_runs), runs_(runs), own_(slow_runs.runs.begin(), slow_runs.runs.end()) {
    for (const auto* list : {&suspects.crossing, &suspects.stray, &suspects.sporadic})
      foreign_.insert(list->begin(), list->end());
    for (const SlowRuns& other : suspects.sets) {
      if (&other != &slow_runs) other_suspects_.insert(other.hosts.begin(), other.hosts.end());
    }
    concerned_.insert(slow_runs.hosts.begin(), slow_runs.hosts.end());
    candidates_ = concerned_;
    if (!slow_runs.hosts.empty()) return;
    std::map<std::string_view, std::size_t> counts;
    for (const std::size_t index : slow_runs.runs) {
      for (const std::string& host : runs[index].hosts) ++counts[host];
    }
    for (const auto& [host, count] : counts) {
      concerned_.insert(host);
      if (count == slow_runs.runs.size()) candidates_.insert(host);
    }
  }

  [[nodiscard]] std::size_t hosts_in_doubt() const {
    // The logs may name no hosts, or give all one name.
    const ComparedRun& first = runs_[slow_runs_.runs.front()];
    const bool unnamed = slow_runs_.hosts.empty() && std::ssize(first.hosts) < first.scenario->nodes;
    return unnamed ? first.scenario->nodes : candidates_.size();
  }

  [[nodiscard]] std::optional<MeasuredLoss> loss_in(const PeerSet& peers, double least_lag) const {
    std::vector<const ComparedRun*> mine;
    std::vector<double> others;
    bool slow = false;
    for (const std::size_t index : peers.runs) {
      const ComparedRun& run = runs_[index];
      const bool own = own_.contains(index);
      if (!own && (foreign_.contains(index) || has_any_host(run, other_suspects_))) continue;
      slow = slow || own;
      if (own || has_any_host(run, concerned_) || concerned_.empty()) {
        mine.push_back(&run);
      } else if (!slow_runs_.hosts.empty()) {
        others.push_back(std::log(*run.ratio));
      }
    }
    if (mine.empty()) return std::nullopt;
    std::ranges::stable_sort(mine, {}, &ComparedRun::ratio);
    const ComparedRun& middle = *mine[(mine.size() - 1) / 2];
    const double speed = std::log(*middle.ratio * *mine[mine.size() / 2]->ratio) / 2;
    const auto inverse = [](std::size_t count) { return count == 0 ? 0 : 1 / static_cast<double>(count); };
    MeasuredLoss measured{
        .run = &middle,
        .row = &middle.telling_row(),
        .loss = (others.empty() ? 0 : median_of(others)) - speed,
        .noise =
            std::hypot(peers.noise * std::sqrt(inverse(mine.size()) + inverse(others.size())), kHostScatter),
        .against_peers = !others.empty(),
        .slow = slow,
        .visible_loss = -std::log(middle.least_ratio),
        .covers_suspects = covers_candidates(mine)};
    if (measured.against_peers) measured.visible_loss = std::max(2 * least_lag, 4 * measured.noise);
    if (slow_runs_.hosts.size() == 1 && std::ssize(middle.hosts) == middle.scenario->nodes)
      measured.node =
          static_cast<int>(std::ranges::find(middle.hosts, slow_runs_.hosts[0]) - middle.hosts.begin());
    return measured;
  }

 private:
  [[nodiscard]] bool covers_candidates(const std::vector<const ComparedRun*>& runs) const {
    HostSet left = candidates_;
    for (const ComparedRun* run : runs) {
      for (const std::string& host : run->hosts) left.erase(host);
    }
    return left.empty() && !concerned_.empty();
  }

  const SlowRuns& slow_runs_;
  const std::vector<ComparedRun>& runs_;
  std::set<std::size_t> own_;
  /// Slow for another reason.
  std::set<std::size_t> foreign_;
  HostSet other_suspects_;
  /// The hosts of the slow runs, and those of them that are in all.
  HostSet concerned_;
  HostSet candidates_;
};

std::optional<MeasuredLoss> latency_loss(MeasuredLoss of_run) {
  const ComparedRow* smallest = nullptr;
  for (const ComparedRow& row : of_run.run->rows) {
    if (row.judged || row.size == Bytes(0) || row.size > kMiB) continue;
    if (smallest == nullptr || row.measured < smallest->measured) smallest = &row;
  }
  if (smallest == nullptr) return std::nullopt;
  of_run.row = smallest;
  of_run.loss = std::log(smallest->measured / smallest->predicted.time);
  of_run.against_peers = of_run.slow = false;
  of_run.of_latency = true;
  return of_run;
}

}  // namespace

LossEvidence evidence_for(const SlowRuns& slow_runs, const Suspects& suspects, const Comparison& comparison,
                          double peer_tolerance) {
  const LossFinder finder(slow_runs, suspects, comparison.runs);
  std::vector<MeasuredLoss> slow;
  std::vector<MeasuredLoss> sound;
  for (const PeerSet& peers : comparison.peer_sets) {
    if (const auto measured = finder.loss_in(peers, -std::log1p(-peer_tolerance)))
      (measured->slow ? slow : sound).push_back(*measured);
  }
  // A large test costs much more to simulate, and has more model error.
  const auto weight = [](const MeasuredLoss& measured) {
    return measured.loss / std::log2(2 + measured.run->scenario->nodes);
  };
  std::ranges::stable_sort(slow, std::greater<>(), weight);
  std::ranges::stable_sort(sound, {},
                           [](const MeasuredLoss& measured) { return measured.run->scenario->nodes; });
  slow.resize(std::min(slow.size(), kMostSlowTests));
  sound.resize(std::min(sound.size(), kMostSoundTests));
  LossEvidence evidence{slow, finder.hosts_in_doubt()};
  evidence.losses.insert(evidence.losses.end(), sound.begin(), sound.end());
  if (const auto latency = latency_loss(slow.at(0))) evidence.losses.push_back(*latency);
  return evidence;
}

}  // namespace collsim::detail
