#include "input/node/lspci/recognition.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "input/node/draft.hpp"
#include "input/parts/gpu_names.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::lspci {
namespace {

constexpr int kNvidia = 0x10de;
constexpr int kMellanox = 0x15b3;
constexpr int kIntel = 0x8086;
constexpr int kAmd = 0x1022;
constexpr int kAmdGraphics = 0x1002;
constexpr int kAmazon = 0x1d0f;
constexpr int kCray = 0x17db;
constexpr int kBroadcomNetwork = 0x14e4;

using NamedNumber = std::pair<std::string_view, int>;

/// That of the first name in the text; 0 if it has none.
template <std::size_t Count>
int number_named(std::string_view text, const std::array<NamedNumber, Count>& names) {
  const auto found =
      std::ranges::find_if(names, [&](const auto& name) { return contains(text, name.first); });
  return found == names.end() ? 0 : found->second;
}

/// Each is 0 if unknown.
struct PciIds {
  int vendor = 0;
  int device = 0;
};

PciIds ids_in(std::string_view description) {
  constexpr std::array<NamedNumber, 10> kVendors = {{{"Mellanox", kMellanox},
                                                     {"NVIDIA", kNvidia},
                                                     {"Intel", kIntel},
                                                     {"[AMD/ATI]", kAmdGraphics},
                                                     {"[AMD]", kAmd},
                                                     {"LSI", 0x1000},
                                                     {"Broadcom", kBroadcomNetwork},
                                                     {"Amazon", kAmazon},
                                                     {"Cray", kCray},
                                                     {"Texas Instruments", 0x104c}}};
  // The switches that NCCL or the models treat specially.
  constexpr std::array<NamedNumber, 3> kDevices = {
      {{"PEX880", 0xc010}, {"PEX890", 0xc030}, {"XIO3130", 0x8232}}};
  const auto id = [](std::string_view text) {
    return text.size() == 4 ? static_cast<int>(hex_number(text).value_or(0)) : 0;
  };
  for (std::string_view word : words(description)) {
    if (word.starts_with('[')) word = until(word.substr(1), "]");
    const PciIds ids{id(until(word, ":")), id(after(word, ":"))};
    if (ids.vendor != 0 && ids.device != 0) return ids;
  }
  const int unnamed = id(until(after(description, "Device "), " "));
  return {number_named(description, kVendors), unnamed != 0 ? unnamed : number_named(description, kDevices)};
}

int vendor_of(const Function& function) { return ids_in(function.description).vendor; }

bool is_kind(const Function& function, std::string_view name, std::string_view number) {
  return function.kind.starts_with(name) || contains(function.kind, number);
}

bool is_graphics(const Function& function) {
  return is_kind(function, "3D controller", "0302") || is_kind(function, "VGA compatible", "0300");
}

/// The highest rate in a card's name: "400GbE", "100Gb/s", "10-Gigabit", "NDR200" or "HDR". 0 without one.
int gigabits_named(std::string_view name) {
  constexpr std::array<NamedNumber, 7> kInfiniBand = {{{"XDR", 800},
                                                       {"NDR200", 200},
                                                       {"NDR", 400},
                                                       {"HDR100", 100},
                                                       {"HDR", 200},
                                                       {"EDR", 100},
                                                       {"FDR", 56}}};
  int most = number_named(name, kInfiniBand);
  for (auto at = name.find('G'); at != std::string_view::npos; at = name.find('G', at + 1)) {
    const std::string_view unit = name.substr(at, 3);
    const bool is_rate = unit.starts_with("Gb") || unit.starts_with("G ") || unit == "Gig" || unit == "GBA";
    std::string_view head = name.substr(at - std::min<std::size_t>(at, 5), std::min<std::size_t>(at, 5));
    if (head.ends_with('-')) head.remove_suffix(1);
    head.remove_prefix(head.find_last_not_of("0123456789") + 1);
    const int rate = count_after(head, "", 1600).value_or(unit == "Gig" ? 1 : 0);
    if (is_rate) most = std::max(most, rate);
  }
  return most;
}

}  // namespace

bool is_nvidia_gpu(const Function& function) {
  return is_graphics(function) && vendor_of(function) == kNvidia;
}

bool is_amd_gpu(const Function& function) {
  const bool computes = is_graphics(function) || is_kind(function, "Display controller", "0380") ||
                        is_kind(function, "Processing accelerators", "1200");
  return computes && vendor_of(function) == kAmdGraphics;
}

bool is_nvswitch(const Function& function) {
  return is_kind(function, "Bridge", "0680") && vendor_of(function) == kNvidia;
}

bool is_network_port(const Function& function) {
  // Blackwell boards manage their NVSwitches through a ConnectX on two lanes.
  const bool manages_nvswitches = function.capable.lanes == 2 && vendor_of(function) == kMellanox;
  return !manages_nvswitches &&
         (is_kind(function, "Ethernet controller", "0200") ||
          is_kind(function, "Infiniband controller", "0207") ||
          (is_kind(function, "Network controller", "0280") && vendor_of(function) == kMellanox));
}

bool is_virtual_function(const Function& function) {
  return contains(function.description, "Virtual Function");
}

std::uint64_t pci_id_of(const Function& function) {
  const PciIds own = ids_in(function.description);
  PciIds subsystem = ids_in(function.subsystem);
  // pci.ids names subsystem a096 of that switch "PEX88096", and the others alike.
  if (const auto lanes = hex_number(after(function.subsystem, "PEX880").substr(0, 2)))
    subsystem.device = 0xa000 + static_cast<int>(*lanes);
  std::uint64_t id = 0;
  for (const int part : {own.vendor, own.device, subsystem.vendor, subsystem.device})
    id = id << 16U | static_cast<unsigned>(part);
  return id;
}

