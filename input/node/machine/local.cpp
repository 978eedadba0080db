#include "input/node/machine/local.hpp"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/node/lspci/recognition.hpp"
#include "input/node/machine/host_files.hpp"
#include "input/node/machine/hwloc_xml.hpp"
#include "input/node/machine/reader.hpp"
#include "input/parts/gpu_names.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace host {
namespace {

using Path = std::filesystem::path;
using namespace scan;

Path device_folder(const std::string& bus_id) { return rooted("/sys/bus/pci/devices") / bus_id; }

/// As `lstopo` would write it. Empty if hwloc fails.
std::string hwloc_xml() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return {};
  // Only Linux's files are read. The other sources move the thread between cores, or open displays and GPUs.
  for (const char* source : {"x86", "pci", "gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"})
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, source);
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  std::string xml;
  char* buffer = nullptr;
  int length = 0;
  if (hwloc_topology_load(topology) == 0 &&
      hwloc_topology_export_xmlbuffer(topology, &buffer, &length, 0) == 0) {
    xml = buffer;
    hwloc_free_xmlbuffer(topology, buffer);
  }
  hwloc_topology_destroy(topology);
  return xml;
}

/// The GPUs, NVSwitches and network functions, with the bridges above them.
Machine read_tree() {
  Machine machine;
  try {
    if (!entries(device_folder("")).empty()) machine = read_hwloc_xml(hwloc_xml(), "hwloc");
  } catch (const Error&) {
    return {};
  }
  std::set<std::int64_t> buses;
  std::vector<Machine::Device> kept;
  // hwloc lists a bridge before what is below it.
  std::ranges::reverse(machine.devices);
  for (const Machine::Device& device : machine.devices) {
    const lspci::Function function = function_of(device);
    if (!lspci::is_nvidia_gpu(function) && !lspci::is_amd_gpu(function) && !lspci::is_nvswitch(function) &&
        !device.pci_class.starts_with("02") && !buses.contains(lspci::bus_below(function).value_or(-1)))
      continue;
    buses.insert(lspci::bus_of(function.bus_id));
    if (kept.size() < kMostMachineEntries - kMaxItemsPerNode) kept.push_back(device);
  }
  machine.devices.assign(kept.rbegin(), kept.rend());
  return machine;
}

void read_cpu(Machine& machine) {
  const std::string all = bytes(rooted("/proc/cpuinfo"));
  std::map<std::string_view, std::string_view> first;
  for (std::string_view rest = all; !rest.empty();) {
    const std::string_view line = take_line(rest);
    first.try_emplace(trim(until(line, ":")), trim(after(line, ":")));
  }
  machine.is_virtual = std::ranges::count(words(first["flags"]), "hypervisor") > 0;
  machine.cpu = {.name = std::string(first["model name"]),
                 .arch = first.contains("CPU implementer") ? "arm64" : "x86_64",
                 .vendor = std::string(first["vendor_id"]),
                 .family_id = count_after(first["cpu family"], "", kCpuIdRange.max).value_or(0),
                 .model_id = count_after(first["model"], "", kCpuIdRange.max).value_or(0)};
}

/// The registers of the PCIe specification. Without root, the kernel gives only the first 64 bytes.
void read_registers(const std::string& config, Machine::Device& device) {
  const auto word = [&](std::size_t at) -> unsigned {
    if (at + 2 > config.size()) return 0;
    return static_cast<unsigned char>(config[at]) + 256U * static_cast<unsigned char>(config[at + 1]);
  };
  constexpr unsigned kFirstPointer = 0x34;
  constexpr unsigned kExpress = 0x10;
  constexpr unsigned kDeviceControl = 8;
  constexpr unsigned kRelaxedOrdering = 0x10;
  constexpr unsigned kFirstExtended = 0x100;
  constexpr unsigned kAcs = 0x0d;
  constexpr unsigned kAcsControl = 6;
  constexpr unsigned kRedirects = 0x0c;
  // A damaged list may lead in a circle.
  constexpr int kLongestList = 64;
  if (config.size() <= kFirstExtended) return;
  unsigned at = word(kFirstPointer) & 0xfcU;
  for (int step = 0; at != 0 && step < kLongestList; ++step, at = word(at) >> 8U & 0xfcU) {
    if ((word(at) & 0xffU) == kExpress)
      device.relaxed_ordering = (word(at + kDeviceControl) & kRelaxedOrdering) != 0;
  }
  device.redirects = false;
  at = kFirstExtended;
  for (int step = 0; at != 0 && step < kLongestList; ++step, at = word(at + 2) >> 4U & 0xffcU) {
    if (word(at) == kAcs) device.redirects = (word(at + kAcsControl) & kRedirects) != 0;
  }
}

