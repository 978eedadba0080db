#include "report/export/nccl_xml.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/parts/catalogue.hpp"
#include "input/text/json/text.hpp"
#include "spec/acs.hpp"
#include "spec/names.hpp"
#include "topology/node_graph.hpp"

namespace collsim::detail {
namespace {

/// XML cannot hold control characters, U+FFFE or U+FFFF, even escaped. They become "%01", so that names which
/// differ still do.
std::string xml_safe(std::string_view raw) {
  const std::string valid = valid_utf8(raw);
  std::string safe;
  for (std::string_view rest = valid; !rest.empty();) {
    const bool is_noncharacter = rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF");
    const auto piece = rest.substr(0, is_noncharacter ? 3 : 1);
    for (const unsigned char byte : piece) {
      safe +=
          is_noncharacter || byte < ' ' || byte == 0x7f ? fmt::format("%{:02X}", byte) : std::string(piece);
    }
    rest.remove_prefix(piece.size());
  }
  return safe;
}

/// NCCL refuses a longer value. An escape takes up to six characters.
bool fits_nccl_value(std::string_view safe) {
  constexpr std::ptrdiff_t kLongestValue = 253;
  const auto escapes =
      std::ranges::count_if(safe, [](char c) { return c == '&' || c == '<' || c == '>' || c == '"'; });
  return std::ssize(safe) + 5 * escapes <= kLongestValue;
}

/// NCCL looks a port up by its name before it looks at any bus id.
void note_port_names(const Scenario& scenario, Notes& notes) {
  std::vector<std::string> names;
  bool made_up = false;
  for_each_item(scenario.node, [&](const Item& item) {
    for (const NetPort& port : item.ports) {
      names.push_back(xml_safe(port.name));
      made_up = made_up || port.name_made_up;
      if (names.back() == port.name && port.name.find_first_of("&<\"") == std::string::npos) continue;
      notes.warn("xml-name-escaped",
                 fmt::format("the name {} is escaped in the XML, so NCCL will not find that port",
                             quote(port.name)));
    }
  });
  if (made_up) {
    notes.warn(
        "xml-port-names-made-up",
        "some port names are made up. NCCL gives the server's port of each name the place and speed that the "
        "file states, so a storage port could become a GPU's NIC; before using the file as NCCL_TOPO_FILE, "
        "give "
        "each NIC its \"name\" and \"speed\" from ibstat");
  } else if (!names.empty()) {
    notes.assume(
        "xml-port-names",
        fmt::format("the server's ports are named {}: NCCL finds them by name, and keeps the file's speeds",
                    join(names)));
  }
}

class TopologyXml {
 public:
  explicit TopologyXml(const Scenario& scenario)
      : node_(scenario.node), graph_(node_), fabric_(scenario.fabric.kind) {
    for_each_item(node_, [&](const Item& item) {
      if (item.kind == Item::Kind::Switch) switch_names_.push_back(item.name);
    });
  }

  std::string write(Notes& notes) {
    assign_bus_ids(notes);
    const pugi::xml_node system = add_system(notes);
    std::vector<pugi::xml_node> elements;
    for (VertexId id = 0; id < std::ssize(graph_.vertices()); ++id) {
      const Vertex& vertex = graph_.vertex(id);
      if (vertex.kind == Vertex::Kind::NvSwitch) continue;
      elements.resize(id + 1);
      elements[id] = vertex.kind == Vertex::Kind::Cpu ? add_cpu(system, vertex)
                                                      : add_device(elements[vertex.parent], id);
    }
    // NCCL's reader takes neither a declaration nor tabs.
    std::ostringstream text;
    document_.save(text, "  ", pugi::format_indent | pugi::format_no_declaration);
    return text.str();
  }

 private:
  template <typename Value>
  static void set(pugi::xml_node element, const char* name, const Value& value) {
    const std::string text = xml_safe(fmt::format("{}", value));
    if (!fits_nccl_value(text))
      throw Error(fmt::format("the {} {} is too long for NCCL's XML", name, quote(text)));
    element.append_attribute(name).set_value(text.c_str());
  }

