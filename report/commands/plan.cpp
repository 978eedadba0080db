#include "report/commands/plan.hpp"

#include <nlohmann/json.hpp>

#include "planner/releases/release.hpp"
#include "report/commands/explanation.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"

namespace collsim::detail {
namespace {

/// The numbers in NCCL's log, in the order of Pattern.
constexpr std::array kLoggedPatterns = {4, 1, 3, 6, 5};

ResultJson graph_view_json(const GraphView& graph) {
  if (graph.order.empty()) return nullptr;
  const GraphLimits& limits = graph.limits;
  return {{"channels", graph.order.size()},
          {"bw_intra", rounded(limits.speed_intra.gbytes())},
          {"bw_inter", rounded(limits.speed_inter.gbytes())},
          {"type_intra", name_of(limits.type_intra)},
          {"type_inter", name_of(limits.type_inter)},
          {"pattern", kLoggedPatterns.at(static_cast<std::size_t>(limits.pattern))},
          {"cross_nic", static_cast<int>(limits.crossing)},
          {"same_channels", limits.same_order ? 1 : 0},
          {"order", graph.order}};
}

ResultJson domain_graphs_json(const DomainKind& kind) {
  ResultJson graphs;
  for (std::size_t i = 0; i < kGraphNames.size(); ++i) {
    graphs[std::string(kGraphNames.at(i))] = graph_view_json(kind.graphs.at(i));
  }
  return graphs;
}

/// The first kind's graphs stand at the top of the result.
ResultJson domain_kinds_json(const std::vector<DomainKind>& kinds) {
  ResultJson list = ResultJson::array();
  for (const DomainKind& kind : kinds) {
    ResultJson entry = {{"count", kind.count}, {"node", kind.node}, {"gpus", kind.gpus}};
    if (!list.empty()) entry["graphs"] = domain_graphs_json(kind);
    list.push_back(std::move(entry));
  }
  return list;
}

Table plan_rows(const PlanSummary& summary) {
  using Line = PlanSummary::SizedChoice;
  return TableBuilder(summary.choices)
      .add(ColumnKey::csv("collective"), [&](const Line&) { return summary.collective; })
      .add(ColumnKey::csv("ranks"), [&](const Line&) { return summary.plan.size(); })
      .add({"bytes"}, &Line::size)
      .add({"algorithm"}, [](const Line& each) { return each.choice.algorithm; })
      .add({"protocol"}, [](const Line& each) { return each.choice.protocol; })
      .add({"channels"}, [](const Line& each) { return each.choice.channels; })
      .add({"threads"}, [](const Line& each) { return each.choice.threads; })
      .add({"chunk", "bytes"}, [](const Line& each) { return each.choice.chunk; })
      .add({"nccl_estimate", "us"}, [](const Line& each) { return each.choice.nccl_estimate; })
      .finish();
}

std::string plan_json(const PlanSummary& summary) {
  const Plan& plan = summary.plan;
  ResultJson body = {{"collective", name_of(summary.collective)},
                     {"ranks", plan.size()},
                     {"communicators", summary.communicators},
                     {"nccl", version_text(plan.nccl)},
                     {"nccl_nodes", plan.domains.size()},
                     {"coll_channels", plan.coll_channels},
                     {"nvls_channels", plan.nvls_channels},
                     {"p2p_channels", plan.p2p_channels},
                     {"p2p_channels_per_peer", plan.p2p_channels_per_peer},
                     {"graphs", domain_graphs_json(summary.domain_kinds.front())},
                     {"domains", domain_kinds_json(summary.domain_kinds)},
                     {"fused_nets", ResultJson::array()},
                     {"choices", rows_json(plan_rows(summary))},
                     {"ruled_out", rows_json(ruled_out_table(summary.ruled_out))}};
  for (const NetDevice& device : plan.net_devices) {
    if (device.ports.size() > 1) body["fused_nets"].push_back(device.ports);
  }
  return json_result("plan", body, summary.notes);
}

}  // namespace

std::string write_plan(const PlanSummary& summary, Format format) {
  return write_report(format, {.text = [&] { return plan_table(summary); },
                               .json = [&] { return plan_json(summary); },
                               .table = [&] { return plan_rows(summary); }});
}

}  // namespace collsim::detail
