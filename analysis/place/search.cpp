#include "analysis/place/search.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <utility>

#include "analysis/place/seeds.hpp"
#include "core/mapped.hpp"
#include "core/parallel.hpp"
#include "predict/batch.hpp"

namespace collsim::detail {
namespace {

/// Trials run in batches that double up to this size, so the result does not depend on the number of threads.
constexpr std::size_t kTrialsPerBatch = 8;

/// The hosts of a cell can stand in for each other, so a set is a count for each cell. If the sets are few,
/// all are tried. Otherwise the search climbs from the best seeds, by moving hosts from one cell to another.
class PlacementSearcher {
 public:
  PlacementSearcher(const HostPool& pool, const PlacementProblem& problem, const Options& options)
      : pool_(pool),
        problem_(problem),
        threads_(options.threads),
        progress_(options.progress, problem.most_trials) {
    // Static routing goes by a host's place on its leaf.
    const bool by_port = pool.cluster().fabric.routing == FabricSpec::Routing::Static;
    std::map<std::pair<int, int>, int> numbers;
    for (int host = 0; host < std::ssize(pool.hosts()); ++host) {
      const HostPool::Host& each = pool.hosts()[host];
      const auto [cell, is_new] = numbers.try_emplace({each.rack, by_port ? host : each.kind}, cells_.size());
      if (is_new) cells_.emplace_back();
      cells_[cell->second].push_back(host);
      cell_of_.push_back(cell->second);
    }
  }

  PlacementSearch run() && {
    // The order matters under ECMP too, but only by the luck of a hash that is not the switches' own.
    const bool reorders = pool_.cluster().fabric.routing != FabricSpec::Routing::Ecmp;
    limit_ = problem_.most_trials - (reorders ? problem_.most_trials / 8 : 0);
    try_all(seed_placements(pool_, problem_.count, (limit_ + 1) / 2));
    try_all({first_hosts(problem_.count)});
    bool all_sets = false;
    if (count_sets() <= static_cast<double>(limit_)) {
      try_every_set();
      all_sets = !is_over();
    } else {
      std::vector<PlacementTrial> starts = trials_;
      std::ranges::stable_sort(starts, {}, &PlacementTrial::time);
      for (const PlacementTrial& start : starts) climb(start, &PlacementSearcher::with_hosts_moved);
    }
    limit_ = problem_.most_trials;
    if (reorders)
      climb(std::ranges::min(trials_, {}, &PlacementTrial::time), &PlacementSearcher::with_ranks_swapped);
    return {std::move(trials_), all_sets || satisfied_};
  }

 private:
  using Counts = std::vector<int>;
  /// The moves from one placement, by their number. A move that is not possible gives no hosts.
  struct Moves {
    std::size_t count = 0;
    std::function<HostOrder(std::size_t)> make;
  };

  [[nodiscard]] bool is_over() const { return satisfied_ || trials_.size() >= limit_; }
  [[nodiscard]] int size_of(std::size_t cell) const { return static_cast<int>(cells_[cell].size()); }
  [[nodiscard]] std::vector<int> cells_of(const HostOrder& hosts) const {
    return mapped(hosts, [this](int host) { return cell_of_[host]; });
  }

  [[nodiscard]] HostOrder hosts_of(const Counts& counts) const {
    HostOrder hosts;
    for (std::size_t cell = 0; cell < cells_.size(); ++cell)
      hosts.insert(hosts.end(), cells_[cell].begin(), cells_[cell].begin() + counts[cell]);
    return in_cabling_order(pool_, std::move(hosts));
  }

  /// Those that are new, as far as the budget goes.
  void try_all(const std::vector<HostOrder>& candidates) {
    for (auto next = candidates.begin(); next != candidates.end() && !is_over();) {
      const std::size_t first = trials_.size();
      const std::size_t end = first + std::clamp<std::size_t>(first, 1, kTrialsPerBatch);
      for (; next != candidates.end() && !is_over() && trials_.size() < end; ++next) {
        if (tried_.insert(cells_of(*next)).second) trials_.push_back({*next});
      }
      const std::span batch = std::span(trials_).subspan(first);
      parallel_for(batch.size(), threads_, [&](std::size_t at) {
        batch[at].time = problem_.time_on(batch[at].hosts);
        progress_.finish_one();
      });
      satisfied_ = std::ranges::any_of(batch, [this](const PlacementTrial& trial) {
        return trial.time <= problem_.enough * kPlacementTie &&
               std::ranges::none_of(trial.hosts,
                                    [this](int host) { return pool_.hosts()[host].flaw.has_value(); });
      });
    }
  }