  void assign_bus_ids(Notes& notes) {
    constexpr int kIdsPerBus = 0x1000;
    std::set<std::int64_t> buses;
    for (const Vertex& vertex : graph_.vertices()) {
      if (!vertex.bus_id.empty()) buses.insert(parse_bus_id(vertex.bus_id) / kIdsPerBus);
    }
    std::int64_t bus = 0;
    for (const Vertex& vertex : graph_.vertices()) {
      bus_ids_.push_back(vertex.bus_id);
      if (!vertex.bus_id.empty() || vertex.parent == kNoVertex || vertex.is_virtual) continue;
      while (bus % 0x100 == 0 || buses.contains(bus)) ++bus;
      bus_ids_.back() = fmt::format("{:04x}:{:02x}:00.0", bus / 0x100, bus % 0x100);
      ++bus;
      if (vertex.kind == Vertex::Kind::PcieSwitch) continue;
      notes.warn("xml-bus-ids-made-up",
                 "some bus ids are made up, and NCCL matches devices by them; before using the file as "
                 "NCCL_TOPO_FILE, give each GPU and NIC its \"bus_id\" from lspci");
    }
  }

  /// NCCL ignores the collsim_ attributes; they let collsim read back what NCCL's own do not say.
  pugi::xml_node add_system(Notes& notes) {
    const pugi::xml_node system = document_.append_child("system");
    set(system, "version", 1);
    const GpuEntry* named = find_gpu(node_.gpu.name);
    gpu_ = named != nullptr ? *named : nearest_gpu(node_.gpu.sm, node_.gpu.nvlinks, node_.gpu.nvlinks > 0);
    gpu_.part.c2c_rate = node_.gpu.c2c_rate;
    gpu_.part.sm = node_.gpu.sm;
    if (gpu_.part != node_.gpu) {
      notes.warn("xml-gpu-part-lost",
                 fmt::format("XML cannot define a GPU part; the file reads back as {}", gpu_.part.name));
    }
    set(system, "collsim_gpu", gpu_.part.name);
    set(system, "collsim_cpu", node_.cpu.family);
    if (node_.cpu.guessed) set(system, "collsim_cpu_guessed", 1);
    set(system, "collsim_fabric", fabric_kind_names()[static_cast<std::size_t>(fabric_)]);
    if (node_.p2p != gpu_.part.p2p) set(system, "collsim_p2p", node_.p2p ? 1 : 0);
    if (node_.acs && !has_acs_by_port(node_)) set(system, "collsim_acs", 1);
    if (const auto domains = node_.bios.numa_per_socket) set(system, "collsim_numa_per_socket", *domains);
    if (const auto relaxed = node_.bios.relaxed_ordering)
      set(system, "collsim_relaxed_ordering", *relaxed ? 1 : 0);
    if (const auto iommu = node_.bios.iommu)
      set(system, "collsim_iommu", iommu_names()[static_cast<std::size_t>(*iommu)]);
    if (node_.domain_nodes > 1) set(system, "collsim_domain_nodes", node_.domain_nodes);
    return system;
  }

  [[nodiscard]] pugi::xml_node add_cpu(pugi::xml_node system, const Vertex& vertex) const {
    const pugi::xml_node cpu = system.append_child("cpu");
    set(cpu, "numaid", vertex.numa_id);
    // Each rank fills in what its own CPU lacks. From 2.22 the ranks then merge their trees, and keep
    // elements apart that differ in any attribute. So nothing is left to fill in; an empty mask pins no
    // thread.
    set(cpu, "affinity", "00000000");
    set(cpu, "arch", node_.cpu.arch);
    set(cpu, "vendor", node_.cpu.vendor);
    set(cpu, "familyid", node_.cpu.family_id);
    set(cpu, "modelid", node_.cpu.model_id);
    set(cpu, "collsim_socket", vertex.socket);
    return cpu;
  }

  [[nodiscard]] pugi::xml_node add_device(pugi::xml_node parent, VertexId id) const {
    constexpr std::array<std::string_view, 6> kSpeeds = {"2.5", "5.0", "8.0", "16.0", "32.0", "64.0"};
    const Vertex& vertex = graph_.vertex(id);
    if (vertex.is_virtual) return add_nic(parent, vertex);
    const pugi::xml_node pci = parent.append_child("pci");
    set(pci, "busid", bus_ids_[id]);
    if (vertex.kind == Vertex::Kind::Gpu) {
      set(pci, "class", "0x030200");
      set(pci, "vendor", "0x10de");
      set(pci, "device", fmt::format("{:#06x}", gpu_.pci_devices.front()));
      add_gpu(pci, id);
    } else if (vertex.kind == Vertex::Kind::Nic) {
      set(pci, "class", fabric_ == FabricSpec::Kind::InfiniBand ? "0x020700" : "0x020000");
      add_nic(pci, vertex);
    } else {
      describe_switch(pci, vertex);
    }
    set(pci, "link_speed", fmt::format("{} GT/s PCIe", kSpeeds.at(vertex.uplink.generation - 1)));
    set(pci, "link_width", vertex.uplink.lanes);
    if (vertex.acs && has_acs_by_port(node_)) set(pci, "collsim_acs", 1);
    return pci;
  }

