#include "analysis/doctor/readings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/node/lspci/recognition.hpp"
#include "input/node/machine/reader.hpp"
#include "models/pcie/links.hpp"
#include "planner/releases/release.hpp"
#include "spec/imported_node.hpp"
#include "spec/names.hpp"
#include "spec/nvlinks.hpp"
#include "topology/node_graph.hpp"

namespace collsim::detail {
namespace {

/// sudo has a PATH of its own.
constexpr const char* kAsRoot = "sudo -E $(which collsim) doctor";
constexpr const char* kAskTheHost = "run collsim doctor on the host, or describe the server with --design";

class Readings {
 public:
  Readings(const Machine& machine, const Scenario& system)
      : machine_(machine), system_(system), node_(system.node), gpus_(gpu_numbers(node_).size()) {}

  std::vector<Check> take(const Parameters& parameters) && {
    read_driver();
    count_gpus();
    read_links();
    read_nvlinks();
    read_ports();
    read_firmware();
    read_nccl();
    judge_copies(parameters);
    return std::move(checks_);
  }

 private:
  void ok(const char* code, std::string text) {
    checks_.push_back({code, Check::Status::Ok, std::move(text)});
  }
  void unknown(const char* code, std::string text, std::string fix) {
    checks_.push_back({code, Check::Status::Unknown, std::move(text), std::move(fix)});
  }
  void fault(const char* code, std::string text, std::string fix) {
    checks_.push_back({code, Check::Status::Fault, std::move(text), std::move(fix)});
  }

  void read_driver() {
    if (machine_.driver_error.empty()) {
      ok("driver", "driver " + machine_.driver);
    } else if (machine_.driver_error == kNoNvml) {
      unknown("driver", machine_.driver_error,
              "install NVIDIA's driver, or start the container with --gpus all");
    } else {
      fault("driver", "NVML does not start: " + machine_.driver_error,
            "sudo modprobe nvidia, or reboot if the driver was upgraded");
    }
  }

  void count_gpus() {
    const std::ptrdiff_t on_bus = gpus_on_bus(machine_);
    const bool has_nvswitch = std::ranges::any_of(machine_.devices, lspci::is_nvswitch, function_of);
    const std::ptrdiff_t board = has_nvswitch || on_bus > 4 ? divide_up(on_bus, std::ptrdiff_t{8}) * 8 : 4;
    const char* look = "look for Xid errors with sudo dmesg | grep NVRM, and power the machine off and on";
    if (machine_.lost_gpus > 0) {
      fault("gpus-missing", "the driver has lost " + count_of(machine_.lost_gpus, "GPU"), look);
    } else if (shows_wiring(machine_) && is_on_board(node_) && on_bus < board &&
               (has_nvswitch || on_bus > 2)) {
      fault("gpus-missing", fmt::format("the PCI bus shows {} of the board's {} GPUs", on_bus, board), look);
    } else if (machine_.driver_error.empty() && std::ssize(machine_.gpus) < on_bus) {
      unknown("gpus-missing",
              fmt::format("the driver shows {} of the {} GPUs on the bus", machine_.gpus.size(), on_bus),
              "outside a container, nvidia-smi -L must list them all");
    }
  }

  void read_links() {
    if (!machine_.shows_tree) {
      unknown("pci-tree",
              "/sys/bus/pci does not show the tree, so switches, ACS, the IOMMU and NUMA are hidden",
              kAskTheHost);
    } else if (machine_.is_virtual) {
      unknown("virtual-machine", "a virtual machine hides the real switches, ACS, the IOMMU and NUMA",
              kAskTheHost);
    }
    for (const auto kind : {Item::Kind::Gpu, Item::Kind::Nic}) {
      const char* code = kind == Item::Kind::Gpu ? "gpu-pcie" : "nic-pcie";
      const char* what = kind == Item::Kind::Gpu ? "GPU" : "NIC";
      std::set<std::string> links;
      std::string silent;
      for_each_item(node_, [&, kind](const Item& item) {
        if (item.kind != kind) return;
        links.insert(name_of(item.link));
        const Machine::Device* device = machine_.device(item.bus_id);
        if (!item.link.c2c && (device == nullptr || device->trained.lanes == 0)) silent = item.bus_id;
      });
      if (!silent.empty()) {
        unknown(code, fmt::format("a {}'s PCIe link cannot be read", what),
                shows_wiring(machine_) ? fmt::format("sudo lspci -vvs {} | grep Lnk", silent) : kAskTheHost);
      } else if (!links.empty()) {
        ok(code, fmt::format("{} links {}", what, in_words({links.begin(), links.end()})));
      }
    }
  }

