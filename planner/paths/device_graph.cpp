#include "planner/paths/device_graph.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <map>

namespace collsim::detail {
namespace {

/// The EFA devices that AWS's plugin drives as one.
constexpr std::size_t kMostRails = 4;
constexpr int kSkylakeModel = 85;
constexpr int kSapphireRapidsModel = 143;
constexpr int kEmeraldRapidsModel = 207;
constexpr int kFirstXeon6Model = 173;
constexpr int kLastXeon6Model = 175;
/// AMD's families as CPUID has them, and as the topology files of NCCL before 2.31 do.
constexpr std::array kZen3Families = {25, 175};
constexpr std::array kZen5Families = {26, 191};

DeviceGraph::Cpu cpu_kind(const CpuPart& cpu) {
  using enum DeviceGraph::Cpu;
  if (cpu.arch == "arm64") return Arm;
  if (cpu.vendor == "AuthenticAMD") return Amd;
  if (cpu.vendor != "GenuineIntel") return Other;
  return cpu.family_id == 6 && cpu.model_id >= kSkylakeModel ? Intel : EarlyIntel;
}

Bandwidth nominal_socket_link(const CpuPart& cpu, const TopologyRules& rules) {
  double rate = cpu.arch == "ppc64" ? 32 : 6;
  if (cpu_kind(cpu) == DeviceGraph::Cpu::Amd) {
    rate = rules.amd_link;
    if (std::ranges::count(kZen3Families, cpu.family_id) > 0) rate = rules.zen3_link;
    if (std::ranges::count(kZen5Families, cpu.family_id) > 0) rate = rules.zen5_link;
  }
  if (cpu_kind(cpu) == DeviceGraph::Cpu::Intel) {
    rate = rules.skylake_link;
    if (cpu.model_id >= kSapphireRapidsModel) rate = rules.sapphire_rapids_link;
    const bool xeon_6 = cpu.model_id >= kFirstXeon6Model && cpu.model_id <= kLastXeon6Model;
    if (cpu.model_id >= kEmeraldRapidsModel || (xeon_6 && rules.knows_xeon_6))
      rate = rules.emerald_rapids_link;
  }
  return Bandwidth::from_gbytes(rate);
}

/// 12 GB/s for gen3 x16, and twice that per generation.
Bandwidth nominal_pcie(Uplink link) {
  return Bandwidth::from_gbytes(3.0 * (1 << std::min(link.generation, 6)) * link.lanes / 32);
}

/// Of a two-level Broadcom switch, by its device id.
int broadcom_generation(const Vertex& vertex) { return (vertex.pci_id >> 32U & 0xffffU) == 0xc010 ? 4 : 5; }

/// Adds one host to a graph.
class HostBuilder {
 public:
  HostBuilder(DeviceGraph& graph, const HostShare& share, const Settings& settings)
      : graph_(graph),
        share_(share),
        node_(*share.node),
        settings_(settings),
        host_(graph.hosts++),
        first_gpu_(graph.gpus.size()),
        children_(node_.vertices().size() + 1) {}

  void build() {
    order_branches();
    std::vector<int> cpus;
    for (const VertexId id : children_.back()) {
      cpu_ = static_cast<int>(graph_.devices.size());
      cpus.push_back(add_device(DeviceGraph::Kind::Cpu));
      add_children(id, cpu_);
    }
    add_nvlinks();
    const Bandwidth width = nominal_socket_link(node_.spec().cpu, settings_.release().topology);
    for (std::size_t a = 0; a < cpus.size(); ++a) {
      for (std::size_t b = a + 1; b < cpus.size(); ++b) connect(cpus[a], cpus[b], Medium::Socket, width);
    }
  }

 private:
  using Medium = DeviceGraph::Medium;
  static constexpr int kUnused = std::numeric_limits<int>::max();

  [[nodiscard]] std::vector<NetPort> usable_ports(const Vertex& nic) const {
    std::vector<NetPort> ports;
    for (const NetPort& port : nic.ports) {
      if (settings_.ports.allows(port)) ports.push_back(port);
    }
    return ports;
  }

