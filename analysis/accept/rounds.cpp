#include "analysis/accept/rounds.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include <set>
#include "topology/fabric/fabric.hpp"

namespace collsim::detail {
namespace {

/// Joins each of `parts` with the next in a circle. That takes two rounds, or three for an odd count.
void add_circle(const std::vector<NodeList>& parts, Rounds& rounds) {
  const std::size_t count = parts.size();
  for (std::size_t at = 0; at < (count > 2 ? count : count - 1); ++at) {
    const std::size_t next = (at + 1) % count;
    const std::size_t round = next == 0 && count % 2 == 1 ? 2 : at % 2;
    rounds.resize(std::max(rounds.size(), round + 1));
    NodeList& run = rounds[round].emplace_back(parts[std::min(at, next)]);
    run.insert(run.end(), parts[std::max(at, next)].begin(), parts[std::max(at, next)].end());
  }
}

NodeList first_nodes(int count) {
  NodeList nodes(count);
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

std::vector<NodeList> one_by_one(const NodeList& nodes) {
  std::vector<NodeList> lists;
  lists.reserve(nodes.size());
  for (const int node : nodes) lists.push_back({node});
  return lists;
}

}  // namespace

std::vector<NodeList> nodes_by_leaf(const Scenario& system) {
  const std::vector<NetPort> ports = net_ports(system.node);
  if (ports.empty() || system.nodes == 1) return {first_nodes(system.nodes)};
  const Cluster cluster = build_cluster(system);
  const auto fabric = make_fabric(cluster);
  // The first rail that has a cable from every node, or else the one with the most.
  const auto uncabled = [&](const NetPort& port) {
    return std::ranges::count_if(first_nodes(system.nodes), [&](int node) {
      return cluster.wired_node(node).nic_with_port(port.number) == kNoVertex;
    });
  };
  const int rail = std::ranges::min(ports, {}, uncabled).number;
  std::map<int, std::size_t> places;
  std::vector<NodeList> leaves;
  for (int node = 0; node < system.nodes; ++node) {
    const auto [place, is_new] = places.try_emplace(fabric->leaf({node, rail}), leaves.size());
    if (is_new) leaves.emplace_back();
    leaves[place->second].push_back(node);
  }
  return leaves;
}

bool rails_meet_at_spine(const Scenario& system) {
  const std::vector<NetPort> ports = net_ports(system.node);
  if (system.nodes == 1 || system.job.devices.size() == 1) return false;
  const Cluster cluster = build_cluster(system);
  const auto fabric = make_fabric(cluster);
  std::set<int> leaves;
  for (const NetPort& port : ports) {
    if (port.port > 0 && cluster.wired_node(0).nic_with_port(port.number) != kNoVertex)
      leaves.insert(fabric->leaf({0, port.number}));
  }
  return leaves.size() > 1;
}

std::vector<NodeList> cut_to_usual_size(std::vector<NodeList> leaves) {
  std::vector<std::size_t> sizes(leaves.size());
  std::ranges::transform(leaves, sizes.begin(), &NodeList::size);
  std::ranges::sort(sizes, std::greater<>());
  const std::size_t usual = sizes.at(sizes.size() / 2);
  std::erase_if(leaves, [&](const NodeList& leaf) { return leaf.size() < usual; });
  for (NodeList& leaf : leaves) leaf.resize(usual);
  return leaves;
}

Rounds each_node_alone(int nodes) { return {one_by_one(first_nodes(nodes))}; }

Rounds pairs_within(std::vector<NodeList> leaves) {
  // A circle needs three nodes, so smaller leaves join a neighbour.
  constexpr std::size_t kLeastCircle = 3;
  std::vector<NodeList> circles;
  for (NodeList& leaf : leaves) {
    if (circles.empty() || (circles.back().size() >= kLeastCircle && leaf.size() >= kLeastCircle)) {
      circles.push_back(std::move(leaf));
    } else {
      circles.back().insert(circles.back().end(), leaf.begin(), leaf.end());
    }
  }
  Rounds rounds;
  for (const NodeList& circle : circles) add_circle(one_by_one(circle), rounds);
  return rounds;
}

Rounds pairs_of_leaves(const std::vector<NodeList>& leaves) {
  Rounds rounds;
  add_circle(leaves, rounds);
  return rounds;
}

Rounds all_nodes_together(int nodes) { return {{first_nodes(nodes)}}; }

}  // namespace collsim::detail
