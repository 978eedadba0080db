#include "analysis/compare/findings.hpp"

#include <fmt/format.h>

#include <set>

#include "analysis/faults/loss.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "planner/releases/defects.hpp"
#include "planner/releases/release.hpp"
#include "predict/interval/gain.hpp"

namespace collsim::detail {
namespace {

/// Enough for two sets of rails.
constexpr std::ptrdiff_t kMostSwitchesNamed = 16;

/// The median of `value` over the runs that have it.
std::optional<double> typical(const std::vector<std::size_t>& members, const std::vector<ComparedRun>& runs,
                              std::optional<double> ComparedRun::*value) {
  std::vector<double> values;
  for (const std::size_t index : members) {
    if (runs[index].*value) values.push_back(*(runs[index].*value));
  }
  return values.empty() ? std::nullopt : std::optional(median_of(values));
}

/// Of the leaves above these hosts, those that the fabric's file shows thin, or else all.
std::vector<std::string> leaves_to_check(const CabledHosts& cabled, const std::vector<std::string>& hosts) {
  const std::vector<std::string> thin = cabled.thin_leaves(hosts);
  return thin.empty() ? cabled.leaves(hosts) : thin;
}

/// A group that spans several leaves has shown that their uplinks work. If all do, the smaller are taken.
std::vector<std::string> hosts_cut_off(const CabledHosts& cabled, const HostSets& groups) {
  std::vector<std::string> below_one;
  std::vector<std::string> smaller;
  for (const std::vector<std::string>& group : groups) {
    const std::vector<std::string> all = cabled.leaves(group);
    if (std::ranges::any_of(group, [&](const std::string& host) { return cabled.leaves({host}) == all; }))
      below_one.insert(below_one.end(), group.begin(), group.end());
    if (group.size() < groups.front().size() || groups.back().size() == groups.front().size())
      smaller.insert(smaller.end(), group.begin(), group.end());
  }
  return below_one.empty() ? smaller : below_one;
}

/// No run tells a fault of the links from traffic that collides on them, so their shares are assumed.
constexpr double kEvenShare = 0.45;
constexpr double kShownShare = 0.85;

/// Adds a fault of the links between switches, and its rival.
void add_rivals(Cause of_links, Comparison& result) {
  const std::size_t first = result.causes.size();
  of_links.look_alikes = {first + 1};
  Cause of_traffic{
      .code = "congestion",
      .cause = "flows collide between the switches: by their routing, or with other jobs",
      .likelihood = 2 * kEvenShare - of_links.likelihood,
      .confirm = "repeat one such run alone, and with `NCCL_IB_QPS_PER_CONNECTION=4`: busbw rises",
      .subject = of_links.subject,
      .look_alikes = {first},
      .runs = of_links.runs};
  result.causes.push_back(std::move(of_links));
  result.causes.push_back(std::move(of_traffic));
}

void describe_wrong_values(Comparison& result) {
  const auto of_ll128 = std::ranges::count_if(result.runs, &ComparedRun::wrong_only_with_ll128);
  if (of_ll128 > 0) {
    result.notes.conclude(
        "wrong-values-ll128",
        fmt::format(
            "{} gave wrong values only in the sizes that use LL128. That protocol relies on whole 128-byte "
            "stores, which some paths split: run again with NCCL_PROTO=^LL128, and keep that set if the "
            "values come right.",
            count_of(of_ll128, "run")));
  }
  if (const auto others = std::ranges::count(result.runs, true, &ComparedRun::wrong_values) - of_ll128;
      others > 0) {
    result.notes.conclude(
        "wrong-values",
        fmt::format("{} gave wrong values. Data is being corrupted: look for Xid and ECC errors "
                    "in `dmesg` and `nvidia-smi -q`.",
                    count_of(others, "run")));
  }
}

void describe_groups(const CabledHosts& cabled, const Suspects& suspects, Comparison& result) {
  constexpr std::size_t kMostGroupsNamed = 4;
  const HostSets& groups = result.host_groups;
  const double share = typical(suspects.crossing, result.runs, &ComparedRun::peer_ratio).value();
  result.notes.conclude(
      "host-groups",
      fmt::format("The hosts fall into {} groups. Pairs between groups get {:.0f}% of the busbw of pairs "
                  "within one, so the fault is in the fabric and no host is to blame for it.",
                  groups.size(), 100 * share));
  for (std::size_t group = 0; group < groups.size() && group < kMostGroupsNamed; ++group) {
    const std::vector<std::string> leaves = cabled.leaves(groups[group]);
    result.notes.conclude(
        "host-group",
        fmt::format("Group {} has {}{}: {}.", group + 1, count_of(groups[group].size(), "host"),
                    leaves.empty() ? "" : " below " + in_words(leaves), in_words(groups[group])));
  }
  result.suspect_switches = leaves_to_check(cabled, hosts_cut_off(cabled, groups));
  const bool named = !result.suspect_switches.empty();
  const bool shown = !cabled.thin_leaves(hosts_cut_off(cabled, groups)).empty();
  add_rivals(
      {.code = std::string(kThinUplinksCode),
       .cause = fmt::format("thin uplinks between the groups of hosts{}: too few, down or slow",
                            named ? ", at " + in_words(result.suspect_switches, kMostSwitchesNamed) : ""),
       .likelihood = shown ? kShownShare : kEvenShare,
       .confirm = named ? "run `iblinkinfo` and count those switches' active uplinks; `perfquery -x` shows "
                          "their errors"
                        : "run `ibnetdiscover > fabric.txt` and add `--fabric fabric.txt`, which names the "
                          "groups' switches; count their active uplinks",
       .subject = "the runs between groups",
       .runs = suspects.crossing},
      result);
}

}  // namespace

void pull_host(const std::string& host, const std::string& reason, Comparison& result) {
  const auto known = std::ranges::find(result.hosts_to_pull, host, &HostToPull::host);
  if (known == result.hosts_to_pull.end()) return result.hosts_to_pull.push_back({host, reason});
  known->reason += "; " + reason;
}

void describe_runs(bool short_of_design, Comparison& result) {
  constexpr double kMuchNoise = 0.05;
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(result.runs, verdict, &ComparedRun::verdict);
  };
  if (result.runs.empty()) {
    result.notes.conclude(
        "no-times",
        "The logs hold no times to judge; run nccl-tests' all_gather_perf -e 8G on the same hosts.");
  } else if (result.runs.size() == 1) {
    result.notes.conclude(
        "verdict", fmt::format("The run is {}: {}.", name_of(result.runs[0].verdict), result.runs[0].reason));
  } else {
    result.notes.conclude("verdict", fmt::format("Of {} runs, {} healthy, {} degraded and {} inconclusive.",
                                                 result.runs.size(), count(Verdict::Healthy),
                                                 count(Verdict::Degraded), count(Verdict::Inconclusive)));
  }
  if (short_of_design && count(Verdict::Degraded) == 0) {
    result.notes.conclude(
        "short-of-design",
        "The verdict is degraded all the same, since the machine has less than the system describes.");
  }
  if (const auto above = std::ranges::count(result.runs, true, &ComparedRun::above_prediction); above > 0) {
    result.notes.conclude(
        "above-prediction",
        fmt::format(
            "{} well above the prediction: check the system's NICs, links and SHARP against the machine.",
            result.runs.size() == 1 ? "It is" : fmt::format("{} of them", above)));
  }
  const auto on_sockets = std::ranges::find_if(result.runs, &ComparedRun::fell_back_to_sockets);
  // What holds for the whole campaign is said with NCCL's other messages.
  const Observed& job = result.observed.job;
  if (on_sockets != result.runs.end() && !(job.uses_network() && job.network == "Socket")) {
    result.notes.conclude(
        "sockets", fmt::format("NCCL's messages in {} show that it used TCP sockets.", on_sockets->file));
  }
  const auto noisiest = std::ranges::max_element(result.peer_sets, {}, &PeerSet::noise);
  if (noisiest != result.peer_sets.end() && noisiest->noise > kMuchNoise) {
    result.notes.conclude(
        "noisy-runs",
        fmt::format("Equal runs scatter by {:.0f}%. That is noise, and hides a host that lags by less than "
                    "about three times as much; check that nothing else runs on the fabric.",
                    100 * noisiest->noise));
  }
}

