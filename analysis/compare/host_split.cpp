// Clusters hosts so that fast pairs lie within clusters and slow pairs between them.
#include <algorithm>
#include <map>
#include <set>

#include "analysis/compare/peers.hpp"
#include "core/statistics.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

/// Fewer slow pairs around some hosts are as well explained one by one.
constexpr std::size_t kLeastCrossingPairs = 3;

class PairGraph {
 public:
  PairGraph(const std::vector<Trial>& trials, const PeerLevel& level, const CabledHosts& cabled)
      : level_(level) {
    std::map<std::string_view, int> numbers;
    const auto number_of = [&](const std::string& host) {
      const auto [known, is_new] = numbers.try_emplace(host, static_cast<int>(names_.size()));
      if (is_new) names_.push_back(host);
      edges_.resize(names_.size());
      return known->second;
    };
    for (const Trial& trial : trials) {
      if (trial.hosts.size() != 2) continue;
      const int a = number_of(trial.hosts[0]);
      const int b = number_of(trial.hosts[1]);
      const int vote = level.is_fast(trial) ? 1 : -1;
      edges_[a].push_back({b, vote, &trial});
      edges_[b].push_back({a, vote, &trial});
    }
    std::map<std::vector<std::string>, int> first_below;
    for (int host = 0; host < std::ssize(names_); ++host) {
      const std::vector<std::string> leaves = cabled.leaves({names_[host]});
      home_.push_back(leaves.empty() ? host : first_below.try_emplace(leaves, host).first->second);
    }
    cluster_ = home_;
    // Each step raises the sum of the votes within clusters, so this ends.
    while (move_hosts() || merge_clusters()) {
    }
  }

  [[nodiscard]] HostSplit split() && {
    const std::set<int> groups = clusters_split_apart(clusters());
    if (groups.empty()) return {};
    const Gap gap = gap_between(groups);
    std::set<int> unplaced;
    for (int host = 0; host < std::ssize(names_); ++host) {
      if (groups.contains(cluster_[host]) || join_best_group(host, groups, gap)) continue;
      if (may_have_missed_its_group(host, groups, gap)) unplaced.insert(host);
    }
    const std::map<int, std::vector<int>> members = clusters();
    HostSplit split;
    for (const int group : groups) {
      auto& names = split.groups.emplace_back();
      for (const int host : members.at(group)) names.push_back(names_[host]);
      std::ranges::sort(names, natural_less);
    }
    std::ranges::sort(split.groups, [](const auto& a, const auto& b) {
      return a.size() != b.size() ? a.size() > b.size() : natural_less(a.front(), b.front());
    });
    const auto is_split = [&](int host) {
      return groups.contains(cluster_[host]) || unplaced.contains(host);
    };
    for (int host = 0; host < std::ssize(names_); ++host) {
      for (const Edge& edge : edges_[host]) {
        if (edge.vote < 0 && host < edge.to && cluster_[host] != cluster_[edge.to] && is_split(host) &&
            is_split(edge.to))
          split.crossing.push_back(edge.trial);
      }
    }
    for (const int host : unplaced) split.unplaced.push_back(names_[host]);
    std::ranges::sort(split.unplaced, natural_less);
    return split;
  }

 private:
  struct Edge {
    int to = 0;
    /// 1 if the pair is fast, else -1.
    int vote = 0;
    const Trial* trial = nullptr;
  };

  /// The speed of the pairs between groups, and how far from it one of them may be.
  struct Gap {
    double speed = 0;
    double width = 0;
  };

  [[nodiscard]] std::map<int, std::vector<int>> clusters() const {
    std::map<int, std::vector<int>> members;
    for (int host = 0; host < std::ssize(names_); ++host) members[cluster_[host]].push_back(host);
    return members;
  }

  bool move_hosts() {
    bool moved = false;
    for (int host = 0; host < std::ssize(names_); ++host) {
      // A cluster of its own, should it do badly in every other.
      std::map<int, int> votes{{next_cluster_, 0}};
      for (const Edge& edge : edges_[host]) votes[cluster_[edge.to]] += edge.vote;
      const int now = votes[cluster_[host]];
      const auto [best, score] = *std::ranges::max_element(votes, {}, [](auto& each) { return each.second; });
      if (score <= now) continue;
      cluster_[host] = best;
      if (best == next_cluster_) --next_cluster_;
      moved = true;
    }
    return moved;
  }

  /// Merges pairs of clusters that are fast with each other more often than not.
  bool merge_clusters() {
    std::map<std::pair<int, int>, int> votes;
    for (int host = 0; host < std::ssize(names_); ++host) {
      for (const Edge& edge : edges_[host]) {
        if (cluster_[host] < cluster_[edge.to]) votes[{cluster_[host], cluster_[edge.to]}] += edge.vote;
      }
    }
    std::map<int, int> merged_into;
    for (const auto& [pair, score] : votes) {
      if (score > 0 && !merged_into.contains(pair.first) && !merged_into.contains(pair.second))
        merged_into[pair.first] = merged_into[pair.second] = pair.first;
    }
    for (int& cluster : cluster_) {
      if (merged_into.contains(cluster)) cluster = merged_into.at(cluster);
    }
    return !merged_into.empty();
  }

