#include "predict/experts/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "algorithms/expert_traffic.hpp"
#include "planner/nearest_ports.hpp"
#include "planner/wiring.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/experts.hpp"
#include "spec/names.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr std::array<std::string_view, 2> kMeasuredExpertHardware = {"hopper", "hopper+infiniband"};

bool leaves_nvlink_within_node(const Plan& plan) {
  for (const auto& [ranks] : plan.domains) {
    for (const Rank peer : std::span(ranks).subspan(1)) {
      if (peer_connection(plan, 0, ranks.front(), peer).transport != Connection::Transport::Nvlink)
        return true;
    }
  }
  return nodes_for_gate(plan) < std::ssize(plan.domains);
}

bool stages_for_nic(const PlannedSystem& system, const Plan& plan) {
  if (plan.domains.size() == 1) return false;
  const std::vector<std::vector<int>> ports = nearest_ports(plan);
  for (Rank rank = 0; rank < plan.size(); ++rank) {
    const auto [node, gpu] = plan.ranks[rank];
    for (const int port : ports[rank]) {
      if (!has_gpudirect(system.cluster_links.node(node).graph(), gpu, port)) return true;
    }
  }
  return false;
}

/// The GPUs' family, and all else that the tokens cross but the NVLinks of one host.
std::string expert_hardware(const PlannedSystem& system, const Plan& plan) {
  std::string name = system.scenario.node.gpu.family;
  const std::vector<Rank>& domain = plan.domains.front().ranks;
  if (leaves_nvlink_within_node(plan)) name += "+pcie";
  if (plan.ranks[domain.front()].node != plan.ranks[domain.back()].node) name += "+rack";
  if (plan.domains.size() > 1)
    name += "+" + fabric_kind_names().at(static_cast<std::size_t>(system.cluster_links.network()));
  return stages_for_nic(system, plan) ? name + "+staging" : name;
}

}  // namespace

ErrorTerm expert_error_term(const PlannedSystem& system, const Plan& plan) {
  const std::string hardware = expert_hardware(system, plan);
  ErrorTerm term = make_error_term(system.options.parameters, ErrorSource::Experts, hardware, 1);
  if (std::ranges::count(kMeasuredExpertHardware, hardware) > 0) {
    term.measured = true;
  } else {
    term.spread *=
        kSoftwarePrior / built_in_error_model().spread(static_cast<std::size_t>(ErrorSource::Experts), 0);
  }
  return term;
}

void add_expert_notes(const PlannedSystem& system, std::size_t communicator, Notes& notes) {
  const Plan& plan = system.plans[communicator];
  const Experts& experts = experts_of(system.job(communicator));
  if (experts.count % plan.size() != 0) {
    notes.assume("experts-redundant",
                 fmt::format("{} experts do not divide among {} ranks, so redundant copies even out the load",
                             experts.count, plan.size()));
  }
  if (experts.skew > 1)
    notes.assume("experts-skew", "rank 0 is the busiest, and the others are equally busy");
  if (experts.mode == Experts::Mode::Throughput) {
    notes.assume("experts-counts",
                 "the ranks know how many tokens they will get; the exchange of counts before "
                 "a dispatch is left out");
    if (const int all = datasheet_for(system.scenario.node.gpu).multiprocessors; experts.sms > all)
      notes.warn("experts-sms",
                 fmt::format("job.experts.sms is {}, but the GPU has only {}", experts.sms, all));
  }
  if (leaves_nvlink_within_node(plan)) {
    notes.warn("experts-without-nvlink",
               "DeepEP needs NVLink between all GPUs of a node; this is its traffic on "
               "the paths that NCCL's sends take there");
  }
  const FabricSpec::Kind network = system.cluster_links.network();
  const bool has_doorbell = network == FabricSpec::Kind::InfiniBand || network == FabricSpec::Kind::Roce;
  if (stages_for_nic(system, plan)) {
    notes.warn("experts-need-proxy",
               "a GPU cannot post to its NIC without GPUDirect RDMA; the tokens go through "
               "host memory here, and the proxy that this needs is left out");
  } else if (plan.domains.size() > 1 && !has_doorbell) {
    notes.warn("experts-need-proxy",
               "DeepEP posts only to InfiniBand and RoCE NICs; the proxy that others need is left out");
  }
}

}  // namespace collsim::detail
