#include "input/scenario/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/mapped.hpp"
#include "input/node/nvlink_layout.hpp"
#include "input/parts/catalogue.hpp"
#include "input/scenario/racks.hpp"
#include "input/text/json/document.hpp"
#include "spec/acs.hpp"
#include "spec/cables.hpp"
#include "spec/experts.hpp"
#include "spec/faults.hpp"
#include "spec/hosts.hpp"
#include "spec/names.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

Json spelt(Bytes size) {
  for (const auto& [unit, letter] : {std::pair(kGiB, 'G'), std::pair(kMiB, 'M'), std::pair(kKiB, 'K')}) {
    if (size >= unit && size.count() % unit.count() == 0) return fmt::format("{}{}", size / unit, letter);
  }
  return size.count();
}
Json spelt(Bandwidth rate) { return fmt::format("{}Gb/s", rate.gbits()); }
Json spelt(Uplink link) { return name_of(link); }
Json spelt(const auto& value) { return value; }
template <typename Value>
Json spelt(const std::optional<Value>& value) {
  return value ? spelt(*value) : Json();
}

template <typename Value>
Json unless(const Value& value, const std::type_identity_t<Value>& usual) {
  return value == usual ? Json() : spelt(value);
}

using JsonMembers = std::initializer_list<std::pair<std::string_view, Json>>;

/// Null members are left out.
Json with_members(Json object, JsonMembers members) {
  for (const auto& [key, value] : members) {
    if (!value.is_null()) object[std::string(key)] = value;
  }
  return object;
}

Json object_of(JsonMembers members) { return with_members(Json::object(), members); }

class SocketsWriter {
 public:
  SocketsWriter(Uplink pcie, Bandwidth nic_speed, bool acs) : pcie_(pcie), nic_speed_(nic_speed), acs_(acs) {}

  [[nodiscard]] Json sockets(const NodeSpec& node) const {
    return mapped(node.sockets, [this](const std::vector<Item>& socket) { return list(socket); });
  }

 private:
  [[nodiscard]] Json list(const std::vector<Item>& items) const {
    return mapped(items, [this](const Item& item) { return item_json(item); });
  }

  /// A device with nothing but its name is written as that name.
  static Json shortest(const Json& object) {
    return object.size() == 1 && object.contains("device") ? object.front() : object;
  }

  [[nodiscard]] Json port_json(const NetPort& port, int position) const {
    const NetPort usual;
    const bool has_default_name = port.name_made_up && port.name == fmt::format("mlx5_{}", port.number);
    return object_of({{"device", fmt::format("nic{}", port.number)},
                      {"name", has_default_name ? Json() : Json(port.name)},
                      {"speed", unless(port.speed, nic_speed_)},
                      {"gdr", unless(port.gdr, usual.gdr)},
                      {"guid", port.guid ? Json(fmt::format("{:#x}", *port.guid)) : Json()},
                      {"port", unless(port.port, position)},
                      {"latency_us", unless(port.latency.us(), usual.latency.us())},
                      {"max_connections", unless(port.max_connections, usual.max_connections)},
                      {"coll", unless(port.coll, usual.coll)}});
  }

  [[nodiscard]] Json head(const Item& item) const {
    using enum Item::Kind;
    if (item.kind == Switch) return object_of({{"name", unless(item.name, "")}});
    if (item.kind == Numa) return object_of({{"id", item.number}});
    if (item.kind == Slot) return object_of({{"slot", item.name}});
    if (item.kind == Gpu) {
      return object_of({{"device", fmt::format("gpu{}", item.number)}, {"gdr", unless(item.gdr, true)}});
    }
    if (item.ports.size() == 1) return port_json(item.ports.front(), 1);
    int position = 0;
    const auto next_port = [&](const NetPort& port) { return shortest(port_json(port, ++position)); };
    return object_of({{"card", mapped(item.ports, next_port)}});
  }