  [[nodiscard]] double count_sets() const {
    std::vector<double> ways(problem_.count + 1);
    ways[0] = 1;
    for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
      for (int hosts = problem_.count; hosts > 0; --hosts)
        ways[hosts] = std::accumulate(&ways[std::max(0, hosts - size_of(cell))], &ways[hosts], ways[hosts]);
    }
    return ways.back();
  }

  /// Counts like an odometer whose digits keep their sum.
  void try_every_set() {
    std::vector<HostOrder> sets;
    Counts counts(cells_.size());
    for (int loose = problem_.count; !satisfied_;) {
      for (std::size_t cell = 0; loose > 0; loose -= counts[cell++])
        counts[cell] = std::min(loose, size_of(cell));
      sets.push_back(hosts_of(counts));
      std::size_t cell = 0;
      for (; cell < cells_.size() && (loose == 0 || counts[cell] == size_of(cell)); ++cell)
        loose += std::exchange(counts[cell], 0);
      if (cell == cells_.size()) break;
      ++counts[cell];
      --loose;
    }
    try_all(sets);
  }

  /// One host, or as many as can go, from a cell to another.
  [[nodiscard]] Moves with_hosts_moved(const HostOrder& hosts) const {
    Counts counts(cells_.size());
    std::vector<int> used;
    for (const int cell : cells_of(hosts)) {
      if (counts[cell]++ == 0) used.push_back(cell);
    }
    return {2 * used.size() * cells_.size(), [this, counts, used](std::size_t move) {
              const std::size_t from = used[move / 2 % used.size()];
              const std::size_t to = move / 2 / used.size();
              const int moved = std::min(move % 2 == 0 ? 1 : counts[from], size_of(to) - counts[to]);
              if (from == to || moved == 0) return HostOrder();
              Counts changed = counts;
              changed[from] -= moved;
              changed[to] += moved;
              return hosts_of(changed);
            }};
  }

  [[nodiscard]] Moves with_ranks_swapped(const HostOrder& hosts) const {
    return {hosts.size() * hosts.size(), [this, hosts](std::size_t move) {
              const std::size_t first = move / hosts.size();
              const std::size_t second = move % hosts.size();
              if (first >= second || cell_of_[hosts[first]] == cell_of_[hosts[second]]) return HostOrder();
              HostOrder changed = hosts;
              std::swap(changed[first], changed[second]);
              return changed;
            }};
  }

  /// Takes the best of each batch that improves on `best`, until no move does.
  void climb(PlacementTrial best, Moves (PlacementSearcher::*moves_from)(const HostOrder&) const) {
    // Steps of a large prime reach every move, and a budget that ends early has tried all sorts of them.
    constexpr std::size_t kStride = 2'654'435'761;
    Moves moves = (this->*moves_from)(best.hosts);
    for (std::size_t start = 0, step = 0; step < moves.count && !is_over();) {
      std::vector<HostOrder> batch;
      for (; step < moves.count && batch.size() < kTrialsPerBatch; ++step) {
        HostOrder hosts = moves.make((start + step) * kStride % moves.count);
        if (!hosts.empty() && !tried_.contains(cells_of(hosts))) batch.push_back(std::move(hosts));
      }
      const std::size_t first = trials_.size();
      try_all(batch);
      const auto found =
          std::ranges::min_element(std::span(trials_).subspan(first), {}, &PlacementTrial::time);
      if (trials_.size() == first || found->time >= best.time) continue;
      best = *found;
      moves = (this->*moves_from)(best.hosts);
      start += std::exchange(step, 0);
    }
  }

  const HostPool& pool_;
  const PlacementProblem& problem_;
  int threads_;
  TaskProgress progress_;
  std::vector<HostOrder> cells_;
  std::vector<int> cell_of_;
  std::vector<PlacementTrial> trials_;
  std::set<std::vector<int>> tried_;
  /// The trials that the present phase may have reached.
  std::size_t limit_ = 0;
  bool satisfied_ = false;
};

}  // namespace

PlacementSearch search_placements(const HostPool& pool, const PlacementProblem& problem,
                                  const Options& options) {
  return PlacementSearcher(pool, problem, options).run();
}

}  // namespace collsim::detail
