#include "analysis/place/place.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "analysis/place/search.hpp"
#include "analysis/place/seeds.hpp"
#include "analysis/predictor.hpp"
#include "analysis/simulate/job_checks.hpp"
#include "analysis/sizes.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "predict/batch.hpp"
#include "predict/communicators.hpp"
#include "spec/cables.hpp"

namespace collsim::detail {
namespace {

/// An order that Slurm does not keep by itself must gain more than this.
constexpr double kOrderWorthKeeping = 1.01;

constexpr std::size_t kPlacementFinalists = 4;
constexpr Duration kCannotRun = Duration::from_us(std::numeric_limits<double>::infinity());

/// Empty if NCCL could not run there, as on hosts that no cable joins.
std::optional<Row> row_if_it_runs(const std::function<Row()>& run) {
  try {
    return run();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::BadInput) throw;
    return std::nullopt;
  }
}

/// As many sound nodes as the job has, on one leaf per rail.
Scenario on_ideal_fabric(const HostPool& pool, int nodes) {
  Scenario system = pool.cluster();
  const FabricSpec& fabric = system.fabric;
  system.fabric = {
      .kind = fabric.kind, .nodes_per_leaf = nodes, .sharp = fabric.sharp, .planes = fabric.planes};
  system.nodes = nodes;
  system.hosts.clear();
  std::erase_if(system.faults,
                [](const Fault& fault) { return !fault.host.empty() || !fault.fabric_switch.empty(); });
  std::ranges::copy(pool.least_faults(nodes), std::back_inserter(system.faults));
  return system;
}

std::vector<std::string> hosts_in_use(const std::vector<SharingJob>& jobs) {
  std::vector<std::string> hosts;
  for (const SharingJob& job : jobs) std::ranges::copy(job.used_hosts(), std::back_inserter(hosts));
  return hosts;
}

Row row_beside_others(const JobShare& share) {
  Row row = *share.row;
  row.busbw = row.busbw_at(share.time);
  row.algbw = row.size / share.time;
  row.time = share.time;
  row.interval = share.interval;
  row.bounds.reset();
  return row;
}

class HostPlacer {
 public:
  HostPlacer(const Scenario& system, const PlacementRequest& request, const Options& options)
      : pool_(system, request.free, hosts_in_use(request.beside)),
        running_(request.beside),
        nodes_(request.nodes),
        options_(options),
        confirming_{for_one_of_many(options)},
        screening_{side_options(confirming_.options)},
        ideal_(on_ideal_fabric(pool_, nodes_)) {
    if (nodes_ > std::ssize(pool_.hosts())) {
      throw Error(
          "--nodes",
          fmt::format("the job needs {} hosts, but only {} {} free{}", nodes_, pool_.hosts().size(),
                      pool_.hosts().size() == 1 ? "is" : "are",
                      pool_.absent().empty() ? "" : "; the fabric lacks " + some_names(pool_.absent())));
    }
    screening_.options.intervals = false;
    const auto ranks = static_cast<int>(communicators_of(ideal_).front().size());
    require_root(system.job, ranks);
    operation_ = {system.job.collective, telling_size(ideal_, ranks, result_.notes)};
    if (!system.fabric.graph) planned_ = std::make_shared<System>(pool_.cluster(), options.parameters);
    if (running_.empty()) return;
    for (Stage* stage : {&screening_, &confirming_})
      stage->others.emplace(pool_.cluster(), running_, stage->options);
  }

  HostPlacement run() && {
    const auto ideal_with = [this](const Options& options) {
      return Simulator(ideal_, options).run(operation_);
    };
    // What the job cannot do on any hosts is an error here, and not a set that the search passes over.
    const Duration ideal_time = ideal_with(screening_.options).time;
    const int span = ideal_.node.domain_nodes;
    if (nodes_ < span || nodes_ % span == 0) result_.ideal = ideal_with(confirming_.options);
    // NCCL's plan for parts of several NVLink domains can be faster than that for a few whole ones.
    const Duration enough = span == 1 || nodes_ <= span ? ideal_time : Duration();
    const PlacementSearch search =
        search_placements(pool_,
                          {nodes_, [this](const HostOrder& hosts) { return time_on(hosts, screening_); },
                           enough, most_trials()},
                          options_);
    const HostOrder hosts = confirmed_best(search.trials, enough);

    const Simulator simulator = simulator_on(hosts, confirming_.options);
    result_.job = ideal_.job;
    result_.hosts = pool_.names_of(hosts);
    result_.row = simulator.run(operation_);
    result_.notes.merge(simulator.notes());
    warn_of_token_job(ideal_.job, ideal_.node.gpu, {operation_.size}, result_.notes);
    if (confirming_.others) meet_neighbours(hosts, *confirming_.others);
    if (!std::ranges::is_sorted(hosts)) result_.sorted = row_on(by_name(hosts), confirming_);
    const HostOrder first = first_hosts(nodes_);
    result_.first_free = first == hosts ? result_.row : row_on(first, confirming_);
    result_.free_hosts = static_cast<int>(pool_.hosts().size());
    result_.trials = static_cast<int>(search.trials.size());
    result_.complete = search.complete;
    list_flaws(hosts);
    add_notes(hosts);
    return std::move(result_);
  }

