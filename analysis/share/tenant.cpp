#include "analysis/share/tenant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/note_weights.hpp"
#include "analysis/simulate/job_checks.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "predict/batch.hpp"
#include "predict/communicators.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/names.hpp"
#include "spec/port_matching.hpp"

namespace collsim::detail {
namespace {

template <typename Work>
auto naming_job(const SharingJob& job, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(fmt::format("job {}: {}", quote(job.name), error.what()), error.kind());
  }
}

}  // namespace

NamedSystem::NamedSystem(const Scenario& scenario, const Options& options)
    : options_(for_one_of_many(options)),
      system_(std::make_shared<System>(scenario, options.parameters)),
      hosts_(job_hosts(scenario)) {
  std::set<int> leaves;
  for (int node = 0; node < scenario.nodes; ++node) {
    for (const NetPort& port : net_ports(system_->cluster().wired_node(node).spec()))
      leaves.insert(links().fabric().leaf({node, port.number}));
  }
  leaves_.assign(leaves.lower_bound(0), leaves.end());
}

int NamedSystem::node_of(const std::string& host) const {
  const auto node = hosts_.find(host);
  if (!node) throw Error(fmt::format("the system has no host {}", quote(host)));
  return *node;
}

PortRef NamedSystem::first_port(const std::string& host) const {
  const int node = node_of(host);
  const std::vector<NetPort> ports = fabric_ports(system_->cluster().wired_node(node).spec());
  if (ports.empty()) throw Error(fmt::format("{} has no NIC that works", quote(host)));
  return {node, std::ranges::min(ports, {}, &NetPort::number).number};
}

PlacedJob NamedSystem::placed(const SharingJob& job) const {
  return naming_job(job, [&] {
    PlacedJob on_hosts{job.job.value_or(scenario().job)};
    on_hosts.communicators = communicators_on(
        on_hosts.job, mapped(job.hosts, [&](const std::string& host) { return node_of(host); }));
    return on_hosts;
  });
}

std::vector<std::vector<Plan>> NamedSystem::plan_in_turn(const std::vector<SharingJob>& jobs) const {
  std::vector<std::vector<Plan>> by_job(jobs.size());
  if (!scenario().fabric.sharp) return by_job;
  const auto all = mapped(jobs, [&](const SharingJob& job) { return placed(job); });
  std::vector<Plan> plans = plan_together(system_->cluster(), all, options_);
  auto next = std::make_move_iterator(plans.begin());
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    by_job[job].assign(next, next + std::ssize(all[job].communicators));
    next += std::ssize(by_job[job]);
  }
  return by_job;
}

void NamedSystem::add_collective(const SharingJob& job, const std::vector<Plan>& in_turn,
                                 Tenant& tenant) const {
  const PlacedJob on_hosts = placed(job);
  const Simulator simulator(system_, {on_hosts}, options_);
  const Plan& first = simulator.plans().front();
  if (on_hosts.job.root >= first.size()) {
    throw Error(fmt::format("the root is rank {}, but a communicator has only ranks 0 to {}",
                            on_hosts.job.root, first.size() - 1));
  }
  const std::vector<const Job*> settings(simulator.plans().size(), &on_hosts.job);
  const std::vector<Operation> operations(settings.size(), {on_hosts.job.collective, job.size});
  const ClusterLinks& network = first.sockets ? system_->links(FabricSpec::Kind::Tcp) : links();
  const PlannedSystem alone{scenario(), simulator.plans(), settings, network, options_};
  const PlannedSystem beside{scenario(), in_turn.empty() ? simulator.plans() : in_turn, settings, network,
                             options_};
  const Launch launch(beside, operations);

  std::vector<Row> rows = simulator.run_each(operations);
  JobShare& share = tenant.share;
  share.alone = mean_of(rows).time;
  share.lost_sharp = launch.shapes != Launch(alone, operations).shapes;
  if (share.lost_sharp) rows = time_launches(beside, {launch}).front().rows;
  const Row& row = share.row.emplace(mean_of(rows));
  share.collective = on_hosts.job.collective;
  share.time = row.time;
  share.interval = row.interval;
  tenant.flows = job_flows(beside, launch, rows);

  tenant.notes = simulator.notes();
  for (const Plan& plan : in_turn) tenant.notes.merge(plan.notes);
  warn_if_above_gpu_memory(scenario(), job.size, tenant.notes);
  warn_of_token_job(on_hosts.job, scenario().node.gpu, {job.size}, tenant.notes);
  warn_if_deep_tree(first, row, tenant.notes);
  warn_of_unmeasured_paths(row.errors, tenant.notes);
  set_aside_idle_paths(row.errors, tenant.notes);
}

