#include <fmt/format.h>

#include <algorithm>

#include "analysis/explain/changes.hpp"
#include "analysis/explain/devices.hpp"
#include "analysis/explain/nic_moves.hpp"
#include "core/text.hpp"
#include "models/pcie/root_port.hpp"
#include "spec/faults.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {
namespace {

using NodeChange = std::function<void(NodeSpec&)>;

/// NCCL may go on planning for the advertised node, so a change of wiring is also tried with that corrected.
void propose_wiring(const std::string& purpose, const std::string& text, const NodeChange& edit,
                    ChangeList& list) {
  const bool is_move = purpose == "move";
  Change& rewired = list.add(purpose, text, [=](Scenario& scenario) { edit(scenario.node); });
  rewired.long_shot = is_move;
  rewired.purchase = !is_move;
  if (!list.base().advertised) return;
  Change& shown = list.extend_last(", and show NCCL the new wiring", [](Scenario& scenario) {
    scenario.advertised.reset();
    scenario.job.env.erase("NCCL_TOPO_FILE");
  });
  shown.includes = kTopologyFilePurpose;
  shown.purchase = !is_move;
}

std::string repair_text(const Fault& fault) {
  if (fault.port) return fmt::format("repair the cable at {}:{}", fault.fabric_switch, *fault.port);
  if (!fault.fabric_switch.empty()) return "repair the switch " + fault.fabric_switch;
  const std::string where =
      fault.node ? fmt::format("node {}", *fault.node) : (fault.host.empty() ? "every node" : fault.host);
  if (!fault.device.empty()) return fmt::format("repair {} on {}", fault.device, where);
  std::vector<std::string> repairs;
  for (const FaultEffect& effect : fault_effects()) {
    if (effect.is_in(fault)) repairs.push_back(effect.node_repair);
  }
  return fmt::format("turn {} for {}", join(repairs, " and "), where);
}

void propose_repairs(const NodeLoad& load, ChangeList& list) {
  constexpr std::size_t kMostSingleRepairs = 4;
  const std::vector<Fault>& faults = list.base().faults;
  std::size_t proposed = 0;
  for (const Fault& fault : faults) {
    if (!has_effect(fault)) continue;
    if (faults.size() > kMostSingleRepairs &&
        (fault.node.value_or(load.node) != load.node || ++proposed > kMostSingleRepairs))
      continue;
    list.add("repair", repair_text(fault), [=](Scenario& scenario) { std::erase(scenario.faults, fault); });
  }
  if (faults.size() < 2) return;
  list.add("repair all", fmt::format("repair all {} faults", faults.size()),
           [](Scenario& scenario) { scenario.faults.clear(); })
      .includes = "repair";
}

void propose_pcie_settings(const NodeLoad& load, ChangeList& list) {
  const NodeSpec& node = list.base().node;
  const auto on_both = [&](const std::string& text, const NodeChange& edit) {
    list.add(text, text, [=](Scenario& scenario) {
      edit(scenario.node);
      if (scenario.advertised) edit(*scenario.advertised);
    });
  };
  const NodeChange enable_gdr = [](NodeSpec& spec) {
    spec.gdr = true;
    for_each_item(spec, [](Item& item) {
      item.gdr = true;
      for (NetPort& port : item.ports) port.gdr = true;
    });
  };
  const NodeSpec seen = list.base().advertised.value_or(node);
  NodeSpec with_gdr = seen;
  enable_gdr(with_gdr);
  if (node.gpu.gdr && !load.used_ports().empty() && (with_gdr != seen || !node.gdr)) {
    on_both("turn GPUDirect RDMA on (load nvidia-peermem, or use DMA-BUF)", enable_gdr);
    if (list.base().job.env.contains("NCCL_NET_GDR_LEVEL")) {
      list.extend_last(", and unset NCCL_NET_GDR_LEVEL",
                       [](Scenario& scenario) { scenario.job.env.erase("NCCL_NET_GDR_LEVEL"); });
    }
  }
  if (node.acs) on_both("turn ACS off on the PCIe switches", [](NodeSpec& spec) { spec.acs = false; });
  if (iommu_translates(node))
    on_both("put the IOMMU in passthrough",
            [](NodeSpec& spec) { spec.bios.iommu = Bios::Iommu::Passthrough; });
  if (!node.bios.relaxed_ordering.value_or(true))
    on_both("turn PCIe relaxed ordering on", [](NodeSpec& spec) { spec.bios.relaxed_ordering = true; });
  if (const LinkLoad* limit = load.limiting_link();
      limit != nullptr && limit->link.role == LinkRole::InterleavedMemory)
    on_both("set four NUMA domains per socket (NPS4) in the BIOS",
            [](NodeSpec& spec) { spec.bios.numa_per_socket = 4; });
  if (node.gpu.p2p && !node.p2p)
    on_both("turn PCIe peer-to-peer on", [](NodeSpec& spec) { spec.p2p = true; });
}

/// Each kind of link that is narrower or older than the node's best.
void propose_wider_links(const NodeLoad& load, ChangeList& list) {
  const NodeGraph graph(list.base().node);
  Uplink best{.generation = 1};
  for (const Vertex& vertex : graph.vertices()) {
    if (vertex.parent != kNoVertex && !vertex.uplink.c2c)
      best.generation = std::max(best.generation, vertex.uplink.generation);
  }
  std::map<std::pair<int, int>, std::vector<std::string>> narrow;
  for (const Vertex& vertex : graph.vertices()) {
    const Uplink& link = vertex.uplink;
    if (vertex.parent == kNoVertex || link.c2c ||
        (link.generation == best.generation && link.lanes >= best.lanes))
      continue;
    narrow[{link.generation, link.lanes}].push_back(device_label(vertex));
  }
  if (load.links(ResourceKind::Pcie).empty()) return;
  for (const auto& [kind, names] : narrow) {
    const Uplink link{kind.first, kind.second};
    const auto text =
        fmt::format("give {} a {} link instead of {}", in_words(names), name_of(best), name_of(link));
    propose_wiring(
        text, text,
        [=](NodeSpec& node) {
          for_each_item(node, [&](Item& item) {
            if (item.link == link && item.kind != Item::Kind::Numa) item.link = best;
          });
        },
        list);
  }
}

void propose_nics(const NodeLoad& load, ChangeList& list) {
  const Scenario& base = list.base();
  const auto propose = [&](const char* purpose, const std::optional<NodeEdit>& edit) {
    if (edit)
      propose_wiring(
          purpose, edit->text, [=](NodeSpec& node) { node = edit->node; }, list);
  };
  const ResourceKind limit = load.accounting.bottleneck.kind;
  if (limit == ResourceKind::Latency) return;
  // Full ports carry no more in another slot.
  const bool nics_at_work =
      limit == ResourceKind::Nic && load.links(ResourceKind::Cpu).empty() &&
      load.used_ports().size() >= std::min(net_ports(base.node).size(), base.job.devices.size());
  if (limit != ResourceKind::Nvlink && limit != ResourceKind::Fabric && !nics_at_work) {
    propose("move", unnest_nics(base.node, 1));
    propose("move", unnest_nics(base.node, 0));
    const auto spread = spread_nics(base.node, base.job.devices);
    propose("move", spread);
    // Better links can tempt NCCL into a slower algorithm, which would hide the gain.
    if (spread && !base.job.env.contains("NCCL_ALGO") && load.row.choice.algorithm == Algorithm::Tree) {
      list.extend_last(", and set NCCL_ALGO=Tree",
                       [](Scenario& scenario) { scenario.job.env["NCCL_ALGO"] = "Tree"; })
          .long_shot = true;
    }
  }
  propose("add", add_nics(base.node, base.job.devices));
  // A faulty NIC wants repair, which says nothing about the others.
  if (limit != ResourceKind::Nic || !base.faults.empty()) return;
  const Bandwidth slowest = std::ranges::min(load.used_ports(), {}, &NetPort::speed).speed;
  propose_wiring(
      kFasterPortsPurpose,
      fmt::format("replace the {:g} Gb/s ports by {:g} Gb/s ones", slowest.gbits(), 2 * slowest.gbits()),
      [=](NodeSpec& node) {
        for_each_item(node, [&](Item& item) {
          for (NetPort& port : item.ports) port.speed = port.speed == slowest ? slowest * 2 : port.speed;
        });
      },
      list);
}

void propose_fabric(const NodeLoad& load, ChangeList& list) {
  const FabricSpec& fabric = list.base().fabric;
  const auto propose = [&](const std::string& text, const ScenarioEdit& edit) {
    list.add(text, text, edit).purchase = true;
  };
  const ResourceKind limit = load.accounting.bottleneck.kind;
  if (fabric.kind == FabricSpec::Kind::Tcp) {
    propose("use RDMA (RoCE) instead of TCP",
            [](Scenario& scenario) { scenario.fabric.kind = FabricSpec::Kind::Roce; });
  }
  if (limit == ResourceKind::Nic && !fabric.sharp && fabric.kind == FabricSpec::Kind::InfiniBand &&
      list.base().job.collective == Collective::AllReduce && list.base().faults.empty() &&
      !list.base().job.env.contains("NCCL_ALGO")) {
    propose("use switches with SHARP, and set NCCL_COLLNET_ENABLE=1", [](Scenario& scenario) {
      scenario.fabric.sharp = true;
      scenario.job.env["NCCL_COLLNET_ENABLE"] = "1";
    });
  }
  if (!fabric.congestion_control) {
    list.add("congestion-control", "turn congestion control on",
             [](Scenario& scenario) { scenario.fabric.congestion_control = true; });
  }
  if (limit != ResourceKind::Fabric) return;
  if (fabric.routing != FabricSpec::Routing::Adaptive) {
    list.add("routing", "turn adaptive routing on",
             [](Scenario& scenario) { scenario.fabric.routing = FabricSpec::Routing::Adaptive; });
  }
  if (fabric.graph && !fabric.graph->placement_only) return;
  if (fabric.oversubscription > 1) {
    propose("add spine links until the fabric is not oversubscribed",
            [](Scenario& scenario) { scenario.fabric.oversubscription = 1; });
  }
  if (fabric.layout == FabricSpec::Layout::TopOfRack) {
    propose("cable the fabric by rail",
            [](Scenario& scenario) { scenario.fabric.layout = FabricSpec::Layout::Rail; });
  }
}

}  // namespace

void propose_hardware(const NodeLoad& load, ChangeList& list) {
  propose_repairs(load, list);
  propose_pcie_settings(load, list);
  propose_wider_links(load, list);
  if (load.used_ports().empty()) return;
  propose_nics(load, list);
  propose_fabric(load, list);
}

}  // namespace collsim::detail
