#include "models/infiniband/sharp.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "planner/choice.hpp"
#include "planner/wiring.hpp"

namespace collsim::detail {
namespace {

constexpr Handle<double> kHdrEfficiency{
    .name = "sharp.hdr_efficiency",
    .meaning = "Streaming aggregation rate of one switch over line rate, up to 200 Gb/s",
    .priors = {0.85},
    .spread = 0.1,
    .source = "NCCL's maintainers: 20 GB/s per 200 Gb/s NIC on 32 nodes, which takes two levels",
    .maximum = 1};
constexpr Handle<double> kNdrEfficiency{
    .name = "sharp.ndr_efficiency",
    .meaning = "Streaming aggregation rate of one switch over line rate, from 400 Gb/s",
    .priors = {0.8},
    .spread = 0.1,
    .maximum = 1};
constexpr Handle<double> kLevelEfficiency{
    .name = "sharp.level_efficiency",
    .meaning = "The share of that rate which remains with each further switch level",
    .priors = {0.92},
    .spread = 0.08,
    .maximum = 1};
constexpr Handle<Duration> kLevelLatency{.name = "sharp.level_latency",
                                         .meaning = "Up and down one level of an aggregation tree",
                                         .priors = {2},
                                         .spread = 0.6};
constexpr Handle<double> kTreesPerSwitch{.name = "sharp.trees_per_switch",
                                         .meaning = "Streaming aggregation trees that one switch holds",
                                         .priors = {2},
                                         .spread = 0,
                                         .source = "HPC-X 2.25 manual"};

constexpr int kMostSharpLevels = 3;

/// Pairs of leaf and rail.
std::set<std::pair<int, int>> aggregation_trees(const Plan& plan, const Fabric& fabric) {
  std::set<std::pair<int, int>> trees;
  if (plan.domains.size() < 2) return trees;
  const auto excluded = ruled_out(plan, Collective::AllReduce);
  for (const Algorithm algorithm : kAlgorithms) {
    if (traits_of(algorithm).sharp == SharpUse::Never) continue;
    if (std::any_of(excluded.begin(), excluded.end(),
                    [&](const RuledOut& entry) { return entry.algorithm == algorithm; }))
      continue;
    for (int domain = 0; domain < std::ssize(plan.domains); ++domain) {
      const auto add = [&](int channel, Rank head) {
        const NetEnd end = sharp_end(plan, algorithm, channel, head);
        const int port = plan.net_devices[end.device].ports.front();
        trees.emplace(fabric.leaf({end.node, port}), fabric.rail(port));
      };
      if (traits_of(algorithm).graph != GraphKind::CollNetChain) {
        for (const Rank head : heads(plan, algorithm, domain)) add(0, head);
        continue;
      }
      for (int channel = 0; channel < plan.coll_channels; ++channel)
        add(channel, collnet_chain(plan, channel, domain).front());
    }
  }
  return trees;
}

}  // namespace

void declare_sharp_parameters(ParameterTable& table) {
  table.add(kHdrEfficiency, kNdrEfficiency, kLevelEfficiency, kLevelLatency, kTreesPerSwitch);
}

Bandwidth sharp_rate(const Parameters& parameters, Bandwidth line_rate, int levels) {
  // Switches up to 200 Gb/s and faster ones are different chips.
  const auto& efficiency = line_rate <= Bandwidth::from_gbits(200) ? kHdrEfficiency : kNdrEfficiency;
  return line_rate * efficiency.in(parameters)*std::pow(kLevelEfficiency.in(parameters), levels - 1);
}

Duration sharp_latency(const Parameters& parameters, int levels) {
  return kLevelLatency.in(parameters)*levels;
}

std::vector<Bandwidth> SharpTrees::capacities_per_node(const Parameters& parameters) const {
  std::vector<Bandwidth> rates;
  for (int rail = 0; rail < fabric_.rails(); ++rail) {
    for (int levels = 1; levels <= kMostSharpLevels; ++levels)
      rates.push_back(sharp_rate(parameters, fabric_.rail_rate(rail), levels));
  }
  return rates;
}

LinkInfo SharpTrees::info(sim::LinkId link) const {
  const int rail = static_cast<int>(link - first_link()) / kMostSharpLevels % fabric_.rails();
  return {.kind = ResourceKind::Fabric,
          .where = fmt::format("SHARP aggregation on rail {}", rail),
          .nominal = fabric_.rail_rate(rail),
          .role = LinkRole::SharpTree};
}

int SharpTrees::add_tree(Segment& wire, std::span<const PortRef> members, std::span<const int> lanes,
                         float weight) const {
  const float share = weight / static_cast<float>(lanes.size());
  int levels = 1;
  std::vector<FabricUse> uses;
  // Each port of a fused device has a tree of its own.
  for (const int port : lanes) {
    std::vector<PortRef> on_lane(members.begin(), members.end());
    for (PortRef& member : on_lane) member.number = member.number == lanes.front() ? port : member.number;
    levels = std::max(levels, std::min(fabric_.add_aggregation_tree(on_lane, uses), kMostSharpLevels));
  }
  for (const FabricUse use : uses) wire.links.push_back({first_fabric_link_ + use.link, share * use.share});
  for (const int port : lanes) {
    const int tree = members.front().node * fabric_.rails() + fabric_.rail(port);
    wire.links.push_back({first_link() + tree * kMostSharpLevels + levels - 1, share});
  }
  return levels;
}

int sharp_trees_per_switch(const Parameters& parameters) {
  return static_cast<int>(std::min<double>(kTreesPerSwitch.in(parameters), std::numeric_limits<int>::max()));
}

bool SharpReservations::try_reserve(const Plan& plan) {
  std::map<int, int> wanted;
  for (const auto& tree : aggregation_trees(plan, fabric_)) ++wanted[tree.first];
  if (std::ranges::any_of(wanted,
                          [&](auto leaf) { return trees_on_leaf_[leaf.first] + leaf.second > limit_; }))
    return false;
  for (const auto& [leaf, trees] : wanted) trees_on_leaf_[leaf] += trees;
  return true;
}

}  // namespace collsim::detail