  /// NCCL merges what each rank sees, in rank order, and each sees its own GPU and every NIC. So a branch
  /// comes as early as the first rank that sees something in it. The last entry lists the Cpus.
  void order_branches() {
    const std::vector<Vertex>& vertices = node_.vertices();
    first_seen_by_.assign(vertices.size(), kUnused);
    for (std::size_t i = 0; i < share_.members.size(); ++i) {
      int& first = first_seen_by_[node_.gpu(share_.members[i].gpu)];
      first = std::min(first, static_cast<int>(i));
    }
    for (auto id = static_cast<VertexId>(vertices.size()) - 1; id >= 0; --id) {
      const Vertex& vertex = vertices[id];
      if (!usable_ports(vertex).empty()) first_seen_by_[id] = 0;
      if (first_seen_by_[id] == kUnused) continue;
      const bool is_root = vertex.parent == kNoVertex;
      (is_root ? children_.back() : children_[vertex.parent]).push_back(id);
      if (!is_root)
        first_seen_by_[vertex.parent] = std::min(first_seen_by_[vertex.parent], first_seen_by_[id]);
    }
    const bool merges = settings_.release().topology.merges_views;
    for (auto& siblings : children_) {
      std::ranges::sort(siblings, {},
                        [&](VertexId id) { return std::pair(merges ? first_seen_by_[id] : 0, id); });
    }
  }

  int add_device(DeviceGraph::Kind kind) {
    graph_.devices.push_back({.kind = kind, .host = host_, .cpu = cpu_});
    return static_cast<int>(graph_.devices.size()) - 1;
  }

  void connect(int a, int b, Medium medium, Bandwidth width) {
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
      graph_.devices[from].links.push_back(static_cast<int>(graph_.links.size()));
      graph_.links.push_back({to, medium, width});
    }
  }

  /// Whether or not the communicator uses them.
  [[nodiscard]] std::size_t gpus_below(VertexId id) const {
    return std::ranges::count_if(node_.vertices(), [&](const Vertex& vertex) {
      VertexId above = vertex.kind == Vertex::Kind::Gpu ? vertex.parent : kNoVertex;
      while (above != kNoVertex && above != id) above = node_.vertex(above).parent;
      return above == id;
    });
  }

  /// AWS's plugin divides the NICs of a switch among its GPUs. Empty if none gets several.
  [[nodiscard]] std::vector<std::vector<VertexId>> rail_groups(VertexId id) const {
    if (!settings_.groups_rails || node_.vertex(id).kind != Vertex::Kind::PcieSwitch) return {};
    std::vector<VertexId> nics;
    std::ranges::copy_if(children_[id], std::back_inserter(nics),
                         [&](VertexId child) { return node_.vertex(child).kind == Vertex::Kind::Nic; });
    const std::size_t gpus = gpus_below(id);
    if (gpus == 0 || nics.size() <= gpus) return {};
    const std::size_t count = std::max(gpus, (nics.size() + kMostRails - 1) / kMostRails);
    std::vector<std::vector<VertexId>> groups(count);
    for (std::size_t i = 0; i < nics.size(); ++i) groups[i * count / nics.size()].push_back(nics[i]);
    return groups;
  }

  /// The plugin shows a group to NCCL as one card, on a link as wide as all of theirs.
  void add_rail_group(const std::vector<VertexId>& nics, int parent) {
    std::vector<NetPort> ports;
    Bandwidth width;
    for (const VertexId nic : nics) {
      std::ranges::copy(usable_ports(node_.vertex(nic)), std::back_inserter(ports));
      width += nominal_pcie(node_.vertex(nic).uplink);
    }
    const int card = add_device(DeviceGraph::Kind::Nic);
    connect(card, parent, Medium::Pcie, width);
    add_net(ports, card);
  }

  void add_children(VertexId id, int device) {
    const auto groups = rail_groups(id);
    for (const VertexId child : children_[id]) {
      const Vertex& vertex = node_.vertex(child);
      if (vertex.kind == Vertex::Kind::Gpu) {
        add_gpu(child, device);
      } else if (vertex.kind == Vertex::Kind::Nic) {
        if (groups.empty()) add_nic(vertex, device);
      } else if (vertex.inside_parent &&
                 broadcom_generation(vertex) <= settings_.release().topology.flattens_broadcom_to) {
        add_children(child, device);
      } else {
        const int added = add_device(DeviceGraph::Kind::PcieSwitch);
        connect(added, device, Medium::Pcie, nominal_pcie(vertex.uplink));
        add_children(child, added);
      }
    }
    for (const auto& group : groups) add_rail_group(group, device);
  }

