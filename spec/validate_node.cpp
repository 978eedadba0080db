#include "spec/validate_node.hpp"

#include <algorithm>
#include <set>

#include "spec/names.hpp"
#include "spec/numa.hpp"
#include "spec/parts.hpp"
#include "spec/rules.hpp"

namespace collsim::detail {
namespace {

/// The models treat a generation of GPU or NVLink that they do not know as the nearest that they do.
constexpr ValueRange<int> kAnySmRange{1, 9999};
constexpr ValueRange<int> kAnyNvlinkGenerationRange{0, 99};

/// A rate may be left at 0 where no link has it.
void validate_gpu_part(const NodeSpec& node, const Member& at) {
  const GpuPart& part = node.gpu;
  (at / "family").expect_name(part.family, gpu_family_names());
  (at / "sm").expect(part.sm, kAnySmRange);
  (at / "memory").expect(part.memory, kMiB);
  (at / "nvlinks").expect(part.nvlinks, kNvlinksRange);
  (at / "nvlink_generation").expect(part.nvlink_generation, kAnyNvlinkGenerationRange);
  const bool has_nvlink =
      std::ranges::any_of(node.nvlinks, [](const NvlinkBundle& bundle) { return bundle.count > 0; });
  if (has_nvlink || part.nvlink_rate != Bandwidth()) (at / "nvlink_rate").expect(part.nvlink_rate);
  bool has_c2c = false;
  for_each_item(node, [&](const Item& item) { has_c2c = has_c2c || item.link.c2c; });
  if (has_c2c || part.c2c_rate != Bandwidth()) (at / "c2c_rate").expect(part.c2c_rate);
}

void validate_cpu_part(const CpuPart& part, const Member& at) {
  (at / "family").expect_name(part.family, cpu_family_names());
  (at / "family_id").expect(part.family_id, kCpuIdRange);
  (at / "model_id").expect(part.model_id, kCpuIdRange);
}

void validate_bios(const NodeSpec& node, const Member& at) {
  if (const auto domains = node.bios.numa_per_socket)
    (at / "numa_per_socket").obey([&] { check_numa_per_socket(*domains, node.cpu); });
  if (const auto iommu = node.bios.iommu) (at / "iommu").expect_enum(*iommu, iommu_names().size());
}

/// Walks the tree below the sockets, and remembers the numbers that are taken. Names and bus ids may repeat,
/// as they do when a caller copies an item and renumbers it.
class ItemCheck {
 public:
  void check_all(const std::vector<Item>& items, const Member& at, const Item* parent, int switches_above) {
    if (!items.empty()) at.obey([&] { check_switch_depth(switches_above); });
    for (std::size_t i = 0; i < items.size(); ++i) {
      const Item& item = items[i];
      const Member here = at / i;
      check_shape(item, here, parent);
      check_names(item, here);
      for (std::size_t port = 0; port < item.ports.size(); ++port)
        check_port(item.ports[port], here / "ports" / port);
      check_all(item.children, here / "children", &item,
                switches_above + (item.kind == Item::Kind::Switch ? 1 : 0));
    }
  }

 private:
  void claim(const std::string& name, const Member& at) {
    if (!taken_.insert(name).second) at.fail(name + " appears twice in the node");
  }

  static void check_shape(const Item& item, const Member& at, const Item* parent) {
    using enum Item::Kind;
    (at / "kind").expect_enum(item.kind, static_cast<std::size_t>(Slot) + 1);
    if (item.kind == Numa && parent != nullptr) at.fail("a NUMA domain stands directly in a socket");
    if (item.kind != Numa && !(item.kind == Gpu && item.link.c2c)) (at / "link").expect(item.link);
    if (item.kind != Switch && item.kind != Numa && !item.children.empty()) {
      (at / "children").fail("only a switch or a NUMA domain has items below it");
    }
    if ((item.kind == Nic) == item.ports.empty()) {
      (at / "ports").fail("a NIC has at least one port, and no other item has any");
    }
  }

  void check_names(const Item& item, const Member& at) {
    using enum Item::Kind;
    if (item.kind == Gpu || item.kind == Numa) {
      (at / "number").expect(item.number, kDeviceNumberRange);
      claim((item.kind == Gpu ? "gpu" : "NUMA id ") + std::to_string(item.number), at / "number");
    }
    if (item.kind == Switch) (at / "name").obey([&] { check_switch_name(item.name); });
    if (!item.bus_id.empty()) (at / "bus_id").obey([&] { parse_bus_id(item.bus_id); });
  }

  void check_port(const NetPort& port, const Member& at) {
    (at / "number").expect(port.number, kDeviceNumberRange);
    claim("nic" + std::to_string(port.number), at / "number");
    (at / "speed").expect(port.speed);
    (at / "port").expect(port.port, kDeviceNumberRange);
    (at / "latency").expect(port.latency.us(), kPortLatencyUsRange);
    (at / "max_connections").expect(port.max_connections, kConnectionsRange);
  }

  std::set<std::string> taken_;
};

void validate_nvlinks(const NodeSpec& node, const Member& at) {
  for (std::size_t i = 0; i < node.nvlinks.size(); ++i) {
    const NvlinkBundle& bundle = node.nvlinks[i];
    const Member here = at / "nvlinks" / i;
    (here / "gpu").expect(bundle.gpu, kDeviceNumberRange);
    if (bundle.peer != NvlinkBundle::kSwitch) (here / "peer").expect(bundle.peer, kDeviceNumberRange);
    if (bundle.peer == bundle.gpu) here.fail("an NVLink joins two different GPUs");
    (here / "count").expect(bundle.count, kNvlinksRange);
  }
  (at / "domain_nodes").expect(node.domain_nodes, kDomainNodesRange);
  (at / "nvlinks").obey([&] { check_bundles(node.nvlinks, gpu_numbers(node), node.domain_nodes); });
}

}  // namespace

void validate_node(const NodeSpec& node, const Member& at) {
  ItemCheck items;
  for (std::size_t i = 0; i < node.sockets.size(); ++i)
    items.check_all(node.sockets[i], at / "sockets" / i, nullptr, 0);
  (at / "sockets").obey([&] { check_node_limits(node); });
  validate_gpu_part(node, at / "gpu");
  validate_cpu_part(node.cpu, at / "cpu");
  validate_bios(node, at / "bios");
  validate_nvlinks(node, at);
}

}  // namespace collsim::detail
