#include "input/node/machine/reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "input/node/lspci/reader.hpp"
#include "input/node/lspci/recognition.hpp"
#include "input/node/nccl_xml/reader.hpp"
#include "input/text/json/text.hpp"
#include "spec/limits.hpp"
#include "spec/numa.hpp"

namespace collsim::detail {
namespace {

class MachineReader {
 public:
  explicit MachineReader(const Machine& machine) : machine_(machine) {}

  NodeDraft read() && {
    lspci::Functions functions;
    bool hides_gpus = false;
    for (const Machine::Device& device : machine_.devices) {
      const lspci::Function function = function_of(device);
      // A container sees every GPU on the bus, but can use only those that the driver shows it.
      const bool is_hidden = lspci::is_nvidia_gpu(function) && !machine_.gpus.empty() &&
                             std::ranges::count(machine_.gpus, device.bus_id, &Machine::Gpu::bus_id) == 0;
      if (!is_hidden) functions[function.bus_id] = function;
      hides_gpus = hides_gpus || is_hidden;
    }
    for (int socket = 0; socket < std::ssize(machine_.sockets); ++socket) {
      for (const int domain : machine_.sockets[socket]) known_.sockets.try_emplace(domain, socket);
    }
    if (machine_.ports) choose_ports();
    identify_gpu();
    NodeDraft draft = lspci::draft_of_functions(std::move(functions), known_, machine_.place);
    draft.notes.merge(notes_);
    if (hides_gpus) draft.notes.withdraw("gpus-missing");
    if (known_.gpu) draft.detection = detection_;
    read_nvlinks(draft);
    read_settings(draft);
    return draft;
  }

 private:
  /// NCCL takes the RDMA ports that are up, and only without any the fastest other interfaces.
  void choose_ports() {
    using enum FabricSpec::Kind;
    std::map<FabricSpec::Kind, std::vector<std::pair<std::int64_t, NetPort>>> usable;
    std::map<FabricSpec::Kind, Bandwidth> rates;
    std::set<std::string> names;
    for (const Machine::Port& port : *machine_.ports) {
      const auto kind = fabric_of_port(machine_, port);
      if (!kind || port.state != Machine::Port::State::Active || (port.number > 0 && !machine_.has_verbs))
        continue;
      const lspci::Function function = function_of(*machine_.device(port.bus_id));
      const Bandwidth speed = port.speed.value_or(lspci::top_speed(function));
      if (!port.speed && kind != Tcp) {
        notes_.assume(
            "nic-speed",
            "the file shows no port's speed, so each has its card's top speed; node.nic_speed changes that");
      }
      // The ports of a ConnectX-3 share one name.
      const bool is_first = names.insert(port.name).second;
      usable[kind == Roce ? InfiniBand : *kind].emplace_back(
          function.bus_id,
          NetPort{.number = kUnnumbered,
                  .name = is_first ? port.name : fmt::format("{}.{}", port.name, port.number),
                  // That is what NCCL takes for an interface that states none.
                  .speed = kind == Tcp && !port.speed ? Bandwidth::from_gbits(10) : speed,
                  .gdr = kind != Tcp,
                  .port = kind == Tcp ? 0 : std::max(port.number, 1)});
      rates[*kind] += speed;
    }
    known_.ports.emplace();
    if (rates.empty()) return;
    const FabricSpec::Kind fabric = std::ranges::max_element(rates, {}, [](const auto& each) {
                                      return std::pair(each.first != Tcp, each.second);
                                    })->first;
    known_.fabric = fabric;
    const auto& ports = usable.at(fabric == Roce ? InfiniBand : fabric);
    const Bandwidth fastest =
        std::ranges::max(ports, {}, [](const auto& each) { return each.second.speed; }).second.speed;
    for (const auto& [bus_id, port] : ports) {
      if (fabric != Tcp || port.speed == fastest) (*known_.ports)[bus_id].push_back(port);
    }
  }

  /// The driver's name says more than the PCI id, which a hypervisor may hide.
  void identify_gpu() {
    if (machine_.gpus.empty()) return;
    const auto alike = [&](const Machine::Gpu& gpu) {
      return std::pair(std::ranges::count(machine_.gpus, gpu.name, &Machine::Gpu::name), gpu.sm);
    };
    const Machine::Gpu& gpu = *std::ranges::max_element(machine_.gpus, {}, alike);
    const int links = gpu.nvlinks ? static_cast<int>(gpu.nvlinks->size()) : 0;
    const auto fits = [&](const GpuEntry& entry) {
      return (gpu.sm == 0 || entry.part.sm == gpu.sm) && (links == 0 || entry.part.nvlinks > 0);
    };
    const Machine::Device* device = machine_.device(gpu.bus_id);
    for (const GpuEntry* entry :
         {find_gpu(gpu.name), device ? lspci::known_gpu(function_of(*device)) : nullptr}) {
      if (entry == nullptr || !fits(*entry)) continue;
      known_.gpu = *entry;
      return;
    }
    if (const auto stand_in = gpu_of_product(gpu.name); stand_in && fits(*stand_in)) {
      known_.gpu = stand_in;
    } else if (gpu.sm > 0) {
      known_.gpu = nearest_gpu(gpu.sm, links, links > 0 && gpu.nvlinks->front() == Machine::kNvswitch);
    }
    if (!known_.gpu) return;
    detection_.warn("gpu-model-guessed",
                    fmt::format("{} is no known GPU; simulating {}", quote(gpu.name), known_.gpu->part.name));
  }

