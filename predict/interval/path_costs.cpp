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

}  // namespace

PathCostFinder::PathCostFinder(const ClusterLinks& cluster_links)
    : cluster_links_(cluster_links),
      sources_(cluster_links.capacities()->size(), static_cast<std::uint8_t>(ErrorSource::Network)),
      efficiencies_(sources_.size()) {
  for (int node = 0; cluster_links.first_link(node) < cluster_links.fabric_link(0); ++node) {
    sim::LinkId id = cluster_links.first_link(node);
    for (const LinkInfo& link : cluster_links.node(node).links()) {
      const bool is_wire = link.kind != ResourceKind::Cpu && link.kind != ResourceKind::Gpu;
      if (is_wire) efficiencies_[id] = static_cast<float>(link.capacity / link.nominal);
      sources_[id++] = static_cast<std::uint8_t>(error_source_of(link));
    }
  }
  const Fabric& fabric = cluster_links.fabric();
  for (int link = 0; link < fabric.link_count(); ++link) {
    const sim::LinkId id = cluster_links.fabric_link(link);
    efficiencies_[id] = static_cast<float>((*cluster_links.capacities())[id] / fabric.line_rate(link));
  }
}

std::vector<float> PathCostFinder::rehash(const std::vector<HashedPath>& paths) const {
  // The more paths there are, the less their busiest link differs from draw to draw, so fewer draws do.
  constexpr std::size_t kMostPathsRehashed = 200'000;
  const std::size_t draws = std::clamp<std::size_t>(kMostPathsRehashed / paths.size(), 2, kHashDraws);
  const Fabric& fabric = cluster_links_.fabric();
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
      const Bandwidth capacity = (*cluster_links_.capacities())[cluster_links_.fabric_link(link)];
      raise_to(busiest[draw], loads[link] / static_cast<float>(capacity.bytes_per_us()));
    }
  }
  for (std::size_t draw = draws; draw < kHashDraws; ++draw) busiest[draw] = busiest[draw - draws];
  return busiest;
}

std::vector<RoundCosts> PathCostFinder::costs(const Flows& flows) const {
  const sim::FlowGraph& graph = flows.graph;
  std::vector<float> link_costs(graph.capacities().size());
  for (const sim::Group& group : graph.groups()) {
    for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
      for (const sim::LinkUse& use : graph.links(flow))
        link_costs[use.link] += use.weight * static_cast<float>(group.copies);
    }
  }
  for (const sim::LinkUse& load : graph.whole_loads()) link_costs[load.link] = load.weight;
  for (std::size_t link = 0; link < link_costs.size(); ++link)
    link_costs[link] /= static_cast<float>(graph.capacities()[link].bytes_per_us());

  std::vector<RoundCosts> costs(flows.first_groups.size() - 1);
  // A skeleton lacks most of the paths that could collide.
  const bool hashes = !flows.hashed.empty() && graph.whole_loads().empty();
  const std::vector<float> rehashed = hashes ? rehash(flows.hashed) : std::vector<float>();
  std::vector<int> last_job(graph.route_count(), -1);
  for (int job = 0; job < std::ssize(costs); ++job) {
    for (int g = flows.first_groups[job]; g < flows.first_groups[job + 1]; ++g) {
      for (sim::FlowId flow = graph.groups()[g].first; flow < graph.groups()[g].end; ++flow) {
        const sim::RouteId route = graph.route(flow);
        if (std::exchange(last_job[route], job) != job) add_route(flows, route, link_costs, costs[job]);
      }
    }
    if (costs[job].hashed > 0) costs[job].rehashed = rehashed;
  }
  return costs;
}

void PathCostFinder::add_route(const Flows& flows, sim::RouteId route, const std::vector<float>& link_costs,
                               RoundCosts& round) const {
  using enum ErrorSource;
  PathCosts& costs = round.paths;
  const sim::FlowGraph& graph = flows.graph;
  const sim::Pace& pace = graph.paces()[graph.route_pace_id(route)];
  const auto own_cost = static_cast<float>(1 / std::min(pace.cap, pace.turn_rate).bytes_per_us());
  float slowest = own_cost;
  ByErrorSource<bool> crosses{};
  for (const sim::LinkUse& use : graph.route_links(route)) {
    const sim::LinkId link = flows.cluster_links.empty() ? use.link : flows.cluster_links[use.link];
    const auto source = static_cast<ErrorSource>(sources_[link]);
    const bool hashed =
        !flows.hashed.empty() && link >= cluster_links_.fabric_link(0) && efficiencies_[link] > 0;
    raise_to(hashed ? round.hashed : round.unhashed, link_costs[use.link]);
    if (!hashed) raise_to(round.at_line_rate.of(source), link_costs[use.link] * efficiencies_[link]);
    crosses.of(source) = true;
    raise_to(slowest, link_costs[use.link]);
    if (source != Cpu && source != NicOnCpu) raise_to(costs.of(source), link_costs[use.link]);
  }
  raise_to(round.unhashed, own_cost);
  raise_to(costs.of(crosses.of(Network) ? Network : Blocks), own_cost);
  // A CPU can slow down whatever crosses it, also where the model finds it room to spare. A NIC's DMA within
  // one socket is the mild case.
  if (crosses.of(Cpu) || crosses.of(NicOnCpu))
    raise_to(costs.of(crosses.of(Network) && !crosses.of(Cpu) ? NicOnCpu : Cpu), slowest);
}

}  // namespace collsim::detail
