#include "analysis/faults/design.hpp"

#include <fmt/format.h>

#include <set>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "spec/port_matching.hpp"

namespace collsim::detail {
namespace {

/// An imported node also shows its ports on other networks, such as that for storage. They are those that no
/// host has cabled, where the others make one for each GPU.
void leave_out_other_networks(Scenario& system) {
  if (!system.fabric.graph || system.fabric.graph->placement_only) return;
  const PortMatcher matcher(*system.fabric.graph, system.node, system.fabric.planes);
  std::set<int> cabled;
  for (const SwitchGraph::Host& host : system.fabric.graph->hosts) {
    const PortMatch match = matcher.match(host);
    for (const std::optional<int> port : match.port_of_cable) {
      if (port && match.by_name && 2 * host.cables.size() > gpu_numbers(system.node).size())
        cabled.insert(*port);
    }
  }
  std::vector<std::string> others;
  for (int port = 0; port < std::ssize(matcher.ports()); ++port) {
    if (!cabled.contains(port)) others.push_back(matcher.ports()[port].name);
  }
  if (others.empty() || cabled.size() < gpu_numbers(system.node).size()) return;
  if (!system.job.env.try_emplace("NCCL_IB_HCA", "^=" + join(others, ",")).second) return;
  system.notes.assume(
      "ports-elsewhere",
      fmt::format("no host has {} on this fabric, so NCCL_IB_HCA leaves out what serves another "
                  "network",
                  in_words(others)));
}

Scenario with_designed_node(Scenario system) {
  if (!system.imported) return system;
  system.node = system.imported->designed;
  // These say that a flaw is simulated.
  for (const char* code : {"narrow-pcie-link", "acs-on", "logged-gdr"}) {
    if (!system.imported->flaws.empty()) system.notes.withdraw(code);
  }
  if (!system.imported->doubt.empty()) system.notes.warn("ports-below-chip", system.imported->doubt);
  system.imported.reset();
  leave_out_other_networks(system);
  return system;
}

/// Empty unless the test is faster without them, by `least_cost` of its time.
std::optional<RowPair> gain_without(const std::vector<std::string>& names, TestPoint test, double least_cost,
                                    Predictor& predictor) {
  Scenario freed = *test.scenario;
  for (const std::string& name : names) freed.job.env.erase(name);
  const auto rows = predictor.try_both(*test.scenario, freed, test.size, Engine::Fast);
  return rows && rows->after.time < rows->before.time * (1 - least_cost) ? rows : std::nullopt;
}

}  // namespace

Design::Design(const Scenario& found, const std::vector<std::string>& hosts)
    : system(with_designed_node(found)),
      cabled(system, hosts),
      imported(found.imported ? *found.imported : ImportedNode()) {
  system.fabric.graph = cabled.designed_graph();
  if (cabled.has_spare_uplinks()) {
    unseen.emplace_back(
        "a spine or uplinks that all leaves have lost alike, while the rest carry today's nodes: state "
        "fabric.nodes_per_leaf, the nodes that a leaf was ordered for");
  }
  if (found.imported) {
    unseen.emplace_back(
        "a missing device, or a slow link or port that all of a kind share and that the file does not show "
        "to "
        "be capable of more: the system was taken from the machine itself, so describe what was ordered");
  }
}

std::optional<CostlyVariables> costly_variables(const std::vector<std::string>& names, TestPoint test,
                                                Predictor& predictor, double least_cost) {
  if (names.empty()) return std::nullopt;
  const auto gain = [&](const std::vector<std::string>& some) {
    return gain_without(some, test, least_cost, predictor);
  };
  std::vector<std::string> costly = names;
  std::erase_if(costly, [&](const std::string& name) { return !gain({name}); });
  if (costly.empty() && names.size() > 1 && gain(names)) {
    // Two variables may turn the same thing off, so that only both together must go.
    costly = names;
    for (const std::string& name : names) {
      std::erase(costly, name);
      if (!gain(costly)) costly.push_back(name);
    }
  }
  const auto rows = costly.empty() ? std::nullopt : gain(costly);
  if (!rows) return std::nullopt;
  const auto settings = mapped(costly, [&](const std::string& name) {
    return fmt::format("{}={}", name, test.scenario->job.env.at(name));
  });
  const auto& [with, without] = *rows;
  return CostlyVariables{
      costly, in_words(settings), with.busbw / without.busbw,
      fmt::format("{} {} sound hardware to {:.0f}% of the {:.1f} GB/s that it should give without",
                  in_words(settings), costly.size() == 1 ? "holds" : "hold",
                  100 * (with.busbw / without.busbw), without.busbw.gbytes())};
}

}  // namespace collsim::detail
