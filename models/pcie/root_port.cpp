#include "models/pcie/root_port.hpp"

#include <fmt/format.h>

#include "models/pcie/links.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr CpuHandle<double> kPeerEfficiency{
    .name = "cpu.{}.peer_efficiency",
    .meaning = "Device-to-device payload through a root port over its line rate",
    .spread = 0.2,
    .source = "estimate: an EPYC forwards whole packets, and a Xeon cuts them into 64 bytes",
    .maximum = 0.9};
constexpr CpuHandle<double> kDuplexShare{
    .name = "cpu.{}.duplex_share",
    .meaning = "Kernels' loads and stores through a root port, together, over its line rate in one direction",
    .spread = 0.15,
    .source = "estimate, after collsim-probe and https://github.com/NVIDIA/nccl/issues/1639",
    .maximum = 2};
/// A NIC makes larger requests than a kernel.
constexpr Handle<double> kDmaRequestShare{
    .name = "pcie.dma_request_share",
    .meaning = "What a NIC's byte to or from a GPU takes of a root port's buffers, over a kernel's byte",
    .priors = {0.85},
    .spread = 0.15,
    .maximum = 1};
/// Another device has just used the lines of a staging buffer.
constexpr Handle<double> kNicStagingCost{
    .name = "cpu.nic_staging_cost",
    .meaning = "What a NIC's staged byte takes of a root port's buffers, over a kernel's byte",
    .priors = {1.2},
    .spread = 0.2,
    .source = "https://github.com/NVIDIA/nccl/issues/412"};
constexpr Handle<double> kFarReadCost{
    .name = "cpu.far_read_cost",
    .meaning = "How many times as long a read from the other socket holds a root port's buffer",
    .priors = {1.7},
    .spread = 0.3,
    .source = "estimate: remote over local memory latency"};
constexpr Handle<Bandwidth> kTranslationRate{
    .name = "iommu.translation_rate",
    .meaning = "Reads and writes through a root port, together, whose addresses the IOMMU translates",
    .priors = {26},
    .spread = 0.3,
    .source = "https://github.com/NVIDIA/nccl/issues/949, https://github.com/NVIDIA/nccl/issues/2409"};

}  // namespace

void declare_root_port_parameters(ParameterTable& table) {
  table.add(kPeerEfficiency, kDuplexShare, kDmaRequestShare, kNicStagingCost, kFarReadCost, kTranslationRate);
}

Bandwidth root_port_peer_rate(const Parameters& parameters, const CpuPart& cpu, const Uplink& port) {
  return pcie_line_rate(port) * kPeerEfficiency.in(parameters, cpu.family);
}

Bandwidth root_port_duplex_rate(const Parameters& parameters, const CpuPart& cpu, const Uplink& port) {
  return pcie_line_rate(port) * kDuplexShare.in(parameters, design_of(cpu).name);
}

bool iommu_translates(const NodeSpec& node) {
  return node.bios.iommu ? *node.bios.iommu == Bios::Iommu::Translate : node.acs;
}

RootPort::RootPort(const NodeGraph& graph, VertexId id, Uplink uplink, const Parameters& parameters,
                   LinkList& links) {
  const Vertex& vertex = graph.vertex(id);
  const std::string port =
      fmt::format("root port of {} above {}", graph.vertex(vertex.parent).name, vertex.name);
  const auto link = [&](LinkRole role, const std::string& where, Bandwidth rate, int directions) {
    return LinkInfo{.kind = ResourceKind::Cpu,
                    .where = where,
                    .node = 0,
                    .from = id,
                    .to = vertex.parent,
                    .capacity = rate / vertex.slowdown,
                    .nominal = pcie_line_rate(uplink) * directions,
                    .role = role,
                    .device = vertex.name};
  };
  const CpuPart& cpu = graph.spec().cpu;
  peer_traffic_ =
      links.add_pair(link(LinkRole::RootPort, port, root_port_peer_rate(parameters, cpu, uplink), 1));
  buffers_ = links.add(link(LinkRole::RootPortRequests, port + ", both ways together",
                            root_port_duplex_rate(parameters, cpu, uplink), 2));
  if (iommu_translates(graph.spec()))
    iommu_ = links.add(link(LinkRole::Iommu, "IOMMU at the " + port, kTranslationRate.in(parameters), 2));
}

void RootPort::add_requests(Segment& segment, const Parameters& parameters, const Requests& requests) const {
  double cost = requests.repeats;
  if (!requests.by_kernel) cost *= (requests.to_memory ? kNicStagingCost : kDmaRequestShare).in(parameters);
  if (requests.wait_for_far_socket) cost *= kFarReadCost.in(parameters);
  segment.links.push_back({buffers_, static_cast<float>(cost)});
  if (iommu_) segment.links.push_back({*iommu_});
}

}  // namespace collsim::detail