void describe_suspect(const SlowRuns& slow_runs, Comparison& result) {
  constexpr std::size_t kMostSuspectsDescribed = 4;
  const bool listed_only = result.runs.size() == 1 || result.hosts_to_pull.size() >= kMostSuspectsDescribed;
  std::vector<std::size_t> behind = slow_runs.runs;
  std::erase_if(behind, [&](std::size_t index) { return !result.runs[index].behind_peers; });
  std::string reason = count_of(slow_runs.runs.size(), "degraded run");
  if (const auto share = typical(behind, result.runs, &ComparedRun::peer_ratio))
    reason += fmt::format(", {:.0f}% behind their peers", 100 * (1 - *share));
  const bool alone = slow_runs.hosts.size() == 1;
  for (const std::string& host : slow_runs.hosts)
    pull_host(host, reason + (alone ? "" : ", or else a host that it never ran without"), result);
  if (listed_only) return;
  result.notes.conclude(
      "suspect-host",
      alone
          ? fmt::format("{} is suspect: it accounts for {}.", slow_runs.hosts[0], reason)
          : fmt::format("{} account for {}, and never ran apart: run each with a healthy host to tell which "
                        "is at fault.",
                        in_words(slow_runs.hosts), reason));
}

void describe_leaf(const SlowRuns& slow_runs, const CabledHosts& cabled, Comparison& result) {
  const std::vector<std::string> leaves = leaves_to_check(cabled, slow_runs.hosts);
  result.notes.conclude(
      "suspect-leaf", fmt::format("The runs of {} are slow, most likely through the switches above them{}{}.",
                                  in_words(slow_runs.hosts), leaves.empty() ? "" : ": ",
                                  in_words(leaves, kMostSwitchesNamed)));
  for (const std::string& leaf : leaves) {
    if (std::ranges::count(result.suspect_switches, leaf) == 0) result.suspect_switches.push_back(leaf);
  }
}