  [[nodiscard]] Json item_json(const Item& item) const {
    using enum Item::Kind;
    Json object =
        with_members(head(item), {{"link", item.kind == Numa ? Json() : unless(item.link, pcie_)},
                                  {"virtual", unless(item.is_virtual, false)},
                                  {"acs", unless(item.acs && acs_, false)},
                                  {"bus_id", item.kind == Slot ? Json() : unless(item.bus_id, "")}});
    if (item.kind == Switch && item.pci_id != 0) {
      const auto field = [&](int shift) { return (item.pci_id >> shift) & 0xffffU; };
      object["pci_id"] =
          fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", field(48), field(32), field(16), field(0));
    }
    if (item.kind == Switch) object["switch"] = list(item.children);
    if (item.kind == Numa) object["numa"] = list(item.children);
    return shortest(object);
  }

  Uplink pcie_;
  Bandwidth nic_speed_;
  bool acs_;
};

Json gpu_json(const GpuPart& part) {
  // A program may have filled the part in itself.
  const GpuEntry* named = find_gpu(part.base);
  if (named == nullptr) named = find_gpu(datasheet_for(part).part);
  // Only a base without NVLink can give a part without one.
  const bool fits = part.nvlink_generation > 0 || named->part.nvlink_generation == 0;
  const GpuPart& base = (fits ? named : find_gpu("l40s"))->part;
  if (part == base) return part.name;
  const auto in_bytes = [](Bandwidth rate) { return fmt::format("{}GB/s", rate.gbytes()); };
  return object_of({{"base", base.name},
                    {"name", unless(part.name, base.name)},
                    {"family", unless(part.family, base.family)},
                    {"sm", unless(part.sm, base.sm)},
                    {"memory", unless(part.memory, base.memory)},
                    {"nvlink_generation", unless(part.nvlink_generation, base.nvlink_generation)},
                    {"nvlinks", unless(part.nvlinks, base.nvlinks)},
                    {"nvlink_rate", unless(in_bytes(part.nvlink_rate), in_bytes(base.nvlink_rate))},
                    {"c2c_rate", unless(in_bytes(part.c2c_rate), in_bytes(base.c2c_rate))},
                    {"p2p", unless(part.p2p, base.p2p)},
                    {"gdr", unless(part.gdr, base.gdr)}});
}

Json cpu_json(const CpuPart& part) {
  const CpuPart& base = cpu_named(part.family);
  if (part == base) return part.name;
  return object_of({{"base", base.name},
                    {"name", unless(part.name, base.name)},
                    {"family_id", unless(part.family_id, base.family_id)},
                    {"model_id", unless(part.model_id, base.model_id)},
                    {"guessed", unless(part.guessed, false)}});
}

Json nvlink_json(const NodeSpec& node) {
  const NvlinkLayout layout = recognise_layout(node);
  const auto bundle_json = [](const NvlinkBundle& b) {
    return Json::array({b.gpu, b.peer == NvlinkBundle::kSwitch ? Json("nvswitch") : Json(b.peer), b.count});
  };
  return object_of(
      {{"kind", name_of(layout.kind.value_or(NvlinkLayout::Kind::None))},
       {"links", spelt(layout.links)},
       {"groups", unless(layout.groups, {})},
       {"bundles", layout.bundles.empty() ? Json() : Json(mapped(layout.bundles, bundle_json))},
       {"domain_nodes", is_rack_tray(node) ? Json(layout.domain_nodes) : unless(layout.domain_nodes, 1)}});
}

template <typename Value>
Value commonest(const std::vector<Value>& values, Value otherwise) {
  const auto often = [&](const Value& value) { return std::count(values.begin(), values.end(), value); };
  for (const Value& value : values) {
    if (often(value) > often(otherwise)) otherwise = value;
  }
  return otherwise;
}

Json bios_json(const Bios& bios) {
  if (bios == Bios()) return {};
  return object_of(
      {{"numa_per_socket", spelt(bios.numa_per_socket)},
       {"relaxed_ordering", spelt(bios.relaxed_ordering)},
       {"iommu", bios.iommu ? Json(iommu_names()[static_cast<std::size_t>(*bios.iommu)]) : Json()}});
}