const GpuEntry* known_gpu(const Function& gpu) {
  if (const GpuEntry* entry = find_gpu_by_pci_device(ids_in(gpu.description).device)) return entry;
  // "GH100 [H200 SXM 141GB]": the catalogue's name may stop after any word.
  std::string_view name = until(after(gpu.description, "["), "]").substr(0, 80);
  if (name.starts_with("HGX ")) name = after(name, " ");
  if (name.starts_with("H100L")) name = "H100 NVL";
  while (!name.empty()) {
    if (const GpuEntry* entry = find_gpu(name)) return entry;
    name = name.substr(0, contains(name, " ") ? name.rfind(' ') : 0);
  }
  return nullptr;
}

int likely_sm(const Function& gpu) {
  for (const auto& [chip, sm] : part_data("gpu-names", "chips").members()) {
    if (contains(gpu.description, chip)) return sm.as_int(kSmRange);
  }
  // NVIDIA numbers its chips in rising order.
  const int device = ids_in(gpu.description).device;
  std::pair<int, int> nearest(0x180, 0);
  for (const GpuEntry& entry : gpu_catalogue()) {
    for (const int known : entry.pci_devices)
      nearest = std::min(nearest, {std::abs(known - device), entry.part.sm});
  }
  return nearest.second;
}

std::string_view kind_by_name(const Function& function) {
  constexpr std::array kNvswitches = {0x1ac2, 0x1af1, 0x22a3};
  const auto [vendor, device] = ids_in(function.description);
  const auto has = [&](std::string_view part) { return contains(function.description, part); };
  if (vendor == kNvidia && (has("NVSwitch") || std::ranges::count(kNvswitches, device) > 0)) return "Bridge";
  // A card's sound and USB are its later functions.
  if (vendor == kNvidia && function.bus_id % 16 == 0 && (known_gpu(function) || likely_sm(function) > 0))
    return "3D controller";
  if (vendor == kAmdGraphics) return "Display controller";
  const Bandwidth rate = vendor == kMellanox ? top_rate_of_nic(function.description) : Bandwidth();
  if (rate > Bandwidth() && !has(" Lx") && !has(" Dx") && !has("BlueField")) return "Infiniband controller";
  const bool is_network = has("Ethernet") || has("Network Connection") || has("Elastic ") || has("ConnectX");
  return is_network || rate > Bandwidth() ||
                 (vendor != kMellanox && fabric_of(function) != FabricSpec::Kind::Tcp)
             ? "Ethernet controller"
             : "";
}

FabricSpec::Kind fabric_of(const Function& port) {
  using enum FabricSpec::Kind;
  const auto [vendor, device] = ids_in(port.description);
  const std::string_view name = port.description;
  if (vendor == kMellanox) return is_kind(port, "Ethernet controller", "0200") ? Roce : InfiniBand;
  if (vendor == kAmazon && (contains(name, "Elastic Fabric") || device / 16 == 0xefa)) return Efa;
  if (vendor == kCray || contains(name, "Cassini")) return Slingshot;
  const bool is_thor =
      contains(name, "BCM575") || contains(name, "BCM576") || (device >= 0x1750 && device <= 0x1760);
  return vendor == kBroadcomNetwork && is_thor ? Roce : Tcp;
}

Bandwidth top_speed(const Function& port) {
  if (const int named = gigabits_named(port.product)) return Bandwidth::from_gbits(named);
  const Bandwidth chip =
      std::max(top_rate_of_nic(port.description), Bandwidth::from_gbits(gigabits_named(port.description)));
  if (port.capable.generation == 0 || port.capable.lanes == 0) return chip;
  const Bandwidth carried = nic_speed_for({port.capable.generation, port.capable.lanes});
  return chip == Bandwidth() ? carried : std::min(carried, chip);
}

std::optional<CpuPart> cpu_of(const Functions& functions) {
  for (const auto& [mark, part] : part_data("cpus", "lspci_marks").members()) {
    for (const auto& [bus_id, function] : functions) {
      if (contains(function.description, mark)) return cpu_named(part.as_string());
    }
  }
  int vendor = 0;
  int generation = 0;
  for (const auto& [bus_id, function] : functions) {
    if (function.role != Function::Role::RootPort || function.capable.generation <= generation) continue;
    vendor = vendor_of(function);
    generation = function.capable.generation;
  }
  // Without sudo no port shows its generation, but an EPYC still shows. The older ones have a mark.
  if (vendor == 0 && epyc_sockets(functions) > 0) return typical_cpu(CpuVendor::Amd, 5);
  if (vendor == kNvidia) return typical_cpu(CpuVendor::Nvidia);
  if (vendor != kAmd && vendor != kIntel) return std::nullopt;
  return typical_cpu(vendor == kAmd ? CpuVendor::Amd : CpuVendor::Intel, generation);
}

bool is_host_bridge(const Function& function) { return is_kind(function, "Host bridge", "0600"); }

bool is_xeon_memory_map(const Function& function) {
  const PciIds ids = ids_in(function.description);
  return ids.vendor == kIntel && (ids.device == 0x09a2 || contains(function.description, "Memory Map/VT-d"));
}

int epyc_sockets(const Functions& functions) {
  const auto has_fabric = [&](int socket) {
    const auto found = functions.find(0x180 + 0x10 * socket);
    return found != functions.end() && vendor_of(found->second) == kAmd;
  };
  // The first EPYCs have one for each die.
  if (!has_fabric(0) || has_fabric(2)) return 0;
  return has_fabric(1) ? 2 : 1;
}

}  // namespace collsim::detail::lspci
