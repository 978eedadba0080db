#include <fmt/format.h>

#include <algorithm>

#include "analysis/explain/devices.hpp"
#include "analysis/explain/findings.hpp"
#include "planner/releases/defects.hpp"
#include "planner/releases/release.hpp"

namespace collsim::detail {
namespace {

void describe_split_host(const Plan& plan, const NodeLoad& load, Notes& notes) {
  std::map<int, std::vector<int>> gpus_by_domain;
  for (Rank rank = 0; rank < plan.size(); ++rank) {
    if (plan.ranks[rank].node == load.node)
      gpus_by_domain[plan.domain_of_rank[rank]].push_back(plan.ranks[rank].gpu);
  }
  if (gpus_by_domain.size() < 2) return;
  std::vector<std::string> parts;
  parts.reserve(gpus_by_domain.size());
  for (const auto& [domain, gpus] : gpus_by_domain) parts.push_back("(" + gpus_in_words(gpus) + ")");
  notes.conclude(
      "host-split",
      fmt::format("NCCL splits the host into {} nodes, {}, and sends their traffic through the NICs.",
                  parts.size(), in_words(parts)));
}

/// Slower NICs are taken to be for storage or management.
void describe_idle_nics(const NodeLoad& load, Notes& notes) {
  const auto used = load.used_ports();
  // A small operation has few channels, and the fewer NICs do not hold it back.
  if (used.empty() || load.accounting.bottleneck.kind == ResourceKind::Latency) return;
  const Bandwidth slowest = std::ranges::min(used, {}, &NetPort::speed).speed;
  std::vector<std::string> idle;
  std::size_t busy = 0;
  for (VertexId id = 0; id < std::ssize(load.graph.vertices()); ++id) {
    const Vertex& nic = load.graph.vertex(id);
    if (nic.ports.empty()) continue;
    if (load.is_used(id)) ++busy;
    if (!load.is_used(id) && nic.ports[0].speed >= slowest) idle.push_back(device_label(nic));
  }
  if (idle.empty()) return;
  notes.conclude("nics-idle", fmt::format("NCCL uses {} of {} NICs, and leaves {} idle.", busy,
                                          busy + idle.size(), in_words(idle)));
}

/// The others are simulated, and their remedies are among the suggestions.
void describe_unmodelled_defects(const Simulator& simulator, const NodeLoad& load, Notes& notes) {
  Job job = simulator.scenario().job;
  job.sizes = std::vector{load.row.size};
  for (const Defect* defect : defects_met(simulator.plans().front(), job)) {
    if (!defect->reported_busbw) continue;
    notes.conclude("release-defect",
                   fmt::format("To get this figure, use NCCL {} or later, or set {}: in NCCL {}, {}.",
                               version_text(defect->mended), way_round_text(*defect), version_text(job.nccl),
                               defect->effect));
  }
}

}  // namespace

Notes plan_findings(const Simulator& simulator, const NodeLoad& load) {
  Notes notes;
  describe_split_host(simulator.plans().front(), load, notes);
  describe_idle_nics(load, notes);
  describe_unmodelled_defects(simulator, load, notes);
  return notes;
}

}  // namespace collsim::detail
