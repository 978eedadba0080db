#include "analysis/doctor/repairs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/doctor/readings.hpp"
#include "analysis/explain/nic_moves.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/node/flaws.hpp"
#include "input/node/machine/reader.hpp"
#include "planner/releases/release.hpp"
#include "spec/bonds.hpp"
#include "spec/numa.hpp"

namespace collsim::detail {
namespace {

/// The model does not tell smaller differences apart.
constexpr double kCostOfSetting = 0.05;
/// A port that is down was meant to be up if NCCL would use it at all.
constexpr double kCostOfUsedPort = 0.01;
/// What was bought or installed so must cost more to be called a fault.
constexpr double kCostOfLayout = 0.15;
/// NCCL_IB_HCA is there to leave out a few ports that serve storage, and that a simulation would use.
constexpr double kCostOfPortList = 0.25;

void add_variable_repairs(const Machine& machine, std::vector<Repair>& repairs) {
  for (const Machine::Variable& variable : machine.variables) {
    const bool lists_ports = variable.name == "NCCL_IB_HCA";
    const std::string fix = variable.source == Machine::kShell
                                ? "unset " + variable.name
                                : fmt::format("delete {} from {}", variable.name, variable.source);
    repairs.push_back(
        {kVariablesCode,
         fmt::format("{}={} is set in {}", variable.name, trim(variable.value), variable.source),
         lists_ports ? "list every port of the compute fabric there" : fix,
         lists_ports ? kCostOfPortList : kCostOfSetting, [name = variable.name](Machine& mended) {
           std::erase_if(mended.variables, [&](const auto& each) { return each.name == name; });
         }});
  }
  if (!machine.topology_file || machine.topology_file->text.empty()) return;
  // In a guest the file is all that shows the wiring, so nothing can prove it wrong.
  constexpr double kNever = 2;
  repairs.push_back({"topology-file", "NCCL plans on " + machine.topology_file->path,
                     "unset NCCL_TOPO_FILE, or correct the file",
                     shows_wiring(machine) ? kCostOfSetting : kNever,
                     [](Machine& mended) { mended.topology_file.reset(); }});
}

/// Many cards have a second port without a cable, so a card is held to most others of its chip.
void add_port_repairs(const Machine& machine, std::vector<Repair>& repairs) {
  using Port = Machine::Port;
  if (!machine.ports) return;
  const std::vector<Port>& ports = *machine.ports;
  const auto is_verbs = [&](const Port& port) { return port.number > 0 && fabric_of_port(machine, port); };
  const auto card_of = [](const Port& port) { return scan::until(port.bus_id, "."); };
  std::map<std::string_view, int> up;
  for (const Port& port : ports)
    up[card_of(port)] += is_verbs(port) && port.state == Port::State::Active ? 1 : 0;
  std::map<std::string_view, int> mended_ports;
  for (std::size_t at = 0; at < ports.size(); ++at) {
    const Port& port = ports[at];
    if (!is_verbs(port) || port.state == Port::State::Active) continue;
    std::map<std::string_view, int> peers;
    std::optional<Bandwidth> speed;
    for (const Port& peer : ports) {
      if (!is_verbs(peer) || peer.state != Port::State::Active || peer.layer != port.layer ||
          machine.device(peer.bus_id)->description != machine.device(port.bus_id)->description)
        continue;
      peers[card_of(peer)] = up[card_of(peer)];
      speed = std::max(speed, peer.speed);
    }
    const bool has_link = port.state != Port::State::Down;
    const int own_ports = up[card_of(port)] + (has_link ? 0 : mended_ports[card_of(port)]++);
    const auto ahead =
        std::ranges::count_if(peers, [&](const auto& peer) { return peer.second > own_ports; });
    // A card of which no like is up serves another network, or none.
    if (!has_link && (!speed || 2 * ahead < std::ssize(peers))) continue;
    repairs.push_back(
        {"nic-down",
         has_link ? "a link that no subnet manager has set up" : "no link",
         has_link ? "start the subnet manager (opensm, or the switch's); sminfo must find it"
                  : fmt::format("check the cable and the switch's port; mlxlink -d {} names the cause",
                                port.bus_id),
         kCostOfUsedPort,
         [=](Machine& mended) {
           Port& own = mended.ports->at(at);
           own.state = Port::State::Active;
           if (!has_link) own.speed = speed;
         },
         {},
         port.name});
  }
  const bool any_up = std::ranges::any_of(up, [](const auto& card) { return card.second > 0; });
  // A container with only some of the GPUs is seldom meant to reach other machines.
  if (machine.has_verbs || !any_up || std::ssize(machine.gpus) < gpus_on_bus(machine)) return;
  repairs.push_back({"rdma-devices", "/dev/infiniband is missing, so NCCL cannot use RDMA",
                     "sudo modprobe ib_uverbs, or start the container with --device /dev/infiniband", 0,
                     [](Machine& mended) { mended.has_verbs = true; }});
}

/// `mend_flaws` widens the bundles that are there. These GPUs have none, where their board or most others do.
void add_nvlink_repair(const Machine& machine, const NodeSpec& node, std::vector<Repair>& repairs) {
  const auto links_of = [](const Machine::Gpu& gpu) { return gpu.nvlinks ? gpu.nvlinks->size() : 0; };
  std::vector<std::size_t> bare;
  std::vector<std::string> names;
  std::size_t most = 0;
  for (std::size_t at = 0; at < machine.gpus.size(); ++at) {
    const Machine::Gpu& gpu = machine.gpus[at];
    most = std::max(most, links_of(gpu));
    for_each_item(node, [&](const Item& item) {
      if (item.bus_id != gpu.bus_id || links_of(gpu) > 0) return;
      bare.push_back(at);
      names.push_back(fmt::format("gpu{}", item.number));
    });
  }
  const bool on_switch = std::ranges::count(node.nvlinks, NvlinkBundle::kSwitch, &NvlinkBundle::peer) > 0;
  if (bare.empty() || !machine.shows_nvlinks() || on_switch || gpu_numbers(node).size() == 1) return;
  const std::string text = flaw_text(names, "no NVLink up");
  if (is_on_board(node)) {
    repairs.push_back(
        {"nvlinks", text,
         "turn MIG off, and check systemctl status nvidia-fabricmanager; then sudo nvidia-smi -r", 0,
         [](Machine& mended) {
           for (Machine::Gpu& gpu : mended.gpus) gpu.nvlinks.reset();
         }});
  } else if (bare.size() % 2 == 0 && 2 * bare.size() <= machine.gpus.size()) {
    repairs.push_back({"nvlinks", text + ", unlike the others", "fit or reseat their NVLink bridges", 0,
                       [=](Machine& mended) {
                         for (std::size_t at = 0; at < bare.size(); ++at)
                           mended.gpus[bare[at]].nvlinks =
                               std::vector(most, mended.gpus[bare[at ^ 1U]].bus_id);
                       }});
  }
}

std::string fix_for_flaw(const std::string& code, const std::string& bus_id) {
  if (code == "nvlinks")
    return "reset the GPU with sudo nvidia-smi -r, or reseat its bridge; nvidia-smi nvlink -s shows each "
           "link";
  if (code == "nic-down") return "reseat or fit the card; lspci must list it";
  if (code.ends_with("port-rate"))
    return fmt::format("check the cable and the switch's port; mlxlink -d {} shows what each can do", bus_id);
  return fmt::format(
      "reseat the card and its riser, and check the slot in the BIOS; sudo lspci -vvs {} | grep Lnk", bus_id);
}

void add_slot_repairs(const Scenario& system, std::vector<Repair>& repairs) {
  using Move = std::function<std::optional<NodeEdit>(const Scenario&)>;
  const auto add_move = [&](const char* text, const Move& move) {
    const auto first = move(system);
    if (!first) return;
    repairs.push_back({"nic-placement", text, first->text, kCostOfLayout, {}, [=](Scenario& scenario) {
                         if (const auto edit = move(scenario)) scenario.node = edit->node;
                         scenario.advertised.reset();
                       }});
  };
  if (system.fabric.kind != FabricSpec::Kind::Tcp && !net_ports(system.node).empty()) {
    add_move("NICs share the one uplink of a switch of their own",
             [](const Scenario& scenario) { return unnest_nics(scenario.node, 0); });
    add_move("some GPUs are far from the NICs",
             [](const Scenario& scenario) { return spread_nics(scenario.node, scenario.job.devices); });
  }
  const GpuEntry* part = find_gpu(system.node.gpu.base);
  const auto is_narrow = [lanes = part == nullptr ? 0 : part->pcie.lanes](const Item& item) {
    return item.kind == Item::Kind::Gpu && !item.link.c2c && item.link.lanes < lanes;
  };
  std::vector<std::string> narrow;
  for_each_item(system.node, [&](const Item& item) {
    if (is_narrow(item)) narrow.push_back(fmt::format("gpu{}", item.number));
  });
  if (narrow.empty()) return;
  repairs.push_back({"gpu-slot",
                     flaw_text(narrow, "a slot with fewer lanes than the card"),
                     fmt::format("use x{} slots, or change their bifurcation in the BIOS", part->pcie.lanes),
                     kCostOfLayout,
                     {},
                     [=](Scenario& scenario) {
                       for_each_item(scenario.node, [&](Item& item) {
                         if (is_narrow(item)) item.link.lanes = part->pcie.lanes;
                       });
                     }});
}

}  // namespace

std::vector<Repair> setting_repairs(const Machine& machine, const NodeSpec& node) {
  std::vector<Repair> repairs;
  add_variable_repairs(machine, repairs);
  add_port_repairs(machine, repairs);
  add_nvlink_repair(machine, node, repairs);
  const auto add = [&](const char* code, const char* text, const char* fix, void (*mend)(Machine&)) {
    repairs.push_back({code, text, fix, kCostOfSetting, mend});
  };
  const auto is_rdma = [](const Machine::Port& port) { return port.number > 0; };
  if (machine.gdr == false && node.gpu.gdr && machine.ports && std::ranges::any_of(*machine.ports, is_rdma)) {
    add("gdr-off", "GPUDirect RDMA is off", "sudo modprobe nvidia-peermem, or install NVIDIA's open driver",
        [](Machine& mended) { mended.gdr = true; });
  }
  if (machine.p2p == false && node.gpu.p2p) {
    add("p2p-off", "the driver allows no peer-to-peer between the GPUs",
        "nvidia-smi topo -p2p r names the cause", [](Machine& mended) { mended.p2p = true; });
  }
  if (node.acs) {
    add("acs-on", "ACS sends traffic between GPUs and NICs through the CPU",
        "turn ACS off in the BIOS, or until the next boot: for p in $(lspci -d ::0604 | cut -d' ' -f1); do "
        "sudo setpci -s $p ECAP_ACS+6.w=0; done",
        [](Machine& mended) {
          for (Machine::Device& device : mended.devices) device.redirects = false;
        });
  }
  if (machine.iommu == Bios::Iommu::Translate && design_of(node.cpu).has_bios) {
    add("iommu-translates", "the IOMMU translates addresses",
        "add iommu=pt to the kernel's command line, and reboot",
        [](Machine& mended) { mended.iommu = Bios::Iommu::Passthrough; });
  }
  if (node.bios.relaxed_ordering == false) {
    add("relaxed-ordering-off", "the NICs have PCIe relaxed ordering off",
        "turn relaxed ordering on in the BIOS", [](Machine& mended) {
          for (Machine::Device& device : mended.devices) device.relaxed_ordering = true;
        });
  }
  return repairs;
}

std::vector<Repair> link_repairs(const Scenario& system) {
  // By the flaws' own label: the name that the machine's tools use, and the bus id.
  std::map<std::string, std::pair<std::string, std::string>> devices;
  // By card: what its link carries beyond the rates that its ports should have.
  std::map<std::string_view, double> spare_gbits;
  for_each_item(system.node, [&](const Item& item) {
    if (item.kind == Item::Kind::Gpu) devices[fmt::format("gpu{}", item.number)].second = item.bus_id;
    if (item.kind == Item::Kind::Switch) devices["the switch " + switch_label(item)].second = item.bus_id;
    for (const NetPort& port : item.ports)
      devices[fmt::format("nic{}", port.number)] = {port.name, item.bus_id};
    spare_gbits[scan::until(item.bus_id, ".")] = nic_speed_for(item.link).gbits();
  });
  for_each_item(system.imported->designed, [&](const Item& item) {
    for (const NetPort& port : item.ports)
      spare_gbits[scan::until(item.bus_id, ".")] -= port.speed.gbits() * members_of(port);
  });
  std::vector<Repair> repairs;
  for (NodeFlaw flaw : system.imported->flaws) {
    // Cards for storage and management are often given only the lanes that they need.
    std::erase_if(flaw.devices, [&](const std::string& label) {
      return flaw.code == "nic-pcie" && spare_gbits[scan::until(devices[label].second, ".")] >= 0;
    });
    if (flaw.devices.empty() || flaw.devices.front() == "the node" || flaw.code == "gdr-off") continue;
    const auto names = mapped(flaw.devices, [&](const std::string& label) {
      return devices[label].first.empty() ? label : devices[label].first;
    });
    repairs.push_back({flaw.code, flaw_text(names, flaw.what.substr(0, flaw.what.find(" ("))),
                       fix_for_flaw(flaw.code, devices[flaw.devices.front()].second)});
  }
  return repairs;
}

std::vector<Repair> layout_repairs(const Scenario& system, bool rewires) {
  std::vector<Repair> repairs;
  const std::vector<NetPort> ports = net_ports(system.node);
  const auto rate_of = [](const NetPort& port) { return port.speed * members_of(port); };
  std::vector<std::string> slow;
  for (const NetPort& port : ports) {
    if (rate_of(port) < rate_of(std::ranges::max(ports, {}, rate_of))) slow.push_back(port.name);
  }
  if (!slow.empty() && !system.job.env.contains("NCCL_IB_HCA")) {
    const std::string list = "^=" + join(slow, ",");
    repairs.push_back({"slow-ports-used",
                       "NCCL also uses the slower " + in_words(slow),
                       fmt::format("export NCCL_IB_HCA='{}'", list),
                       kCostOfSetting,
                       {},
                       [=](Scenario& scenario) { scenario.job.env["NCCL_IB_HCA"] = list; }});
  }
  if (rewires) add_slot_repairs(system, repairs);
  if (system.node.bios.numa_per_socket == 1 && design_of(system.node.cpu).interleaves_slowly) {
    repairs.push_back({"numa",
                       "each socket is one NUMA domain",
                       "set NUMA nodes per socket to NPS4 in the BIOS",
                       kCostOfLayout,
                       {},
                       [](Scenario& scenario) { scenario.node.bios.numa_per_socket = kQuadrants; }});
  }
  if (const NcclVersion latest = modelled_releases().back().version;
      system.job.nccl < latest && !system.notes.has("default-release")) {
    repairs.push_back({"nccl-release",
                       fmt::format("NCCL {} plans badly for this machine", version_text(system.job.nccl)),
                       "use NCCL " + version_text(latest),
                       kCostOfLayout,
                       {},
                       [=](Scenario& scenario) { scenario.job.nccl = latest; }});
  }
  return repairs;
}

}  // namespace collsim::detail
