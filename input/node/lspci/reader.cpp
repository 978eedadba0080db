#include "input/node/lspci/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "input/node/lspci/recognition.hpp"
#include "input/node/nccl_xml/reader.hpp"
#include "input/parts/gpu_names.hpp"
#include "spec/limits.hpp"
#include "spec/numa.hpp"

namespace collsim::detail {
namespace lspci {
namespace {

using Chosen = std::vector<const Function*>;

constexpr std::size_t kGpusOfSwitchBoard = 8;

class LspciReader {
 public:
  LspciReader(Functions functions, const Particulars& known, const std::string& origin)
      : functions_(std::move(functions)), known_(known), origin_(origin) {
    for (auto& [bus_id, bridge] : functions_) {
      const auto below = bus_below(bridge);
      if (!below) continue;
      // Only root sees the roles, but a switch's two kinds of port take turns below a root port.
      using enum Function::Role;
      const Function* above = bridge_above(bridge);
      if (bridge.role == Unknown)
        bridge.role = above == nullptr ? RootPort : (above->role == Upstream ? Downstream : Upstream);
      bridge_above_[*below] = &bridge;
    }
  }

  NodeDraft read() {
    const Chosen gpus = choose_gpus();
    const Chosen ports = known_.ports ? known_ports() : choose_ports();
    if (!gpus.front()->has_details)
      fail(*gpus.front(),
           "the listing has no details, which show the tree; save the output of `sudo lspci -vvv`");
    for (const Function* gpu : gpus) {
      listing_.gpus[gpu->bus_id] = {};
      attach(*gpu, {.kind = Item::Kind::Gpu, .number = kUnnumbered});
    }
    for (const Function* port : ports) attach(*port, nic_of(*port));
    std::ranges::sort(listing_.domains, {}, &Item::number);
    const std::optional<int> numa_per_socket = read_cpu();
    NodeDraft draft = draft_of_listing(std::move(listing_), origin_);
    draft.bios.numa_per_socket = numa_per_socket;
    draft.trained_links = std::move(trained_links_);
    draft.looks_virtual = draft.looks_virtual || !bridge_above_.contains(bus_of(gpus.front()->bus_id));
    detect_gpu(*gpus.front(), draft);
    read_acs(draft);
    for (const Function* port : ports) {
      // A virtual function's bit is always clear.
      if (port->relaxed_ordering && !is_virtual_function(*port))
        draft.bios.relaxed_ordering = draft.bios.relaxed_ordering.value_or(false) || *port->relaxed_ordering;
    }
    if (gpus.front()->role == Function::Role::Unknown) {
      draft.notes.warn(
          "lspci-without-links",
          "the listing shows neither PCIe links nor ACS, which lspci prints only with sudo and -vvv");
    }
    return draft;
  }

 private:
  [[noreturn]] void fail(const Function& function, const std::string& cause) const {
    throw Error(fmt::format("{}:{}", origin_, function.line), cause);
  }

  [[nodiscard]] Chosen all_that(bool (*test)(const Function&)) const {
    Chosen chosen;
    for (const auto& [bus_id, function] : functions_) {
      if (test(function)) chosen.push_back(&function);
    }
    return chosen;
  }

  /// Those of the commonest model, which leaves out a card that only drives a screen.
  Chosen choose_gpus() {
    Chosen gpus = all_that(is_nvidia_gpu);
    if (const Chosen others = all_that(is_amd_gpu); gpus.empty() && !others.empty()) {
      fail(*others.front(), amd_refusal(quote(after(others.front()->description, "] ")) + " is an AMD GPU"));
    }
    if (gpus.empty())
      throw Error(origin_,
                  fmt::format("this {} shows no NVIDIA GPU; give all of `{}`", known_.name, known_.command));
    if (gpus.size() > kMaxGpusPerNode)
      fail(*gpus.back(), fmt::format("more than the limit of {} GPUs", kMaxGpusPerNode));
    const auto model_of = [](const Function* gpu) { return trim(until(gpu->description, "(")); };
    std::map<std::string_view, int> counts;
    for (const Function* gpu : gpus) ++counts[model_of(gpu)];
    const std::string_view model = model_of(std::ranges::max(gpus, {}, [&](const Function* gpu) {
      return std::pair(counts[model_of(gpu)], known_gpu(*gpu) != nullptr);
    }));
    if (std::erase_if(gpus, [&](const Function* gpu) { return model_of(gpu) != model; }) > 0) {
      listing_.notes.warn(
          "mixed-gpu-models",
          fmt::format("the node mixes GPU models; only those named {} are simulated", quote(model)));
    }
    return gpus;
  }