void NamedSystem::time_plain_flows(Tenant& tenant) const {
  JobShare& share = tenant.share;
  double sending = 1;
  for (std::size_t flow = 0; flow < tenant.flows.size(); ++flow) {
    const Duration arrival = tenant.ends_alone[flow] + tenant.flows[flow].latency;
    if (arrival <= share.alone) continue;
    share.time = share.alone = arrival;
    sending = tenant.ends_alone[flow] / arrival;
  }
  const std::string network = fabric_kind_names().at(static_cast<std::size_t>(scenario().fabric.kind));
  const std::array errors = {
      make_error_term(options_.parameters, ErrorSource::Network, network, sending),
      make_error_term(options_.parameters, ErrorSource::NetworkLatency, network, 1 - sending)};
  share.interval = interval_around(share.time, errors);
  tenant.notes = scenario().notes;
  tenant.notes.merge(system_->cluster().notes);
  tenant.notes.assume("fabric-shape", links().fabric().describe());
}

Tenant NamedSystem::tenant(const SharingJob& job, const std::vector<Plan>& in_turn,
                           std::size_t number) const {
  Tenant tenant{.share = {.name = job.name, .hosts = job.used_hosts().size()},
                .repeats = job.job || job.repeat};
  naming_job(job, [&] {
    if (job.job) add_collective(job, in_turn, tenant);
    for (const PlainFlow& flow : job.flows) {
      tenant.flows.push_back(plain_flow(links(), first_port(flow.from), first_port(flow.to), flow.size,
                                        hash_of({number, tenant.flows.size()})));
    }
  });
  const Contest alone =
      run_contest(links(), {{.flows = &tenant.flows, .repeats = job.repeat, .bursts = true, .timed = true}});
  tenant.ends_alone = mapped(alone.outcomes.front(), &Contest::Outcome::end);
  if (!job.job) time_plain_flows(tenant);

  std::set<int> leaves;
  for (const JobFlow& flow : tenant.flows) {
    for (const sim::LinkUse& use : flow.links) {
      const auto leaf = leaf_of(use.link);
      if (!leaf) continue;
      leaves.insert(*leaf);
      tenant.connections_per_port = std::max<double>(tenant.connections_per_port, use.weight);
    }
  }
  tenant.share.leaves = mapped(leaves, [&](int leaf) { return links().fabric().leaf_name(leaf); });
  return tenant;
}

std::optional<int> NamedSystem::leaf_of(sim::LinkId link) const {
  const LinkInfo* own = links().in_node(link);
  if (own == nullptr || own->role != LinkRole::NicPort) return std::nullopt;
  const int node = links().info(link).node;
  const std::vector<NetPort>& ports = links().node(node).graph().vertex(std::max(own->from, own->to)).ports;
  const int leaf =
      links().fabric().leaf({node, std::ranges::find(ports, own->device, &NetPort::name)->number});
  return leaf < 0 ? std::nullopt : std::optional(leaf);
}

SharedLink NamedSystem::describe(sim::LinkId link) const {
  const LinkInfo info = links().info(link);
  SharedLink shared{.kind = info.kind, .where = info.where};
  if (info.node >= 0) shared.host = hosts_.names()[info.node];
  std::optional<int> leaf = leaf_of(link);
  if (info.role == LinkRole::BetweenSwitches) {
    const auto [from, to] = links().fabric().ends(static_cast<int>(link - links().fabric_link(0)));
    for (const int end : {to, from}) {
      if (std::ranges::binary_search(leaves_, end)) leaf = end;
    }
  }
  if (leaf) shared.leaf = links().fabric().leaf_name(*leaf);
  return shared;
}

}  // namespace collsim::detail
