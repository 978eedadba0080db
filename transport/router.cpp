#include "transport/router.hpp"

#include <algorithm>

#include "core/hash.hpp"
#include "models/infiniband/nic.hpp"
#include "models/nvlink/links.hpp"
#include "models/nvlink/nvls.hpp"

namespace collsim::detail {
namespace {

void reset(Segment& segment) {
  segment.links.clear();
  segment.latency = {};
  segment.kernel_over_pcie = false;
  segment.kernel_over_nvlink = false;
  segment.load_latency = {};
}

/// A step is complete when its slowest part is.
void wait_at_least(Segment& segment, Duration latency) {
  segment.latency = std::max(segment.latency, latency);
}

}  // namespace

Router::Router(const ClusterLinks& cluster_links, const Schedule& schedule, bool shares_gpus)
    : Router(cluster_links, schedule.plan()) {
  schedule_ = &schedule;
  shape_ = schedule.shape();
  shares_gpus_ = shares_gpus;
}

Router::Router(const ClusterLinks& cluster_links, const Plan& plan)
    : cluster_links_(cluster_links), plan_(plan), hashes_(cluster_links.fabric().hashes()) {
  if (plan_.domains.size() > 1)
    switch_latency_ = NicModel(cluster_links.parameters(), cluster_links.network()).switch_latency();
  if (!cluster_links.node(0).graph().spec().nvlinks.empty())
    nvlink_latency_ = nvlink_latency(cluster_links.parameters());
  if (cluster_links.node(0).graph().spec().domain_nodes > 1)
    rack_latency_ = nvlink_rack_latency(cluster_links.parameters());
}

void Router::clear_route() {
  reset(route_.block);
  reset(route_.wire);
  route_.sharp_levels = 0;
  route_.hashed.clear();
  route_.feeds.clear();
  route_.received_by_gdr = false;
}

StreamRoute& Router::route(Rank from, Rank to) {
  clear_route();
  add_connection(from, to, 0, 1);
  return route_;
}

StreamRoute& Router::route(const Streams& streams, StreamId id, int channel) {
  clear_route();
  const Stream& stream = streams[id];
  const auto weight = static_cast<float>(stream.slices);
  if (stream.medium == Medium::Connections && stream.paired) {
    const Ranks from = streams.from(id);
    const Ranks to = streams.to(id);
    for (std::size_t pair = 0; pair < from.size(); ++pair) {
      if (from[pair] != to[pair]) add_connection(from[pair], to[pair], channel, weight);
    }
  } else if (stream.medium == Medium::Connections) {
    for (const Rank from : streams.from(id)) {
      for (const Rank to : streams.to(id)) {
        if (from != to) add_connection(from, to, channel, weight);
      }
    }
  } else if (stream.medium == Medium::Sharp) {
    add_sharp(streams.from(id), channel, stream);
  } else if (stream.medium != Medium::Local) {
    add_switch(streams.from(id), streams.to(id), weight);
  }
  return route_;
}

void Router::add_memories(const Streams& streams, StreamId id, double weight) {
  for (const Rank rank : streams[id].medium == Medium::SwitchReduce ? streams.to(id) : streams.from(id)) {
    const GpuRef gpu = plan_.ranks[rank];
    route_.block.links.push_back(
        {cluster_links_.first_link(gpu.node) + cluster_links_.node(gpu.node).memory(gpu.gpu),
         static_cast<float>(weight)});
  }
}

void Router::add_connection(Rank from, Rank to, int channel, float weight) {
  const Connection link = schedule_ != nullptr ? schedule_->connection_on(channel, from, to)
                                               : peer_connection(plan_, channel, from, to);
  if (link.transport == Connection::Transport::SameGpu) return;
  if (link.transport == Connection::Transport::Network) {
    add_network(from, link, channel, weight);
  } else if (link.transport != Connection::Transport::Nvlink) {
    const Way way = link.transport == Connection::Transport::Pcie ? Way::Pcie : Way::HostMemory;
    const GpuRef source = plan_.ranks[from];
    wait_at_least(route_.block,
                  add_way(route_.block, source.node, way, source.gpu, plan_.ranks[to].gpu, weight));
  } else if (link.relay == kNoRank) {
    add_nvlink(from, to, weight);
  } else {
    add_nvlink(from, link.relay, weight);
    add_nvlink(link.relay, to, weight);
  }
}

void Router::add_nvlink(Rank from, Rank to, float weight) {
  const GpuRef source = plan_.ranks[from];
  const GpuRef target = plan_.ranks[to];
  route_.block.kernel_over_nvlink = true;
  if (source.node == target.node) {
    wait_at_least(route_.block, nvlink_latency_ + add_way(route_.block, source.node, Way::Nvlink, source.gpu,
                                                          target.gpu, weight));
    return;
  }
  route_.block.links.push_back(
      {cluster_links_.first_link(source.node) + switch_port(from).plain.out, weight});
  route_.block.links.push_back({cluster_links_.first_link(target.node) + switch_port(to).plain.in, weight});
  wait_at_least(route_.block, nvlink_latency_ + rack_latency_);
}

template <typename Visit>
void Router::visit_ports(const Connection& connection, const Visit& visit) const {
  if (connection.transport != Connection::Transport::Network) return;
  const std::vector<int>& sending = plan_.net_devices[connection.send.device].ports;
  const std::vector<int>& receiving = plan_.net_devices[connection.receive.device].ports;
  const std::size_t lanes = std::max(sending.size(), receiving.size());
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    visit(
        PortRef{connection.send.node, sending[lane < sending.size() ? lane : lane % sending.size()]},
        PortRef{connection.receive.node, receiving[lane < receiving.size() ? lane : lane % receiving.size()]},
        1 / static_cast<float>(lanes));
  }
}