  /// NCCL uses one network plugin, and sockets only where there is no other.
  Chosen choose_ports() {
    using Kind = FabricSpec::Kind;
    Chosen ports = all_that(is_network_port);
    const auto is_rdma = [](const Function* port) { return fabric_of(*port) != Kind::Tcp; };
    const auto keep_if_any = [&](const auto& wanted) {
      if (std::ranges::any_of(ports, wanted)) std::erase_if(ports, [&](auto* port) { return !wanted(port); });
    };
    keep_if_any(is_rdma);
    keep_if_any([](const Function* port) { return !is_virtual_function(*port); });
    if (ports.empty()) return ports;
    if (ports.size() > kMaxPortsPerNode)
      fail(*ports.back(), fmt::format("more than the limit of {} network ports", kMaxPortsPerNode));
    std::map<Kind, double> gbits;
    for (const Function* port : ports) gbits[fabric_of(*port)] += top_speed(*port).gbits();
    const Kind fabric =
        std::ranges::max_element(gbits, {}, [](const auto& each) { return each.second; })->first;
    listing_.fabric = fabric;
    const auto has_verbs = [](Kind kind) { return kind == Kind::InfiniBand || kind == Kind::Roce; };
    keep_if_any([&](const Function* port) {
      return has_verbs(fabric) ? has_verbs(fabric_of(*port)) : fabric_of(*port) == fabric;
    });
    if (fabric == Kind::Tcp) {
      const Bandwidth fastest =
          top_speed(*std::ranges::max(ports, {}, [](auto* port) { return top_speed(*port); }));
      keep_if_any([&](const Function* port) { return top_speed(*port) == fastest; });
    }
    listing_.notes.assume(
        "nic-speed",
        "the file shows no port's state, so each is up at its card's top speed; node.nic_speed and "
        "NCCL_IB_HCA change that");
    return ports;
  }

  Chosen known_ports() {
    Chosen ports;
    for (const auto& [bus_id, listed] : *known_.ports) {
      ports.push_back(&functions_.at(bus_id));
      listing_.card_rates[bus_id_text(bus_id)] = top_rate_of_nic(ports.back()->description);
    }
    listing_.fabric = known_.fabric;
    return ports;
  }

  [[nodiscard]] Item nic_of(const Function& port) const {
    if (known_.ports) return {.kind = Item::Kind::Nic, .ports = known_.ports->at(port.bus_id)};
    const bool is_rdma = fabric_of(port) != FabricSpec::Kind::Tcp;
    return {.kind = Item::Kind::Nic,
            .ports = {
                {.number = kUnnumbered, .speed = top_speed(port), .gdr = is_rdma, .port = is_rdma ? 1 : 0}}};
  }

  [[nodiscard]] const Function* bridge_above(const Function& function) const {
    const auto found = bridge_above_.find(bus_of(function.bus_id));
    return found == bridge_above_.end() ? nullptr : found->second;
  }

  /// Only a switch's ports matter: what reaches a root port is at the CPU already.
  [[nodiscard]] bool is_redirected(const Function& function) const {
    const Function* port = bridge_above(function);
    return port != nullptr && port->role == Function::Role::Downstream && port->redirects == true;
  }

