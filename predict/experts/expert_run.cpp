#include "predict/experts/expert_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "models/infiniband/nic.hpp"
#include "predict/busy_links.hpp"
#include "predict/interval/row_interval.hpp"
#include "predict/limiting_link.hpp"
#include "predict/method.hpp"
#include "sim/rates/simgrid.hpp"
#include "sim/replay.hpp"
#include "spec/experts.hpp"
#include "transport/expert_loads.hpp"

namespace collsim::detail {
namespace {

void require_gpu_initiated(const Job& job, const Plan& plan, const PlannedSystem& system,
                           Collective collective) {
  if (job.ranks_per_gpu > 1)
    throw Error("/job/ranks_per_gpu", fmt::format("{} needs a GPU for each rank", name_of(collective)));
  if (plan.domains.size() > 1 && system.cluster_links.network() == FabricSpec::Kind::Tcp) {
    throw Error(
        fmt::format("in {} the GPU posts to its NIC, which needs RDMA and not TCP sockets; simulate "
                    "alltoall instead",
                    name_of(collective)));
  }
}

/// Within a domain only if nothing leaves it.
double copies_per_connection(const ExpertTraffic& traffic, const Plan& plan) {
  if (traffic.staged > 0) return traffic.staged / static_cast<double>(plan.domains.size());
  double copies = 0;
  for (const double each : traffic.to_rank) copies += each;
  return copies / plan.size();
}

}  // namespace

bool are_of_experts(const std::vector<Operation>& operations) {
  const auto count =
      std::ranges::count_if(operations, [](Operation each) { return moves_tokens(each.collective); });
  if (count > 0 && count < std::ssize(operations))
    throw Error("dispatch and combine cannot run in one launch with NCCL's collectives; `share` times that");
  return count > 0;
}

Bytes ExpertRun::Part::sent(Bytes size) const {
  return Bytes(std::llround(tokens_of_size(experts, size) * token_message(experts, collective).as_double()));
}

Bytes ExpertRun::Part::per_connection(Bytes size) const {
  return Bytes(std::max(1LL, std::llround(sent(size).as_double() * copies_per_connection)));
}

ExpertRun::ExpertRun(const PlannedSystem& system, const std::vector<Operation>& operations, bool with_feeds)
    : system_(system) {
  RouteTable routes(system.cluster_links, flows_.graph, flows_.cluster_ids);
  for (std::size_t index = 0; index < operations.size(); ++index)
    add_communicator(index, operations[index].collective, with_feeds, routes);
  if (system.options.intervals) costs_ = path_costs(system.cluster_links, flows_);
}

void ExpertRun::add_communicator(std::size_t index, Collective collective, bool with_feeds,
                                 RouteTable& routes) {
  const Plan& plan = system_.plans[index];
  const ClusterLinks& links = system_.cluster_links;
  const Parameters& parameters = system_.options.parameters;
  const Experts& experts = experts_of(system_.job(index));
  require_gpu_initiated(system_.job(index), plan, system_, collective);
  const bool pipelined = experts.mode == Experts::Mode::Throughput;
  const ExpertTraffic traffic = expert_traffic(plan, experts);
  const auto slowdowns =
      mapped(plan.ranks, [&](GpuRef gpu) { return links.node(gpu.node).slowdown(gpu.gpu); });
  const ExpertKernels kernels(parameters, system_.scenario.node.gpu, experts, collective, plan, traffic,
                              slowdowns);
  // DeepEP has a queue pair for each pair of SMs, or for each of the receiver's experts.
  ExpertLoads loads = expert_loads(links, system_.scenario.fabric, plan, traffic,
                                   {collective, pipelined ? kernels.sms() / 2 : traffic.experts_per_rank,
                                    with_feeds && links.pause_buffer()});
  Part& part = parts_.emplace_back(Part{.experts = experts,
                                        .collective = collective,
                                        .kernels = kernels,
                                        .copies_per_connection = copies_per_connection(traffic, plan),
                                        .busiest = plan.ranks[kernels.busiest_rank()],
                                        .feeds = std::move(loads.feeds)});
  if (!loads.network.empty()) {
    const NicModel nic(parameters, links.network());
    part.network_latency = nic.latency() + nic.switch_latency() * loads.switches + kernels.signalling();
  }

  for (sim::LinkUse& use : loads.stores) {
    if (links.in_node(use.link)->kind == ResourceKind::Nvlink)
      use.weight *= static_cast<float>(kernels.nvlink_cost());
  }
  const auto add_flow = [&](std::vector<sim::LinkUse>& uses, Bandwidth cap) {
    flows_.graph.add_flow(routes.add(uses, flows_.graph.add_pace({.cap = cap}), true));
    flows_.graph.close_group();
  };
  if (pipelined) loads.stores.insert(loads.stores.end(), loads.network.begin(), loads.network.end());
  add_flow(loads.stores, kernels.copy_rate());
  if (!pipelined && !loads.network.empty()) add_flow(loads.network, Bandwidth::unlimited());
  flows_.first_groups.push_back(static_cast<sim::GroupId>(flows_.graph.groups().size()));
  flows_.hashed.insert(flows_.hashed.end(), loads.hashed.begin(), loads.hashed.end());
}

sim::GraphWork ExpertRun::works(const std::vector<Operation>& operations) const {
  sim::GraphWork works;
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    const Bytes sent = parts_[index].sent(operations[index].size);
    works.resize(flows_.first_groups[index + 1], {.body_steps = sent > Bytes() ? 1 : 0, .body_size = sent});
  }
  return works;
}