void describe_common_runs(const SlowRuns& slow_runs, const Suspects& suspects, Comparison& result) {
  const auto with_peers = std::ranges::count_if(
      slow_runs.runs, [&](std::size_t index) { return result.runs[index].peer_ratio.has_value(); });
  const ComparedRun& first = result.runs[slow_runs.runs.front()];
  const bool others = suspects.sets.size() > 1 || !suspects.crossing.empty() || !suspects.stray.empty();
  if (with_peers > 1) {
    result.notes.conclude(
        "slow-alike", fmt::format("{}{} are slow alike, at {:.0f}% of the prediction: the cause is one that "
                                  "all their hosts share, or "
                                  "the system is described as better than it is.",
                                  others ? "Apart from that, " : "", count_of(slow_runs.runs.size(), "run"),
                                  100 * typical(slow_runs.runs, result.runs, &ComparedRun::ratio).value()));
  } else if (first.hosts.size() > 1) {
    const bool paired = std::ranges::any_of(result.peer_sets, [&](const PeerSet& peers) {
      return peers.trials > 1 && result.runs[peers.runs.front()].scenario->nodes == 2;
    });
    const char* advice = first.hosts.size() > 2 ? "Run the hosts in pairs" : "Run each host with a third";
    result.notes.conclude(
        "unexplained-runs",
        paired && first.hosts.size() > 2
            ? fmt::format("The pairs do not account for {}, which points to the fabric.",
                          count_of(slow_runs.runs.size(), "larger degraded run"))
            : fmt::format("{}, to tell a bad host from a fault of the fabric or of all hosts.", advice));
  }
  const auto within_interval = [&](std::size_t index) {
    const ComparedRow& row = result.runs[index].telling_row();
    return row.measured <= row.predicted.interval.upper;
  };
  if (std::ranges::all_of(slow_runs.runs, within_interval)) {
    result.notes.conclude(
        "within-interval",
        "The loss lies within the prediction's 80% interval, so it may be the model's error and no fault.");
  }
}

