#include "analysis/compare/suspects.hpp"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "analysis/compare/peers.hpp"
#include "core/statistics.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

/// One run has less weight than a host's several, so it must lag by this many peer tolerances.
constexpr double kLoneTrialLags = 2;
/// From so many trials on, a test's usual speed is known from its own runs.
constexpr std::size_t kEnoughPeers = 3;

using RunList = std::vector<std::size_t>;

/// Runs that agree in this share the model's error, so it cancels between them.
auto peer_key(const ComparedRun& run) {
  const Row& row = run.telling_row().predicted;
  const Job& job = run.scenario->job;
  return std::tuple(job.collective, run.scenario->nodes, job.devices, run.ranks, row.choice.algorithm,
                    row.choice.protocol, row.sharp, is_large_size(row.size) ? kLargeSize : row.size);
}

/// Only a run of the same kind clears a host: one inside a node says nothing of its NICs, nor one on gpu0 of
/// gpu7, nor one communicator of what a split job does to each rail.
auto kind_of_test(const ComparedRun& run) {
  const Job& job = run.scenario->job;
  const bool split = run.ranks < run.scenario->nodes * job.ranks_per_node();
  return std::tuple(job.collective, run.scenario->nodes > 1, job.devices, split);
}

template <typename Key>
std::vector<RunList> runs_by(const std::vector<ComparedRun>& runs, Key (*key_of)(const ComparedRun&)) {
  std::map<Key, std::size_t> places;
  std::vector<RunList> lists;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (!runs[index].ratio || runs[index].verdict == Verdict::Inconclusive) continue;
    const auto [place, is_new] = places.try_emplace(key_of(runs[index]), lists.size());
    if (is_new) lists.emplace_back();
    lists[place->second].push_back(index);
  }
  return lists;
}

std::vector<std::string> sorted_hosts(const ComparedRun& run) {
  std::vector<std::string> hosts = run.hosts;
  std::ranges::sort(hosts, natural_less);
  return hosts;
}

std::vector<Trial> trials_of(const RunList& members, const std::vector<ComparedRun>& runs) {
  std::map<std::vector<std::string>, std::size_t> places;
  std::vector<Trial> trials;
  for (const std::size_t index : members) {
    auto hosts = sorted_hosts(runs[index]);
    // Containers may all carry one name.
    if (std::ssize(hosts) < runs[index].scenario->nodes) hosts.clear();
    const std::size_t place =
        hosts.empty() ? trials.size() : places.try_emplace(hosts, trials.size()).first->second;
    if (place == trials.size()) trials.push_back({.hosts = std::move(hosts)});
    trials[place].runs.push_back(index);
  }
  for (Trial& trial : trials) {
    std::vector<double> speeds;
    for (const std::size_t index : trial.runs) speeds.push_back(std::log(*runs[index].ratio));
    trial.speed = quantile_of(speeds, 0.5);
  }
  return trials;
}

/// The hosts that account for the runs that are `bad`, where others are not.
std::vector<SlowRuns> hosts_in_bad_runs(const RunList& members, const std::vector<ComparedRun>& runs,
                                        bool (*bad)(const ComparedRun&)) {
  // A bad run lags by 1, and any other by 0.
  std::vector<Trial> trials;
  for (const std::size_t index : members)
    trials.push_back({sorted_hosts(runs[index]), bad(runs[index]) ? -1.0 : 0.0, {index}});
  std::vector<const Trial*> all;
  std::set<std::vector<std::string>> host_sets;
  for (const Trial& trial : trials) {
    all.push_back(&trial);
    host_sets.insert(trial.hosts);
  }
  // Where nothing is sound, a fault on every host explains the runs as well as one on any.
  const bool one_host = host_sets.size() == 1 && runs[members.front()].scenario->nodes == 1;
  if (!one_host && std::ranges::count(trials, 0.0, &Trial::speed) == 0) return {};
  std::vector<SlowRuns> sets;
  for (const Laggard& laggard : lagging_hosts(all, {.least_lag = 0.25})) {
    SlowRuns& slow_runs = sets.emplace_back(SlowRuns{laggard.hosts});
    for (const Trial* trial : laggard.trials) {
      if (trial->speed < 0) slow_runs.runs.push_back(trial->runs.front());
    }
  }
  return sets;
}

