#include "predict/simulator.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "models/pcie/bios_notes.hpp"
#include "predict/communicators.hpp"
#include "predict/experts/coverage.hpp"
#include "predict/interval/error_model.hpp"
#include "predict/planned_system.hpp"

namespace collsim {
using namespace detail;

Row detail::mean_of(const std::vector<Row>& rows) {
  Row mean = rows.front();
  for (auto row = rows.begin() + 1; row != rows.end(); ++row) {
    mean.time += row->time;
    mean.interval = {mean.interval.lower + row->interval.lower, mean.interval.upper + row->interval.upper};
    if (mean.bounds && row->bounds)
      mean.bounds = {mean.bounds->lower + row->bounds->lower, mean.bounds->upper + row->bounds->upper};
  }
  const auto count = static_cast<double>(rows.size());
  mean.time = mean.time / count;
  if (mean.bounds) mean.bounds = {mean.bounds->lower / count, mean.bounds->upper / count};
  mean.errors.clear();
  for (const Row& row : rows) add_errors(mean.errors, row.errors, row.time / mean.time / count);
  mean.interval = {mean.interval.lower / count, mean.interval.upper / count};
  mean.algbw = mean.algbw * (rows.front().time / mean.time);
  mean.busbw = mean.busbw * (rows.front().time / mean.time);
  return mean;
}

namespace {

std::vector<Row> mean_rows(const PlannedSystem& system, const std::vector<Launch>& launches) {
  return mapped(time_launches(system, launches),
                [](const TimedLaunch& timed) { return mean_of(timed.rows); });
}

}  // namespace

/// What does not depend on the rates and latencies.
struct Simulator::Setup {
  std::vector<PlacedJob> jobs;
  /// One of each per communicator.
  std::vector<Plan> plans;
  std::vector<const Job*> job_of_plan;
  int sharp_tree_limit = 0;
};

Simulator::Simulator(const Scenario& scenario, const Options& options)
    : Simulator(scenario, communicators_of(scenario), options) {}

Simulator::Simulator(const Scenario& scenario, const std::vector<Communicator>& communicators,
                     const Options& options)
    : Simulator(std::make_shared<System>(scenario, options.parameters), {{scenario.job, communicators}},
                options) {}

Simulator::Simulator(std::shared_ptr<const System> system, std::vector<PlacedJob> jobs, Options options)
    : system_(std::move(system)), options_(std::move(options)) {
  auto setup = std::make_shared<Setup>(Setup{std::move(jobs)});
  setup->plans = plan_together(cluster(), setup->jobs, options_);
  for (const PlacedJob& placed : setup->jobs)
    setup->job_of_plan.insert(setup->job_of_plan.end(), placed.communicators.size(), &placed.job);
  if (setup->plans.empty()) throw Error("there is no communicator to simulate");
  for (std::size_t index = 0; index < setup->plans.size(); ++index) {
    if (setup->job_of_plan[index] != setup->job_of_plan.front() &&
        setup->plans[index].sockets != setup->plans.front().sockets)
      throw Error("a job on TCP sockets cannot be simulated beside one on RDMA");
  }
  setup->sharp_tree_limit = sharp_tree_limit(cluster(), options_);
  setup_ = std::move(setup);
}

Simulator Simulator::with_options(Options options) const {
  auto system = std::make_shared<System>(*system_, options.parameters);
  if (sharp_tree_limit(cluster(), options) != setup_->sharp_tree_limit)
    return {std::move(system), setup_->jobs, std::move(options)};
  Simulator other = *this;
  other.system_ = std::move(system);
  other.options_ = std::move(options);
  return other;
}

const Scenario& Simulator::scenario() const { return system_->scenario(); }
const Cluster& Simulator::cluster() const { return system_->cluster(); }
const std::vector<Plan>& Simulator::plans() const { return setup_->plans; }

PlannedSystem Simulator::planned() const {
  const FabricSpec::Kind network = plans().front().sockets ? FabricSpec::Kind::Tcp : cluster().fabric.kind;
  return {scenario(), plans(), setup_->job_of_plan, system_->links(network), options_};
}

Notes Simulator::notes() const {
  Notes notes = scenario().notes;
  notes.merge(cluster().notes);
  for (const Plan& plan : plans()) notes.merge(plan.notes);
  for (std::size_t index = 0; index < plans().size(); ++index) {
    const Collective collective = setup_->job_of_plan[index]->collective;
    add_bios_notes(cluster(), plans()[index], collective, notes);
    if (moves_tokens(collective)) add_expert_notes(planned(), index, notes);
  }
  const auto has_tokens = [](const PlacedJob& placed) { return moves_tokens(placed.job.collective); };
  if (std::ranges::all_of(setup_->jobs, has_tokens)) notes.withdraw("default-release");
  if (std::any_of(plans().begin(), plans().end(), [](const Plan& plan) { return plan.domains.size() > 1; })) {
    notes.assume("fabric-shape", planned().cluster_links.fabric().describe());
    const auto leaves_cores_open = [](const PlacedJob& placed) {
      return placed.job.gpus_per_thread * placed.job.threads_per_process > 1 &&
             placed.job.cores_per_process == 0 && !moves_tokens(placed.job.collective);
    };
    if (std::ranges::any_of(setup_->jobs, leaves_cores_open))
      notes.assume("proxy-cores",
                   "each rank's network proxy has a core; if the launcher binds a process to fewer, set "
                   "job.cores_per_process");
  }
  return notes;
}

std::vector<Row> Simulator::sweep(Collective collective, const std::vector<Bytes>& sizes) const {
  const PlannedSystem system = planned();
  return mean_rows(system, mapped(sizes, [&](Bytes size) {
                     return Launch(system, std::vector<Operation>(plans().size(), {collective, size}));
                   }));
}

std::vector<Row> Simulator::sweep_tuned(Collective collective, const std::vector<TunedCall>& calls) const {
  const PlannedSystem system = planned();
  std::vector<Launch> launches;
  launches.reserve(calls.size());
  for (const TunedCall& call : calls)
    launches.emplace_back(system, std::vector<Operation>(plans().size(), {collective, call.size}), call.row);
  return mean_rows(system, launches);
}

Row Simulator::run(Operation operation) const {
  return sweep(operation.collective, {operation.size}).front();
}

std::vector<Row> Simulator::run_each(const std::vector<Operation>& operations) const {
  const PlannedSystem system = planned();
  return time_launches(system, {Launch(system, operations)}).front().rows;
}

TimedLaunch Simulator::run_on_links(const std::vector<Operation>& operations) const {
  const PlannedSystem system = planned();
  return std::move(time_launches(system, {Launch(system, operations)}, true).front());
}

std::pair<Row, Accounting> Simulator::account(Operation operation) const {
  const Row row = run(operation);
  const PlannedSystem system = planned();
  const Launch launch(system, std::vector<Operation>(plans().size(), operation));
  return {row, account_for(system, launch, row.time)};
}

Timeline Simulator::timeline(Operation operation, std::size_t most_transfers) const {
  const PlannedSystem system = planned();
  const Launch launch(system, std::vector<Operation>(plans().size(), operation));
  return record_timeline(system, launch, most_transfers);
}

}  // namespace collsim
