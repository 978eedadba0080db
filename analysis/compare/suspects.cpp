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
std::vector<Incident> blame_for(const RunList& members, const std::vector<ComparedRun>& runs,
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
  std::vector<Incident> incidents;
  for (const Blame& blame : blame_hosts(all, {.least_lag = 0.25})) {
    Incident& incident = incidents.emplace_back(Incident{blame.hosts});
    for (const Trial* trial : blame.trials) {
      if (trial->speed < 0) incident.runs.push_back(trial->runs.front());
    }
  }
  return incidents;
}

/// One incident per host, where several kinds of test point at it; the narrowest set of hosts takes the runs.
std::vector<Incident> merged_by_host(std::vector<Incident> found) {
  std::ranges::stable_sort(found, {}, [](const Incident& incident) { return incident.hosts.size(); });
  std::vector<Incident> merged;
  std::map<std::string, std::size_t> incident_of_host;
  for (Incident& incident : found) {
    const auto known = std::ranges::find_if(
        incident.hosts, [&](const auto& host) { return incident_of_host.contains(host); });
    if (known != incident.hosts.end()) {
      RunList& runs = merged[incident_of_host.at(*known)].runs;
      runs.insert(runs.end(), incident.runs.begin(), incident.runs.end());
      continue;
    }
    for (const std::string& host : incident.hosts) incident_of_host[host] = merged.size();
    merged.push_back(std::move(incident));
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

  Suspicion run() && {
    for (const RunList& members : runs_by(runs_, peer_key)) hold_against_peers(members);
    suspicion_.incidents = merged_by_host(std::move(suspicion_.incidents));
    add_runs_of_suspects();
    for (const RunList& members : runs_by(runs_, kind_of_test)) hold_against_kind(members);
    suspicion_.incidents = merged_by_host(std::move(suspicion_.incidents));
    suspicion_.corrupting = merged_by_host(std::move(suspicion_.corrupting));
    add_runs_of_suspects();
    drop_explained_pairs();
    std::ranges::stable_sort(suspicion_.incidents, {},
                             [&](const Incident& each) { return worst_ratio(each); });
    Incident common;
    for (std::size_t index = 0; index < runs_.size(); ++index) {
      if (is_open(index)) common.runs.push_back(index);
    }
    if (!common.runs.empty()) suspicion_.incidents.push_back(std::move(common));
    return std::move(suspicion_);
  }

 private:
  [[nodiscard]] bool is_open(std::size_t index) const { return runs_[index].slow() && !explained_[index]; }

  [[nodiscard]] double worst_ratio(const Incident& incident) const {
    double worst = 1;
    for (const std::size_t index : incident.runs)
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
    for (const Blame& blame : blame_hosts(open, level)) {
      Incident& incident = suspicion_.incidents.emplace_back(Incident{blame.hosts});
      for (const Trial* trial : blame.trials)
        mark_behind(*trial, std::min(blame.lag / 2, level.edge()), incident.runs);
      settled.insert(blame.trials.begin(), blame.trials.end());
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
      mark_behind(*trial, level.edge(), suspicion_.crossing);
      lags.push_back(level.speed - trial->speed);
    }
    if (median_of(lags) <= widest_split_) return;
    widest_split_ = median_of(lags);
    result_.host_groups = split.groups;
    suspicion_.unplaced = split.unplaced;
  }

  void judge_lone_trial(const Trial& trial, const PeerLevel& level, std::size_t trials) {
    const double lag = level.speed - trial.speed;
    const ComparedRun& first = runs_[trial.runs.front()];
    const bool fails_alone = first.below_prediction && std::exp(level.speed) >= first.least_ratio;
    const bool telling = lag > kLoneTrialLags * least_lag_ || fails_alone;
    if (trial.hosts.size() > 1 && telling && level.stands_out(lag, 1, trials))
      return mark_behind(trial, level.edge(), suspicion_.stray);
    for (const std::size_t index : trial.runs) {
      const ComparedRun& run = runs_[index];
      const bool repeats_pass = std::exp(trial.speed) >= run.least_ratio;
      if (!run.below_prediction || !repeats_pass || trial.speed - std::log(*run.ratio) < level.edge())
        continue;
      explained_[index] = true;
      suspicion_.sporadic.push_back(index);
    }
  }

  /// A slow run that has too few peers to be held against them, such as the one at full size.
  void add_runs_of_suspects() {
    std::map<std::string_view, Incident*> incident_of_host;
    for (Incident& incident : suspicion_.incidents) {
      for (const std::string& host : incident.hosts) incident_of_host[host] = &incident;
    }
    for (std::size_t index = 0; index < runs_.size(); ++index) {
      for (const std::string& host : runs_[index].hosts) {
        if (!is_open(index) || has_peers_[index] || !incident_of_host.contains(host)) continue;
        incident_of_host.at(host)->runs.push_back(index);
        explained_[index] = true;
      }
    }
  }

  /// Runs of unequal sizes, as when a job is halved until the bad host is found, share only their verdicts.
  void hold_against_kind(const RunList& members) {
    if (std::ranges::any_of(members, [&](std::size_t index) { return runs_[index].wrong_values; })) {
      const auto found = blame_for(members, runs_, [](const ComparedRun& run) { return run.wrong_values; });
      suspicion_.corrupting.insert(suspicion_.corrupting.end(), found.begin(), found.end());
    }
    RunList left = members;
    std::erase_if(left, [&](std::size_t index) {
      return runs_[index].slow() && (explained_[index] || has_peers_[index]);
    });
    if (std::ranges::none_of(left, [&](std::size_t index) { return is_open(index); })) return;
    for (Incident& incident : blame_for(left, runs_, [](const ComparedRun& run) { return run.slow(); })) {
      for (const std::size_t index : incident.runs) explained_[index] = true;
      suspicion_.incidents.push_back(std::move(incident));
    }
  }

  /// A host or a split that one test showed also accounts for the stray runs of another.
  void drop_explained_pairs() {
    std::map<std::string, Incident*> incident_of_host;
    for (Incident& incident : suspicion_.incidents) {
      for (const std::string& host : incident.hosts) incident_of_host[host] = &incident;
    }
    std::map<std::string, std::size_t> group_of_host;
    for (std::size_t group = 0; group < result_.host_groups.size(); ++group) {
      for (const std::string& host : result_.host_groups[group]) group_of_host[host] = group;
    }
    std::set<std::vector<std::string>> pairs;
    for (const std::size_t index : std::exchange(suspicion_.stray, {})) {
      std::set<std::size_t> groups;
      RunList* list = &suspicion_.stray;
      for (const std::string& host : runs_[index].hosts) {
        if (group_of_host.contains(host)) groups.insert(group_of_host.at(host));
        if (incident_of_host.contains(host)) list = &incident_of_host.at(host)->runs;
      }
      if (groups.size() > 1) list = &suspicion_.crossing;
      list->push_back(index);
      if (list == &suspicion_.stray && runs_[index].hosts.size() == 2)
        pairs.insert(sorted_hosts(runs_[index]));
    }
    result_.slow_pairs.assign(pairs.begin(), pairs.end());
  }

  Comparison& result_;
  std::vector<ComparedRun>& runs_;
  const CabledHosts& cabled_;
  double least_lag_;
  double widest_split_ = 0;
  std::vector<bool> explained_;
  std::vector<bool> has_peers_;
  Suspicion suspicion_;
};

}  // namespace

Suspicion find_suspects(Comparison& result, const CabledHosts& cabled, double peer_tolerance) {
  return SuspectSearch(result, cabled, peer_tolerance).run();
}

}  // namespace collsim::detail
