#include "analysis/plan/logged_plan_check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "planner/channels/graph_view.hpp"
#include "predict/communicators.hpp"

namespace collsim::detail {
namespace {

LoggedGraph as_logged(const GraphView& view) {
  const GraphLimits& limits = view.limits;
  LoggedGraph graph{static_cast<int>(view.order.size()), limits.speed_intra, limits.speed_inter,
                    std::string(name_of(limits.type_intra)), std::string(name_of(limits.type_inter))};
  for (std::vector<std::string> order : view.order) {
    std::erase_if(order, [](const std::string& name) { return name.starts_with("nic"); });
    graph.gpus.push_back(std::move(order));
  }
  return graph;
}

/// Inside one node, the figures for the network mean nothing.
std::string graph_words(const LoggedGraph& graph, bool networked) {
  if (graph.channels == 0) return "no channels";
  std::string inside = fmt::format("{} of {:.4g} GB/s over {}", count_of(graph.channels, "channel"),
                                   graph.speed_intra.gbytes(), graph.type_intra);
  if (!networked) return inside;
  return fmt::format("{} and {:.4g} GB/s over {} to the NICs", inside, graph.speed_inter.gbytes(),
                     graph.type_inter);
}

std::vector<std::string> plan_differences(const Plan& plan, const LoggedPlan& logged) {
  std::vector<std::string> differences;
  const auto differ = [&](std::string_view what, const std::string& theirs, const std::string& ours) {
    if (theirs != ours)
      differences.push_back(fmt::format("{} {} in the log, but {} here", what, theirs, ours));
    return theirs != ours;
  };
  const DomainKind kind = domain_kinds(plan).front();
  for (const auto& [name, theirs] :
       {std::pair("ring", &logged.ring), {"tree", &logged.tree}, {"nvls", &logged.nvls}}) {
    if (!*theirs) continue;
    const LoggedGraph& graph = **theirs;
    const LoggedGraph ours =
        as_logged(kind.graphs.at(std::ranges::find(kGraphNames, name) - kGraphNames.begin()));
    const bool networked = plan.domains.size() > 1;
    if (differ(fmt::format("the {} graph has", name), graph_words(graph, networked),
               graph_words(ours, networked)))
      continue;
    // The first channel that differs is enough: later ones follow from it.
    for (std::size_t at = 0; at < graph.gpus.size(); ++at) {
      if (differ(fmt::format("channel {} of the {} graph runs", at, name), join(graph.gpus[at], " "),
                 join(ours.gpus.at(at), " ")))
        break;
    }
  }
  if (logged.coll_channels)
    differ("the collectives' channels are", std::to_string(*logged.coll_channels),
           std::to_string(plan.coll_channels));
  return differences;
}

}  // namespace

Notes check_logged_plan(const Scenario& scenario, const LoggedPlan& logged) {
  Notes notes;
  const bool has_plan = logged.ring || logged.tree || logged.coll_channels;
  if (!has_plan || std::int64_t{scenario.nodes} * scenario.job.ranks_per_node() != logged.ranks) return notes;
  try {
    const Plan plan =
        plan_together(build_cluster(scenario), {{scenario.job, communicators_of(scenario)}}, {}).front();
    const std::vector<std::string> differences = plan_differences(plan, logged);
    for (const std::string& difference : differences)
      notes.warn("plan-differs-from-log",
                 fmt::format("the plan differs from that of {}: {}", logged.place, difference));
    if (differences.empty())
      notes.assume("plan-as-logged",
                   fmt::format("the planned channels are those that NCCL logged after {}", logged.place));
  } catch (const Error& error) {
    // A command that needs the plan reports this itself.
    if (error.kind() != Error::Kind::BadInput) throw;
  }
  return notes;
}

}  // namespace collsim::detail
