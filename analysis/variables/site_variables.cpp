#include "analysis/variables/site_variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/explain/devices.hpp"
#include "planner/plan_detail.hpp"
#include "spec/bonds.hpp"

namespace collsim::detail {
namespace {

/// Each channel is a thread block, and sites give NCCL more than this only where it takes as many by itself.
constexpr int kUsualMostChannels = 32;

void add_channel_counts(const Plan& plan, const NodeLoad& load, std::vector<SiteVariable>& variables) {
  const bool on_nvswitch = traits_of(load.row.choice.algorithm).nvswitch;
  const int now = on_nvswitch ? plan.nvls_channels : plan.detail->ring_channels;
  // Channels copy the searched rings in turn, so only a multiple of those loads the NICs evenly.
  const int rings = on_nvswitch ? 1 : plan.detail->graph(GraphKind::Ring).channels;
  const int most = std::min(now < kUsualMostChannels ? kUsualMostChannels : 2 * now,
                            plan.detail->settings.release().channels.max_channels);
  std::set<int> counts;
  for (const int wanted : {now * 3 / 2, 2 * now, most}) {
    if (const int count = std::min(wanted, most) / rings * rings; count > now) counts.insert(count);
  }
  for (const int count : counts) {
    // NVLS counts its channels apart from the rings', and only the bound on blocks raises both.
    variables.push_back({on_nvswitch ? "NCCL_MIN_CTAS" : "NCCL_MIN_NCHANNELS", std::to_string(count),
                         count == *counts.rbegin()});
  }
}

void add_network_variables(const Simulator& simulator, Collective collective, const NodeLoad& load,
                           std::vector<SiteVariable>& variables) {
  const ResourceKind limit = load.accounting.bottleneck.kind;
  const bool crosses_cpu = !load.links(ResourceKind::Cpu).empty();
  const Plan& plan = simulator.plans().front();
  if (is_point_to_point(collective)) {
    const bool by_blocks = limit == ResourceKind::Gpu || limit == ResourceKind::Cpu;
    for (const int factor : {2, 4}) {
      variables.push_back({"NCCL_NCHANNELS_PER_NET_PEER", std::to_string(factor * plan.p2p_channels_per_peer),
                           by_blocks && factor == 2});
    }
  } else if (plan.net_devices.size() > 1) {
    variables.push_back({"NCCL_CROSS_NIC", "1", crosses_cpu || limit == ResourceKind::Pcie});
    if (limit == ResourceKind::Fabric) variables.push_back({"NCCL_CROSS_NIC", "0", true});
  }
  if (crosses_cpu && load.graph.spec().gdr && !plan.sockets) {
    variables.push_back({"NCCL_NET_GDR_LEVEL", "PHB"});
    variables.push_back({"NCCL_NET_GDR_LEVEL", "SYS", true});
  }
  if (plan.queue_pairs == 1 && has_bond(load.graph.spec()))
    variables.push_back({"NCCL_IB_QPS_PER_CONNECTION", "2", true});
  if (simulator.scenario().fabric.routing == FabricSpec::Routing::Ecmp && load.spine_utilization() > 0) {
    for (const int factor : {4, 8})
      variables.push_back(
          {"NCCL_IB_QPS_PER_CONNECTION", std::to_string(factor * plan.queue_pairs), factor == 4});
  }
}

}  // namespace

std::vector<SiteVariable> site_variables(const Simulator& simulator, Collective collective,
                                         const NodeLoad& load) {
  const Plan& plan = simulator.plans().front();
  const Job& job = simulator.scenario().job;
  const bool waits_for_latency = load.accounting.bottleneck.kind == ResourceKind::Latency;
  std::vector<SiteVariable> variables;
  if (plan.size() == 1 || moves_tokens(collective)) return variables;
  // More blocks could hang ranks that share a GPU.
  if (!waits_for_latency && job.ranks_per_gpu == 1) add_channel_counts(plan, load, variables);
  if (!load.used_ports().empty()) add_network_variables(simulator, collective, load, variables);
  const NodeGraph& graph = load.graph;
  if (graph.spec().p2p && !load.links(ResourceKind::Cpu).empty() &&
      nvlink_islands(graph, job.devices).size() > 1) {
    variables.push_back({"NCCL_P2P_LEVEL", "SYS", true});
    variables.push_back({"NCCL_P2P_LEVEL", "PXB"});
  }
  std::erase_if(variables, [&](const SiteVariable& each) {
    return job.env.contains(each.name) && job.env.at(each.name) == each.value;
  });
  for (SiteVariable& each : variables) each.likely = each.likely && !waits_for_latency;
  return variables;
}

std::string subject_of_variable(const std::string& name) {
  if (name.ends_with("_NCHANNELS") || name.ends_with("_CTAS") || name.ends_with("_NRINGS"))
    return std::string(kChannelsSubject);
  return name == "NCCL_P2P_DISABLE" ? "NCCL_P2P_LEVEL" : name;
}

bool runs_at_link_rate(const NodeLoad& load) {
  constexpr double kFull = 0.96;
  const auto nvlinks = load.links(ResourceKind::Nvlink);
  if (load.used_ports().empty()) return !nvlinks.empty() && nvlinks.back().utilization >= kFull;
  // A full bond may have an idle member.
  if (has_bond(load.graph.spec())) return false;
  std::set<std::string> full_ports;
  for (const LinkLoad& port : load.links(ResourceKind::Nic)) {
    if (port.utilization >= kFull) full_ports.insert(port.link.device);
  }
  return full_ports.size() == net_ports(load.graph.spec()).size();
}

Scenario with_variables(Scenario scenario, const Variables& variables) {
  for (const auto& [name, value] : variables) scenario.job.env[name] = value;
  return scenario;
}

std::vector<std::string> assignments(const Variables& variables) {
  std::vector<std::string> lines;
  lines.reserve(variables.size());
  for (const auto& [name, value] : variables) lines.push_back(fmt::format("{}={}", name, value));
  return lines;
}

}  // namespace collsim::detail