  void read_nvlinks() {
    if (gpus_ == 1 || node_.gpu.nvlinks == 0) return;
    if (!machine_.shows_nvlinks() && (is_on_board(node_) || machine_.gpus.empty())) {
      unknown("nvlinks", "the driver does not show the NVLinks", "nvidia-smi nvlink --status");
    } else {
      ok("nvlinks", node_.nvlinks.empty() ? "no NVLink bridges"
                                          : count_of(most_nvlinks(node_.nvlinks), "NVLink") + " per GPU");
    }
  }

  void read_ports() {
    using Port = Machine::Port;
    const std::vector<Port> ports = machine_.ports.value_or(std::vector<Port>());
    const auto is_rdma = [&](const Port& port) {
      return fabric_of_port(machine_, port).value_or(FabricSpec::Kind::Tcp) != FabricSpec::Kind::Tcp;
    };
    const auto up = std::ranges::count_if(
        ports, [&](const Port& port) { return is_rdma(port) && port.state == Port::State::Active; });
    const auto can_do_rdma = [](const lspci::Function& function) {
      return lspci::is_network_port(function) && lspci::fabric_of(function) != FabricSpec::Kind::Tcp;
    };
    const auto chip_rate = [&](const Port& port) {
      return std::pair(
          is_rdma(port) ? lspci::top_speed(function_of(*machine_.device(port.bus_id))) : Bandwidth(),
          port.state);
    };
    if (const auto best = std::ranges::max_element(ports, {}, chip_rate);
        up > 0 && best->state != Port::State::Active) {
      unknown("nic-down", fmt::format("{} is down, and only slower cards are up", best->name),
              "ibstat shows why; check the cables");
    } else if (up > 0) {
      ok("nic-down", fmt::format("{} of {} RDMA ports up", up, std::ranges::count_if(ports, is_rdma)));
    } else if (std::ranges::any_of(ports, is_rdma)) {
      unknown("nic-down", "no RDMA port is up, which only a lone server can afford",
              "ibstat shows why; check the cables");
    } else if (std::ranges::any_of(machine_.devices, can_do_rdma, function_of)) {
      unknown("rdma-devices", "the bus has RDMA cards, but /sys/class/infiniband has no device",
              "load their driver (sudo modprobe mlx5_ib), or give the container the devices");
    } else if (machine_.shows_tree) {
      ok("nic-down", "no RDMA card");
    } else {
      unknown("nic-down", "no RDMA port shows here", kAskTheHost);
    }
    if (up == 0) return;
    if (!machine_.has_verbs) {
      unknown("rdma-devices", "/dev/infiniband is missing, which only a job inside one machine can afford",
              "start the container with --device /dev/infiniband");
    }
    if (!system_.imported->doubt.empty()) {
      unknown("all-nics-port-rate", "the ports run below the top rate of their chip",
              "mlxlink -d DEVICE shows what card and cable can do; --design says what was ordered");
    }
    if (!node_.gpu.gdr) return;
    if (machine_.gdr) {
      ok("gdr-off", "GPUDirect RDMA on");
    } else {
      unknown("gdr-off", "the kernel does not show GPUDirect RDMA",
              "a job's log with NCCL_DEBUG=INFO must say GDRDMA");
    }
  }

