#include "input/node/flaws.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "spec/acs.hpp"
#include "spec/bonds.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

std::string label_of_item(const Item& item) {
  if (item.kind == Item::Kind::Gpu) return fmt::format("gpu{}", item.number);
  return item.ports.empty() ? "the switch " + switch_label(item)
                            : fmt::format("nic{}", item.ports.front().number);
}

int lane_rate_of(Uplink link) { return link.lanes << link.generation; }

template <typename Visit>
void for_each_of_kind(Item& top, Item::Kind kind, const Visit& visit) {
  for_each_below(top.children, [&](Item& item) {
    if (item.kind == kind) visit(item);
  });
}

class FlawFinder {
 public:
  /// Without `only`, it mends every flaw.
  FlawFinder(const NodeDraft& draft, NodeSpec node, const std::set<std::string>* only)
      : draft_(draft),
        gpu_(draft.gpu ? *draft.gpu : draft.detected_gpu.value()),
        node_(std::move(node)),
        only_(only) {}

  ImportedNode find() && {
    if (is_found("sockets")) {
      if (!draft_.pcie) mend_links();
      mend_nics();
    }
    const std::string doubt = mend_port_rates();
    mend_nvlinks();
    if (only_ == nullptr) mend_settings();
    ImportedNode result{.designed = node_, .doubt = doubt};
    for (const auto& [flaw, devices] : flaws_) {
      result.flaws.push_back({flaw.first, flaw_text(devices, flaw.second), devices, flaw.second});
    }
    return result;
  }

 private:
  [[nodiscard]] bool is_found(std::string_view key) const { return !draft_.stated_keys.contains(key); }

  /// Returns whether to mend it.
  bool add(const std::string& code, const std::string& device, const std::string& what) {
    flaws_[{code, what}].push_back(device);
    return only_ == nullptr || only_->contains(code);
  }

  void widen(Item& item, Uplink due) {
    if (item.link.c2c || due.c2c || lane_rate_of(item.link) >= lane_rate_of(due)) return;
    if (add(item.kind == Item::Kind::Nic ? "nic-pcie" : "gpu-pcie", label_of_item(item),
            fmt::format("a PCIe link of {} instead of {}", name_of(item.link), name_of(due))))
      item.link = due;
  }

  /// Devices of one key do the same job, so they should have the same link.
  static std::string role_of(const Item& item) {
    std::string role = fmt::format("{} {}", static_cast<int>(item.kind), item.pci_id);
    for (const NetPort& port : item.ports) role += fmt::format(" {}", port.speed.gbits());
    for_each_below(item.children,
                   [&](const Item& below) { role += fmt::format(",{}", static_cast<int>(below.kind)); });
    return role;
  }

  void mend_links() {
    int newest = 0;
    std::map<std::string, std::vector<Item*>> by_role;
    for_each_item(node_, [&](Item& item) {
      if (item.kind == Item::Kind::Numa || item.kind == Item::Kind::Slot || item.is_virtual) return;
      if (const auto link = draft_.trained_links.find(item.bus_id);
          link != draft_.trained_links.end() && !item.link.c2c) {
        item.link = link->second.found;
        widen(item, link->second.capable);
      }
      if (!item.link.c2c) newest = std::max(newest, item.link.generation);
      by_role[role_of(item)].push_back(&item);
    });
    for (auto& [role, items] : by_role) {
      // Slots differ by design, so most must agree.
      std::ranges::sort(items, {}, [](const Item* item) { return lane_rate_of(item->link); });
      const Uplink usual = items[(items.size() - 1) / 2]->link;
      for (Item* item : items) widen(*item, draft_.looks_virtual ? usual : due_link(*item, usual, newest));
    }
  }

  /// A module on a board has no narrow slot, and nobody buys a port that its link cannot feed. Neither can
  /// have a newer generation than the node's `newest`.
  [[nodiscard]] Uplink due_link(const Item& item, Uplink usual, int newest) const {
    constexpr int kFullWidth = 16;
    if (item.kind == Item::Kind::Gpu && gpu_.board != GpuEntry::Board::None)
      return {std::max(usual.generation, std::min(gpu_.pcie.generation, newest)), kFullWidth};
    if (item.ports.size() != 1 || item.ports[0].port == 0 || item.ports[0].speed <= nic_speed_for(usual))
      return usual;
    for (Uplink link{usual.generation, kFullWidth}; link.generation <= newest; ++link.generation) {
      if (item.ports[0].speed <= nic_speed_for(link)) return link;
    }
    return usual;
  }

