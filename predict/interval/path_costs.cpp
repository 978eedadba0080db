#include "predict/interval/path_costs.hpp"

#include <algorithm>
#include <utility>

#include "core/hash.hpp"

namespace collsim::detail {
namespace {

ErrorSource error_source_of(const LinkInfo& link) {
  switch (link.kind) {
    case ResourceKind::Pcie: return ErrorSource::Pcie;
    case ResourceKind::Nvlink: return ErrorSource::Nvlink;
    case ResourceKind::Nic:
    case ResourceKind::Fabric: return ErrorSource::Network;
    case ResourceKind::Cpu:
      return link.role == LinkRole::HostMemory || link.role == LinkRole::BetweenSockets
                 ? ErrorSource::Cpu
                 : ErrorSource::NicOnCpu;
    default: return ErrorSource::Blocks;
  }
}

constexpr std::size_t kHashDraws = 40;

void raise_to(float& cost, float least) { cost = std::max(cost, least); }

struct LinkCost {
  ErrorSource source = ErrorSource::Network;
  /// Microseconds for one byte of every flow.
  float time = 0;
  /// Its capacity over its line rate; 0 for a limit that no brochure states.
  float efficiency = 0;
  bool hashed = false;
};

/// By link of the graph.
std::vector<LinkCost> link_costs_of(const ClusterLinks& cluster_links, const Flows& flows,
                                    const std::vector<float>& weights) {
  std::vector<LinkCost> costs(weights.size());
  for (sim::LinkId link = 0; link < costs.size(); ++link) {
    const Bandwidth capacity = flows.graph.capacities()[link];
    const sim::LinkId id = flows.cluster_ids[link];
    LinkCost& cost = costs[link];
    cost.time = weights[link] / static_cast<float>(capacity.bytes_per_us());
    if (const LinkInfo* info = cluster_links.in_node(id)) {
      cost.source = error_source_of(*info);
      const bool is_wire = info->kind != ResourceKind::Cpu && info->kind != ResourceKind::Gpu;
      if (is_wire) cost.efficiency = static_cast<float>(capacity / info->nominal);
    } else if (const auto cable = static_cast<int>(id - cluster_links.fabric_link(0));
               cable < cluster_links.fabric().link_count()) {
      cost.efficiency = static_cast<float>(capacity / cluster_links.fabric().line_rate(cable));
      cost.hashed = !flows.hashed.empty();
    }
  }
  return costs;
}

std::vector<float> rehash(const ClusterLinks& cluster_links, const std::vector<HashedPath>& paths) {
  // The more paths there are, the less their busiest link differs from draw to draw, so fewer draws do.
  constexpr std::size_t kMostPathsRehashed = 200'000;
  const std::size_t draws = std::clamp<std::size_t>(kMostPathsRehashed / paths.size(), 2, kHashDraws);
  const Fabric& fabric = cluster_links.fabric();
  std::vector<float> busiest(kHashDraws);
  std::vector<FabricUse> uses;
  for (std::size_t draw = 0; draw < draws; ++draw) {
    std::vector<float> loads(fabric.link_count());
    for (std::size_t at = 0; at < paths.size(); ++at) {
      uses.clear();
      fabric.add_path(paths[at].from, paths[at].to, hash_of({draw, at}), uses);
      for (const FabricUse use : uses) loads[use.link] += paths[at].weight * use.share;
    }
    for (int link = 0; link < fabric.link_count(); ++link) {
      const Bandwidth capacity = cluster_links.capacity(cluster_links.fabric_link(link));
      raise_to(busiest[draw], loads[link] / static_cast<float>(capacity.bytes_per_us()));
    }
  }
  for (std::size_t draw = draws; draw < kHashDraws; ++draw) busiest[draw] = busiest[draw - draws];
  return busiest;
}

void add_route_costs(const sim::FlowGraph& graph, sim::RouteId route, const std::vector<LinkCost>& link_costs,
                     RoundCosts& round, double bytes = 1) {
  using enum ErrorSource;
  PathCosts& costs = round.paths;
  const sim::Pace& pace = graph.paces()[graph.route_pace_id(route)];
  const auto own_cost = static_cast<float>(bytes / std::min(pace.cap, pace.turn_rate).bytes_per_us());
  float slowest = own_cost;
  ByErrorSource<bool> crosses{};
  for (const sim::LinkUse& use : graph.route_links(route)) {
    const auto [source, time, efficiency, hashed] = link_costs[use.link];
    raise_to(hashed ? round.hashed : round.unhashed, time);
    if (!hashed) raise_to(round.at_line_rate.of(source), time * efficiency);
    crosses.of(source) = true;
    raise_to(slowest, time);
    if (source != Cpu && source != NicOnCpu) raise_to(costs.of(source), time);
  }
  raise_to(round.unhashed, own_cost);
  raise_to(costs.of(crosses.of(Network) ? Network : Blocks), own_cost);
  // A CPU can slow down whatever crosses it, also where the model finds it room to spare. A NIC's DMA within
  // one socket is the mild case.
  if (crosses.of(Cpu) || crosses.of(NicOnCpu))
    raise_to(costs.of(crosses.of(Network) && !crosses.of(Cpu) ? NicOnCpu : Cpu), slowest);
}

}  // namespace

std::vector<RoundCosts> path_costs(const ClusterLinks& cluster_links, const Flows& flows) {
  const sim::FlowGraph& graph = flows.graph;
  const std::vector<LinkCost> link_costs = link_costs_of(cluster_links, flows, graph.link_weights());
  std::vector<RoundCosts> costs(flows.first_groups.size() - 1);
  // A skeleton lacks most of the paths that could collide.
  const bool hashes = !flows.hashed.empty() && !flows.approximate;
  const std::vector<float> rehashed = hashes ? rehash(cluster_links, flows.hashed) : std::vector<float>();
  std::vector<int> last_user(graph.route_count(), -1);
  for (int communicator = 0; communicator < std::ssize(costs); ++communicator) {
    for (sim::GroupId g = flows.first_groups[communicator]; g < flows.first_groups[communicator + 1]; ++g) {
      for (sim::FlowId flow = graph.groups()[g].first; flow < graph.groups()[g].end; ++flow) {
        const sim::RouteId route = graph.route(flow);
        if (std::exchange(last_user[route], communicator) != communicator)
          add_route_costs(graph, route, link_costs, costs[communicator]);
      }
    }
    if (costs[communicator].hashed > 0) costs[communicator].rehashed = rehashed;
  }
  return costs;
}

RoundCosts uneven_path_costs(const ClusterLinks& cluster_links, const Flows& flows,
                             const sim::GraphWork& works) {
  const std::vector<double> carried = flows.carried(works);
  const std::vector<LinkCost> link_costs =
      link_costs_of(cluster_links, flows, {carried.begin(), carried.end()});
  std::vector<HashedPath> hashed = flows.hashed;
  RoundCosts costs;
  for (std::size_t g = 0, path = 0; g < works.size(); ++g) {
    const double bytes = works[g].bytes().as_double();
    for (sim::FlowId flow = flows.graph.groups()[g].first; flow < flows.graph.groups()[g].end; ++flow)
      add_route_costs(flows.graph, flows.graph.route(flow), link_costs, costs, bytes);
    for (; path < flows.hashed_ends[g]; ++path) hashed[path].weight *= static_cast<float>(bytes);
  }
  if (costs.hashed > 0) costs.rehashed = rehash(cluster_links, hashed);
  return costs;
}

}  // namespace collsim::detail