/// hwloc has only the product of a link's speed and width, and not what the link can do.
void read_device(Machine::Device& device, bool is_virtual) {
  const Path folder = device_folder(device.bus_id);
  const auto link = [&](const std::string& which) {
    return lspci::link_of(text(folder / (which + "_link_speed")),
                          count_after(text(folder / (which + "_link_width")), "", 32).value_or(0));
  };
  device.description = until(device.description, " ");
  device.numa_node = count_after(text(folder / "numa_node"), "", kMaxDeviceNumber - 1);
  // A hypervisor makes its bridges up.
  const bool is_made_up = is_virtual && device.secondary;
  device.capable = is_made_up ? lspci::LinkState() : link("max");
  device.trained = is_made_up ? lspci::LinkState() : link("current");
  if (is_virtual || has(folder / "physfn")) return;
  read_registers(bytes(folder / "config"), device);
}

/// A real GPU sits behind a root port. A sandbox may list it alone.
bool lacks_root_port(const Machine& machine) {
  std::set<std::optional<std::int64_t>> bridged;
  for (const Machine::Device& device : machine.devices) bridged.insert(lspci::bus_below(function_of(device)));
  const auto is_loose = [&](const lspci::Function& function) {
    return lspci::is_nvidia_gpu(function) && !bridged.contains(lspci::bus_of(function.bus_id));
  };
  return std::ranges::any_of(machine.devices, is_loose, function_of);
}

/// That of the first GPU. The kernel states it from release 5.11.
std::optional<Bios::Iommu> read_iommu(const Machine& machine) {
  const auto gpu = std::ranges::find_if(machine.devices, lspci::is_nvidia_gpu, function_of);
  if (machine.is_virtual || !machine.shows_tree || gpu == machine.devices.end()) return std::nullopt;
  const Path group = device_folder(gpu->bus_id) / "iommu_group";
  std::error_code ignored;
  // A container may have the link, and not its target.
  if (!exists(symlink_status(group, ignored))) return Bios::Iommu::Off;
  const std::string type = text(group / "type");
  if (type.starts_with("DMA")) return Bios::Iommu::Translate;
  if (type == "identity" || std::ranges::count(words(text(rooted("/proc/cmdline"))), "iommu=pt") > 0)
    return Bios::Iommu::Passthrough;
  return std::nullopt;
}

/// The PCI function of an RDMA device or an interface. It joins the devices if the bus did not show it.
std::string function_behind(const Path& entry, const char* pci_class, Machine& machine) {
  std::error_code ignored;
  Path folder = canonical(entry / "device", ignored);
  // Virtio and auxiliary devices lie one level below their function.
  if (!lspci::address_in(folder.filename().string())) folder = folder.parent_path();
  const auto address = lspci::address_in(folder.filename().string());
  if (!address) return {};
  std::string bus_id = bus_id_text(*address);
  if (machine.device(bus_id) == nullptr) {
    machine.devices.push_back({.bus_id = bus_id,
                               .pci_class = pci_class,
                               .description = fmt::format("{}:{}", after(text(folder / "vendor"), "0x"),
                                                          after(text(folder / "device"), "0x"))});
  }
  return bus_id;
}