  void describe_switch(pugi::xml_node pci, const Vertex& vertex) const {
    set(pci, "class", "0x060400");
    int shift = 64;
    for (const char* name : {"vendor", "device", "subsystem_vendor", "subsystem_device"}) {
      set(pci, name, fmt::format("{:#06x}", (vertex.pci_id >> (shift -= 16)) & 0xffffU));
    }
    const std::string& name = switch_names_.at(vertex.number);
    if (!name.empty() && fits_nccl_value(xml_safe(name))) set(pci, "collsim_name", name);
  }

  void add_gpu(pugi::xml_node pci, VertexId id) const {
    const Vertex& vertex = graph_.vertex(id);
    const std::vector<int> numbers = gpu_numbers(node_);
    pugi::xml_node gpu = pci.append_child("gpu");
    set(gpu, "dev", vertex.number);
    set(gpu, "sm", node_.gpu.sm);
    set(gpu, "rank", std::find(numbers.begin(), numbers.end(), vertex.number) - numbers.begin());
    set(gpu, "gdr", vertex.gdr ? 1 : 0);
    for (VertexId peer = 0; peer < std::ssize(graph_.vertices()); ++peer) {
      const int links = graph_.nvlinks(id, peer);
      if (links == 0) continue;
      const pugi::xml_node nvlink = gpu.append_child("nvlink");
      // The address that NCCL itself writes for an NVSwitch that it cannot see.
      set(nvlink, "target", peer == graph_.nvswitch() ? "fffffff:ffff:ff" : bus_ids_[peer]);
      set(nvlink, "count", links);
      set(nvlink, "tclass", peer == graph_.nvswitch() ? "0x068000" : "0x030200");
    }
    if (!vertex.uplink.c2c) return;
    const auto megabytes = std::llround(node_.gpu.c2c_rate.gbytes() * 1e3);
    const int links = megabytes % 10 == 0 ? 10 : 1;
    const pugi::xml_node c2c = gpu.append_child("c2c");
    set(c2c, "bw", megabytes / links);
    set(c2c, "count", links);
  }

  static pugi::xml_node add_nic(pugi::xml_node parent, const Vertex& vertex) {
    pugi::xml_node nic = parent.append_child("nic");
    for (const NetPort& port : vertex.ports) {
      const pugi::xml_node net = nic.append_child("net");
      set(net, "name", port.name);
      set(net, "dev", port.number);
      set(net, "speed", std::llround(port.speed.gbits() * 1e3));
      set(net, "port", port.port);
      set(net, "latency", port.latency.us());
      set(net, "guid", fmt::format("{:#x}", port.guid.value_or(0)));
      set(net, "maxconn", port.max_connections);
      set(net, "gdr", port.gdr ? 1 : 0);
      if (port.coll) set(net, "coll", 1);
    }
    return nic;
  }

  const NodeSpec& node_;
  NodeGraph graph_;
  FabricSpec::Kind fabric_;
  GpuEntry gpu_;
  std::vector<std::string> bus_ids_;
  /// By Vertex::number; empty where the user gave none.
  std::vector<std::string> switch_names_;
  pugi::xml_document document_;
};

}  // namespace

std::string scenario_to_nccl_xml(const Scenario& scenario, Notes& notes) {
  if (scenario.advertised)
    notes.warn("xml-advertised-left-out", "the XML shows the wiring under \"node\", not the advertised one");
  if (!scenario.faults.empty())
    notes.warn("xml-faults-left-out", "the XML shows a healthy node; the faults are left out");
  if (scenario.nodes > 1) {
    notes.warn("xml-one-node",
               fmt::format("the XML shows one node; read it back with --nodes {} and the same settings",
                           scenario.nodes));
  }
  note_port_names(scenario, notes);
  notes.assume("xml-no-affinity",
               "the XML gives each CPU an empty affinity, so NCCL pins no thread; bind the ranks with the "
               "launcher, or "
               "fill in /sys/devices/system/node/nodeN/cpumap");
  return TopologyXml(scenario).write(notes);
}

}  // namespace collsim::detail