/// `p2p` and `gdr` are what the reader would take without those keys.
Json node_json(const NodeSpec& node, bool p2p, bool gdr) {
  std::vector<Uplink> links;
  std::vector<Bandwidth> speeds;
  for_each_item(node, [&](const Item& item) {
    if (item.kind != Item::Kind::Numa && !item.link.c2c) links.push_back(item.link);
    for (const NetPort& port : item.ports) speeds.push_back(port.speed);
  });
  const Uplink pcie = commonest(links, Uplink{5, 16});
  const Bandwidth nic_speed = commonest(speeds, Bandwidth());
  return object_of({{"gpu", gpu_json(node.gpu)},
                    {"cpu", cpu_json(node.cpu)},
                    {"pcie", spelt(pcie)},
                    {"nic_speed", unless(nic_speed, {})},
                    {"nvlink", nvlink_json(node)},
                    {"p2p", unless(node.p2p, p2p)},
                    {"gdr", unless(node.gdr, gdr)},
                    {"acs", unless(node.acs && !has_acs_by_port(node), false)},
                    {"bios", bios_json(node.bios)},
                    {"sockets", SocketsWriter(pcie, nic_speed, node.acs).sockets(node)}});
}

Json graph_json(const SwitchGraph& graph) {
  const UsualRates rates = usual_rates(graph);
  const Bandwidth usual = rates.host == Bandwidth() ? rates.trunk : rates.host;
  const auto cable_json = [&](const SwitchGraph::HostCable& cable) {
    return object_of({{"adapter", unless(cable.adapter, "")},
                      {"adapter_port", unless(cable.adapter_port, 1)},
                      {"switch", graph.switches[cable.to.index]},
                      {"port", cable.to.port},
                      {"rate", unless(cable.rate, usual)}});
  };
  const auto host_json = [&](const SwitchGraph::Host& host) {
    return object_of({{"name", unless(host.name, "")},
                      {"block", unless(host.block, "")},
                      {"cables", host.cables.empty() ? Json() : Json(mapped(host.cables, cable_json))},
                      {"inactive", unless(host.inactive, {})}});
  };
  const auto trunk_json = [&](const SwitchGraph::Trunk& trunk) {
    return object_of({{"from", graph.switches[trunk.a.index]},
                      {"from_port", trunk.a.port},
                      {"to", graph.switches[trunk.b.index]},
                      {"to_port", trunk.b.port},
                      {"rate", unless(trunk.rate, usual)}});
  };
  return object_of({{"placement_only", unless(graph.placement_only, false)},
                    {"rate", unless(usual, {})},
                    {"switches", graph.switches},
                    {"hosts", mapped(graph.hosts, host_json)},
                    {"trunks", mapped(graph.trunks, trunk_json)}});
}

Json fabric_json(const FabricSpec& fabric) {
  return object_of({{"kind", fabric_kind_names()[static_cast<std::size_t>(fabric.kind)]},
                    {"layout", fabric_layout_names()[static_cast<std::size_t>(fabric.layout)]},
                    {"routing", fabric_routing_names()[static_cast<std::size_t>(fabric.routing)]},
                    {"nodes_per_leaf", spelt(fabric.nodes_per_leaf)},
                    {"radix", spelt(fabric.radix)},
                    {"oversubscription", unless(fabric.oversubscription, 1)},
                    {"seed", unless(fabric.seed, 0)},
                    {"sharp", fabric.sharp},
                    {"congestion_control", fabric.congestion_control ? Json() : Json(false)},
                    {"planes", unless(fabric.planes, 1)},
                    {"nodes_per_group", spelt(fabric.nodes_per_group)},
                    {"graph", fabric.graph ? graph_json(*fabric.graph) : Json()}});
}

Json fault_json(const Fault& fault) {
  Json object = object_of({{"node", spelt(fault.node)},
                           {"host", unless(fault.host, "")},
                           {"device", unless(fault.device, "")},
                           {"switch", unless(fault.fabric_switch, "")},
                           {"port", spelt(fault.port)}});
  for (const FaultEffect& effect : fault_effects()) {
    if (!effect.is_in(fault)) continue;
    object[effect.key] = std::visit([&](auto member) { return spelt(fault.*member); }, effect.member);
  }
  // The reader asks for at least one effect.
  if (!has_effect(fault)) object["down"] = false;
  return object;
}