  /// The speed that both ends can do, since an idle link slows down, and the width that they trained to.
  Uplink uplink_of(const Function& function) {
    LinkState best = function.capable;
    const LinkState trained = function.trained;
    if (best.generation == 0 || (best.lanes == 0 && trained.lanes == 0)) return kOpenLink;
    // A virtual machine's ports claim less than the link is seen to do.
    if (const Function* port = bridge_above(function)) {
      const LinkState other = port->capable;
      if (other.generation >= std::max(trained.generation, 1))
        best.generation = std::min(best.generation, other.generation);
      if (other.lanes >= std::max(trained.lanes, 1)) best.lanes = std::min(best.lanes, other.lanes);
    }
    const Uplink link{best.generation, trained.lanes > 0 ? trained.lanes : best.lanes};
    // A NIC does not slow its link when idle.
    const bool is_slowed = trained.generation > 0 && is_network_port(function);
    trained_links_[bus_id_text(function.bus_id)] = {
        {is_slowed ? trained.generation : link.generation, link.lanes}, {best.generation, best.lanes}};
    const std::string card = bus_id_text(function.bus_id / 16 * 16);
    if (link.lanes < best.lanes) {
      listing_.notes.warn("narrow-pcie-link", fmt::format("{} trained to x{} of its x{}, and is simulated so",
                                                          card, link.lanes, best.lanes));
    }
    if (trained.generation > 0 && trained.generation < best.generation && !is_nvidia_gpu(function)) {
      if (known_.is_live)
        return trained_links_[bus_id_text(function.bus_id)].found = {trained.generation, link.lanes};
      listing_.notes.warn(
          "slow-pcie-links",
          fmt::format("{} runs at gen{}, and is simulated at its gen{}; if it stays slow under load, "
                      "describe that under \"faults\"",
                      card, trained.generation, best.generation));
    }
    return link;
  }

  /// Adds the device below its switches. One switch is an upstream port with its downstream ports.
  void attach(const Function& device, Item item) {
    Chosen bridges;
    for (const Function* bridge = bridge_above(device); bridge != nullptr; bridge = bridge_above(*bridge)) {
      if (bridges.size() > 2 * std::size_t{kMaxSwitchDepth})
        fail(device, fmt::format("switches are nested deeper than the limit of {}", kMaxSwitchDepth));
      bridges.insert(bridges.begin(), bridge);
    }
    const int numa =
        (bridges.empty() ? device : *bridges.front()).numa_node.value_or(device.numa_node.value_or(0));
    auto& domains = listing_.domains;
    auto domain = std::ranges::find(domains, numa, &Item::number);
    if (domain == domains.end()) domain = domains.insert(domain, {.kind = Item::Kind::Numa, .number = numa});
    std::vector<Item>* siblings = &domain->children;
    for (const Function* each : bridges) {
      const Function& bridge = *each;
      if (bridge.role == Function::Role::Downstream) switch_ports_.emplace(bridge.bus_id, &bridge);
      if (bridge.role != Function::Role::Upstream) continue;
      const std::string bus_id = bus_id_text(bridge.bus_id);
      auto known = std::ranges::find(*siblings, bus_id, &Item::bus_id);
      if (known == siblings->end()) {
        known = siblings->insert(known, {.kind = Item::Kind::Switch,
                                         .link = uplink_of(bridge),
                                         .bus_id = bus_id,
                                         .pci_id = pci_id_of(bridge),
                                         .acs = is_redirected(bridge)});
      }
      siblings = &known->children;
    }
    item.link = uplink_of(device);
    item.bus_id = bus_id_text(device.bus_id);
    item.acs = is_redirected(device);
    siblings->push_back(std::move(item));
  }

