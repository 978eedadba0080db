#include "analysis/fabric/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "analysis/faults/lost_trunks.hpp"
#include "core/files.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/fabric/reader.hpp"
#include "input/scenario/node_reader.hpp"
#include "spec/cables.hpp"
#include "spec/hosts.hpp"
#include "spec/imported_node.hpp"
#include "spec/validate.hpp"
#include "topology/fabric/graph/bundles.hpp"
#include "topology/fabric/graph/levels.hpp"
#include "topology/fabric/switch_faults.hpp"

namespace collsim::detail {
namespace {

void count_hosts(const SwitchGraph& graph, FabricSummary& summary) {
  int adapters = 0;
  std::map<std::string, std::size_t> block_index;
  for (const SwitchGraph::Host& host : graph.hosts) {
    summary.hosts += host.name.empty() ? 0 : 1;
    std::set<std::string_view> names;
    for (const SwitchGraph::HostCable& cable : host.cables) names.insert(cable.adapter);
    adapters += static_cast<int>(names.size());
    if (host.block.empty()) continue;
    const auto [known, is_new] = block_index.try_emplace(host.block, summary.blocks.size());
    if (is_new) summary.blocks.push_back({host.block, {}});
    summary.blocks[known->second].second.push_back(host.name);
  }
  if (graph.placement_only) return;
  summary.adapters = adapters;
  summary.links = static_cast<int>(cable_count(graph));
}

std::vector<FabricSummary::Leaf> leaves_of(const Cabling& cabling, const BundleGraph& bundles) {
  const SwitchGraph& graph = *cabling.graph;
  std::vector<FabricSummary::Leaf> leaves(graph.switches.size());
  std::vector<Bandwidth> downlink_rates(leaves.size());
  for (const SwitchGraph::Host& host : graph.hosts) {
    for (const SwitchGraph::HostCable& cable : host.cables) {
      FabricSummary::Leaf& leaf = leaves[cable.to.index];
      if (!host.name.empty() && (leaf.hosts.empty() || leaf.hosts.back() != host.name))
        leaf.hosts.push_back(host.name);
      ++leaf.host_cables;
      downlink_rates[cable.to.index] += cable.rate;
    }
  }
  for (int index = 0; index < std::ssize(leaves); ++index) {
    FabricSummary::Leaf& leaf = leaves[index];
    leaf.index = index;
    leaf.name = graph.switches[index];
    for (const Bundle& bundle : bundles.from(index)) leaf.uplinks += bundle.cables;
    leaf.uplink_rate = bundles.total_rate(index);
    if (leaf.uplink_rate > Bandwidth()) leaf.oversubscription = downlink_rates[index] / leaf.uplink_rate;
  }
  std::erase_if(leaves,
                [&](const auto& leaf) { return cabling.levels[leaf.index] > 0 || leaf.host_cables == 0; });
  std::vector<Bandwidth> rates(leaves.size());
  std::ranges::transform(leaves, rates.begin(), &FabricSummary::Leaf::uplink_rate);
  std::ranges::sort(rates);
  for (FabricSummary::Leaf& leaf : leaves)
    leaf.thin = leaf.uplink_rate < std::min(rates[rates.size() / 2], downlink_rates[leaf.index]);
  return leaves;
}

std::vector<FabricSummary::SlowLink> slow_links_of(const SwitchGraph& graph) {
  const UsualRates usual = usual_rates(graph);
  std::vector<FabricSummary::SlowLink> slow;
  for (const SwitchGraph::Trunk& trunk : graph.trunks) {
    if (trunk.rate >= usual.trunk) continue;
    slow.push_back({port_label(graph, trunk.a), port_label(graph, trunk.b), trunk.rate, usual.trunk,
                    trunk.a.index, trunk.b.index});
  }
  for (const SwitchGraph::Host& host : graph.hosts) {
    for (const SwitchGraph::HostCable& cable : host.cables) {
      if (cable.rate >= usual.host) continue;
      slow.push_back({port_label(graph, cable.to),
                      (host.name.empty() ? "adapter" : host.name) + " " + cable.adapter, cable.rate,
                      usual.host, cable.to.index, cable.to.index});
    }
  }
  return slow;
}

void warn_of_islands(const BundleGraph& bundles, FabricSummary& summary) {
  const std::vector<int> islands = bundles.islands();
  std::set<int> seen;
  std::vector<std::string> firsts;
  for (const FabricSummary::Leaf& leaf : summary.leaves) {
    if (seen.insert(islands[leaf.index]).second) firsts.push_back(leaf.name);
  }
  if (firsts.size() < 2) return;
  summary.notes.warn("fabric-in-parts",
                     fmt::format("the fabric is in {} parts that no cable joins: those of {}", firsts.size(),
                                 some_names(firsts)));
}

/// The tables have only thin leaves, and links that are slower than most.
void warn_of_trunks(FabricSummary& summary) {
  const SwitchGraph& graph = *summary.cabling.graph;
  if (const UsualRates usual = usual_rates(graph);
      !graph.trunks.empty() && is_below_nominal(usual.trunk, usual.host)) {
    summary.notes.warn("slower-trunks", fmt::format("most cables between switches run at {:g} Gb/s, where "
                                                    "the hosts' have {:g}; check that against the order",
                                                    usual.trunk.gbits(), usual.host.gbits()));
  }
  std::map<int, double> lost = lost_trunks(graph, summary.cabling.levels);
  for (const FabricSummary::Leaf& leaf : summary.leaves) {
    if (leaf.thin) lost.erase(leaf.index);
  }
  std::vector<std::string> names =
      mapped(lost, [&](const auto& entry) { return graph.switches[entry.first]; });
  if (names.empty()) return;
  std::ranges::sort(names, natural_less);
  summary.notes.warn(
      "trunks-lost",
      fmt::format("the pattern of the cables shows lost uplinks, or a lost spine, at {}", in_words(names)));
}

FabricSummary summarize_cabling(Cabling cabling, Notes notes, int planes) {
  FabricSummary summary{.cabling = std::move(cabling), .notes = std::move(notes)};
  const SwitchGraph& graph = *summary.cabling.graph;
  const BundleGraph bundles(graph.switches.size(), graph.trunks);
  count_hosts(graph, summary);
  summary.levels = graph.switches.empty() ? 0 : std::ranges::max(summary.cabling.levels) + 1;
  summary.leaves = leaves_of(summary.cabling, bundles);
  summary.slow_links = slow_links_of(graph);
  if (planes == 1) warn_of_islands(bundles, summary);
  if (!graph.placement_only && !summary.cabling.radix) warn_of_trunks(summary);
  return summary;
}

}  // namespace

std::shared_ptr<const SwitchGraph> with_switch_faults(const SwitchGraph& graph,
                                                      const std::vector<Fault>& listed) {
  const SwitchFaults faults(graph, listed);
  auto damaged = std::make_shared<SwitchGraph>(graph);
  damaged->trunks = faults.working(graph.trunks);
  for (SwitchGraph::Host& host : damaged->hosts) {
    for (SwitchGraph::HostCable& cable : host.cables) {
      const CableState state = faults.state_of(cable);
      cable.rate = state.rate / state.slowdown;
    }
    std::erase_if(host.cables, [](const SwitchGraph::HostCable& cable) { return cable.rate == Bandwidth(); });
  }
  return damaged;
}

FabricSummary summarize_fabric(SwitchGraph graph, Notes notes, int planes) {
  if (graph.placement_only)
    notes.assume("placement-only", "Slurm's topology gives only placement: no adapters, cables or rates");
  Cabling cabling{.graph = std::make_shared<SwitchGraph>(std::move(graph))};
  cabling.levels = switch_levels(*cabling.graph);
  FabricSummary summary = summarize_cabling(std::move(cabling), std::move(notes), planes);
  if (summary.links) summary.flawed_hosts = flawed_hosts(*summary.cabling.graph, planes);
  return summary;
}

FabricSummary summarize_fabric(const Scenario& scenario) {
  validate(scenario, RankLayout::ByCaller);
  const auto& given = scenario.fabric.graph;
  if (given && given->placement_only) return summarize_fabric(*given, scenario.notes);
  Cabling cabling = cabling_of(scenario);
  Notes notes = scenario.notes;
  std::optional<FabricParts> parts;
  if (cabling.radix) {
    notes.assume("fabric-shape", cabling.description);
    parts = parts_to_buy(cabling, notes);
  }
  if (std::ranges::any_of(scenario.faults, names_a_switch))
    cabling.graph = with_switch_faults(*cabling.graph, scenario.faults);
  FabricSummary summary = summarize_cabling(std::move(cabling), std::move(notes), scenario.fabric.planes);
  summary.parts = std::move(parts);
  if (has_switches(scenario.fabric)) summary.flawed_hosts = flawed_hosts(scenario, *summary.cabling.graph);
  return summary;
}

std::optional<FabricSummary> summarize_fabric_file(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored) || std::filesystem::is_directory(path, ignored))
    return std::nullopt;
  const std::string text = read_text_file(path);
  // A pipe cannot be read again as a system. Any text that is nothing else counts as a matrix there.
  const bool may_be_system =
      std::filesystem::is_regular_file(path, ignored) &&
      (format_of(path, text) != SystemFormat::Matrix || text.find("GPU0") != std::string::npos);
  if (may_be_system && !is_fabric_file(text)) return std::nullopt;
  Notes notes;
  FabricFile file = read_fabric_file(text, path, notes);
  return summarize_fabric(std::move(file.graph), std::move(notes), file.planes);
}

}  // namespace collsim::detail