/// One set of runs per host, where several kinds of test point at it; the narrowest set of hosts takes the
/// runs.
std::vector<SlowRuns> merged_by_host(std::vector<SlowRuns> found) {
  std::ranges::stable_sort(found, {}, [](const SlowRuns& slow_runs) { return slow_runs.hosts.size(); });
  std::vector<SlowRuns> merged;
  std::map<std::string, std::size_t> runs_of_host;
  for (SlowRuns& slow_runs : found) {
    const auto known =
        std::ranges::find_if(slow_runs.hosts, [&](const auto& host) { return runs_of_host.contains(host); });
    if (known != slow_runs.hosts.end()) {
      RunList& runs = merged[runs_of_host.at(*known)].runs;
      runs.insert(runs.end(), slow_runs.runs.begin(), slow_runs.runs.end());
      continue;
    }
    for (const std::string& host : slow_runs.hosts) runs_of_host[host] = merged.size();
    merged.push_back(std::move(slow_runs));
  }
  return merged;
}

class SuspectSearch {
 public:
  SuspectSearch(Comparison& result, const CabledHosts& cabled, double peer_tolerance)
      : result_(result),
        runs_(result.runs),
        cabled_(cabled),
        least_lag_(-std::log1p(-peer_tolerance)),
        explained_(runs_.size()),
        has_peers_(runs_.size()) {}

  Suspects run() && {
    for (const RunList& members : runs_by(runs_, peer_key)) hold_against_peers(members);
    suspects_.sets = merged_by_host(std::move(suspects_.sets));
    add_runs_of_suspects();
    for (const RunList& members : runs_by(runs_, kind_of_test)) hold_against_kind(members);
    suspects_.sets = merged_by_host(std::move(suspects_.sets));
    suspects_.corrupting = merged_by_host(std::move(suspects_.corrupting));
    add_runs_of_suspects();
    drop_explained_pairs();
    join_suspects_of_one_leaf();
    std::ranges::stable_sort(suspects_.sets, {}, [&](const SlowRuns& each) { return worst_ratio(each); });
    SlowRuns common;
    for (std::size_t index = 0; index < runs_.size(); ++index) {
      if (is_open(index)) common.runs.push_back(index);
    }
    if (!common.runs.empty()) suspects_.sets.push_back(std::move(common));
    return std::move(suspects_);
  }

 private:
  [[nodiscard]] bool is_open(std::size_t index) const { return runs_[index].slow() && !explained_[index]; }

  [[nodiscard]] double worst_ratio(const SlowRuns& slow_runs) const {
    double worst = 1;
    for (const std::size_t index : slow_runs.runs)
      worst = std::min(worst, runs_[index].peer_ratio.value_or(*runs_[index].ratio));
    return worst;
  }

  /// Adds the trial's runs that lag by more than `lag` to `list`.
  void mark_behind(const Trial& trial, double lag, RunList& list) {
    for (const std::size_t index : trial.runs) {
      ComparedRun& run = runs_[index];
      if (-std::log(run.peer_ratio.value()) < lag) continue;
      run.behind_peers = true;
      run.verdict = Verdict::Degraded;
      run.reason += fmt::format(", and {:.0f}% behind its peers", 100 * (1 - *run.peer_ratio));
      explained_[index] = true;
      list.push_back(index);
    }
  }