  /// The switches on a CPU that have GPUs below them, by the number of those.
  std::map<int, std::vector<Item*>> gpu_switches() {
    std::map<int, std::vector<Item*>> by_gpus;
    const auto take = [&](Item& item) {
      int gpus = 0;
      for_each_of_kind(item, Item::Kind::Gpu, [&](const Item&) { ++gpus; });
      if (item.kind == Item::Kind::Switch && gpus > 0) by_gpus[gpus].push_back(&item);
    };
    for (std::vector<Item>& socket : node_.sockets) {
      for (Item& item : socket) {
        take(item);
        if (item.kind == Item::Kind::Numa) std::ranges::for_each(item.children, take);
      }
    }
    return by_gpus;
  }

  /// The RDMA ports below a switch, the fastest first.
  static std::vector<NetPort*> ports_below(Item& top) {
    std::vector<NetPort*> ports;
    for_each_of_kind(top, Item::Kind::Nic, [&](Item& nic) {
      for (NetPort& port : nic.ports) {
        if (port.port > 0) ports.push_back(&port);
      }
    });
    std::ranges::stable_sort(ports, std::greater<>(), &NetPort::speed);
    return ports;
  }

  /// Each GPU's switch should have the fast ports that three quarters of its kind have. Slower ones beyond
  /// those serve storage.
  void mend_nics() {
    const std::vector<NetPort> all = net_ports(node_);
    if (all.empty()) return;
    const Bandwidth fastest = std::ranges::max(all, {}, &NetPort::speed).speed;
    const auto fast_ports = [&](Item* top) {
      return std::ranges::count(ports_below(*top), fastest, &NetPort::speed);
    };
    int next_number = all.back().number + 1;
    for (auto& [gpus, switches] : gpu_switches()) {
      std::ranges::stable_sort(switches, {}, fast_ports);
      Item& usual = *switches[switches.size() / 4];
      const auto due = std::min<std::ptrdiff_t>(fast_ports(&usual), gpus);
      for (Item* top : switches) {
        const std::vector<NetPort*> ports = ports_below(*top);
        for (auto place = fast_ports(top); place < std::min(due, std::ssize(ports)); ++place) {
          if (add("nic-port-rate", fmt::format("nic{}", ports[place]->number),
                  fmt::format("a port at {:g} Gb/s instead of {:g}", ports[place]->speed.gbits(),
                              fastest.gbits())))
            ports[place]->speed = fastest;
        }
        for (auto place = std::ssize(ports); place < due && next_number <= kMaxDeviceNumber; ++place)
          add_nic(*top, usual, fastest, next_number++);
      }
    }
  }

  static Bandwidth rate_of_card(const Item& item) {
    Bandwidth rate;
    for (const NetPort& port : item.ports)
      rate += port.port > 0 ? port.speed * members_of(port) : Bandwidth();
    return rate;
  }

  /// Each chip is also sold on cards of half its rate, so the fastest ports must be slower still to be a
  /// flaw. Ethernet, and the only card beside PCIe GPUs, often join a much older network. Returns the doubt
  /// that is left.
  std::string mend_port_rates() {
    if (draft_.nic_speed || !is_found("sockets")) return {};
    Bandwidth fastest;
    Bandwidth possible;
    std::vector<Item*> cards;
    for_each_item(node_, [&](Item& item) {
      const Bandwidth rate = rate_of_card(item);
      if (rate > Bandwidth()) cards.push_back(&item);
      if (rate <= fastest) return;
      fastest = rate;
      const auto chip = draft_.card_rates.find(item.bus_id);
      possible = chip == draft_.card_rates.end() ? rate : std::min(chip->second, nic_speed_for(item.link));
    });
    if (!is_below_nominal(fastest, possible)) return {};
    if (is_below_nominal(fastest, possible / 2) && draft_.fabric == FabricSpec::Kind::InfiniBand &&
        (cards.size() > 1 || gpu_.board != GpuEntry::Board::None)) {
      for (Item* card : cards) {
        if (rate_of_card(*card) < fastest) continue;
        if (!add("all-nics-port-rate", label_of_item(*card),
                 fmt::format("{:g} Gb/s on a chip for {:g} (state node.nic_speed if that was ordered)",
                             fastest.gbits(), possible.gbits())))
          continue;
        for (NetPort& port : card->ports) port.speed = port.speed * (possible / fastest);
      }
      return {};
    }
    return fmt::format(
        "the NICs of {} run at {:g} Gb/s on a chip for {:g}; if that was not ordered, state node.nic_speed",
        draft_.place, fastest.gbits(), possible.gbits());
  }

