#include "predict/simulator.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "models/pcie/bios_notes.hpp"
#include "predict/communicators.hpp"
#include "predict/interval/error_model.hpp"
#include "predict/planned_system.hpp"

namespace collsim {
using namespace detail;

namespace {

FabricSpec::Kind network_in_use(const Cluster& cluster, const Plan& plan) {
  return plan.sockets ? FabricSpec::Kind::Tcp : cluster.fabric.kind;
}

/// nccl-tests averages the time over its processes.
Row mean_of(const std::vector<Row>& rows) {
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

std::vector<Row> mean_rows(const PlannedSystem& system, const std::vector<Launch>& launches) {
  return mapped(time_launches(system, launches), mean_of);
}

}  // namespace

/// What does not depend on the rates and latencies.
struct Simulator::Setup {
  Scenario scenario;
  Cluster cluster;
  std::vector<Plan> plans;
  int sharp_tree_limit = 0;
};

Simulator::Simulator(const Scenario& scenario, Options options)
    : Simulator(scenario, communicators_of(scenario), std::move(options)) {}

Simulator::Simulator(const Scenario& scenario, const std::vector<Communicator>& communicators,
                     Options options)
    : options_(std::move(options)) {
  if (communicators.empty()) throw Error("there is no communicator to simulate");
  auto setup = std::make_shared<Setup>(Setup{scenario, build_cluster(scenario), {}});
  setup->plans = plan_together(scenario, setup->cluster, communicators, options_);
  setup->sharp_tree_limit = sharp_tree_limit(setup->cluster, options_);
  setup_ = std::move(setup);
  cluster_links_ = std::make_shared<ClusterLinks>(cluster(), options_.parameters,
                                                  network_in_use(cluster(), plans().front()));
}

Simulator Simulator::with_options(Options options) const {
  if (sharp_tree_limit(cluster(), options) != setup_->sharp_tree_limit) {
    return {scenario(), mapped(plans(), &Plan::ranks), std::move(options)};
  }
  Simulator other = *this;
  other.options_ = std::move(options);
  other.cluster_links_ =
      std::make_shared<ClusterLinks>(cluster(), other.options_.parameters, cluster_links_->network());
  return other;
}

const Scenario& Simulator::scenario() const { return setup_->scenario; }
const Cluster& Simulator::cluster() const { return setup_->cluster; }
const std::vector<Plan>& Simulator::plans() const { return setup_->plans; }

Notes Simulator::notes() const {
  Notes notes = scenario().notes;
  notes.merge(cluster().notes);
  for (const Plan& plan : plans()) notes.merge(plan.notes);
  for (const Plan& plan : plans()) add_bios_notes(cluster(), plan, notes);
  if (std::any_of(plans().begin(), plans().end(), [](const Plan& plan) { return plan.domains.size() > 1; })) {
    notes.assume("fabric-shape", cluster_links_->fabric().describe());
    if (const Job& job = scenario().job;
        job.gpus_per_thread * job.threads_per_process > 1 && job.cores_per_process == 0)
      notes.assume("proxy-cores",
                   "each rank's network proxy has a core; if the launcher binds a process to fewer, set "
                   "job.cores_per_process");
  }
  return notes;
}

std::vector<Row> Simulator::sweep(Collective collective, const std::vector<Bytes>& sizes) const {
  const PlannedSystem system{scenario(), plans(), *cluster_links_, options_};
  return mean_rows(system, mapped(sizes, [&](Bytes size) {
                     return Launch(system, std::vector<Operation>(plans().size(), {collective, size}));
                   }));
}

std::vector<Row> Simulator::sweep_tuned(Collective collective, const std::vector<TunedCall>& calls) const {
  const PlannedSystem system{scenario(), plans(), *cluster_links_, options_};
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
  const PlannedSystem system{scenario(), plans(), *cluster_links_, options_};
  return time_launches(system, {Launch(system, operations)}).front();
}

std::pair<Row, Accounting> Simulator::account(Operation operation) const {
  const Row row = run(operation);
  const PlannedSystem system{scenario(), plans(), *cluster_links_, options_};
  const Launch launch(system, std::vector<Operation>(plans().size(), operation));
  return {row, account_for(system, launch, row.time)};
}

Timeline Simulator::timeline(Operation operation, std::size_t most_transfers) const {
  const PlannedSystem system{scenario(), plans(), *cluster_links_, options_};
  const Launch launch(system, std::vector<Operation>(plans().size(), operation));
  return record_timeline(system, launch, most_transfers);
}

}  // namespace collsim
