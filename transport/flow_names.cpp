#include "transport/flow_names.hpp"

#include <fmt/format.h>

namespace collsim::detail {
namespace {

std::string gpus_name(GpuRef first, int count, bool with_node) {
  if (count > 1) return fmt::format("{} GPUs from node {} on", count, first.node);
  return with_node ? fmt::format("node {} gpu{}", first.node, first.gpu) : fmt::format("gpu{}", first.gpu);
}

}  // namespace

std::string connection_name(const ClusterLinks& cluster_links, const Plan& plan, const Flows& flows,
                            sim::FlowId flow) {
  const FlowLabel& label = flows.labels[flow];
  const GpuRef from = plan.ranks[label.from];
  const GpuRef to = plan.ranks[label.to];
  const bool with_nodes = from.node != 0 || to.node != 0;
  std::string name = label.medium == Medium::Sharp ? fmt::format("gpu{} of every node <-> SHARP", from.gpu)
                                                   : gpus_name(from, label.sources, with_nodes) + " -> " +
                                                         gpus_name(to, label.destinations, with_nodes);
  if (label.medium == Medium::SwitchReduce) return name + ", reduced in the NVSwitch";
  if (label.medium == Medium::SwitchMulticast) return name + ", multicast by the NVSwitch";
  if (label.destinations > 1 && label.medium != Medium::Sharp) return name;
  for (const sim::LinkUse& use : flows.graph.links(flow)) {
    const LinkInfo link = cluster_links.info(flows.cluster_ids[use.link]);
    if (link.role == LinkRole::NicPort && link.to == kNoVertex) return name + " via " + link.device;
  }
  return name;
}

std::string activity_name(const FlowLabel& label) {
  const std::string peers = label.destinations > 1
                                ? fmt::format("{} ranks from {} on", label.destinations, label.to)
                                : fmt::format("rank {}", label.to);
  switch (label.medium) {
    case Medium::Local: return "local copy";
    case Medium::SwitchReduce: return "NVSwitch reduction for " + peers;
    case Medium::SwitchMulticast: return "NVSwitch multicast";
    case Medium::Sharp: return "SHARP";
    default: return (label.wire ? "network to " : "send to ") + peers;
  }
}

}  // namespace collsim::detail
