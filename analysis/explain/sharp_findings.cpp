#include <fmt/format.h>

#include <algorithm>

#include "analysis/explain/findings.hpp"
#include "planner/settings.hpp"
#include "planner/without_sharp.hpp"

namespace collsim::detail {
namespace {

constexpr double kSharpGainWorthNaming = 0.05;

bool is_nvlink_full(const NodeLoad& load) {
  const auto links = load.links(ResourceKind::Nvlink);
  return load.accounting.bottleneck.kind == ResourceKind::Nvlink ||
         (!links.empty() && links[0].utilization >= kSaturated);
}

std::string sharp_in_use(const Scenario& scenario, const NodeLoad& load, Predictor& predictor) {
  Notes unused;
  const Scenario without = scenario_without_sharp(scenario, unused);
  const auto row = predictor.try_run(without, load.row.size, confirming_engine(predictor.options()));
  if (!row) return "SHARP is in use.";
  const Gain gain = gain_over(*row, load.row);
  const char* const nvlink =
      is_nvlink_full(load) ? " NVLink is already the limit, and SHARP only relieves the NICs." : "";
  if (gain.expected < kSharpGainWorthNaming) {
    return fmt::format("SHARP is in use but gains nothing: without it {} gives {:.1f} GB/s.{}",
                       name_of(row->choice.algorithm), row->busbw.gbytes(), nvlink);
  }
  if (!gain.holds()) {
    return fmt::format(
        "SHARP is in use, but its {:.0f}% over the {:.1f} GB/s without it are within the model's error.{}",
        100 * gain.expected, row->busbw.gbytes(), nvlink);
  }
  return fmt::format("SHARP is in use and gains {:.0f}% over the {:.1f} GB/s without it.{}",
                     100 * gain.expected, row->busbw.gbytes(), nvlink);
}

std::string sharp_passed_over(const Explanation& explanation) {
  const Choice& chosen = explanation.load.row.choice;
  const auto best = std::ranges::find_if(explanation.alternatives, [](auto& each) {
    return traits_of(each.choice.algorithm).sharp != SharpUse::Never;
  });
  if (best != explanation.alternatives.end()) {
    return fmt::format(
        "SHARP is not used: NCCL prefers {}, which it estimates at {:.0f} us against {:.0f} us for {}. "
        "Forced, that gives {:.1f} GB/s.",
        name_of(chosen.algorithm), chosen.nccl_estimate.us(), best->choice.nccl_estimate.us(),
        name_of(best->choice.algorithm), best->busbw.gbytes());
  }
  const auto out = std::ranges::find_if(
      explanation.ruled_out, [](auto& each) { return traits_of(each.algorithm).sharp == SharpUse::Always; });
  if (out != explanation.ruled_out.end()) return fmt::format("SHARP is not used: {}.", out->reason);
  return fmt::format("SHARP is not used: NCCL has no SHARP algorithm for {}.",
                     name_of(explanation.collective));
}

}  // namespace

Notes sharp_findings(const Simulator& simulator, const Explanation& explanation, Predictor& predictor) {
  const Scenario& scenario = simulator.scenario();
  const bool enabled = requests_sharp(scenario.job);
  Notes notes;
  if (!scenario.fabric.sharp) {
    if (enabled)
      notes.conclude("sharp-absent", "NCCL_COLLNET_ENABLE=1 does nothing here: the switches have no SHARP.");
  } else if (explanation.load.row.sharp) {
    notes.conclude("sharp-in-use", sharp_in_use(scenario, explanation.load, predictor));
  } else if (simulator.plans().front().domains.size() == 1) {
    notes.conclude(
        "sharp-idle",
        fmt::format(
            "SHARP is not used: the job is on a single {}, so nothing crosses the network's switches.",
            scenario.nodes == 1 ? "node" : "NVLink domain"));
  } else {
    notes.conclude("sharp-idle",
                   enabled ? sharp_passed_over(explanation)
                           : "SHARP is not used: the switches have it, but NCCL_COLLNET_ENABLE is not 1.");
    if (is_nvlink_full(explanation.load))
      notes.conclude("nvlink-full", "NVLink is already the limit, and SHARP only relieves the NICs.");
  }
  return notes;
}

}  // namespace collsim::detail