  /// The clusters of which most hosts are slow with other clusters, and those others. A lone host is no
  /// group.
  [[nodiscard]] std::set<int> clusters_split_apart(const std::map<int, std::vector<int>>& members) const {
    std::set<int> groups;
    for (const auto& [cluster, hosts] : members) {
      std::set<int> inside;
      std::set<int> outside;
      std::size_t crossing = 0;
      for (const int host : hosts) {
        for (const Edge& edge : edges_[host]) {
          if (edge.vote > 0 || cluster_[edge.to] == cluster || members.at(cluster_[edge.to]).size() < 2)
            continue;
          inside.insert(host);
          outside.insert(edge.to);
          ++crossing;
        }
      }
      if (crossing < kLeastCrossingPairs || 2 * inside.size() <= hosts.size() || inside.size() < 2 ||
          outside.size() < 2)
        continue;
      groups.insert(cluster);
      for (const int host : outside) groups.insert(cluster_[host]);
    }
    return groups;
  }

  [[nodiscard]] Gap gap_between(const std::set<int>& groups) const {
    constexpr double kDeviations = 3;
    std::vector<double> speeds;
    for (int host = 0; host < std::ssize(names_); ++host) {
      for (const Edge& edge : edges_[host]) {
        if (edge.vote < 0 && cluster_[host] != cluster_[edge.to] && groups.contains(cluster_[host]) &&
            groups.contains(cluster_[edge.to]))
          speeds.push_back(edge.trial->speed);
      }
    }
    const double middle = median_of(speeds);
    for (double& speed : speeds) speed = std::abs(speed - middle);
    return {middle, std::max(level_.edge(), kDeviations * robust_deviation(speeds))};
  }

  /// A bad host is slow with its own group too, but may be slower yet with the others.
  bool join_best_group(int host, const std::set<int>& groups, Gap gap) {
    std::map<int, std::vector<double>> speeds;
    for (const Edge& edge : edges_[host]) {
      if (groups.contains(cluster_[edge.to])) speeds[cluster_[edge.to]].push_back(edge.trial->speed);
    }
    std::vector<std::pair<double, int>> ranked;
    ranked.reserve(speeds.size());
    for (const auto& [group, values] : speeds) ranked.emplace_back(median_of(values), group);
    std::ranges::sort(ranked, std::greater<>());
    if (ranked.size() < 2 || ranked[0].first < ranked[1].first + gap.width) return false;
    cluster_[host] = ranked[0].second;
    return true;
  }

  [[nodiscard]] bool may_have_missed_its_group(int host, const std::set<int>& groups, Gap gap) const {
    std::set<int> unmet = groups;
    std::vector<double> speeds;
    for (const Edge& edge : edges_[host]) {
      if (edge.vote > 0 || home_[edge.to] == home_[host]) return false;
      unmet.erase(cluster_[edge.to]);
      speeds.push_back(edge.trial->speed);
    }
    return !unmet.empty() && std::abs(median_of(speeds) - gap.speed) < gap.width;
  }

  const PeerLevel& level_;
  std::vector<std::string> names_;
  std::vector<std::vector<Edge>> edges_;
  /// The clusters to start from: the hosts below the same leaves, where those are known.
  std::vector<int> home_;
  std::vector<int> cluster_;
  /// Counts down, apart from the hosts' own numbers.
  int next_cluster_ = -1;
};

}  // namespace

bool fabric_may_explain(const Laggard& laggard, const std::vector<Laggard>& all,
                        const std::vector<Trial>& trials, const PeerLevel& level, const CabledHosts& cabled) {
  constexpr double kLeastChance = 0.05;
  constexpr int kLeastSoundPairs = 2;
  const auto is_below_one_leaf = [&](const Trial* trial) {
    const std::vector<std::string> leaves = cabled.leaves(trial->hosts);
    return trial->hosts.size() == 1 || (!leaves.empty() && leaves == cabled.leaves({trial->hosts.front()}));
  };
  if (std::ranges::any_of(laggard.trials, is_below_one_leaf)) return false;
  std::set<std::string_view> lagging;
  for (const Laggard& each : all) lagging.insert(each.hosts.begin(), each.hosts.end());
  std::set<std::string_view> hosts;
  int others = 0;
  int as_slow = 0;
  int of_sound_hosts = 0;
  for (const Trial& trial : trials) {
    hosts.insert(trial.hosts.begin(), trial.hosts.end());
    if (std::ranges::count(trial.hosts, laggard.hosts.front()) > 0) continue;
    ++others;
    const double difference = std::abs(level.speed - trial.speed - laggard.lag);
    if (level.is_fast(trial) || difference > std::max(level.edge(), laggard.lag / 3)) continue;
    ++as_slow;
    if (std::ranges::none_of(trial.hosts, [&](const auto& host) { return lagging.contains(host); }))
      ++of_sound_hosts;
  }
  if (of_sound_hosts < kLeastSoundPairs) return false;
  const double chance = std::pow(static_cast<double>(as_slow) / others, laggard.trials.size());
  return chance * static_cast<double>(hosts.size()) > kLeastChance;
}

HostSplit split_hosts(const std::vector<Trial>& trials, const PeerLevel& level, const CabledHosts& cabled) {
  return PairGraph(trials, level, cabled).split();
}

}  // namespace collsim::detail