  void read_firmware() {
    if (!shows_wiring(machine_)) return;
    bool has_switch = false;
    bool knows_ordering = false;
    bool knows_numa = true;
    for_each_item(node_, [&](const Item& item) {
      has_switch = has_switch || item.kind == Item::Kind::Switch;
      const Machine::Device* device = machine_.device(item.bus_id);
      if (device == nullptr) return;
      knows_ordering = knows_ordering || (item.kind == Item::Kind::Nic && device->relaxed_ordering);
      knows_numa = knows_numa && device->numa_node;
    });
    const auto shows_acs = [](const Machine::Device& device) { return device.secondary && device.redirects; };
    if (!has_switch || std::ranges::any_of(machine_.devices, shows_acs)) {
      ok("acs-on", has_switch ? "ACS off" : "no PCIe switch for ACS to act at");
    } else {
      unknown("acs-on", "only root can read ACS", kAsRoot);
    }
    if (knows_ordering) {
      ok("relaxed-ordering-off", "relaxed ordering on");
    } else if (!net_ports(node_).empty() && system_.fabric.kind != FabricSpec::Kind::Tcp) {
      unknown("relaxed-ordering-off", "only root can read relaxed ordering", kAsRoot);
    }
    if (machine_.iommu) {
      ok("iommu-translates", "IOMMU " + iommu_names().at(static_cast<std::size_t>(*machine_.iommu)));
    } else {
      unknown("iommu-translates", "the kernel does not show the IOMMU's mode",
              "sudo dmesg | grep -i 'default domain type'");
    }
    if (machine_.sockets.empty()) {
      unknown("numa", "the kernel does not show the sockets", "lscpu");
    } else if (!knows_numa && machine_.sockets.size() > 1) {
      unknown("numa", "the firmware does not say which socket each device is on, so NCCL cannot know either",
              "turn NUMA on (node interleaving off) in the BIOS");
    } else {
      ok("numa", count_of(machine_.sockets.front().size(), "NUMA domain") + " per socket");
    }
  }

  void read_nccl() {
    if (machine_.nccl_version.empty()) {
      unknown("nccl-release",
              "libnccl.so.2 was not found, so the release is taken as " + version_text(system_.job.nccl),
              "activate the job's Python environment, or give --libnccl PATH");
    } else {
      ok("nccl-release", fmt::format("NCCL {} in {}", machine_.nccl_version, machine_.nccl_library));
    }
    ok("nccl-variables", machine_.variables.empty()
                             ? "no NCCL variable set"
                             : in_words(mapped(machine_.variables, &Machine::Variable::name), 3) + " set");
    for (const auto& [name, value, source] : machine_.variables) {
      // NCCL reads a number's digits alone, also those of the port that ends a list.
      const std::size_t stray = value.find_first_of("\r#");
      if (stray == std::string::npos ||
          (name == "NCCL_IB_HCA" && scan::contains(value.substr(value.rfind(',', stray) + 1), ":")))
        continue;
      fault("nccl-conf",
            fmt::format("NCCL takes the {} after {} in {} as part of the value",
                        value[stray] == '#' ? "comment" : "carriage return", name, source),
            "delete it; dos2unix removes carriage returns, and a comment needs a line of its own");
    }
    if (const auto& file = machine_.topology_file; file && file->text.empty()) {
      unknown("topology-file",
              fmt::format("NCCL_TOPO_FILE names {}, which holds no topology here", file->path),
              "correct the path, or unset the variable");
    } else if (file) {
      ok("topology-file", "topology from " + file->path);
    }
  }

