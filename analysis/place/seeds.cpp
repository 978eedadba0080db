#include "analysis/place/seeds.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "core/mapped.hpp"

namespace collsim::detail {
namespace {

/// The racks from which a set is grown.
constexpr std::size_t kMostAnchors = 128;

/// Below 0 for a sound host, since a flaw may cost less than can be measured.
double flaw_cost_of(const HostPool::Host& host) { return host.flaw ? host.flaw->cost : -1; }

/// Grows sets from the hosts whose flaws cost at most `tolerated`.
class SeedGrower {
 public:
  SeedGrower(const HostPool& pool, int count, double tolerated) : pool_(pool), count_(count) {
    const auto cost = [&](int host) { return flaw_cost_of(pool.hosts()[host]); };
    for (const HostPool::Rack& rack : pool.racks()) {
      HostOrder& hosts = usable_.emplace_back(rack.hosts);
      std::erase_if(hosts, [&](int host) { return cost(host) > tolerated; });
      std::ranges::stable_sort(hosts, {}, cost);
      if (!hosts.empty()) racks_.push_back(static_cast<int>(usable_.size()) - 1);
    }
  }

  /// The most hosts to take from one rack: all, and then even shares of more and more racks.
  [[nodiscard]] std::vector<int> shares() const {
    int largest = 0;
    for (const HostOrder& hosts : usable_) largest = std::max(largest, static_cast<int>(hosts.size()));
    std::vector<int> shares{std::min(largest, count_)};
    for (int racks = 2; racks < 2 * std::ssize(racks_); racks += 1 + racks / 4) {
      const auto share = static_cast<int>(divide_up(count_, racks));
      if (share < shares.back()) shares.push_back(share);
    }
    return shares;
  }

  /// A set from each anchor, the tightest first. `wary` takes thin and busy racks last, however near.
  [[nodiscard]] std::vector<HostOrder> grow(int share, bool wary) const {
    std::vector<int> anchors = racks_;
    std::ranges::stable_sort(
        anchors, {}, [&](int rack) { return std::pair(burden(rack, wary), fit(rack, count_, share)); });
    anchors.resize(std::min(anchors.size(), kMostAnchors));
    auto grown = mapped(anchors, [&](int anchor) { return grow_from(anchor, share, wary); });
    std::ranges::stable_sort(grown, {}, &Grown::looseness);
    return mapped(grown, &Grown::hosts);
  }

 private:
  struct Grown {
    HostOrder hosts;
    /// Its worst burden, its farthest rack, and its number of racks.
    std::tuple<int, double, int> looseness;
  };

  [[nodiscard]] int burden(int rack, bool wary) const {
    const HostPool::Rack& each = pool_.racks()[rack];
    return wary ? (each.busy ? 2 : 0) + (each.thin_leaves.empty() ? 0 : 1) : 0;
  }

  /// The least is the smallest rack that has all that is wanted, which leaves larger ones to larger jobs.
  [[nodiscard]] std::pair<int, int> fit(int rack, int wanted, int share) const {
    const auto size = static_cast<int>(usable_[rack].size());
    return {-std::min({size, wanted, share}), size};
  }

  [[nodiscard]] Grown grow_from(int anchor, int share, bool wary) const {
    const std::vector<double>& distances = pool_.distances_from(anchor);
    Grown grown;
    auto& [worst, farthest, racks] = grown.looseness;
    std::vector<int> taken(usable_.size());
    const auto wanted = [&] { return count_ - static_cast<int>(grown.hosts.size()); };
    const auto take = [&](int rack, int most) {
      for (; most > 0 && wanted() > 0 && taken[rack] < std::ssize(usable_[rack]); --most)
        grown.hosts.push_back(usable_[rack][taken[rack]++]);
    };
    std::vector<int> left = racks_;
    for (; wanted() > 0 && !left.empty(); ++racks) {
      const int next = std::ranges::min(left, {}, [&](int rack) {
        return std::tuple(rack != anchor, burden(rack, wary), distances[rack], fit(rack, wanted(), share));
      });
      std::erase(left, next);
      take(next, share);
      worst = std::max(worst, burden(next, wary));
      farthest = std::max(farthest, distances[next]);
    }
    while (wanted() > 0) {
      for (const int rack : racks_) take(rack, 1);
    }
    std::ranges::sort(grown.hosts);
    return grown;
  }

  const HostPool& pool_;
  int count_;
  /// Per rack, the soundest first.
  std::vector<HostOrder> usable_;
  /// Those that have a usable host.
  std::vector<int> racks_;
};

}  // namespace

HostOrder in_cabling_order(const HostPool& pool, HostOrder hosts) {
  std::ranges::sort(hosts);
  std::map<int, HostOrder> by_rack;
  for (const int host : hosts) by_rack[pool.hosts()[host].rack].push_back(host);
  HostOrder ordered;
  for (auto next = by_rack.begin(); next != by_rack.end();) {
    const std::vector<double>& distances = pool.distances_from(next->first);
    ordered.insert(ordered.end(), next->second.begin(), next->second.end());
    by_rack.erase(next);
    next = std::ranges::min_element(by_rack, {}, [&](const auto& rack) { return distances[rack.first]; });
  }
  return ordered;
}

HostOrder first_hosts(int count) {
  HostOrder first(count);
  std::iota(first.begin(), first.end(), 0);
  return first;
}

std::vector<HostOrder> seed_placements(const HostPool& pool, int count, std::size_t most) {
  std::vector<double> costs = mapped(pool.hosts(), flaw_cost_of);
  std::ranges::sort(costs);
  std::vector<std::vector<HostOrder>> lists;
  for (const double tolerated : std::set{costs[count - 1], costs.back()}) {
    const SeedGrower grower(pool, count, tolerated);
    for (const int share : grower.shares()) {
      for (const bool wary : {true, false}) {
        auto list = grower.grow(share, wary);
        if (lists.empty() || list != lists.back()) lists.push_back(std::move(list));
      }
    }
  }
  // The best of every way to grow a set comes before the second of any.
  std::vector<HostOrder> seeds;
  std::set<HostOrder> seen;
  for (std::size_t place = 0; place < kMostAnchors; ++place) {
    for (const std::vector<HostOrder>& list : lists) {
      if (seeds.size() < most && place < list.size() && seen.insert(list[place]).second)
        seeds.push_back(in_cabling_order(pool, list[place]));
    }
  }
  return seeds;
}

}  // namespace collsim::detail