 private:
  /// The search times its trials with the fast engine, and its finalists with the one that was asked for.
  struct Stage {
    Options options;
    std::optional<SharedCluster> others;
  };

  static HostOrder by_name(HostOrder hosts) {
    std::ranges::sort(hosts);
    return hosts;
  }

  /// On a fabric from a file, as `simulate --hosts` has it. A planned one keeps its shape and its idle hosts.
  [[nodiscard]] Simulator simulator_on(const HostOrder& hosts, const Options& options) const {
    if (!planned_) {
      Scenario job = pool_.cluster();
      job.hosts = pool_.names_of(hosts);
      job.nodes = nodes_;
      return Simulator(job, options);
    }
    const auto nodes = mapped(hosts, [this](int host) { return pool_.hosts()[host].node; });
    return {planned_, {{ideal_.job, communicators_on(ideal_.job, nodes)}}, options};
  }

  [[nodiscard]] SharingJob job_on(const HostOrder& hosts) const {
    return {"the placed job", ideal_.job, pool_.names_of(hosts), operation_.size};
  }

  [[nodiscard]] std::optional<Row> row_on(const HostOrder& hosts, const Stage& stage) const {
    return row_if_it_runs([&] {
      return stage.others ? row_beside_others(stage.others->time_beside(job_on(hosts)))
                          : simulator_on(hosts, stage.options).run(operation_);
    });
  }

  [[nodiscard]] Duration time_on(const HostOrder& hosts, const Stage& stage) const {
    const auto row = row_on(hosts, stage);
    return row ? row->time : kCannotRun;
  }

  /// What takes a few seconds. A trial's work grows with the job's ranks and with the fabric's cables.
  [[nodiscard]] std::size_t most_trials() const {
    constexpr std::size_t kWork = 80'000;
    constexpr std::size_t kCablesPerRank = 16;
    constexpr std::size_t kFewestTrials = 16;
    const auto& graph = pool_.cluster().fabric.graph;
    const std::size_t ranks = static_cast<std::size_t>(nodes_) * std::max(4, ideal_.job.ranks_per_node());
    const std::size_t per_trial = ranks + (graph ? cable_count(*graph) / kCablesPerRank : 0);
    return std::max(kFewestTrials, kWork / (running_.empty() ? per_trial : 2 * per_trial));
  }

  [[nodiscard]] std::ptrdiff_t flaws_in(const HostOrder& hosts) const {
    return std::ranges::count_if(hosts, [this](int host) { return pool_.hosts()[host].flaw.has_value(); });
  }

  /// Of those that tie with the fastest, the first with the fewest flaws.
  [[nodiscard]] std::size_t preferred(const std::vector<PlacementTrial>& trials) const {
    const Duration tie = std::ranges::min(trials, {}, &PlacementTrial::time).time * kPlacementTie;
    const auto rank = [&](const PlacementTrial& trial) {
      return std::pair(trial.time > tie, flaws_in(trial.hosts));
    };
    return std::ranges::min_element(trials, {}, rank) - trials.begin();
  }

  /// The first trial that is not far behind is a finalist, so that only a real gain leads away from the
  /// tightest hosts. Where one is as fast as can be, no other needs a second look.
  [[nodiscard]] HostOrder confirmed_best(std::vector<PlacementTrial> trials, Duration enough) const {
    constexpr double kFarBehind = 1.15;
    const Duration fastest = std::ranges::min(trials, {}, &PlacementTrial::time).time;
    std::erase_if(trials, [&](const PlacementTrial& trial) { return trial.time > fastest * kFarBehind; });
    const std::size_t most = fastest <= enough * kPlacementTie ? 1 : kPlacementFinalists;
    std::vector<PlacementTrial> finalists{trials.front()};
    for (std::size_t count = 0; count < most && !trials.empty(); ++count) {
      const auto next = trials.begin() + static_cast<std::ptrdiff_t>(preferred(trials));
      if (next->hosts != finalists.front().hosts) finalists.push_back(*next);
      trials.erase(next);
    }
    std::vector<PlacementTrial> both;
    for (const PlacementTrial& finalist : finalists) {
      both.push_back({by_name(finalist.hosts)});
      if (both.back().hosts != finalist.hosts) both.push_back(finalist);
    }
    parallel_for(both.size() > 1 ? both.size() : 0, options_.threads, [&](std::size_t at) {
      const HostOrder& hosts = both[at].hosts;
      both[at].time = time_on(hosts, confirming_) * (std::ranges::is_sorted(hosts) ? 1 : kOrderWorthKeeping);
    });
    return both[preferred(both)].hosts;
  }