TimedLaunch ExpertRun::time(const std::vector<Operation>& operations, bool with_link_times) const {
  const sim::GraphWork all = works(operations);
  const sim::Finishes finishes = system_.options.engine == Engine::SimGrid
                                     ? sim::replay_with_simgrid(flows_.graph, all)
                                     : sim::replay(flows_.graph, all);
  TimedLaunch timed;
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    timed.rows.push_back(make_row(index, operations[index].size, finishes));
    timed.per_flow = std::max(timed.per_flow, parts_[index].per_connection(operations[index].size));
  }
  if (!with_link_times) return timed;
  const std::vector<double> carried = flows_.carried(all);
  for (sim::LinkId link = 0; link < carried.size(); ++link) {
    timed.links[flows_.cluster_ids[link]] =
        Duration::from_us(carried[link] / flows_.graph.capacities()[link].bytes_per_us());
  }
  return timed;
}

Row ExpertRun::make_row(std::size_t index, Bytes size, const sim::Finishes& finishes) const {
  const Part& part = parts_[index];
  const Experts& experts = part.experts;
  const double tokens = tokens_of_size(experts, size);
  const Duration unpacked =
      finishes[flows_.first_groups[index]] + part.sent(size) / part.kernels.unpack_rate();
  const Duration arrived = finishes[flows_.first_groups[index + 1] - 1] + part.network_latency;
  Row row{.size = size,
          .time = part.kernels.latency(tokens) + std::max(unpacked, arrived),
          .choice = {.algorithm = Algorithm::P2P,
                     .protocol = experts.mode == Experts::Mode::LowLatency ? Protocol::LL : Protocol::Simple,
                     .channels = part.kernels.sms(),
                     .chunk = token_message(experts, part.collective)},
          .engine = engine_of(Method::Fluid, system_.options.engine),
          .transfers = flows_.first_groups[index + 1] - flows_.first_groups[index],
          .method = Method::Fluid,
          .tokens = std::llround(tokens)};
  row.algbw = size / row.time;
  row.busbw = token_payload(experts, part.collective) * experts.top_k / row.time * tokens;
  row.interval = {row.time, row.time};
  if (row.engine == Engine::Fast) row.bounds = {row.time, row.time};
  if (!system_.options.intervals) return row;
  OperationLoad load;
  load.add(costs_[index], part.sent(size).as_double());
  add_interval(system_, system_.plans[index], part.collective, load, row);
  return row;
}

Accounting ExpertRun::account(const std::vector<Operation>& operations, Duration time) const {
  const std::vector<double> on_graph = flows_.carried(works(operations));
  std::vector<double> carried(system_.cluster_links.count());
  for (sim::LinkId link = 0; link < on_graph.size(); ++link)
    carried[flows_.cluster_ids[link]] = on_graph[link];
  Accounting accounting;
  list_busy_links(system_.cluster_links, carried, time, accounting);

  const Part& part = parts_.front();
  const Bytes size = operations.front().size;
  const Bandwidth own_rate = std::min(part.kernels.copy_rate(), part.kernels.unpack_rate());
  accounting.block_utilization = std::min(1.0, part.sent(size) / own_rate / time);
  accounting.latency_share =
      std::min(1.0, (part.kernels.latency(tokens_of_size(part.experts, size)) + part.network_latency) / time);
  const double on_link = accounting.links.empty() ? 0 : accounting.links.front().utilization;
  if (accounting.latency_share >= std::max(on_link, accounting.block_utilization)) {
    accounting.bottleneck = {ResourceKind::Latency, "kernel start and hop latency"};
  } else if (on_link >= kAboutAsFull * accounting.block_utilization) {
    const LinkInfo& link = limiting_link(accounting.links, system_.cluster_links);
    accounting.bottleneck = {link.kind, link.where, link.node, link.device};
  } else {
    const std::string device = fmt::format("gpu{}", part.busiest.gpu);
    accounting.bottleneck = {ResourceKind::Gpu, fmt::format("the {} SMs of {}", part.kernels.sms(), device),
                             part.busiest.node, device};
  }
  return accounting;
}

std::vector<JobFlow> ExpertRun::job_flows(const std::vector<Operation>& operations,
                                          const std::vector<Row>& rows) const {
  std::vector<JobFlow> flows;
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    const Part& part = parts_[index];
    const Bytes bytes = part.per_connection(operations[index].size);
    const auto connections =
        static_cast<float>(part.sent(operations[index].size).as_double() / bytes.as_double());
    JobFlow& flow = flows.emplace_back(JobFlow{.feeds = part.feeds, .bytes = bytes, .window = bytes});
    flow.mean_rate = bytes / rows[index].time;
    flow.cap = part.kernels.copy_rate() * part.copies_per_connection;
    for (sim::GroupId group = flows_.first_groups[index]; group < flows_.first_groups[index + 1]; ++group) {
      for (const sim::LinkUse use : flows_.graph.links(flows_.graph.groups()[group].first))
        flow.links.push_back({flows_.cluster_ids[use.link], use.weight * connections});
    }
    sim::LinkMerger().merge_repeats(flow.links);
    for (sim::Feed& feed : flow.feeds) feed.weight *= connections;
  }
  return flows;
}

}  // namespace collsim::detail
