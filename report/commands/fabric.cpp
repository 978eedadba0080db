#include "report/commands/fabric.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

using Leaf = FabricSummary::Leaf;
using SlowLink = FabricSummary::SlowLink;

Table leaf_table(const std::vector<Leaf>& leaves, bool cabled) {
  const auto if_cabled = [&](const char* title) {
    return cabled ? std::optional(Heading::right(title, "{:.2f}")) : std::nullopt;
  };
  return TableBuilder(leaves)
      .add({"name"}, Heading::left("leaf"), &Leaf::name)
      .add({"host_count"}, Heading::right("hosts"), [](const Leaf& leaf) { return leaf.hosts.size(); })
      .add({"host_cables"}, if_cabled("host cables"),
           [&](const Leaf& leaf) { return cabled ? Cell(leaf.host_cables) : Cell(); })
      .add({"uplinks"}, if_cabled("uplinks"),
           [&](const Leaf& leaf) { return cabled ? Cell(leaf.uplinks) : Cell(); })
      .add({"oversubscription"}, if_cabled("oversubscription"), &Leaf::oversubscription)
      .add({"thin"}, &Leaf::thin)
      .add(ColumnKey::json("hosts"), &Leaf::hosts)
      .finish();
}

Table slow_link_table(const std::vector<SlowLink>& links) {
  return TableBuilder(links)
      .add({"from"}, Heading::left("from"), &SlowLink::from)
      .add({"to"}, Heading::left("to"), &SlowLink::to)
      .add({"rate", "Gbps"}, Heading::right("Gb/s", "{:g}"), &SlowLink::rate)
      .add({"usual", "Gbps"}, Heading::right("usual", "{:g}"), &SlowLink::usual)
      .finish();
}

Table flawed_host_table(const std::vector<FlawedHost>& hosts) {
  return TableBuilder(hosts)
      .add({"name"}, Heading::left("host"), &FlawedHost::name)
      .add({"reason"}, Heading::left("has"), &FlawedHost::reason)
      .add({"cost"}, Heading::right("costs", "{:.0f}%"), &FlawedHost::cost)
      .finish();
}

std::string flawed_hosts_text(const FabricSummary& summary) {
  constexpr std::size_t kMostHostsListed = 20;
  std::vector<FlawedHost> hosts = summary.flawed_hosts;
  if (hosts.empty()) return "";
  const std::size_t count = hosts.size();
  hosts.resize(std::min(count, kMostHostsListed));
  return fmt::format(
      "\nFlawed hosts ({}), by the busbw that each costs an all_gather with a sound host:\n{}{}", count,
      aligned_text(flawed_host_table(hosts), "  "),
      count > hosts.size() ? "  (the rest in --format json)\n" : "");
}

Table block_table(const FabricSummary& summary) {
  return TableBuilder(summary.blocks)
      .add({"name"}, Heading::left("block"), [](const auto& block) { return block.first; })
      .add({"hosts"}, [](const auto& block) { return block.second; })
      .add(Heading::right("hosts"), [](const auto& block) { return block.second.size(); })
      .finish();
}

std::string fabric_json(const FabricSummary& summary) {
  const ResultJson body = {{"switches", summary.cabling.graph->switches.size()},
                           {"adapters", cell_json(summary.adapters)},
                           {"hosts", summary.hosts},
                           {"links", cell_json(summary.links)},
                           {"levels", summary.levels},
                           {"flawed_hosts", rows_json(flawed_host_table(summary.flawed_hosts))},
                           {"leaves", rows_json(leaf_table(summary.leaves, summary.links.has_value()))},
                           {"slow_links", rows_json(slow_link_table(summary.slow_links))},
                           {"blocks", rows_json(block_table(summary))},
                           {"parts", summary.parts ? rows_json(parts_table(*summary.parts)) : ResultJson()}};
  return json_result("fabric", body, summary.notes);
}

std::string leaves_text(const FabricSummary& summary) {
  if (summary.leaves.empty()) return "";
  if (!summary.links) return "\n" + aligned_text(leaf_table(summary.leaves, false));
  std::vector<double> ratios;
  std::vector<Leaf> thin;
  for (const Leaf& leaf : summary.leaves) {
    if (leaf.oversubscription) ratios.push_back(*leaf.oversubscription);
    if (leaf.thin) thin.push_back(leaf);
  }
  if (ratios.empty() || (summary.parts && thin.empty())) return "";
  const auto [least, most] = std::ranges::minmax(ratios);
  std::string text = fmt::format("\n{} leaves, oversubscribed {}{:.2f}:1. ", summary.leaves.size(),
                                 least < most ? fmt::format("{:.2f} to ", least) : "", most);
  if (thin.empty()) return text + "None is thin.\n";
  std::ranges::stable_sort(thin, std::greater<>(), [](const Leaf& leaf) {
    return leaf.oversubscription.value_or(std::numeric_limits<double>::infinity());
  });
  return text + "Thin, with less uplink than most and than their hosts need:\n" +
         aligned_text(leaf_table(thin, true), "  ");
}

std::string fabric_text(const FabricSummary& summary) {
  std::string text = fabric_counts(summary) + "\n" + flawed_hosts_text(summary);
  if (summary.parts) text += "\nTo buy:\n" + aligned_text(parts_table(*summary.parts), "  ");
  text += leaves_text(summary);
  if (!summary.slow_links.empty()) {
    text += fmt::format("\nSlow links ({}):\n{}", summary.slow_links.size(),
                        aligned_text(slow_link_table(summary.slow_links), "  "));
  } else if (summary.links && !summary.parts) {
    text += "No link is slow.\n";
  }
  if (!summary.blocks.empty()) text += "\n" + aligned_text(block_table(summary));
  return text + (summary.notes.assumptions.empty() ? "" : "\n") + assumption_lines(summary.notes);
}

}  // namespace

Table parts_table(const FabricParts& parts) {
  struct Line {
    Cell part, role, count, ports, rate;
  };
  std::vector<Line> lines;
  lines.reserve(parts.switches.size() + parts.cables.size());
  for (const auto& kind : parts.switches) lines.push_back({"switch", kind.role, kind.count, kind.ports, {}});
  for (const auto& kind : parts.cables)
    lines.push_back({"cable", kind.role, kind.count, {}, kind.rate.gbits()});
  return TableBuilder(lines)
      .add({"part"}, Heading::left("part"), &Line::part)
      .add({"role"}, Heading::left("role"), &Line::role)
      .add({"count"}, Heading::right("count"), &Line::count)
      .add({"ports"}, Heading::right("ports"), &Line::ports)
      .add({"rate", "Gbps"}, Heading::right("Gb/s", "{:g}"), &Line::rate)
      .finish();
}

std::string fabric_counts(const FabricSummary& summary) {
  std::string text = count_of(summary.cabling.graph->switches.size(), "switch", "es");
  if (summary.levels > 1) text += fmt::format(" in {} levels", summary.levels);
  text += ", " + count_of(summary.hosts, "host");
  if (!summary.blocks.empty()) text += " in " + count_of(summary.blocks.size(), "block");
  if (summary.links)
    text += fmt::format(", {}, {}", count_of(*summary.adapters, "adapter"), count_of(*summary.links, "link"));
  return text;
}

std::string write_fabric(const FabricSummary& summary, Format format) {
  const auto table = [&] {
    return summary.parts ? parts_table(*summary.parts)
                         : leaf_table(summary.leaves, summary.links.has_value());
  };
  return write_report(format, {.text = [&] { return fabric_text(summary); },
                               .json = [&] { return fabric_json(summary); },
                               .table = table});
}

}  // namespace collsim::detail