  void hold_against_peers(const RunList& members) {
    const std::vector<Trial> trials = trials_of(members, runs_);
    const PeerLevel level = peer_level(trials, least_lag_, std::log(runs_[members.front()].least_ratio));
    result_.peer_sets.push_back({members, trials.size(), level.speed, level.noise});
    for (const std::size_t index : members) {
      if (members.size() > 1) runs_[index].peer_ratio = *runs_[index].ratio / std::exp(level.speed);
      has_peers_[index] = trials.size() >= kEnoughPeers;
    }
    const HostSplit split = split_hosts(trials, level, cabled_);
    note_split(split, level);
    std::set<const Trial*> settled(split.crossing.begin(), split.crossing.end());
    std::vector<const Trial*> open;
    for (const Trial& trial : trials) {
      if (!settled.contains(&trial)) open.push_back(&trial);
    }
    const std::vector<Laggard> laggards = lagging_hosts(open, level);
    for (const Laggard& laggard : laggards) {
      const bool is_unplaced = fabric_may_explain(laggard, laggards, trials, level, cabled_);
      if (is_unplaced) suspects_.unplaced.insert(laggard.hosts.begin(), laggard.hosts.end());
      RunList& of_fabric = split.groups.empty() ? suspects_.stray : suspects_.crossing;
      RunList& list = is_unplaced ? of_fabric : suspects_.sets.emplace_back(SlowRuns{laggard.hosts}).runs;
      for (const Trial* trial : laggard.trials)
        mark_behind(*trial, std::min(laggard.lag / 2, level.edge()), list);
      settled.insert(laggard.trials.begin(), laggard.trials.end());
    }
    for (const Trial* trial : open) {
      if (!settled.contains(trial)) judge_lone_trial(*trial, level, trials.size());
    }
  }

  /// Of several tests that split the hosts, the one with the widest gap gives the groups.
  void note_split(const HostSplit& split, const PeerLevel& level) {
    if (split.groups.empty()) return;
    std::vector<double> lags;
    for (const Trial* trial : split.crossing) {
      mark_behind(*trial, level.edge(), suspects_.crossing);
      lags.push_back(level.speed - trial->speed);
    }
    if (median_of(lags) <= widest_split_) return;
    widest_split_ = median_of(lags);
    result_.host_groups = split.groups;
    group_of_host_.clear();
    for (std::size_t group = 0; group < split.groups.size(); ++group) {
      for (const std::string& host : split.groups[group]) group_of_host_[host] = group;
    }
    suspects_.unplaced.insert(split.unplaced.begin(), split.unplaced.end());
  }

  void judge_lone_trial(const Trial& trial, const PeerLevel& level, std::size_t trials) {
    const double lag = level.speed - trial.speed;
    const ComparedRun& first = runs_[trial.runs.front()];
    const bool fails_alone = first.below_prediction && std::exp(level.speed) >= first.least_ratio;
    const bool telling = lag > kLoneTrialLags * least_lag_ || fails_alone;
    if (trial.hosts.size() > 1 && telling && level.stands_out(lag, 1, trials))
      return mark_behind(trial, level.edge(), suspects_.stray);
    for (const std::size_t index : trial.runs) {
      const ComparedRun& run = runs_[index];
      const bool repeats_pass = std::exp(trial.speed) >= run.least_ratio;
      if (!run.below_prediction || !repeats_pass || trial.speed - std::log(*run.ratio) < level.edge())
        continue;
      explained_[index] = true;
      suspects_.sporadic.push_back(index);
    }
  }

  [[nodiscard]] bool crosses_groups(std::size_t index) const {
    std::set<std::size_t> groups;
    for (const std::string& host : runs_[index].hosts) {
      if (group_of_host_.contains(host)) groups.insert(group_of_host_.at(host));
    }
    return groups.size() > 1;
  }

  /// Where every host below the same leaves is slow on the network, and only there, one switch explains it.
  void join_suspects_of_one_leaf() {
    std::map<std::vector<std::string>, std::set<std::string>> tested_below;
    for (const ComparedRun& run : runs_) {
      for (const std::string& host : run.hosts) tested_below[cabled_.leaves({host})].insert(host);
    }
    tested_below.erase(std::vector<std::string>());
    const auto is_networked = [&](std::size_t index) { return runs_[index].scenario->nodes > 1; };
    for (const auto& entry : tested_below) {
      const auto is_below = [&](const SlowRuns& slow_runs) {
        return std::ranges::all_of(slow_runs.runs, is_networked) &&
               std::ranges::all_of(slow_runs.hosts,
                                   [&](const auto& host) { return entry.second.contains(host); });
      };
      SlowRuns joined{.of_leaves = true};
      for (const SlowRuns& slow_runs : suspects_.sets) {
        if (!is_below(slow_runs)) continue;
        joined.hosts.insert(joined.hosts.end(), slow_runs.hosts.begin(), slow_runs.hosts.end());
        joined.runs.insert(joined.runs.end(), slow_runs.runs.begin(), slow_runs.runs.end());
      }
      if (joined.hosts.size() < entry.second.size() || std::ranges::count_if(suspects_.sets, is_below) < 2)
        continue;
      std::erase_if(suspects_.sets, is_below);
      std::ranges::sort(joined.hosts, natural_less);
      suspects_.sets.push_back(std::move(joined));
    }
  }