  void add_gpu(VertexId id, int parent) {
    const Vertex& vertex = node_.vertex(id);
    const int added = add_device(DeviceGraph::Kind::Gpu);
    DeviceGraph::Device& gpu = graph_.devices[added];
    gpu.number = vertex.number;
    for (const HostShare::Member& member : share_.members) {
      if (member.gpu == vertex.number) gpu.members.push_back(member.place);
    }
    gpu.pcie_p2p = node_.spec().p2p;
    gpu.gdr = vertex.gdr;
    graph_.gpus.insert(graph_.gpus.end(), gpu.members.size(), added);
    if (vertex.uplink.c2c) connect(added, cpu_, Medium::C2c, node_.spec().gpu.c2c_rate);
    // A Grace GPU that shares a switch with its NIC has a PCIe link as well.
    if (!vertex.uplink.c2c || parent != cpu_)
      connect(added, parent, Medium::Pcie, nominal_pcie(vertex.uplink));
  }

  void add_nic(const Vertex& vertex, int parent) {
    const int card = add_device(DeviceGraph::Kind::Nic);
    connect(card, parent, Medium::Pcie, vertex.is_virtual ? kBoundless : nominal_pcie(vertex.uplink));
    std::vector<std::vector<NetPort>> groups;
    for (const NetPort& port : usable_ports(vertex)) {
      const bool joins = !groups.empty() && std::ssize(groups.back()) < settings_.most_fused_ports &&
                         port.port != 0 && groups.back().front().port != 0;
      if (!joins) groups.emplace_back();
      groups.back().push_back(port);
    }
    // Fused devices are numbered after all physical ones.
    std::stable_partition(groups.begin(), groups.end(), [](const auto& group) { return group.size() == 1; });
    for (const auto& group : groups) add_net(group, card);
  }

  void add_net(const std::vector<NetPort>& ports, int card) {
    const int added = add_device(DeviceGraph::Kind::Net);
    DeviceGraph::Device& net = graph_.devices[added];
    net.outlet =
        outlets_.try_emplace({ports.front().guid.value_or(0), ports.front().port}, added).first->second;
    net.latency = ports.front().latency == Duration() ? settings_.plugin_latency : ports.front().latency;
    net.gdr = !settings_.sockets;
    Bandwidth speed;
    for (const NetPort& port : ports) {
      net.ports.push_back(port.number);
      net.gdr = net.gdr && port.gdr;
      speed += port.speed;
    }
    graph_.nets.push_back(added);
    connect(added, card, Medium::Port, speed);
  }

  void add_nvlinks() {
    const Bandwidth each = settings_.release().nvlink(graph_.sm);
    const auto vertex_of = [&](int device) { return node_.gpu(graph_.devices[device].number); };
    std::vector<int> gpus(graph_.gpus.begin() + static_cast<std::ptrdiff_t>(first_gpu_), graph_.gpus.end());
    std::ranges::sort(gpus, {}, [&](int device) { return graph_.devices[device].number; });
    gpus.erase(std::unique(gpus.begin(), gpus.end()), gpus.end());
    for (std::size_t a = 0; a < gpus.size(); ++a) {
      for (std::size_t b = a + 1; b < gpus.size(); ++b) {
        const int count = node_.nvlinks(vertex_of(gpus[a]), vertex_of(gpus[b]));
        if (count > 0) connect(gpus[a], gpus[b], Medium::Nvlink, each * count);
      }
      const int count =
          node_.nvswitch() == kNoVertex ? 0 : node_.nvlinks(vertex_of(gpus[a]), node_.nvswitch());
      if (count == 0) continue;
      if (graph_.nvswitch < 0) graph_.nvswitch = add_device(DeviceGraph::Kind::NvSwitch);
      connect(gpus[a], graph_.nvswitch, Medium::Nvlink, each * count);
    }
  }

  DeviceGraph& graph_;
  const HostShare& share_;
  const NodeGraph& node_;
  const Settings& settings_;
  int host_;
  std::size_t first_gpu_;
  int cpu_ = 0;
  std::vector<std::vector<VertexId>> children_;
  std::vector<int> first_seen_by_;
  std::map<std::pair<std::uint64_t, int>, int> outlets_;
};

}  // namespace

DeviceGraph build_device_graph(const std::vector<HostShare>& hosts, const Settings& settings) {
  DeviceGraph graph;
  graph.sm = hosts.front().node->spec().gpu.sm;
  graph.cpu = cpu_kind(hosts.front().node->spec().cpu);
  for (const HostShare& host : hosts) HostBuilder(graph, host, settings).build();
  for (DeviceGraph::Device& device : graph.devices) {
    std::ranges::stable_sort(device.links, std::greater{}, [&](int link) { return graph.links[link].width; });
  }
  return graph;
}

}  // namespace collsim::detail