void Router::add_fabric_links(const DomainEdge& edge, int channel, std::vector<sim::LinkUse>& links) {
  const Connection link = schedule_->connection_on(channel, edge.from, edge.to);
  visit_ports(link, [&](PortRef source, PortRef target, float share) {
    add_fabric_path(edge.from, link, channel, {source, target}, static_cast<float>(edge.slices) * share,
                    links);
  });
}

int Router::switches_between(Rank from, Rank to, int channel) const {
  int most = 0;
  visit_ports(schedule_->connection_on(channel, from, to), [&](PortRef source, PortRef target, float) {
    most = std::max(most, cluster_links_.fabric().switches_between(source, target));
  });
  return most;
}

void Router::add_fabric_path(Rank from, const Connection& connection, int channel,
                             std::pair<PortRef, PortRef> ports, float weight,
                             std::vector<sim::LinkUse>& links) {
  const int paths = hashes_ ? plan_.queue_pairs : 1;
  const std::uint64_t ends = pack(plan_.ranks[from].gpu, plan_.ranks[connection.receive.buffer_rank].gpu);
  for (int queue_pair = 0; queue_pair < paths; ++queue_pair) {
    fabric_path_.clear();
    cluster_links_.fabric().add_path(ports.first, ports.second, hash_with(ends, pack(channel, queue_pair)),
                                     fabric_path_);
    for (const FabricUse use : fabric_path_)
      links.push_back({cluster_links_.fabric_link(use.link), weight * use.share / static_cast<float>(paths)});
  }
}

void Router::add_network(Rank from, const Connection& connection, int channel, float weight) {
  // LL's proxy must read the flags, so its send buffer stays in host memory.
  const bool gdr = connection.send.gdr && shape_.protocol != Protocol::LL;
  wait_at_least(route_.block, add_staging(from, connection.send, gdr, weight));
  route_.received_by_gdr = route_.received_by_gdr || connection.receive.gdr;

  visit_ports(connection, [&](PortRef source, PortRef target, float share) {
    const std::size_t start = route_.wire.links.size();
    Duration latency =
        add_port(connection.send, source.number, gdr ? Way::SendGdr : Way::SendStaged, weight * share);
    const std::size_t before = route_.wire.links.size();
    add_fabric_path(from, connection, channel, {source, target}, weight * share, route_.wire.links);
    const bool hashed = hashes_ && route_.wire.links.size() > before;
    latency += add_port(connection.receive, target.number,
                        connection.receive.gdr ? Way::ReceiveGdr : Way::ReceiveStaged, weight * share);
    wait_at_least(route_.wire,
                  latency + switch_latency_ * cluster_links_.fabric().switches_between(source, target));
    if (cluster_links_.pause_buffer())
      cluster_links_.add_feeds(std::span(route_.wire.links).subspan(start), route_.feeds);
    if (!hashed) return;
    route_.hashed.insert(route_.hashed.end(), plan_.queue_pairs,
                         {source, target, weight * share / static_cast<float>(plan_.queue_pairs)});
  });
}

