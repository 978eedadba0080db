#include "input/node/nccl_xml/listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <pugixml.hpp>
#include <set>

#include "core/text.hpp"
#include "core/unread_formats.hpp"
#include "input/parts/gpu_names.hpp"
#include "input/text/json/text.hpp"
#include "input/text/scan.hpp"
#include "spec/device_number.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

std::string_view xml_text(const pugi::xml_node& element, const char* name) {
  return trim(element.attribute(name).value());
}

std::optional<std::uint64_t> xml_hex(const pugi::xml_node& element, const char* name) {
  const std::string text = to_lower(xml_text(element, name));
  std::uint64_t value = 0;
  const auto result =
      std::from_chars(text.data() + (text.starts_with("0x") ? 2 : 0), text.data() + text.size(), value, 16);
  return result.ec == std::errc() ? std::optional(value) : std::nullopt;
}

/// RCCL's own elements and attributes, or an AMD accelerator. AMD's display adapters have class 0x0300.
bool is_amd_element(const pugi::xml_node& element) {
  const auto pci_class = xml_hex(element, "class").value_or(0);
  const bool computes =
      !element.child("gpu").empty() || pci_class >> 16U == 0x12 || pci_class >> 8U == 0x0380;
  return std::string_view(element.name()) == "xgmi" || !element.attribute("gcn").empty() ||
         (computes && xml_hex(element, "vendor") == 0x1002);
}

