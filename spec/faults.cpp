#include "spec/faults.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "spec/acs.hpp"
#include "spec/hosts.hpp"
#include "spec/nvlinks.hpp"

namespace collsim::detail {
namespace {

std::string speed_objection(const Fault& /*fault*/, const NodeSpec& /*node*/, const Item& item) {
  return item.kind == Item::Kind::Nic ? "" : "only a NIC has a speed; use link or slowdown";
}

std::string nvlinks_objection(const Fault& fault, const NodeSpec& node, const Item& item) {
  if (item.kind != Item::Kind::Gpu) return "only a GPU has NVLinks";
  const int links = nvlinks_of(node.nvlinks, item.number);
  if (fault.nvlinks <= links) return "";
  return "expected the number of NVLinks that still work, from 0 to " + std::to_string(links);
}

std::string gdr_objection(const Fault& /*fault*/, const NodeSpec& /*node*/, const Item& item) {
  return item.kind == Item::Kind::Switch ? "gdr applies to a GPU, a NIC or a whole node" : "";
}

void set_port_speed(const Fault& fault, FaultSite& site) {
  if (site.port != nullptr) site.port->speed = *fault.speed;
}

/// Takes links from the GPU's widest bundle, one at a time, until `fault.nvlinks` remain.
void cut_nvlinks(const Fault& fault, FaultSite& site) {
  if (site.item.kind != Item::Kind::Gpu) return;
  const int gpu = site.item.number;
  const auto width = [gpu](const NvlinkBundle& b) { return b.gpu == gpu || b.peer == gpu ? b.count : 0; };
  for (int total = nvlinks_of(site.node.nvlinks, gpu); total > *fault.nvlinks; --total) {
    --std::ranges::max_element(site.node.nvlinks, {}, width)->count;
  }
}

void set_device_gdr(const Fault& fault, FaultSite& site) {
  (site.port != nullptr ? site.port->gdr : site.item.gdr) = *fault.gdr;
}

void set_node_gdr(const Fault& fault, NodeSpec& node) {
  if (fault.device.empty()) node.gdr = *fault.gdr;
}

void damage_device(NodeSpec& node, std::vector<Item>& items, const Fault& fault) {
  for (auto item = items.begin(); item != items.end(); ++item) {
    damage_device(node, item->children, fault);
    if (!is_device(*item, fault.device)) continue;
    const auto port = std::ranges::find_if(item->ports, [&](const NetPort& candidate) {
      return fault.device == "nic" + std::to_string(candidate.number);
    });
    FaultSite site{node, *item, port == item->ports.end() ? nullptr : &*port};
    for (const FaultEffect& effect : fault_effects()) {
      if (effect.apply_to_device != nullptr && effect.is_in(fault)) effect.apply_to_device(fault, site);
    }
    if (site.gone && site.port != nullptr) item->ports.erase(port);
    if (site.gone && item->ports.empty()) items.erase(item);
    return;
  }
}

}  // namespace

const std::vector<FaultEffect>& fault_effects() {
  static const std::vector<FaultEffect> effects = {
      {.key = "speed",
       .member = &Fault::speed,
       .seen_by_nccl = true,
       .objection = speed_objection,
       .apply_to_device = set_port_speed,
       .on_cables = true},
      {.key = "link",
       .member = &Fault::link,
       .seen_by_nccl = true,
       .apply_to_device = [](const Fault& fault, FaultSite& site) { site.item.link = *fault.link; }},
      {.key = "nvlinks",
       .member = &Fault::nvlinks,
       .range = {kNvlinksRange.min, kNvlinksRange.max},
       .seen_by_nccl = true,
       .objection = nvlinks_objection,
       .apply_to_device = cut_nvlinks},
      {.key = "down",
       .member = &Fault::down,
       .seen_by_nccl = true,
       .apply_to_device = [](const Fault& /*fault*/, FaultSite& site) { site.gone = true; },
       .on_cables = true},
      {.key = "gdr",
       .member = &Fault::gdr,
       .seen_by_nccl = true,
       .objection = gdr_objection,
       .apply_to_device = set_device_gdr,
       .apply_to_node = set_node_gdr,
       .node_repair = "GPUDirect RDMA on"},
      {.key = "slowdown", .member = &Fault::slowdown, .range = {1, 1e6}, .on_cables = true},
      {.key = "acs",
       .member = &Fault::acs,
       .apply_to_node = [](const Fault& fault, NodeSpec& node) { set_acs(node, *fault.acs); },
       .node_repair = "ACS off"},
  };
  return effects;
}

bool FaultEffect::is_in(const Fault& fault) const {
  return std::visit([&](auto field) { return static_cast<bool>(fault.*field); }, member);
}

bool has_effect(const Fault& fault) {
  return std::ranges::any_of(fault_effects(), [&](const FaultEffect& effect) { return effect.is_in(fault); });
}

std::string effect_keys(bool (*wanted)(const FaultEffect&)) {
  std::vector<std::string> keys;
  for (const FaultEffect& effect : fault_effects()) {
    if (wanted(effect)) keys.push_back(effect.key);
  }
  return join({keys.begin(), keys.end() - 1}) + " and " + keys.back();
}

std::vector<Fault> node_faults(const Scenario& scenario) {
  const bool by_name =
      std::ranges::any_of(scenario.faults, [](const Fault& fault) { return !fault.host.empty(); });
  const HostIndex hosts(by_name ? job_hosts(scenario) : std::vector<std::string>());
  std::vector<Fault> faults;
  for (Fault fault : scenario.faults) {
    if (!fault.host.empty()) fault.node = hosts.find(fault.host);
    if (!fault.fabric_switch.empty() || (!fault.host.empty() && !fault.node)) continue;
    fault.host.clear();
    faults.push_back(std::move(fault));
  }
  return faults;
}

std::vector<Fault> seen_by_nccl(const std::vector<Fault>& faults) {
  std::vector<Fault> seen;
  for (const Fault& fault : faults) {
    Fault part{.node = fault.node, .device = fault.device};
    for (const FaultEffect& effect : fault_effects()) {
      if (effect.seen_by_nccl) std::visit([&](auto field) { part.*field = fault.*field; }, effect.member);
    }
    if (has_effect(part)) seen.push_back(std::move(part));
  }
  return seen;
}

NodeSpec with_faults(NodeSpec node, const std::vector<Fault>& faults) {
  for (const auto& fault : faults) {
    for (const FaultEffect& effect : fault_effects()) {
      if (effect.apply_to_node != nullptr && effect.is_in(fault)) effect.apply_to_node(fault, node);
    }
    for (auto& socket : node.sockets) damage_device(node, socket, fault);
  }
  const std::vector<int> gpus = gpu_numbers(node);
  const auto is_gone = [&](int end) {
    return end != NvlinkBundle::kSwitch && !std::binary_search(gpus.begin(), gpus.end(), end);
  };
  std::erase_if(node.nvlinks,
                [&](const NvlinkBundle& b) { return b.count == 0 || is_gone(b.gpu) || is_gone(b.peer); });
  return node;
}

}  // namespace collsim::detail