void describe_paths(const CabledHosts& cabled, const Suspects& suspects, Comparison& result) {
  if (!result.host_groups.empty()) describe_groups(cabled, suspects, result);
  std::vector<std::string> unplaced(suspects.unplaced.begin(), suspects.unplaced.end());
  // Another test may have told.
  std::erase_if(unplaced, [&](const std::string& host) {
    const auto has_it = [&](const std::vector<std::string>& hosts) {
      return std::ranges::count(hosts, host) > 0;
    };
    return std::ranges::any_of(result.host_groups, has_it) ||
           std::ranges::any_of(suspects.sets, has_it, &SlowRuns::hosts);
  });
  std::ranges::sort(unplaced, natural_less);
  if (!unplaced.empty()) {
    result.notes.conclude(
        "hosts-unplaced",
        fmt::format("{} ran only at the speed {}. A host does that if it is bad, or if it never "
                    "met its own group: run more pairs, or give --fabric.",
                    in_words(unplaced),
                    result.host_groups.empty() ? "of the scattered slow runs" : "between groups"));
  }
  if (!suspects.stray.empty()) {
    std::vector<std::string> names;
    for (const auto& pair : result.slow_pairs) names.push_back(pair[0] + " with " + pair[1]);
    result.notes.conclude(
        "stray-runs",
        fmt::format("{} far below the peers, and no host accounts for that{}{}.",
                    suspects.stray.size() == 1 ? "1 run is"
                                               : fmt::format("{} scattered runs are", suspects.stray.size()),
                    names.empty() ? "" : ": ", in_words(names)));
    add_rivals({.code = "bad-path",
                .cause = "a bad cable between switches, on the paths of the scattered slow runs",
                .likelihood = kEvenShare,
                .confirm = "follow a path with `ibtracert`, and read its ports' errors with `perfquery -x`",
                .subject = "the scattered slow runs",
                .runs = suspects.stray},
               result);
  }
  if (!suspects.sporadic.empty()) {
    result.notes.conclude(
        "sporadic-runs",
        fmt::format("{} slow, such as {}, while repeats on the same hosts were not: noise, or a fault that "
                    "comes and goes.",
                    suspects.sporadic.size() == 1 ? "1 run was"
                                                  : fmt::format("{} runs were", suspects.sporadic.size()),
                    result.runs[suspects.sporadic.front()].file));
  }
}

void describe_failures(const std::vector<FailedHost>& failed, const Suspects& suspects, Comparison& result) {
  describe_wrong_values(result);
  for (const SlowRuns& slow_runs : suspects.corrupting) {
    for (const std::string& host : slow_runs.hosts)
      pull_host(host, "wrong values in " + count_of(slow_runs.runs.size(), "run"), result);
  }
  const auto refused = std::ranges::count(result.runs, true, &ComparedRun::refused);
  if (refused > 0)
    result.notes.conclude("settings-refused",
                          fmt::format("NCCL refused the settings of {}.", count_of(refused, "run")));
  const auto died =
      std::ranges::count_if(result.runs, [](const ComparedRun& run) { return run.died && !run.refused; });
  if (died == 0) return;
  std::vector<std::string> names;
  for (const auto& [host, runs, or_else] : failed) {
    const std::string doubt = or_else.empty() ? "" : fmt::format(", or else {}", or_else);
    pull_host(host, fmt::format("in {} that died{}", count_of(runs, "run"), doubt), result);
    names.push_back(fmt::format("{} (in {}{})", host, runs, doubt));
  }
  result.notes.conclude(
      "runs-died", fmt::format("{} died{}.", count_of(died, "run"),
                               names.empty() ? ", and the logs do not tell through which host"
                                             : fmt::format(", which counts against {}", in_words(names))));
}

void describe_release_defects(Comparison& result, Predictor& predictor) {
  std::set<const Defect*> named;
  for (const PeerSet& peers : result.peer_sets) {
    const ComparedRun& run = result.runs[peers.runs.front()];
    for (const Defect* defect :
         defects_met(predictor.simulator(*run.scenario).plans().front(), run.scenario->job)) {
      if (defect->reported_busbw || named.contains(defect) || run.above_prediction) continue;
      const auto mend = [&](Scenario& scenario, const FaultPlace&) { scenario.job.nccl = defect->mended; };
      const auto mended = simulated_loss(mend, {}, {run.scenario.get(), run.telling_row().size},
                                         confirming_engine(predictor.options()), predictor);
      if (!mended || !gain_over(mended->rows.before, mended->rows.after).holds()) continue;
      named.insert(defect);
      result.notes.conclude(
          "release-defect",
          fmt::format("A known defect of NCCL {} holds {} to {:.1f} GB/s even on sound hardware: {}. NCCL {} "
                      "should give "
                      "{:.1f} GB/s; or set {}.",
                      version_text(run.scenario->job.nccl), name_of(run.scenario->job.collective),
                      mended->rows.before.busbw.gbytes(), defect->effect, version_text(defect->mended),
                      mended->rows.after.busbw.gbytes(), way_round_text(*defect)));
    }
  }
}

}  // namespace collsim::detail