class XmlLister {
 public:
  XmlLister(std::string_view text, const std::string& origin) : origin_(origin) {
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n', end + 1)) {
      line_ends_.push_back(static_cast<std::ptrdiff_t>(end));
    }
    const auto result =
        document_.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!scan::contains(text, "<system")) refuse_unread_format(text, origin);
    if (!result) {
      const bool at_end = trim(text.substr(std::min<std::size_t>(result.offset + 1, text.size()))).empty();
      throw Error(place(result.offset), fmt::format("not valid XML: {}{}", to_lower(result.description()),
                                                    at_end ? "; the file seems to be cut off" : ""));
    }
  }

  XmlListing list() {
    const pugi::xml_node system = document_.child("system");
    if (!system)
      throw Error(origin_,
                  "not an NCCL topology: expected a <system> element, as NCCL_TOPO_DUMP_FILE writes");
    if (const pugi::xml_node amd = system.find_node(is_amd_element))
      fail(amd, amd_refusal("this is RCCL's topology of AMD GPUs"));
    if (const int version = integer(system, "version", 0, 1000000).value_or(1); version != 1) {
      fail(system,
           fmt::format("topology format version {} is not known; this collsim reads version 1", version));
    }
    for (const auto& attribute : system.attributes()) {
      const std::string_view name = attribute.name();
      if (name.starts_with("collsim_")) listing_.hints[std::string(name.substr(8))] = attribute.value();
    }
    const pugi::xml_node first = system.child("cpu");
    if (!first) fail(system, "the topology has no <cpu> element");
    listing_.cpu_ids = {.arch = std::string(xml_text(first, "arch")),
                        .vendor = std::string(xml_text(first, "vendor")),
                        .family_id = integer(first, "familyid", kCpuIdRange.min, kCpuIdRange.max).value_or(0),
                        .model_id = integer(first, "modelid", kCpuIdRange.min, kCpuIdRange.max).value_or(0)};
    // The dump of a multi-node NVLink domain holds all of its hosts.
    std::set<std::string_view> hosts = {xml_text(first, "host_hash")};
    for (const auto& cpu : system.children("cpu")) {
      const std::string_view host = xml_text(cpu, "host_hash");
      if (host.empty() || xml_text(first, "host_hash").empty() || host == xml_text(first, "host_hash")) {
        add_cpu(cpu);
      } else {
        hosts.insert(host);
      }
    }
    listing_.hosts = static_cast<int>(hosts.size());
    return std::move(listing_);
  }

 private:
  [[nodiscard]] std::string place(std::ptrdiff_t offset) const {
    const auto lines_before =
        std::lower_bound(line_ends_.begin(), line_ends_.end(), offset) - line_ends_.begin();
    return fmt::format("{}:{}", origin_, lines_before + 1);
  }

  [[noreturn]] void fail(const pugi::xml_node& element, const std::string& cause) const {
    throw Error(place(element.offset_debug()), cause);
  }

  /// Empty for a missing or empty attribute.
  [[nodiscard]] std::optional<double> number(const pugi::xml_node& element, const char* name, double min,
                                             double max) const {
    const std::string_view text = xml_text(element, name);
    const auto value = parse_number(text);
    if (!text.empty() && (!value || *value < min || *value > max)) {
      fail(element, fmt::format("{}={} in <{}> is not a number from {} to {}", name, quote(text),
                                element.name(), min, max));
    }
    return value;
  }

  [[nodiscard]] std::optional<int> integer(const pugi::xml_node& element, const char* name, int min,
                                           int max) const {
    const auto value = number(element, name, min, max);
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
  }

  [[nodiscard]] std::int64_t bus_id(const pugi::xml_node& element, const char* name) const {
    try {
      return parse_bus_id(xml_text(element, name));
    } catch (const Error& error) {
      fail(element, fmt::format("{}={}", name, error.what()));
    }
  }

  /// Names end up in every kind of output, which must be valid text.
  [[nodiscard]] std::string name_in(const pugi::xml_node& element, const char* attribute) const {
    const std::string_view name = xml_text(element, attribute);
    if (valid_utf8(name) != name)
      fail(element, fmt::format("{} is not UTF-8 text; save the file as UTF-8", attribute));
    return std::string(name);
  }

  void add_cpu(const pugi::xml_node& cpu) {
    auto& domains = listing_.domains;
    const int id = integer(cpu, "numaid", -1, kMaxDeviceNumber - 1).value_or(-1);
    if (const auto socket = integer(cpu, "collsim_socket", 0, kMaxNumaDomains))
      listing_.sockets[id] = *socket;
    auto domain =
        std::find_if(domains.begin(), domains.end(), [id](const Item& known) { return known.number == id; });
    if (domain == domains.end()) domain = domains.insert(domain, {.kind = Item::Kind::Numa, .number = id});
    for (const auto& child : cpu.children()) {
      if (std::string_view(child.name()) == "pci") add_pci(child, domain->children, domain->children, 0);
      if (std::string_view(child.name()) != "nic") continue;
      Item nic{.kind = Item::Kind::Nic, .link = kOpenLink, .ports = read_ports(child), .is_virtual = true};
      if (!nic.ports.empty()) domain->children.push_back(std::move(nic));
    }
  }

  Uplink read_link(const pugi::xml_node& pci) {
    // NCCL asks the kernel for what a file leaves out, but reads an empty value as gen3 or x16.
    if (!pci.attribute("link_speed") && !pci.attribute("link_width")) return kOpenLink;
    const std::string_view speed = xml_text(pci, "link_speed");
    const double rate = parse_number(speed.substr(0, speed.find_first_of(" Gg"))).value_or(0);
    const std::vector<double> rates = {2.5, 5, 8, 16, 32, 64};
    const auto known = std::find(rates.begin(), rates.end(), rate);
    // The kernel shows 63 or 255 for a link that it cannot read.
    const int width = integer(pci, "link_width", 0, 255).value_or(0);
    const bool width_known = width > 0 && 32 % width == 0;
    if (known == rates.end() || !width_known) listing_.has_unknown_links = true;
    return {known == rates.end() ? 3 : static_cast<int>(known - rates.begin()) + 1, width_known ? width : 16};
  }

  void add_pci(const pugi::xml_node& pci, std::vector<Item>& siblings, std::vector<Item>& at_cpu, int depth) {
    if (depth > kMaxSwitchDepth)
      fail(pci, fmt::format("<pci> is nested deeper than the limit of {}", kMaxSwitchDepth));
    if (++items_ > kMaxItemsPerNode)
      fail(pci, fmt::format("more than the limit of {} PCI devices", kMaxItemsPerNode));
    if (!bus_ids_.insert(bus_id(pci, "busid")).second) {
      fail(pci, fmt::format("the bus id {} appears twice", xml_text(pci, "busid")));
    }
    Item item{.link = read_link(pci), .bus_id = to_lower(xml_text(pci, "busid"))};
    item.acs = xml_text(pci, "collsim_acs") == "1";
    const auto pci_class = xml_hex(pci, "class");
    const auto base_class = pci_class.value_or(0) >> 16U;
    const auto vendor = xml_hex(pci, "vendor").value_or(0x10de);
    if (pci.child("gpu") || (base_class == 3 && vendor == 0x10de)) {
      read_gpu_element(pci, item);
    } else if (pci.child("nic") || base_class == 2) {
      if (!read_nic_element(pci, item)) return;
    } else if (pci.child("pci") || pci_class == 0x060400) {
      read_switch_element(pci, item, at_cpu, depth);
    } else if (pci_class) {
      return;
    }
    (item.link.c2c ? at_cpu : siblings).push_back(std::move(item));
  }

  void read_switch_element(const pugi::xml_node& pci, Item& item, std::vector<Item>& at_cpu, int depth) {
    item.kind = Item::Kind::Switch;
    const std::string label = name_in(pci, "collsim_name");
    if (!device_number(label, "gpu") && !device_number(label, "nic") && switch_names_.insert(label).second)
      item.name = label;
    for (const char* name : {"vendor", "device", "subsystem_vendor", "subsystem_device"}) {
      item.pci_id = item.pci_id << 16U | (xml_hex(pci, name).value_or(0) & 0xffffU);
    }
    if (pci.child("pcilink"))
      listing_.notes.warn("switch-links-not-modelled",
                          "direct links between PCIe switches (<pcilink>) are not modelled");
    for (const auto& child : pci.children("pci")) add_pci(child, item.children, at_cpu, depth + 1);
  }

  void read_gpu_element(const pugi::xml_node& pci, Item& item) {
    const pugi::xml_node element = pci.child("gpu");
    item.kind = Item::Kind::Gpu;
    item.number = integer(element, "dev", 0, kMaxDeviceNumber).value_or(kUnnumbered);
    if (item.number != kUnnumbered && !gpu_numbers_.insert(item.number).second) {
      fail(element, fmt::format("two GPUs have dev=\"{}\"", item.number));
    }
    const auto gdr = integer(element, "gdr", 0, 255);
    item.gdr = gdr != 0;
    XmlGpu& gpu = listing_.gpus[bus_id(pci, "busid")];
    gpu = {.sm = integer(element, "sm", kSmRange.min, kSmRange.max).value_or(0),
           .pci_device = static_cast<int>(xml_hex(pci, "device").value_or(0) & 0xffffU),
           .states_gdr = gdr.has_value()};
    if (const pugi::xml_node c2c = element.child("c2c")) {
      item.link = {.c2c = true};
      const double megabytes =
          number(c2c, "bw", 1, 1e6).value_or(0) * integer(c2c, "count", 1, 100).value_or(1);
      if (megabytes > 0) gpu.c2c_rate = Bandwidth::from_gbytes(megabytes / 1e3);
    }
    for (const auto& nvlink : element.children("nvlink")) add_nvlink(nvlink, gpu);
  }

  void add_nvlink(const pugi::xml_node& element, XmlGpu& gpu) {
    const auto count = integer(element, "count", 1, kMaxNvlinksPerGpu);
    if (!count) fail(element, "<nvlink> needs a count");
    if (gpu.nvlinks.size() >= kMaxNvlinksPerGpu)
      fail(element, fmt::format("more than the limit of {} NVLinks", kMaxNvlinksPerGpu));
    XmlNvlink link{.target_text = std::string(xml_text(element, "target")),
                   .count = *count,
                   .place = place(element.offset_debug())};
    const auto target_class = xml_hex(element, "tclass");
    if (target_class == 0x068001) {
      listing_.notes.warn("cpu-nvlinks-not-modelled",
                          "NVLinks between a GPU and a CPU are not modelled; that traffic takes PCIe");
      return;
    }
    // A virtual machine that hides its NVSwitches shows this address.
    const bool to_gpu =
        target_class ? *target_class >> 16U == 3 : !to_lower(link.target_text).starts_with("fffffff");
    if (to_gpu) link.target = bus_id(element, "target");
    gpu.nvlinks.push_back(std::move(link));
  }

  /// False if all of its ports were listed before.
  bool read_nic_element(const pugi::xml_node& pci, Item& item) {
    item.kind = Item::Kind::Nic;
    const pugi::xml_node nic = pci.child("nic");
    item.ports = nic.child("net") ? read_ports(nic) : std::vector{NetPort{.number = kUnnumbered}};
    if (item.ports.empty()) return false;
    using enum FabricSpec::Kind;
    const std::string& name = item.ports.front().name;
    const bool is_efa = xml_hex(pci, "vendor") == 0x1d0f || name.starts_with("rdmap");
    if (xml_hex(pci, "class") == 0x020700) listing_.fabric = InfiniBand;
    const auto id = [&](const char* key) { return xml_hex(pci, key).value_or(0); };
    listing_.card_rates[item.bus_id] =
        top_rate_of_nic(fmt::format("{:04x}:{:04x}", id("vendor"), id("device")));
    if (item.ports.front().port == 0 || listing_.fabric == InfiniBand) return true;
    if (xml_hex(pci, "class") == 0x020000 && !listing_.fabric) listing_.fabric = Roce;
    if (is_efa) listing_.fabric = Efa;
    if (name.starts_with("cxi")) listing_.fabric = Slingshot;
    return true;
  }

  std::vector<NetPort> read_ports(const pugi::xml_node& nic) {
    std::vector<NetPort> ports;
    for (const auto& net : nic.children("net")) {
      NetPort port = read_net(net);
      // Each rank of a job may report the same interface below its own CPU.
      const auto [known, is_new] = port_names_.try_emplace(port.number, port.name);
      if (port.number != kUnnumbered && !is_new) {
        if (known->second == port.name) continue;
        fail(net, fmt::format("{} and {} both have dev=\"{}\"", quote(known->second), quote(port.name),
                              port.number));
      }
      if (++ports_ > kMaxPortsPerNode)
        fail(net, fmt::format("more than the limit of {} network ports", kMaxPortsPerNode));
      ports.push_back(std::move(port));
    }
    return ports;
  }

  NetPort read_net(const pugi::xml_node& net) {
    NetPort port{.number = integer(net, "dev", 0, kMaxDeviceNumber).value_or(kUnnumbered),
                 .name = name_in(net, "name"),
                 .gdr = integer(net, "gdr", 0, 255) != 0,
                 .guid = xml_hex(net, "guid"),
                 .port = integer(net, "port", 0, kMaxDeviceNumber).value_or(1),
                 .latency = Duration::from_us(
                     number(net, "latency", kPortLatencyUsRange.min, kPortLatencyUsRange.max).value_or(0)),
                 .coll = integer(net, "coll", 0, 1) == 1};
    // No plan has more channels than this, so a higher limit is none.
    constexpr int kEnoughConnections = 1024;
    const int connections = integer(net, "maxconn", 0, std::numeric_limits<int>::max()).value_or(0);
    if (connections > 0 && connections < kEnoughConnections) port.max_connections = connections;
    if (!net.attribute("speed")) return port;
    const double megabits = number(net, "speed", -1, 1e8).value_or(0);
    if (megabits < 1)
      listing_.notes.assume(
          "nic-speed", fmt::format("{} states no speed; taking 10 Gb/s, as NCCL does", quote(port.name)));
    port.speed = Bandwidth::from_gbits(megabits < 1 ? 10 : megabits / 1e3);
    return port;
  }

  const std::string& origin_;
  std::vector<std::ptrdiff_t> line_ends_;
  pugi::xml_document document_;
  XmlListing listing_;
  std::set<std::int64_t> bus_ids_;
  std::set<int> gpu_numbers_;
  std::set<std::string> switch_names_;
  std::map<int, std::string> port_names_;
  int items_ = 0;
  int ports_ = 0;
};

}  // namespace

XmlListing list_nccl_xml(std::string_view text, const std::string& origin) {
  return XmlLister(text, origin).list();
}

}  // namespace collsim::detail