  /// Returns the NUMA domains per socket, where the sockets can be counted.
  std::optional<int> read_cpu() {
    if (const auto cpu = cpu_of(functions_)) {
      listing_.cpu_ids = *cpu;
      listing_.cpu_ids.guessed = true;
    }
    if (nearest_cpu(known_.cpu)) listing_.cpu_ids = known_.cpu;
    listing_.sockets = known_.sockets;
    if (!known_.sockets.empty()) return std::nullopt;
    const int sockets = epyc_sockets(functions_);
    unsigned domains = 0;
    for (const auto& [bus_id, function] : functions_)
      domains = std::max(domains, static_cast<unsigned>(function.numa_node.value_or(-1) + 1));
    const int each = sockets == 0 || domains == 0 ? 0 : static_cast<int>(std::bit_ceil(domains)) / sockets;
    if (each < 1 || each > kQuadrants || listing_.cpu_ids.vendor != "AuthenticAMD") return std::nullopt;
    for (const Item& domain : listing_.domains) listing_.sockets[domain.number] = domain.number / each;
    return each;
  }

  void detect_gpu(const Function& gpu, NodeDraft& draft) const {
    const bool has_nvswitch = !all_that(is_nvswitch).empty();
    if (known_.gpu) {
      draft.detected_gpu = known_.gpu;
    } else if (const GpuEntry* known = known_gpu(gpu)) {
      draft.detected_gpu = *known;
      draft.detection.assume("gpu-model", fmt::format("GPU model: {}, by its PCI device id; --gpu changes it",
                                                      known->part.name));
    } else if (const int sm = likely_sm(gpu)) {
      const bool on_board = has_nvswitch || contains(gpu.description, "SXM");
      draft.detected_gpu = nearest_gpu(sm, on_board ? kMaxNvlinksPerGpu : 0, on_board);
      draft.detection.warn("gpu-model-guessed",
                           fmt::format("{} is no known GPU; simulating {}. Name the part with --gpu",
                                       quote(gpu.description), draft.detected_gpu->part.name));
    }
    draft.nvlinks_unlisted = true;
    if (const std::size_t gpus = all_that(is_nvidia_gpu).size(); has_nvswitch && gpus < kGpusOfSwitchBoard) {
      draft.notes.warn(
          "gpus-missing",
          fmt::format("the listing shows NVSwitches, but only {} of their {} GPUs; if the machine "
                      "has them all, the listing is cut off",
                      gpus, kGpusOfSwitchBoard));
    }
    if (has_nvswitch && draft.detected_gpu && draft.detected_gpu->board != GpuEntry::Board::None)
      draft.nvlink.kind = NvlinkLayout::Kind::NvSwitch;
    // Such a GPU also has a PCIe link, which carries no data.
    if (!draft.detected_gpu || !draft.detected_gpu->c2c) return;
    for_each_item(draft, [](Item& item) {
      if (item.kind == Item::Kind::Gpu) item.link = kOpenLink;
    });
  }

  void read_acs(NodeDraft& draft) const {
    std::vector<std::string> redirecting;
    for (const auto& [bus_id, port] : switch_ports_) {
      if (port->redirects == true) redirecting.push_back(bus_id_text(bus_id));
    }
    if (redirecting.empty()) return;
    if (redirecting.size() == switch_ports_.size()) draft.acs = true;
    draft.notes.warn(
        "acs-on",
        fmt::format(
            "ACS sends peer traffic through the CPU at {} of the {} switch ports above GPUs and NICs, "
            "such as {}; --set /node/acs=false shows the node without it",
            redirecting.size(), switch_ports_.size(), redirecting.front()));
  }

  Functions functions_;
  const Particulars& known_;
  const std::string& origin_;
  /// By the bus below it.
  std::map<std::int64_t, const Function*> bridge_above_;
  /// The downstream ports above GPUs and NICs.
  std::map<std::int64_t, const Function*> switch_ports_;
  std::map<std::string, TrainedLink> trained_links_;
  XmlListing listing_;
};

}  // namespace

NodeDraft draft_of_functions(Functions functions, const Particulars& known, const std::string& origin) {
  return LspciReader(std::move(functions), known, origin).read();
}

}  // namespace lspci

NodeDraft read_lspci(std::string_view text, const std::string& origin) {
  return lspci::draft_of_functions(lspci::list_functions(text, origin), {}, origin);
}

}  // namespace collsim::detail