void read_ports(Machine& machine) {
  using State = Machine::Port::State;
  std::vector<Machine::Port> ports;
  const auto add = [&](Machine::Port port, std::optional<double> gbits) {
    if (gbits >= 0.1 && gbits < 1e4) port.speed = Bandwidth::from_gbits(*gbits);
    if (!port.bus_id.empty() && ports.size() < kMaxPortsPerNode) ports.push_back(std::move(port));
  };
  for (const Path& device : entries(rooted("/sys/class/infiniband"))) {
    for (const Path& port : entries(device / "ports")) {
      const auto state =
          std::clamp<std::int64_t>(parse_integer(until(text(port / "state"), ":")).value_or(1), 1, 4);
      add({.bus_id = function_behind(device, "0207", machine),
           .name = device.filename(),
           .number = count_after(port.filename().string(), "", kMaxPortsPerNode).value_or(1),
           .state = static_cast<State>(state - 1),
           .layer = text(port / "link_layer")},
          parse_number(until(text(port / "rate"), " ")));
    }
  }
  for (const Path& interface : entries(rooted("/sys/class/net"))) {
    if (text(interface / "operstate") != "up") continue;
    add({.bus_id = function_behind(interface, "0200", machine), .name = interface.filename(), .number = 0},
        parse_number(text(interface / "speed")).value_or(0) / 1e3);
  }
  machine.ports = std::move(ports);
  machine.has_verbs = !entries(rooted("/dev/infiniband")).empty();
}

/// NCCL takes a peer-memory module, or else DMA-BUF, which needs NVIDIA's open driver and Linux 5.12.
std::optional<bool> read_gdr(const Machine& machine) {
  for (const char* file : {"/sys/module/nvidia_peermem", "/sys/kernel/mm/memory_peers/nv_mem",
                           "/sys/kernel/mm/memory_peers/nv_mem_nc"}) {
    if (has(rooted(file))) return true;
  }
  const bool has_own_way = std::ranges::any_of(machine.ports.value(), [&](const Machine::Port& port) {
    const auto kind = fabric_of_port(machine, port);
    return kind == FabricSpec::Kind::Efa || kind == FabricSpec::Kind::Slingshot;
  });
  const std::string driver = text(rooted("/proc/driver/nvidia/version"));
  if (has_own_way || driver.empty() || !has(rooted("/sys/module/nvidia"))) return std::nullopt;
  if (!contains(driver, "Open Kernel Module")) return false;
  const std::string kernel = text(rooted("/proc/sys/kernel/osrelease"));
  const std::pair release(parse_integer(until(kernel, ".")).value_or(0),
                          parse_integer(until(after(kernel, "."), ".-")).value_or(0));
  // Distributions have also added it to older kernels.
  return release >= decltype(release)(5, 12) ? std::optional(true) : std::nullopt;
}

void require_gpu(const Machine& machine) {
  const auto any = [&](auto test) { return std::ranges::any_of(machine.devices, test, function_of); };
  if (any(lspci::is_nvidia_gpu)) return;
  throw Error(
      fmt::format("this machine has no NVIDIA GPU: {} shows none, and {}{}",
                  machine.shows_tree ? "the PCI bus" : "/sys/bus/pci",
                  machine.driver_error.empty() ? "nor does NVML"
                                               : "NVML does not answer (" + machine.driver_error + ")",
                  any(lspci::is_amd_gpu) ? ". " + amd_refusal("It has one of AMD's") : ""),
      Error::Kind::MissingHardware);
}

}  // namespace
}  // namespace host

Machine read_local_machine(const std::string& libnccl) {
  Machine machine = host::read_tree();
  machine.place = kLocalSystem;
  host::read_cpu(machine);
  for (Machine::Device& device : machine.devices) host::read_device(device, machine.is_virtual);
  if (!machine.is_virtual && host::lacks_root_port(machine)) machine.shows_tree = false;
  read_nvml(machine);
  machine.iommu = host::read_iommu(machine);
  host::require_gpu(machine);
  host::read_ports(machine);
  machine.gdr = host::read_gdr(machine);
  read_nccl_setup(libnccl, machine);
  return machine;
}

}  // namespace collsim::detail