  /// Under load, a link cannot hide a low generation behind idling. Each step down halves the rate.
  void judge_copies(const Parameters& parameters) {
    // Of the signalling rate.
    constexpr double kUsualShare = 0.83;
    constexpr double kLeastShare = 0.55;
    const NodeGraph graph(node_);
    const PcieModel pcie(parameters, node_);
    std::optional<std::tuple<double, int, Bandwidth>> worst;
    for_each_item(node_, [&](const Item& item) {
      const auto gpu = std::ranges::find(machine_.gpus, item.bus_id, &Machine::Gpu::bus_id);
      if (item.kind != Item::Kind::Gpu || gpu == machine_.gpus.end() || !gpu->copy_rate) return;
      Bandwidth possible = Bandwidth::unlimited();
      for (VertexId id = graph.gpu(item.number); graph.vertex(id).kind != Vertex::Kind::Cpu;
           id = graph.vertex(id).parent)
        possible = std::min(possible, pcie.line_rate(graph.vertex(id).uplink));
      const std::tuple own(*gpu->copy_rate / possible, item.number, *gpu->copy_rate);
      worst = std::min(worst.value_or(own), own);
    });
    if (!worst) return;
    const auto [share, gpu, rate] = *worst;
    const std::string text = fmt::format("gpu{} copies to host memory at {:.1f} GB/s over links of {:.0f}",
                                         gpu, rate.gbytes(), rate.gbytes() / share);
    if (share >= kLeastShare) return ok("host-copy", text + (gpus_ > 1 ? ", and the others no worse" : ""));
    // A link that is hidden may be the slow one by design.
    checks_.push_back(
        {"host-copy", shows_wiring(machine_) ? Check::Status::Fault : Check::Status::Unknown, text,
         "under load, nvidia-smi -q | grep -A3 'PCIe Generation' must show the highest; else reseat the card",
         1 - share / kUsualShare, "copies to the host"});
  }

  const Machine& machine_;
  const Scenario& system_;
  const NodeSpec& node_;
  std::size_t gpus_;
  std::vector<Check> checks_;
};

}  // namespace

bool is_on_board(const NodeSpec& node) {
  const GpuEntry* part = find_gpu(node.gpu.base);
  return part != nullptr && part->board != GpuEntry::Board::None;
}

std::ptrdiff_t gpus_on_bus(const Machine& machine) {
  std::map<std::string_view, std::ptrdiff_t> models;
  std::ptrdiff_t most = 0;
  for (const Machine::Device& device : machine.devices) {
    if (lspci::is_nvidia_gpu(function_of(device))) most = std::max(most, ++models[device.description]);
  }
  return most;
}

std::string gpus_and_ports(const Scenario& system, const std::string& gpu_name) {
  const NodeSpec& node = system.node;
  std::string text = fmt::format("{} x {}", gpu_numbers(node).size(), gpu_name);
  // A lone GPU's NVLinks lead nowhere that matters, and are mostly assumed.
  const bool has_peers = gpu_numbers(node).size() > 1;
  if (has_peers && std::ranges::count(node.nvlinks, NvlinkBundle::kSwitch, &NvlinkBundle::peer) > 0) {
    text += " on NVSwitch";
  } else if (has_peers && !node.nvlinks.empty()) {
    text += is_on_board(node) ? " on NVLink" : " with NVLink bridges";
  }
  std::map<double, int, std::greater<>> speeds;
  for (const NetPort& port : net_ports(node)) ++speeds[port.speed.gbits()];
  if (speeds.empty()) return text + ", no network port";
  const auto ports =
      mapped(speeds, [](const auto& each) { return fmt::format("{} x {:g}", each.second, each.first); });
  return fmt::format("{}, {} Gb/s {}", text, in_words(ports),
                     fabric_kind_names().at(static_cast<std::size_t>(system.fabric.kind)));
}

std::string describe_hardware(const Machine& machine, const Scenario& system) {
  std::string gpu = system.node.gpu.name;
  for_each_item(system.node, [&](const Item& item) {
    const auto shown = std::ranges::find(machine.gpus, item.bus_id, &Machine::Gpu::bus_id);
    if (shown != machine.gpus.end() && !shown->name.empty()) gpu = shown->name;
  });
  const bool names_cpu = !machine.cpu.name.empty() && machine.cpu.name != "unknown";
  return fmt::format("{}, {}{}", gpus_and_ports(system, gpu),
                     machine.sockets.size() > 1 ? fmt::format("{} x ", machine.sockets.size()) : "",
                     names_cpu ? machine.cpu.name : system.node.cpu.name);
}

std::vector<Check> take_readings(const Machine& machine, const Scenario& system,
                                 const Parameters& parameters) {
  return Readings(machine, system).take(parameters);
}

}  // namespace collsim::detail
