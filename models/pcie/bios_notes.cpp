#include "models/pcie/bios_notes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/pcie/routes.hpp"
#include "planner/nearest_ports.hpp"
#include "planner/wiring.hpp"
#include "spec/numa.hpp"

namespace collsim::detail {
namespace {

/// Traffic that reaches a node's CPU.
struct CpuUse {
  const NodeSpec* node = nullptr;
  bool staged = false;
  bool by_nic = false;
};

/// NCCL may have been shown a device that is not there, which the routes report.
bool meet_in_cpu(const NodeGraph& node, VertexId a, VertexId b) {
  return a != kNoVertex && b != kNoVertex && (passes_cpu(node, a, b) || passes_cpu(node, b, a));
}

/// Those of the first ring.
std::vector<CpuUse> cpu_uses(const Cluster& cluster, const Plan& plan, Collective collective) {
  std::vector<CpuUse> uses;
  const auto add_net_end = [&](const NetEnd& end) {
    const NodeGraph& node = cluster.wired_node(end.node);
    const int gpu = plan.ranks[end.buffer_rank].gpu;
    const int port = plan.net_devices[end.device].ports.front();
    const bool gdr = moves_tokens(collective) ? has_gpudirect(node, gpu, port) : end.gdr;
    if (!gdr || meet_in_cpu(node, node.gpu(gpu), node.nic_with_port(port)))
      uses.push_back({.node = &node.spec(), .staged = !gdr, .by_nic = true});
  };
  const std::vector<Rank> ring = ring_order(plan, 0);
  for (std::size_t i = 0; i < ring.size(); ++i) {
    const Rank from = ring[i];
    const Rank to = ring[(i + 1) % ring.size()];
    const NodeGraph& node = cluster.wired_node(plan.ranks[from].node);
    const Connection hop = connection(plan, Algorithm::Ring, 0, from, to);
    if (hop.transport == Connection::Transport::SharedMemory) {
      uses.push_back({.node = &node.spec(), .staged = true});
    } else if (hop.transport == Connection::Transport::Pcie) {
      if (meet_in_cpu(node, node.gpu(plan.ranks[from].gpu), node.gpu(plan.ranks[to].gpu)))
        uses.push_back({.node = &node.spec()});
    } else if (hop.transport == Connection::Transport::Network && !plan.sockets) {
      // TCP is far slower than any way through the CPU, and is left out.
      add_net_end(hop.send);
      add_net_end(hop.receive);
    }
  }
  return uses;
}

/// The settings that are not stated, and that would change one of the `uses`.
std::vector<std::string> open_settings(const std::vector<CpuUse>& uses, bool staged) {
  // Faults can make nodes differ in ACS, but not in their BIOS.
  const NodeSpec& node = *uses.front().node;
  std::vector<std::string> open;
  if (staged && is_epyc(node.cpu) && !node.bios.numa_per_socket && numa_per_socket(node) == 1) {
    open.push_back(fmt::format(
        "NUMA domains per socket (NPS; taken as 1{})",
        interleaves_slowly(node) ? "; 2 or 4 can be three times as fast, far outside the interval" : ""));
  }
  if (!node.bios.relaxed_ordering && std::ranges::any_of(uses, &CpuUse::by_nic))
    open.emplace_back("PCIe relaxed ordering (taken as on)");
  if (!node.bios.iommu && std::ranges::any_of(uses, [](const CpuUse& use) { return !use.node->acs; }))
    open.emplace_back("the IOMMU (taken as off or in passthrough)");
  return open;
}

}  // namespace

void add_bios_notes(const Cluster& cluster, const Plan& plan, Collective collective, Notes& notes) {
  if (plan.size() == 1 || !design_of(cluster.wired.front().spec().cpu).has_bios) return;
  const std::vector<CpuUse> uses = cpu_uses(cluster, plan, collective);
  if (uses.empty()) return;
  if (std::ranges::any_of(uses, [](const CpuUse& use) { return use.node->acs && !use.node->bios.iommu; })) {
    notes.assume("iommu-with-acs",
                 "the IOMMU translates, as is usual where ACS is on; set node.bios.iommu to change it");
  }
  const bool staged = std::ranges::any_of(uses, &CpuUse::staged);
  const std::vector<std::string> open = open_settings(uses, staged);
  if (open.empty()) return;
  notes.warn("check-bios",
             fmt::format("{}; check in the BIOS, and state under node.bios: {}",
                         staged ? "data is staged through host memory, where servers differ severalfold"
                                : "data passes between devices through the CPU, where servers differ",
                         join(open)));
}

}  // namespace collsim::detail
