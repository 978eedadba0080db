#include "analysis/faults/design.hpp"

#include <fmt/format.h>

#include "core/in_words.hpp"

namespace collsim::detail {
namespace {

Scenario with_designed_node(Scenario system) {
  if (!system.imported) return system;
  system.node = system.imported->designed;
  // These say that a flaw is simulated.
  for (const char* code : {"narrow-pcie-link", "acs-on", "logged-gdr"}) {
    if (!system.imported->flaws.empty()) system.notes.withdraw(code);
  }
  system.imported.reset();
  return system;
}

/// Empty unless the test is a tenth faster without them.
std::optional<RowPair> gain_without(const std::vector<std::string>& names, TestPoint test,
                                    Predictor& predictor) {
  constexpr double kLeastCost = 0.1;
  Scenario freed = *test.scenario;
  for (const std::string& name : names) freed.job.env.erase(name);
  const auto rows = predictor.try_both(*test.scenario, freed, test.size, Engine::Fast);
  return rows && rows->after.time < rows->before.time * (1 - kLeastCost) ? rows : std::nullopt;
}

}  // namespace

Design::Design(const Scenario& found, const std::vector<std::string>& hosts)
    : system(with_designed_node(found)),
      cabled(system, hosts),
      imported(found.imported ? *found.imported : ImportedNode()) {
  system.fabric.graph = cabled.designed_graph();
}

std::optional<CostlyVariables> costly_variables(const std::vector<std::string>& names, TestPoint test,
                                                Predictor& predictor) {
  if (names.empty()) return std::nullopt;
  std::vector<std::string> costly = names;
  std::erase_if(costly, [&](const std::string& name) { return !gain_without({name}, test, predictor); });
  if (costly.empty() && names.size() > 1 && gain_without(names, test, predictor)) {
    // Two variables may turn the same thing off, so that only both together must go.
    costly = names;
    for (const std::string& name : names) {
      std::erase(costly, name);
      if (!gain_without(costly, test, predictor)) costly.push_back(name);
    }
  }
  const auto rows = costly.empty() ? std::nullopt : gain_without(costly, test, predictor);
  if (!rows) return std::nullopt;
  std::vector<std::string> settings;
  settings.reserve(costly.size());
  for (const std::string& name : costly)
    settings.push_back(fmt::format("{}={}", name, test.scenario->job.env.at(name)));
  const auto& [with, without] = *rows;
  return CostlyVariables{
      costly, in_words(settings), with.busbw / without.busbw,
      fmt::format("{} {} sound hardware to {:.0f}% of the {:.1f} GB/s that it should give without",
                  in_words(settings), costly.size() == 1 ? "holds" : "hold",
                  100 * (with.busbw / without.busbw), without.busbw.gbytes())};
}

}  // namespace collsim::detail