  void read_nvlinks(NodeDraft& draft) const {
    if (!machine_.shows_nvlinks()) return;
    std::map<std::string, int> numbers;
    for_each_item(draft, [&](const Item& item) {
      if (item.kind == Item::Kind::Gpu) numbers[item.bus_id] = item.number;
    });
    std::map<std::pair<int, int>, int> counts;
    for (const Machine::Gpu& gpu : machine_.gpus) {
      if (!gpu.nvlinks || !numbers.contains(gpu.bus_id)) continue;
      const int near = numbers.at(gpu.bus_id);
      for (const std::string& end : *gpu.nvlinks) {
        if (end == Machine::kNvswitch) ++counts[{near, NvlinkBundle::kSwitch}];
        if (numbers.contains(end) && numbers.at(end) > near) ++counts[{near, numbers.at(end)}];
      }
    }
    draft.nvlinks_unlisted = false;
    draft.nvlink.kind = counts.empty() ? NvlinkLayout::Kind::None : NvlinkLayout::Kind::Custom;
    for (const auto& [ends, count] : counts) draft.nvlink.bundles.push_back({ends.first, ends.second, count});
  }

  void read_settings(NodeDraft& draft) const {
    draft.looks_virtual = draft.looks_virtual || machine_.is_virtual;
    bool has_switch = false;
    for_each_item(draft,
                  [&](const Item& item) { has_switch = has_switch || item.kind == Item::Kind::Switch; });
    const auto shows_acs = [](const Machine::Device& device) { return device.redirects.has_value(); };
    if (has_switch && std::ranges::none_of(machine_.devices, shows_acs))
      draft.notes.assume("acs-unknown",
                         "ACS is off; `collsim doctor` can read it as root, and node.acs states it");
    draft.p2p = machine_.p2p;
    if (machine_.gdr == false) draft.gdr = false;
    draft.bios.iommu = machine_.iommu;
    // A guest's domains are not the host's.
    const auto domains = machine_.sockets.empty() ? 0 : machine_.sockets.front().size();
    if (!draft.looks_virtual && draft.cpu && is_epyc(*draft.cpu) &&
        kQuadrants % std::max<std::size_t>(domains, 1) == 0 && domains > 0)
      draft.bios.numa_per_socket = static_cast<int>(domains);
    if (!machine_.nccl_version.empty()) {
      draft.defaults.push_back(
          {{"/job/nccl", json_string(machine_.nccl_version), machine_.place},
           fmt::format("NCCL {}, as in {}", machine_.nccl_version, machine_.nccl_library)});
    }
    for (const auto& [name, value, source] : machine_.variables) {
      if (!is_nccl_variable(name)) throw Error(machine_.place, quote(name) + " is not a variable of NCCL's");
      draft.defaults.push_back(
          {{"/job/env/" + name, json_string(std::string(trim(value))), fmt::format("{} in {}", name, source)},
           fmt::format("{}={}, as in {}", name, trim(value), source)});
    }
    if (const auto& file = machine_.topology_file; file && !file->text.empty())
      draft.topology_file = std::make_shared<NodeDraft>(read_nccl_xml(file->text, file->path));
  }

  const Machine& machine_;
  lspci::Particulars known_{
      .name = "file", .command = "lstopo --of xml", .cpu = machine_.cpu, .is_live = true};
  Notes notes_;
  Notes detection_;
};

}  // namespace

NodeDraft draft_of_machine(const Machine& machine) { return MachineReader(machine).read(); }

lspci::Function function_of(const Machine::Device& device) {
  return {.bus_id = lspci::address_in(device.bus_id).value(),
          .kind = device.pci_class,
          .description = device.description,
          .subsystem = device.subsystem,
          .has_details = true,
          .role = device.secondary ? lspci::Function::Role::Unknown : lspci::Function::Role::Other,
          .secondary = device.secondary,
          .numa_node = device.numa_node,
          .capable = {device.capable.generation, lspci::link_of("", device.capable.lanes).lanes},
          .trained = {device.trained.generation, lspci::link_of("", device.trained.lanes).lanes},
          .redirects = device.redirects,
          .relaxed_ordering = device.relaxed_ordering};
}

std::optional<FabricSpec::Kind> fabric_of_port(const Machine& machine, const Machine::Port& port) {
  using enum FabricSpec::Kind;
  const Machine::Device* device = machine.device(port.bus_id);
  if (device == nullptr || !lspci::is_network_port(function_of(*device))) return std::nullopt;
  const FabricSpec::Kind by_card = lspci::fabric_of(function_of(*device));
  // Slingshot has no verbs, and shows only as an interface.
  if (port.number == 0) return by_card == Slingshot ? Slingshot : Tcp;
  if (port.layer == "InfiniBand") return InfiniBand;
  return by_card == Efa || (by_card == InfiniBand && port.layer.empty()) ? by_card : Roce;
}

}  // namespace collsim::detail
