#include "predict/sharing/job_flows.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/hash.hpp"
#include "models/infiniband/nic.hpp"
#include "predict/experts/expert_run.hpp"
#include "predict/method.hpp"
#include "predict/run_cost.hpp"
#include "sim/rates/lossless.hpp"

namespace collsim::detail {
namespace {

/// Of one communicator, summed over its rounds.
class TransferTotals {
 public:
  /// The communicator has the groups from `first` up to `end`, and the round stands for `weight` of them.
  void add_round(const Flows& flows, const sim::GraphWork& works, const std::vector<Bytes>& windows,
                 sim::GroupId first, sim::GroupId end, double weight) {
    std::vector<Chain> chains;
    Chain longest;
    for (sim::GroupId g = first; g < end; ++g) {
      const sim::FlowGroup& group = flows.graph.groups()[g];
      Chain chain = group.follows == sim::kNone ? Chain() : chains[group.follows - first];
      Duration slowest;
      for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
        slowest = std::max(slowest, own_time(flows.graph.pace(flow), works[g]));
        add_flow(flows, flow, works[g].bytes().as_double() * group.copies * weight);
        if (!flows.graph.feeds(flow).empty()) window_ = std::max(window_, windows[flow]);
      }
      chain = chains.emplace_back(Chain{chain.bytes + works[g].bytes().as_double(), chain.time + slowest});
      longest = {std::max(longest.bytes, chain.bytes), std::max(longest.time, chain.time)};
    }
    in_turn_ = {in_turn_.bytes + longest.bytes * weight, in_turn_.time + longest.time * weight};
  }

  [[nodiscard]] JobFlow as_flow(Duration alone) const {
    JobFlow flow{.bytes = Bytes(std::max(1LL, std::llround(in_turn_.bytes))), .window = window_};
    flow.mean_rate = flow.bytes / alone;
    flow.cap = in_turn_.time > Duration() ? flow.bytes / std::min(in_turn_.time, alone) : flow.mean_rate;
    const auto weight_of = [&](double bytes) { return static_cast<float>(bytes / flow.bytes.as_double()); };
    for (const auto& [link, bytes] : carried_) flow.links.push_back({link, weight_of(bytes)});
    std::ranges::sort(flow.links, {}, &sim::LinkUse::link);
    for (const auto& [hop, fed] : fed_)
      flow.feeds.push_back({fed.to, fed.from, weight_of(fed.bytes), fed.outruns});
    return flow;
  }

 private:
  /// Of groups that follow each other: the bytes of one flow of each, and the time of the slowest without any
  /// link.
  struct Chain {
    double bytes = 0;
    Duration time;
  };

  /// As sim::Feed.
  struct FedBytes {
    sim::LinkId to = 0;
    sim::LinkId from = 0;
    double bytes = 0;
    bool outruns = false;
  };

  static Duration own_time(const sim::Pace& pace, const sim::GroupWork& work) {
    const auto between = static_cast<double>(std::max<std::int64_t>(work.steps() - 1, 0));
    return std::max(work.bytes() / pace.cap + pace.gap * between,
                    work.bytes() / pace.turn_rate + pace.interval * between);
  }

  void add_flow(const Flows& flows, sim::FlowId flow, double bytes) {
    if (bytes == 0) return;
    for (const sim::LinkUse& use : flows.graph.links(flow))
      carried_[flows.cluster_ids[use.link]] += bytes * use.weight;
    for (const sim::Feed& feed : flows.graph.feeds(flow)) {
      const sim::LinkId to = flows.cluster_ids[feed.to];
      const sim::LinkId from = flows.cluster_ids[feed.from];
      FedBytes& fed = fed_[pack(to, from)];
      fed = {to, from, fed.bytes + bytes * feed.weight, fed.outruns || feed.outruns};
    }
  }

  std::unordered_map<sim::LinkId, double> carried_;
  std::unordered_map<std::uint64_t, FedBytes> fed_;
  Chain in_turn_;
  Bytes window_;
};

void add_nic_links(const ClusterLinks& cluster_links, PortRef port, bool sending, JobFlow& flow) {
  const NodeLinks& node = cluster_links.node(port.node);
  const VertexId nic = node.graph().nic_with_port(port.number);
  const int gpu = gpu_numbers(node.graph().spec()).front();
  const Segment way = sending ? node.to_network(gpu, port.number, false)
                              : node.from_network(gpu, port.number, false, Protocol::Simple);
  for (const sim::LinkUse& use : way.links) {
    const LinkInfo& link = node.links()[use.link];
    if (link.role == LinkRole::NicPort ||
        (link.role == LinkRole::Uplink && (link.from == nic || link.to == nic)))
      flow.links.push_back({cluster_links.first_link(port.node) + use.link, use.weight});
  }
}

/// In a lossless fabric, as many of the flow's bytes wait in queues as its first switch has room for.
void add_cables(const ClusterLinks& cluster_links, std::pair<PortRef, PortRef> ports,
                std::uint64_t queue_pair, JobFlow& flow) {
  const Fabric& fabric = cluster_links.fabric();
  std::vector<FabricUse> path;
  fabric.add_path(ports.first, ports.second, queue_pair, path);
  if (const auto buffer = cluster_links.pause_buffer()) {
    const Duration sending = flow.bytes / fabric.rail_rate(fabric.rail(ports.first.number));
    const auto waiting = static_cast<float>(std::min(1.0, *buffer / sending));
    std::vector<FabricUse> queued;
    fabric.add_queued_path(ports.first, ports.second, queue_pair, queued);
    for (std::size_t hop = 0; hop < path.size(); ++hop)
      path[hop].share = std::lerp(path[hop].share, queued[hop].share, waiting);
  }
  for (const FabricUse use : path) flow.links.push_back({cluster_links.fabric_link(use.link), use.share});
}

}  // namespace

std::vector<JobFlow> job_flows(const PlannedSystem& system, const Launch& launch,
                               const std::vector<Row>& rows) {
  if (are_of_experts(launch.operations))
    return ExpertRun(system, launch.operations, true).job_flows(launch.operations, rows);
  const Schedules schedules(system.plans, launch.shapes);
  require_memory(schedules, Engine::Fast);
  std::vector<TransferTotals> totals(rows.size());
  for (const auto& [round, weight] : schedules.samples(system.options.engine)) {
    const Flows flows = schedules.flows(system.cluster_links, round, {});
    const sim::GraphWork works = flows.works(schedules.works(system, launch, round));
    const std::vector<Bytes> windows = sim::windows_of(flows.graph, works);
    for (std::size_t index = 0; index < totals.size(); ++index)
      totals[index].add_round(flows, works, windows, flows.first_groups[index], flows.first_groups[index + 1],
                              weight);
  }
  std::vector<JobFlow> flows;
  for (std::size_t index = 0; index < totals.size(); ++index)
    flows.push_back(totals[index].as_flow(rows[index].time));
  return flows;
}

JobFlow plain_flow(const ClusterLinks& cluster_links, PortRef from, PortRef to, Bytes size,
                   std::uint64_t queue_pair) {
  const NicModel nic(cluster_links.parameters(), cluster_links.network());
  JobFlow flow{
      .bytes = size,
      .window = size,
      .latency = nic.latency() + nic.switch_latency() * cluster_links.fabric().switches_between(from, to)};
  add_nic_links(cluster_links, from, true, flow);
  add_cables(cluster_links, {from, to}, queue_pair, flow);
  add_nic_links(cluster_links, to, false, flow);
  if (cluster_links.pause_buffer()) cluster_links.add_feeds(flow.links, flow.feeds);
  return flow;
}

}  // namespace collsim::detail