Json sizes_json(const Job& job) {
  if (const auto* list = std::get_if<std::vector<Bytes>>(&job.sizes)) {
    return mapped(*list, [](Bytes size) { return spelt(size); });
  }
  const auto& range = std::get<SizeRange>(job.sizes);
  return object_of({{"min", spelt(range.min)},
                    {"max", spelt(range.max)},
                    {"factor", range.factor > 1 ? Json(range.factor) : Json()},
                    {"step", range.factor > 1 ? Json() : spelt(std::max(range.step, Bytes(1)))}});
}

Json experts_json(const Experts& experts) {
  const Experts usual;
  return object_of({{"count", experts.count},
                    {"top_k", experts.top_k},
                    {"hidden", experts.hidden},
                    {"tokens", unless(experts.tokens, usual.tokens)},
                    {"mode", mode_name(experts)},
                    {"node_limit", spelt(experts.node_limit)},
                    {"skew", unless(experts.skew, usual.skew)},
                    {"dispatch_bits", unless(experts.dispatch_bits, usual.dispatch_bits)},
                    {"sms", unless(experts.sms, usual.sms)}});
}

Json job_json(const Job& job, const NodeSpec& node) {
  const Job usual;
  const auto registration_name = [](const Job& of) {
    return registration_names().at(static_cast<std::size_t>(of.registration));
  };
  return object_of({{"collective", name_of(job.collective)},
                    {"sizes", sizes_json(job)},
                    {"experts", job.experts ? experts_json(*job.experts) : Json()},
                    {"devices", unless(job.devices, gpu_numbers(node))},
                    {"ranks_per_gpu", unless(job.ranks_per_gpu, usual.ranks_per_gpu)},
                    {"cores_per_process", unless(job.cores_per_process, usual.cores_per_process)},
                    {"gpus_per_thread", unless(job.gpus_per_thread, usual.gpus_per_thread)},
                    {"threads_per_process", unless(job.threads_per_process, usual.threads_per_process)},
                    {"dtype", unless(job.dtype.name, usual.dtype.name)},
                    {"reduction", unless(job.reduction, usual.reduction)},
                    {"root", unless(job.root, usual.root)},
                    {"iterations", unless(job.iterations, usual.iterations)},
                    {"check", unless(job.check, usual.check)},
                    {"blocking", unless(job.blocking, usual.blocking)},
                    {"cuda_graph", unless(job.cuda_graph, usual.cuda_graph)},
                    {"register", unless(registration_name(job), registration_name(usual))},
                    {"env", unless(job.env, usual.env)},
                    {"nccl", fmt::format("{}.{}", job.nccl.major, job.nccl.minor)}});
}

}  // namespace

std::string sockets_to_json(const NodeSpec& node, Uplink pcie, Bandwidth nic_speed) {
  return one_line_json(SocketsWriter(pcie, nic_speed, node.acs).sockets(node));
}

std::string write_scenario(const Scenario& scenario) {
  const NodeSpec& node = scenario.node;
  // Idle hosts are not written, so without a fabric nothing would know their names.
  const HostIndex known(job_hosts(scenario));
  std::vector<Fault> faults = scenario.faults;
  std::erase_if(faults, [&](const Fault& fault) {
    return !scenario.fabric.graph && !fault.host.empty() && !known.find(fault.host);
  });
  return tidy_json(object_of(
      {{"version", 1},
       {"node", node_json(node, node.gpu.p2p, node.gpu.gdr)},
       {"advertised", scenario.advertised ? node_json(*scenario.advertised, node.p2p, node.gdr) : Json()},
       {"nodes", scenario.nodes},
       {"hosts", scenario.hosts.empty() ? Json() : Json(job_hosts(scenario))},
       {"fabric", fabric_json(scenario.fabric)},
       {"faults", faults.empty() ? Json() : Json(mapped(faults, fault_json))},
       {"job", job_json(scenario.job, node)}}));
}

}  // namespace collsim::detail