  void meet_neighbours(const HostOrder& hosts, const SharedCluster& others) {
    std::vector<SharingJob> jobs = running_;
    jobs.push_back(job_on(hosts));
    const ShareResult before = others.run();
    const ShareResult after = SharedCluster(pool_.cluster(), jobs, confirming_.options).run();
    for (std::size_t job = 0; job < running_.size(); ++job)
      result_.neighbours.push_back({running_[job].name, before.jobs[job].time, after.jobs[job].time});
    result_.alone = std::exchange(result_.row, row_beside_others(after.jobs.back()));
    if (const auto& link = after.jobs.back().bottleneck) {
      result_.notes.conclude("meets-others", fmt::format("The running jobs slow it at {}{}{}.", link->where,
                                                         link->host.empty() ? "" : " of ", link->host));
    }
    // The others are about all the free hosts, or were said of the job alone.
    for (const Note& note : after.notes.all()) {
      if (note.code == "fair-sharing" || note.code == "queues-not-modelled") result_.notes.add(note);
    }
  }

  void list_flaws(const HostOrder& hosts) {
    const std::set<int> chosen(hosts.begin(), hosts.end());
    for (const std::string& name : pool_.absent())
      result_.avoided.push_back({name, "no cable on this fabric", 1});
    for (int index = 0; index < std::ssize(pool_.hosts()); ++index) {
      const HostPool::Host& host = pool_.hosts()[index];
      if (host.flaw)
        (chosen.contains(index) ? result_.flawed : result_.avoided)
            .push_back({host.name, host.flaw->reason, host.flaw->cost});
    }
    for (auto* list : {&result_.avoided, &result_.flawed})
      std::ranges::stable_sort(*list, std::greater<>(), &FlawedHost::cost);
  }

  void add_notes(const HostOrder& hosts) {
    Notes& notes = result_.notes;
    if (!pool_.absent().empty())
      notes.warn("hosts-absent", "the fabric lacks these free hosts: " + some_names(pool_.absent()));
    if (!result_.flawed.empty()) {
      notes.warn(
          "flawed-hosts-taken",
          fmt::format(
              "the job gets the flawed {}, since {}", some_names(mapped(result_.flawed, &FlawedHost::name)),
              std::ranges::count_if(pool_.hosts(), [](const auto& host) { return !host.flaw; }) < nodes_
                  ? "too few sound hosts are free"
                  : "the sound hosts that were tried are slower"));
    }
    std::set<std::string, decltype(&natural_less)> thin(natural_less);
    for (const HostPool::Rack& rack : pool_.racks())
      thin.insert(rack.thin_leaves.begin(), rack.thin_leaves.end());
    for (const int host : hosts) {
      for (const std::string& leaf : pool_.racks()[pool_.hosts()[host].rack].thin_leaves) thin.erase(leaf);
    }
    if (!thin.empty()) {
      notes.conclude("thin-leaves-avoided", fmt::format("The job keeps off the leaves with thin uplinks: {}.",
                                                        in_words({thin.begin(), thin.end()})));
    }
    const bool one_rack = std::ranges::all_of(
        hosts, [&](int host) { return pool_.hosts()[host].rack == pool_.hosts()[hosts.front()].rack; });
    if (!one_rack && !pool_.cluster().fabric.spreads()) {
      notes.warn("routes-unknown",
                 "the switches' real tables and hashes are not known, so a gain that rests on which "
                 "connections share an uplink may not hold");
    }
  }

  HostPool pool_;
  const std::vector<SharingJob>& running_;
  int nodes_;
  const Options& options_;
  Stage confirming_;
  Stage screening_;
  Scenario ideal_;
  Operation operation_;
  /// The whole cluster, if its fabric is a planned one.
  std::shared_ptr<const System> planned_;
  HostPlacement result_;
};

}  // namespace

HostPlacement place(const Scenario& system, const PlacementRequest& request, const Options& options) {
  return HostPlacer(system, request, options).run();
}

}  // namespace collsim::detail