  std::map<std::string_view, SlowRuns*> sets_by_host() {
    std::map<std::string_view, SlowRuns*> sets;
    for (SlowRuns& slow_runs : suspects_.sets) {
      for (const std::string& host : slow_runs.hosts) sets[host] = &slow_runs;
    }
    return sets;
  }

  /// A slow run that has too few peers to be held against them, such as the one at full size.
  void add_runs_of_suspects() {
    const auto runs_of_host = sets_by_host();
    for (std::size_t index = 0; index < runs_.size(); ++index) {
      for (const std::string& host : runs_[index].hosts) {
        if (!is_open(index) || has_peers_[index] || !runs_of_host.contains(host)) continue;
        runs_of_host.at(host)->runs.push_back(index);
        explained_[index] = true;
      }
    }
  }

  /// Runs of unequal sizes, as when a job is halved until the bad host is found, share only their verdicts.
  void hold_against_kind(const RunList& members) {
    // Wrong values with LL128 alone are a platform's, unless other hosts get that protocol right.
    const auto is_wrong = [&](std::size_t index) { return runs_[index].wrong_values; };
    const auto is_of_ll128 = [&](std::size_t index) { return runs_[index].wrong_only_with_ll128(); };
    if (std::ranges::any_of(members, is_wrong) && !std::ranges::all_of(members, is_of_ll128)) {
      const auto found =
          hosts_in_bad_runs(members, runs_, [](const ComparedRun& run) { return run.wrong_values; });
      suspects_.corrupting.insert(suspects_.corrupting.end(), found.begin(), found.end());
    }
    RunList left = members;
    std::erase_if(left, [&](std::size_t index) {
      return runs_[index].slow() && (explained_[index] || has_peers_[index]);
    });
    if (std::ranges::none_of(left, [&](std::size_t index) { return is_open(index); })) return;
    for (SlowRuns& slow_runs :
         hosts_in_bad_runs(left, runs_, [](const ComparedRun& run) { return run.slow(); })) {
      for (const std::size_t index : slow_runs.runs) explained_[index] = true;
      suspects_.sets.push_back(std::move(slow_runs));
    }
  }

  /// A host or a split that one test showed also accounts for the stray runs of another.
  void drop_explained_pairs() {
    const auto runs_of_host = sets_by_host();
    std::set<std::vector<std::string>> pairs;
    for (const std::size_t index : std::exchange(suspects_.stray, {})) {
      RunList* list = &suspects_.stray;
      for (const std::string& host : runs_[index].hosts) {
        if (runs_of_host.contains(host)) list = &runs_of_host.at(host)->runs;
      }
      if (crosses_groups(index)) list = &suspects_.crossing;
      list->push_back(index);
      if (list == &suspects_.stray && runs_[index].hosts.size() == 2)
        pairs.insert(sorted_hosts(runs_[index]));
    }
    result_.slow_pairs.assign(pairs.begin(), pairs.end());
  }

  Comparison& result_;
  std::vector<ComparedRun>& runs_;
  const CabledHosts& cabled_;
  double least_lag_;
  double widest_split_ = 0;
  std::map<std::string, std::size_t> group_of_host_;
  std::vector<bool> explained_;
  std::vector<bool> has_peers_;
  Suspects suspects_;
};

}  // namespace

Suspects find_suspects(Comparison& result, const CabledHosts& cabled, double peer_tolerance) {
  return SuspectSearch(result, cabled, peer_tolerance).run();
}

}  // namespace collsim::detail
