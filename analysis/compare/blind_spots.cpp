#include "analysis/compare/blind_spots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/explain/devices.hpp"
#include "analysis/faults/loss.hpp"
#include "core/parallel.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

/// Of a campaign with more distinct tests, the smallest are asked.
constexpr std::size_t kMostTestsAsked = 8;

struct Witness {
  const ComparedRun* run = nullptr;
  /// The loss that would make the test's runs degraded if all had it, and if one host had.
  double on_all = 0;
  double on_one = 0;

  [[nodiscard]] TestPoint test() const { return {run->scenario.get(), run->telling_row().size}; }
};

std::vector<Witness> witnesses_of(const Comparison& comparison, double peer_tolerance) {
  constexpr double kDeviations = 3;
  std::vector<Witness> witnesses;
  for (const PeerSet& peers : comparison.peer_sets) {
    const ComparedRun& run = comparison.runs[peers.runs.front()];
    // A machine that beats the prediction has that much more to lose.
    const double on_all = std::max(peers.level, 0.0) - std::log(run.least_ratio);
    const double behind = std::max(-std::log1p(-peer_tolerance), kDeviations * peers.noise);
    witnesses.push_back({&run, on_all, peers.trials > 1 ? std::min(on_all, behind) : on_all});
  }
  std::ranges::stable_sort(witnesses, {}, [](const Witness& each) { return each.run->scenario->nodes; });
  witnesses.resize(std::min(witnesses.size(), kMostTestsAsked));
  return witnesses;
}

/// Empty if the runs would have shown the fault, on one host as on all.
std::string spot_of(const FaultFamily& family, const std::vector<Witness>& witnesses, Predictor& predictor) {
  const auto shows = [&](bool on_all) {
    return std::ranges::any_of(witnesses, [&](const Witness& witness) {
      const TestPoint test = witness.test();
      const bool of_host = is_of_one_host(family.scope);
      const FaultPlace place{on_all && of_host ? std::nullopt : std::optional(test.inner_node())};
      return named_loss(family, place, test, Engine::Fast, predictor) >
             (on_all || !of_host ? witness.on_all : witness.on_one);
    });
  };
  if (!shows(false)) return family.name;
  return shows(true) ? "" : family.name + ", if every host has that";
}

std::vector<std::string> hosts_never_run(const Scenario& system, const Comparison& comparison) {
  std::set<std::string> names;
  for (const ComparedRun& run : comparison.runs) names.insert(run.hosts.begin(), run.hosts.end());
  const HostIndex seen({names.begin(), names.end()});
  if (names.empty()) return {};
  std::vector<std::string> idle = ordered_hosts(system);
  std::erase_if(idle, [&](const std::string& host) { return seen.find(host).has_value(); });
  return idle;
}

}  // namespace

std::vector<std::string> blind_spots(const Scenario& system, const Comparison& comparison,
                                     double peer_tolerance, Predictor& predictor) {
  const std::vector<Witness> witnesses = witnesses_of(comparison, peer_tolerance);
  if (witnesses.empty()) return {"any fault that only slows a run: no run has times to judge"};
  std::vector<TestPoint> tests(witnesses.size());
  std::ranges::transform(witnesses, tests.begin(), &Witness::test);
  const std::vector<FaultFamily> families = named_faults(tests, predictor);
  std::vector<std::string> spots(families.size());
  parallel_for(families.size(), predictor.options().threads,
               [&](std::size_t at) { spots[at] = spot_of(families[at], witnesses, predictor); });
  std::erase(spots, "");
  const auto is_untouched = [&](std::string_view code) {
    return std::ranges::count(families, code, &FaultFamily::code) == 0;
  };
  if (!net_ports(system.node).empty() && is_untouched(kNicDownCode))
    spots.emplace_back("any fault of a NIC or of the fabric: no run used the network");
  if (!system.node.nvlinks.empty() && is_untouched(kNvlinksCode))
    spots.emplace_back("any fault of NVLink: no run used it");
  if (system.fabric.sharp && is_untouched(kSharpUnusedCode))
    spots.emplace_back("SHARP unused: no run needed it");
  std::set<int> used;
  for (const PeerSet& peers : comparison.peer_sets) {
    const std::vector<int>& devices = comparison.runs[peers.runs.front()].scenario->job.devices;
    used.insert(devices.begin(), devices.end());
  }
  std::vector<int> idle = gpu_numbers(system.node);
  std::erase_if(idle, [&](int gpu) { return used.contains(gpu); });
  if (!idle.empty()) spots.push_back(fmt::format("any fault of {}, which no run used", gpus_in_words(idle)));
  if (const auto hosts = hosts_never_run(system, comparison); !hosts.empty())
    spots.push_back(fmt::format("any fault of {}, which no run used", in_words(hosts)));
  return spots;
}

}  // namespace collsim::detail