  void add_nic(Item& top, Item& usual, Bandwidth speed, int number) {
    Item nic{.kind = Item::Kind::Nic,
             .ports = {{.number = number, .name = fmt::format("missing_{}", number), .speed = speed}}};
    for_each_of_kind(usual, Item::Kind::Nic, [&](const Item& other) {
      if (lane_rate_of(other.link) > lane_rate_of(nic.link)) nic.link = other.link;
    });
    std::vector<std::string> gpus;
    for_each_of_kind(top, Item::Kind::Gpu, [&](const Item& gpu) { gpus.push_back(label_of_item(gpu)); });
    if (add("nic-down", "the switch of " + in_words(gpus), "fewer NICs than the others"))
      top.children.push_back(std::move(nic));
  }

  /// Through NVSwitches every GPU uses all its links. Between GPUs, a pair has as many as most others.
  void mend_nvlinks() {
    std::vector<NvlinkBundle>& bundles = node_.nvlinks;
    const auto to_switch = [](const NvlinkBundle& bundle) { return bundle.peer == NvlinkBundle::kSwitch; };
    if (bundles.empty() || draft_.nvlink.links) return;
    std::vector<int> counts = mapped(bundles, &NvlinkBundle::count);
    std::ranges::sort(counts);
    // A cube-mesh has single and double links.
    int due = gpu_.board == GpuEntry::Board::CubeMesh ? 0 : counts[(counts.size() - 1) / 2];
    if (std::ranges::all_of(bundles, to_switch)) {
      const bool is_known = gpu_.stands_in_for.empty() && !gpu_.guessed;
      due = std::max(counts.back(), is_known ? node_.gpu.nvlinks : 0);
      for (const int gpu : gpu_numbers(node_)) {
        if (nvlinks_of(bundles, gpu) == 0) bundles.push_back({.gpu = gpu});
      }
      std::ranges::sort(bundles, {}, &NvlinkBundle::gpu);
    }
    for (NvlinkBundle& bundle : bundles) {
      if (bundle.count >= due) continue;
      if (add("nvlinks", fmt::format("gpu{}", bundle.gpu),
              fmt::format("{} of {} NVLinks{}", bundle.count, due,
                          to_switch(bundle) ? "" : fmt::format(" to gpu{}", bundle.peer))))
        bundle.count = due;
    }
    std::erase_if(bundles, [](const NvlinkBundle& bundle) { return bundle.count == 0; });
  }

  void mend_settings() {
    if (node_.acs && is_found("acs")) {
      add("acs", "the node", "ACS on");
      set_acs(node_, false);
    }
    if (node_.bios.relaxed_ordering == false && is_found("bios")) {
      add("relaxed-ordering", "the node", "PCIe relaxed ordering off");
      node_.bios.relaxed_ordering = true;
    }
    // NCCL uses GPUDirect RDMA only where a NIC shares a switch with the GPU.
    if (!node_.gpu.gdr || !is_found("gdr")) return;
    for (auto& [gpus, switches] : gpu_switches()) {
      for (Item* top : switches) {
        if (ports_below(*top).empty()) continue;
        if (!std::exchange(node_.gdr, true)) add("gdr-off", "the node", "GPUDirect RDMA off");
        for_each_of_kind(*top, Item::Kind::Gpu, [&](Item& gpu) {
          if (!std::exchange(gpu.gdr, true)) add("gdr-off", label_of_item(gpu), "GPUDirect RDMA off");
        });
        for (NetPort* port : ports_below(*top)) {
          if (!std::exchange(port->gdr, true))
            add("gdr-off", fmt::format("nic{}", port->number), "GPUDirect RDMA off");
        }
      }
    }
  }

  const NodeDraft& draft_;
  const GpuEntry& gpu_;
  NodeSpec node_;
  const std::set<std::string>* only_;
  /// By the code and the words for a flaw, the devices that have it.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> flaws_;
};

}  // namespace

ImportedNode find_flaws(const NodeDraft& draft, const NodeSpec& node) {
  return FlawFinder(draft, node, nullptr).find();
}

NodeSpec mend_flaws(const NodeDraft& draft, const NodeSpec& node, const std::set<std::string>& codes) {
  return FlawFinder(draft, node, &codes).find().designed;
}

std::string flaw_text(const std::vector<std::string>& devices, std::string_view what) {
  return fmt::format("{} {} {}", in_words(devices), devices.size() == 1 ? "has" : "have", what);
}

}  // namespace collsim::detail