Duration Router::add_staging(Rank from, const NetEnd& end, bool gdr, float weight) {
  const GpuRef source = plan_.ranks[from];
  const GpuRef holder = plan_.ranks[end.buffer_rank];
  if (holder.node != source.node || (gdr && holder.gpu != source.gpu))
    add_nvlink(from, end.buffer_rank, weight);
  if (gdr) return {};
  return add_way(route_.block, holder.node, Way::StoreToHost,
                 holder.node == source.node ? source.gpu : holder.gpu, holder.gpu, weight);
}

Duration Router::add_port(const NetEnd& end, int port, Way way, float weight) {
  return add_way(route_.wire, end.node, way, plan_.ranks[end.buffer_rank].gpu, port, weight);
}

void Router::add_switch(Ranks senders, Ranks receivers, float weight) {
  const Domain& group = plan_.domains[plan_.domain_of_rank[senders.front()]];
  weight *= static_cast<float>(nvls_group_cost(cluster_links_.parameters(), group.ranks.size()));
  const auto add = [&](Ranks ranks, sim::LinkId LinkPair::*direction) {
    for (const Rank rank : ranks) {
      const GpuRef gpu = plan_.ranks[rank];
      add_nvls_traffic(route_.block, cluster_links_.first_link(gpu.node), switch_port(rank), direction,
                       weight, shares_gpus_);
      if (gpu.node != plan_.ranks[senders.front()].node) wait_at_least(route_.block, rack_latency_);
    }
  };
  add(senders, &LinkPair::out);
  add(receivers, &LinkPair::in);
}

void Router::add_sharp(Ranks heads, int channel, const Stream& stream) {
  const auto up = static_cast<float>(stream.slices);
  const auto down = static_cast<float>(stream.returned_slices);
  std::vector<PortRef> members;
  for (const Rank head : heads) {
    const NetEnd end = sharp_end(plan_, shape_.algorithm, channel, head);
    const std::vector<int>& ports = plan_.net_devices[end.device].ports;
    const auto lanes = static_cast<float>(ports.size());
    add_staging(head, end, end.gdr, up);
    route_.received_by_gdr = route_.received_by_gdr || end.gdr;
    for (const int port : ports) {
      wait_at_least(route_.wire,
                    add_port(end, port, end.gdr ? Way::SendGdr : Way::SendStaged, up / lanes) +
                        add_port(end, port, end.gdr ? Way::ReceiveGdr : Way::ReceiveStaged, down / lanes));
    }
    members.push_back({end.node, ports.front()});
  }
  const NetEnd first = sharp_end(plan_, shape_.algorithm, channel, heads.front());
  route_.sharp_levels = cluster_links_.sharp_trees().add_tree(
      route_.wire, members, plan_.net_devices[first.device].ports, std::max(up, down));
}

Duration Router::add_way(Segment& segment, int node, Way way, int a, int b, float weight) {
  const std::uint64_t key = pack(cluster_links_.node_class(node) * 8 + static_cast<int>(way), a << 16 | b);
  auto found = ways_.find(key);
  if (found == ways_.end()) found = ways_.emplace(key, find_way(cluster_links_.node(node), way, a, b)).first;
  const sim::LinkId first = cluster_links_.first_link(node);
  for (const sim::LinkUse& use : found->second.links)
    segment.links.push_back({first + use.link, weight * use.weight});
  segment.kernel_over_pcie = segment.kernel_over_pcie || found->second.kernel_over_pcie;
  segment.load_latency = std::max(segment.load_latency, found->second.load_latency);
  return found->second.latency;
}

Segment Router::find_way(const NodeLinks& node, Way way, int a, int b) const {
  switch (way) {
    case Way::Nvlink:
    case Way::Pcie: return node.peer_to_peer(a, b, way == Way::Nvlink);
    case Way::HostMemory: return node.through_host_memory(a, b, shape_.protocol);
    case Way::StoreToHost: return node.store_to_host(a, b);
    case Way::SendGdr:
    case Way::SendStaged: return node.to_network(a, b, way == Way::SendGdr);
    default: return node.from_network(a, b, way == Way::ReceiveGdr, shape_.protocol);
  }
}

const SwitchPort& Router::switch_port(Rank rank) const {
  const GpuRef gpu = plan_.ranks[rank];
  return cluster_links_.node(gpu.node).switch_port(gpu.gpu);
}

}  // namespace collsim::detail
