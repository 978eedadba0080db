#include "calib/evidence/sampled_link.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/statistics.hpp"
#include "input/parts/catalogue.hpp"
#include "models/pcie/links.hpp"
#include "models/pcie/root_port.hpp"

namespace collsim::detail {
namespace {

constexpr std::array<double, 9> kUsualPortGbits = {10, 25, 40, 50, 100, 200, 400, 800, 1600};
/// A loopback test can pass the port's speed by a little.
constexpr double kPortSpeedSlack = 1.02;
constexpr int kOldestGuessedPcie = 3;
constexpr int kNewestGuessedPcie = 5;

VertexId sampled_vertex(const NodeGraph& node, int gpu) {
  if (node.gpu(gpu) == kNoVertex) throw Error("they are from GPUs that the system does not have");
  return node.gpu(gpu);
}

Uplink narrowest_uplink(const NodeGraph& node, const std::vector<VertexId>& path) {
  Uplink narrowest = node.vertex(path.front()).uplink;
  for (const VertexId id : path) {
    const Vertex& vertex = node.vertex(id);
    if (std::find(path.begin(), path.end(), vertex.parent) == path.end() || vertex.uplink.c2c) continue;
    if (narrowest.c2c || pcie_line_rate(vertex.uplink) < pcie_line_rate(narrowest)) narrowest = vertex.uplink;
  }
  return narrowest;
}

void find_wired_host(const NodeGraph& node, int gpu, SampledLink& link) {
  const VertexId vertex = sampled_vertex(node, gpu);
  const auto path = node.host_path(vertex, node.cpu_of(vertex));
  link.uplink = narrowest_uplink(node, path);
  link.shows_root_port = !iommu_translates(node.spec());
  for (const VertexId id : path) link.switches += node.vertex(id).kind == Vertex::Kind::PcieSwitch ? 1 : 0;
}

void find_wired_peer(const NodeGraph& node, const LinkSample& sample, SampledLink& link) {
  const VertexId near = sampled_vertex(node, sample.gpu);
  const VertexId far = sampled_vertex(node, sample.peer.value_or(sample.gpu));
  const int direct = node.nvlinks(near, far);
  const int switched = node.nvswitch() == kNoVertex ? 0
                                                    : std::min(node.nvlinks(near, node.nvswitch()),
                                                               node.nvlinks(far, node.nvswitch()));
  link.nvlinks = std::max(direct, switched);
  if (sample.link != LinkSample::Link::Peer &&
      (link.nvlinks > 0) != (sample.link == LinkSample::Link::Nvlink)) {
    throw Error("the probe and the system disagree on which GPUs NVLink joins");
  }
  if (link.nvlinks > 0) {
    link.kind = direct > switched ? SampledLink::Kind::NvlinkDirect : SampledLink::Kind::NvlinkSwitched;
    return;
  }
  if (node.vertex(near).socket != node.vertex(far).socket) {
    throw Error("a bare copy between sockets says little about what NCCL gets there");
  }
  const auto path = node.host_path(near, far);
  link.kind = SampledLink::Kind::PciePeer;
  link.uplink = narrowest_uplink(node, path);
  link.through_cpu = std::any_of(path.begin(), path.end(),
                                 [&](VertexId id) { return node.vertex(id).kind == Vertex::Kind::Cpu; });
}

}  // namespace

Duration typical_time(const LinkSample& sample) { return median_of(sample.times); }

LinkFinder::LinkFinder(const LinkSamples& samples, const std::optional<Scenario>& system, Notes& notes)
    : samples_(samples), notes_(notes) {
  if (system) node_.emplace(system->node);
  for (const LinkSample& each : samples.samples) {
    best_[each.link] = std::max(best_[each.link], each.size / typical_time(each));
  }
}

SampledLink LinkFinder::find(const LinkSample& sample) const {
  using enum LinkSample::Link;
  SampledLink link{.parts = parts_of(sample.gpu)};
  if (sample.link == InfiniBand || sample.link == Ethernet) {
    find_port(sample, link);
  } else if (sample.link == Host) {
    link.kind = SampledLink::Kind::Host;
    if (node_) {
      find_wired_host(*node_, sample.gpu, link);
    } else {
      link.uplink = guess_uplink(sample);
      link.shows_root_port = samples_.cpu.has_value();
    }
  } else if (sample.link != Self && node_) {
    find_wired_peer(*node_, sample, link);
  } else if (sample.link != Self) {
    guess_peer(sample, link);
  }
  return link;
}

const SampledGpu* LinkFinder::listed_gpu(int gpu) const {
  if (samples_.gpus.empty()) return nullptr;
  return &samples_.gpus[std::min<std::size_t>(gpu, samples_.gpus.size() - 1)];
}

NodeSpec LinkFinder::parts_of(int gpu) const {
  const SampledGpu* listed = listed_gpu(gpu);
  const GpuEntry* known = listed != nullptr ? find_gpu(listed->name) : nullptr;
  if (node_) {
    const NodeSpec& node = node_->spec();
    if (known != nullptr && known->part.family != node.gpu.family) {
      throw Error(fmt::format("they are from {}, but the system has {}", listed->name, node.gpu.name));
    }
    return {.gpu = node.gpu, .cpu = node.cpu};
  }
  const CpuPart cpu = samples_.cpu.value_or(CpuPart());
  if (known != nullptr) return {.gpu = known->part, .cpu = cpu};
  if (listed == nullptr || !listed->sm) return {.cpu = cpu};
  // A simulation of this product gets its stand-in, so the fit must scale that part's rates.
  const auto stand_in = gpu_of_product(listed->name);
  const GpuPart nearest =
      (stand_in && stand_in->part.sm == listed->sm ? *stand_in : nearest_gpu(*listed->sm, 0, false)).part;
  notes_.assume("gpu-model", fmt::format("{} is taken to be like {}", listed->name, nearest.name));
  return {.gpu = nearest, .cpu = cpu};
}

Uplink LinkFinder::guess_uplink(const LinkSample& sample) const {
  if (const SampledGpu* listed = listed_gpu(sample.gpu)) {
    const GpuEntry* known = find_gpu(listed->name);
    if (known != nullptr && known->c2c) return {.c2c = true};
    if (listed->uplink) return *listed->uplink;
  }
  for (Uplink link{.generation = kOldestGuessedPcie}; link.generation <= kNewestGuessedPcie;
       ++link.generation) {
    if (pcie_line_rate(link) < best_.at(sample.link)) continue;
    notes_.assume(
        "pcie-links",
        fmt::format(
            "{} ran over PCIe {}, the slowest x16 link that carries its rates; name the SYSTEM if not",
            samples_.tool, name_of(link)));
    return link;
  }
  throw Error("the rates are beyond PCIe's, and only the SYSTEM can say which links carried them; name it");
}

void LinkFinder::guess_peer(const LinkSample& sample, SampledLink& link) const {
  const GpuEntry* known = find_gpu(link.parts.gpu.name);
  if (sample.link == LinkSample::Link::Pcie ||
      (sample.link == LinkSample::Link::Peer && link.parts.gpu.nvlinks == 0)) {
    link.kind = SampledLink::Kind::PciePeer;
    link.uplink = guess_uplink(sample);
    return;
  }
  constexpr std::size_t kLargestMesh = 4;
  const bool switched =
      known != nullptr && (known->board == GpuEntry::Board::NvSwitch ||
                           (known->board == GpuEntry::Board::Hgx && samples_.gpus.size() > kLargestMesh));
  if (!switched) throw Error("only the SYSTEM can say how many NVLinks join two of these GPUs; name it");
  link.kind = SampledLink::Kind::NvlinkSwitched;
  link.nvlinks = link.parts.gpu.nvlinks;
  notes_.assume("nvlink-layout",
                fmt::format("each {} has {} NVLinks to NVSwitches", link.parts.gpu.name, link.nvlinks));
}

void LinkFinder::find_port(const LinkSample& sample, SampledLink& link) const {
  link.kind = SampledLink::Kind::Network;
  if (sample.link == LinkSample::Link::Ethernet) link.fabric = FabricSpec::Kind::Roce;
  const auto ports = node_ ? net_ports(node_->spec()) : std::vector<NetPort>();
  if (!node_ || ports.empty()) {
    const auto* const usual = std::lower_bound(kUsualPortGbits.begin(), kUsualPortGbits.end() - 1,
                                               best_.at(sample.link).gbits() / kPortSpeedSlack);
    link.port_speed = Bandwidth::from_gbits(*usual);
    notes_.assume(
        "nic-speed",
        fmt::format("ib_write_bw ran on a {} Gb/s port, the slowest that carries its rates; name a SYSTEM "
                    "with NICs if not",
                    *usual));
    return;
  }
  auto port = std::find_if(ports.begin(), ports.end(),
                           [&](const NetPort& each) { return each.name == samples_.nic; });
  if (port == ports.end()) {
    port = ports.begin();
    notes_.assume("nic-speed", "ib_write_bw ran on a port like " + port->name);
  }
  link.port_speed = port->speed;
  const Vertex& card = node_->vertex(node_->nic_with_port(port->number));
  if (!card.is_virtual) link.uplink = card.uplink;
}

}  // namespace collsim::detail
