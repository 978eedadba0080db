#include "input/node/machine/hwloc_xml.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/text/json/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr int kDeepestHwlocObject = 64;

std::string hwloc_info(const pugi::xml_node& object, const char* name) {
  return valid_utf8(object.find_child_by_attribute("info", "name", name).attribute("value").value());
}

/// The lowest member of a set such as "0x00000001,,0x0", whose last word is the lowest.
std::optional<int> first_of_bitmap(std::string_view bitmap) {
  constexpr int kWordBits = 32;
  for (int first = 0; first < kMaxDeviceNumber - kWordBits; first += kWordBits) {
    const std::size_t comma = bitmap.rfind(',');
    const auto word = scan::hex_number(scan::after(bitmap.substr(comma + 1), "0x")).value_or(0);
    if (word != 0) return first + std::min(std::countr_zero(word), kWordBits - 1);
    bitmap = bitmap.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  return std::nullopt;
}

/// hwloc gives only the product of speed and width, in GB/s, so the link is taken to be as wide as it can be.
lspci::LinkState link_of_rate(double gbytes) {
  constexpr double kGen3Lane = 8.0 / 8 * 128 / 130;
  if (!(gbytes > 0.2 && gbytes < 150)) return {};
  // The line code of the first two generations leaves whole quarters.
  const bool is_old = gbytes <= 8 && std::fmod(gbytes, 0.25) == 0;
  const auto doublings = static_cast<int>(std::lround(std::log2(gbytes / (is_old ? 0.25 : kGen3Lane))));
  return {(is_old ? 1 : 3) + std::max(doublings - 4, 0), 1 << std::clamp(doublings, 0, 4)};
}

class HwlocReader {
 public:
  HwlocReader(std::string_view text, const std::string& origin) : text_(text), machine_{.place = origin} {}

  Machine read() && {
    pugi::xml_document document;
    const auto parsed =
        document.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed) fail(parsed.offset, fmt::format("the XML is damaged or cut off: {}", parsed.description()));
    const pugi::xml_node topology = document.child("topology");
    const pugi::xml_node root = topology.child("object");
    if (!root) fail(0, "expected <topology> with an <object>, as `lstopo FILE.xml` writes");
    const bool is_arm = hwloc_info(root, "Architecture") + hwloc_info(topology, "Architecture") == "aarch64";
    machine_.cpu.arch = is_arm ? "arm64" : "x86_64";
    read_object(root, std::nullopt, 0);
    machine_.shows_tree = !machine_.devices.empty();
    return std::move(machine_);
  }

 private:
  [[noreturn]] void fail(std::ptrdiff_t offset, const std::string& cause) const {
    const auto line = std::ranges::count(text_.substr(0, std::max<std::ptrdiff_t>(offset, 0)), '\n') + 1;
    throw Error(fmt::format("{}:{}", machine_.place, line), cause);
  }

  void read_object(const pugi::xml_node& object, std::optional<int> numa_node, int depth) {
    if (depth > kDeepestHwlocObject) {
      fail(object.offset_debug(),
           fmt::format("<object> is nested deeper than the limit of {}", kDeepestHwlocObject));
    }
    const std::string_view type = object.attribute("type").value();
    if (const auto first = first_of_bitmap(object.attribute("nodeset").value())) numa_node = first;
    if (type == "Package" || type == "Socket") read_package(object);
    // Memory without cores, such as a GPU's, comes after that with them.
    if (type == "PU" && !machine_.sockets.empty()) {
      std::vector<int>& domains = machine_.sockets.back();
      if (std::ranges::count(domains, numa_node.value_or(0)) == 0) domains.push_back(numa_node.value_or(0));
    }
    // Network controllers, displays, bridges and accelerators.
    const std::string_view pci_class = std::string_view(object.attribute("pci_type").value()).substr(0, 2);
    if (pci_class == "02" || pci_class == "03" || pci_class == "06" || pci_class == "12")
      read_device(object, numa_node);
    for (const auto& child : object.children("object")) read_object(child, numa_node, depth + 1);
  }

  void read_package(const pugi::xml_node& package) {
    const auto id = [&](const char* name) {
      return scan::count_after(hwloc_info(package, name), "", kCpuIdRange.max).value_or(0);
    };
    machine_.sockets.emplace_back();
    machine_.cpu.name = trim(hwloc_info(package, "CPUModel"));
    machine_.cpu.vendor = hwloc_info(package, "CPUVendor");
    machine_.cpu.family_id = id("CPUFamilyNumber");
    machine_.cpu.model_id = id("CPUModelNumber");
  }

  void read_device(const pugi::xml_node& object, std::optional<int> numa_node) {
    const char* written = object.attribute("pci_busid").value();
    const auto address = lspci::address_in(written);
    if (!address) fail(object.offset_debug(), quote(written) + " is not a bus id such as 0000:3b:00.0");
    if (!seen_.insert(*address).second)
      fail(object.offset_debug(), fmt::format("the bus id {} appears twice", scan::bus_id_text(*address)));
    if (seen_.size() > lspci::kMostFunctions)
      fail(object.offset_debug(),
           fmt::format("more than the limit of {} PCI functions", lspci::kMostFunctions));
    // "0302 [10de:1db8] [10de:131d] a1".
    const std::string type = valid_utf8(object.attribute("pci_type").value());
    const std::string_view ids = scan::after(type, "[");
    Machine::Device device{.bus_id = scan::bus_id_text(*address),
                           .pci_class = type.substr(0, 4),
                           .subsystem = std::string(scan::until(scan::after(ids, "["), "]")),
                           .numa_node = numa_node,
                           .trained = link_of_rate(object.attribute("pci_link_speed").as_double())};
    // An idle GPU slows its link, and so shows nothing of it.
    const bool may_idle = device.pci_class.starts_with("03") || device.pci_class == "0604";
    if (!may_idle || device.trained.generation > 2) device.capable = device.trained;
    const auto secondary =
        scan::hex_number(scan::until(scan::after(object.attribute("bridge_pci").value(), "["), "-]"));
    if (secondary && *secondary <= 0xff) device.secondary = static_cast<int>(*secondary);
    std::string name = hwloc_info(object, "PCIDevice");
    for (const auto& child : object.children("object")) {
      if (const std::string model = hwloc_info(child, "GPUModel"); !model.empty()) name = "[" + model + "]";
      read_ports(child, device);
    }
    device.description = trim(fmt::format("{} {}", scan::until(ids, "]"), name));
    machine_.devices.push_back(std::move(device));
  }

  void read_ports(const pugi::xml_node& rdma_device, const Machine::Device& function) {
    for (int number = 1;; ++number) {
      const auto state = parse_integer(hwloc_info(rdma_device, fmt::format("Port{}State", number).c_str()));
      if (!state) return;
      if (!machine_.ports) machine_.ports.emplace();
      if (machine_.ports->size() >= kMaxItemsPerNode)
        fail(rdma_device.offset_debug(), fmt::format("more than the limit of {} ports", kMaxItemsPerNode));
      const std::string lid = hwloc_info(rdma_device, fmt::format("Port{}LID", number).c_str());
      machine_.ports->push_back(
          {.bus_id = function.bus_id,
           .name = valid_utf8(rdma_device.attribute("name").value()),
           .number = number,
           .state = static_cast<Machine::Port::State>(std::clamp<std::int64_t>(*state, 1, 4) - 1),
           .layer = lid.empty() || lid == "0x0" ? "" : "InfiniBand"});
    }
  }

  std::string_view text_;
  Machine machine_;
  std::set<std::int64_t> seen_;
};

}  // namespace

Machine read_hwloc_xml(std::string_view text, const std::string& origin) {
  return HwlocReader(text, origin).read();
}

}  // namespace collsim::detail
