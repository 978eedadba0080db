#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "planner/releases/release.hpp"
#include "report/commands/plan.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::array<std::string_view, 5> kGraphTitles = {"Ring", "Tree", "CollNetChain", "CollNetDirect",
                                                          "NVLS"};

std::string plan_heading(const Plan& plan) {
  std::string text =
      fmt::format("NCCL {}: {} in {}\n", version_text(plan.nccl), count_of(plan.ranks.size(), "rank"),
                  count_of(plan.domains.size(), "domain"));
  text += fmt::format("Channels: {} for collectives, {} for NVLS, {} for sends ({} per peer)\n",
                      plan.coll_channels, plan.nvls_channels, plan.p2p_channels, plan.p2p_channels_per_peer);
  if (plan.sockets && plan.domains.size() > 1) text += "Network: TCP sockets\n";
  std::vector<std::string> fused;
  for (const NetDevice& device : plan.net_devices) {
    const auto names = mapped(device.ports, [](int port) { return fmt::format("nic{}", port); });
    if (names.size() > 1) fused.push_back(join(names, "+"));
  }
  return fused.empty() ? text : text + "Fused ports: " + join(fused) + "\n";
}

std::string graph_view_text(std::string_view title, const GraphView& graph, bool networked) {
  const GraphLimits& limits = graph.limits;
  std::string text = fmt::format("\n{}: {}, each {:g} GB/s between GPUs ({})", title,
                                 count_of(graph.order.size(), "channel"), limits.speed_intra.gbytes(),
                                 name_of(limits.type_intra));
  if (networked)
    text +=
        fmt::format(" and {:g} GB/s to NICs ({})", limits.speed_inter.gbytes(), name_of(limits.type_inter));
  text += '\n';
  for (std::size_t channel = 0; channel < graph.order.size(); ++channel) {
    text += fmt::format("  {:2}  {}\n", channel, join(graph.order[channel], " "));
  }
  return text;
}

std::string domain_kind_text(const PlanSummary& summary, const DomainKind& kind) {
  std::string text;
  if (summary.domain_kinds.size() > 1) {
    text += fmt::format("\n== {} like that of node {}: {}\n", count_of(kind.count, "domain"), kind.node,
                        join(kind.gpus, " "));
  }
  for (std::size_t i = 0; i < kGraphTitles.size(); ++i) {
    if (kind.graphs.at(i).order.empty()) continue;
    text += graph_view_text(kGraphTitles.at(i), kind.graphs.at(i), summary.plan.domains.size() > 1);
  }
  return text;
}

/// Neighbouring sizes with one algorithm and protocol.
using ChoiceRange = std::span<const PlanSummary::SizedChoice>;

std::string channel_range_text(ChoiceRange range) {
  const auto [fewest, most] =
      std::ranges::minmax_element(range, {}, [](const auto& row) { return row.choice.channels; });
  const int low = fewest->choice.channels;
  const int high = most->choice.channels;
  return low == high ? std::to_string(low) : fmt::format("{} to {}", low, high);
}

std::string choice_ranges_text(const PlanSummary& summary) {
  const auto ranges = size_ranges(ChoiceRange(summary.choices), [](const auto& first, const auto& other) {
    return other.choice.algorithm == first.choice.algorithm && other.choice.protocol == first.choice.protocol;
  });
  const Table table =
      TableBuilder(ranges)
          .add(Heading::right("from"), [](ChoiceRange range) { return format_size(range.front().size); })
          .add(Heading::right("to"), [](ChoiceRange range) { return format_size(range.back().size); })
          .add(Heading::left("algorithm"), [](ChoiceRange range) { return range[0].choice.algorithm; })
          .add(Heading::left("protocol"), [](ChoiceRange range) { return range[0].choice.protocol; })
          .add(Heading::left("channels"), &channel_range_text)
          .finish();
  return fmt::format("\n{} by size:\n{}", name_of(summary.collective), aligned_text(table, "  "));
}

}  // namespace

std::string plan_table(const PlanSummary& summary) {
  std::string text = plan_heading(summary.plan);
  if (summary.communicators > 1)
    text += fmt::format("This is the first of {} communicators.\n", summary.communicators);
  for (const DomainKind& kind : summary.domain_kinds) text += domain_kind_text(summary, kind);
  text += choice_ranges_text(summary);
  if (!summary.ruled_out.empty()) text += "\nRuled out:\n";
  for (const RuledOut& each : summary.ruled_out) {
    text += fmt::format("  {}: {}\n", name_of(each.algorithm), printable(each.reason));
  }
  return summary.notes.assumptions.empty() ? text : text + "\n" + assumption_lines(summary.notes);
}

}  // namespace collsim::detail
