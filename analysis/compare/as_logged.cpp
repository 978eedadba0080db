#include "analysis/compare/as_logged.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/accept/candidates.hpp"
#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "planner/channels/given_rings.hpp"

namespace collsim::detail {
namespace {

/// Predicts these rows anew on `scenario`, which becomes the run's if its telling row is among them. False
/// if NCCL could not run that.
bool predict_again(const Scenario& scenario, const std::vector<ComparedRow*>& rows, Predictor& predictor,
                   ComparedRun& run) {
  const std::vector<Bytes> sizes = mapped(rows, &ComparedRow::size);
  const std::vector<Row> predicted = predictor.try_sweep(scenario, sizes, predictor.options().engine);
  for (std::size_t at = 0; at < predicted.size(); ++at) {
    rows[at]->predicted = predicted[at];
    if (rows[at] == &run.telling_row()) run.scenario = std::make_shared<Scenario>(scenario);
  }
  return !predicted.empty();
}

std::vector<ComparedRow*> all_rows_of(ComparedRun& run) {
  std::vector<ComparedRow*> rows;
  rows.reserve(run.rows.size());
  for (ComparedRow& row : run.rows) rows.push_back(&row);
  return rows;
}

/// The value of kRingOrderKey. Empty if the log lacks a ring, or if their order changes nothing.
std::string logged_ring_order(const LoggedDecisions& logged, const Simulator& simulator) {
  const Plan& plan = simulator.plans().front();
  if (simulator.plans().size() > 1 || is_point_to_point(simulator.scenario().job.collective) ||
      !ring_order_matters(plan))
    return "";
  std::vector<std::string> orders;
  for (const auto& [channel, ring] : logged.rings) {
    if (channel != std::ssize(orders) || std::ssize(ring) != plan.size()) break;
    orders.push_back(fmt::format("{}", fmt::join(ring, " ")));
  }
  return join(orders, "|");
}

bool is_forced_by_lack(const LoggedChoice& choice, const Row& expected, const LoggedDecisions& logged,
                       int nodes) {
  const AlgorithmTraits& taken = traits_of(choice.algorithm);
  return (traits_of(expected.choice.algorithm).nvswitch && !taken.nvswitch && logged.has_no_nvls) ||
         (expected.sharp && !taken.uses_sharp(nodes) && !logged.connected_sharp);
}

void name_slower_choice(const MeasuredRun& measured, const Row& expected, const Row& logged, Notes& notes) {
  constexpr double kLeastCost = 0.1;
  if (logged.busbw >= expected.busbw * (1 - kLeastCost)) return;
  const auto words_for = [](const Choice& choice) {
    return fmt::format("{} with {}", name_of(choice.algorithm), name_of(choice.protocol));
  };
  const bool same_choice = logged.choice.algorithm == expected.choice.algorithm &&
                           logged.choice.protocol == expected.choice.protocol;
  notes.conclude(
      "logged-choice-slower",
      fmt::format(
          "{}: NCCL logged {}, which gives {:.1f} GB/s at {}, and the run is judged by that. {} should "
          "give {:.1f}.",
          measured.place(), same_choice ? "another ring order" : words_for(logged.choice),
          logged.busbw.gbytes(), format_size(logged.size),
          same_choice ? "The order that this topology suggests" : words_for(expected.choice),
          expected.busbw.gbytes()));
}

}  // namespace

void weigh_variables(const Design& design, const MeasuredRun& measured, const Comparison& result,
                     Predictor& predictor, ComparedRun& run, Notes& notes) {
  const auto is_inherited = [&](const std::string& name) {
    return measured.decisions.inherited_variables.contains(name) || !measured.launch.env.contains(name);
  };
  for (const auto& [name, value] : run.scenario->job.env) {
    const auto stated = design.system.job.env.find(name);
    const bool is_ordered = stated != design.system.job.env.end() && stated->second == value &&
                            !design.imported.logged_variables.contains(name);
    const bool is_planned = result.pass_marks && !is_inherited(name) && is_setting_of_a_test(name, value);
    if (!is_ordered && !is_planned && !name.starts_with("NCCL_TESTS_")) run.own_variables.push_back(name);
  }
  const ComparedRow& row = run.telling_row();
  const TestPoint test{run.scenario.get(), row.size};
  constexpr double kLeastCostToMark = 0.01;
  const auto costly = result.pass_marks
                          ? costly_variables(run.own_variables, test, predictor, kLeastCostToMark)
                          : costly_variables(run.own_variables, test, predictor);
  if (!costly) return;
  notes.conclude("costly-variable", fmt::format("{}: {}.", measured.place(), costly->text));
  if (result.pass_marks) {
    run.costly_variables = costly->names;
    Scenario freed = *run.scenario;
    for (const std::string& name : costly->names) freed.job.env.erase(name);
    predict_again(freed, all_rows_of(run), predictor, run);
    return;
  }
  // A run under these two still loads the links that it would without.
  const auto hides_hardware = [&](const std::string& name) {
    return is_inherited(name) && name != "NCCL_ALGO" && name != "NCCL_PROTO";
  };
  if (row.ratio() * costly->share < 1 - result.tolerance &&
      std::ranges::any_of(costly->names, hides_hardware)) {
    run.doubt =
        fmt::format("that is under {}, which hides what the system can do; unset it, or give it with --env",
                    costly->settings);
  }
}

void follow_logged_choices(const MeasuredRun& measured, Predictor& predictor, ComparedRun& run, Notes& notes,
                           Notes& general) {
  const LoggedDecisions& logged = measured.decisions;
  if (logged.rings.empty() && logged.choices.empty()) return;
  const Row expected = run.telling_row().predicted;
  Scenario base = *run.scenario;
  if (const std::string order = logged_ring_order(logged, predictor.simulator(base)); !order.empty()) {
    base.job.env[std::string(kRingOrderKey)] = order;
    predict_again(base, all_rows_of(run), predictor, run);
    general.assume("as-logged", "the rings run in the order that NCCL logged");
  }
  std::map<LoggedChoice, std::vector<ComparedRow*>> differing;
  for (ComparedRow& row : run.rows) {
    const auto choice = logged.choice_for(base.job.collective, row.size, run.ranks);
    if (choice && choice != LoggedChoice{row.predicted.choice.algorithm, row.predicted.choice.protocol} &&
        !is_forced_by_lack(*choice, row.predicted, logged, base.nodes))
      differing[*choice].push_back(&row);
  }
  for (const auto& [choice, rows] : differing) {
    Scenario forced = base;
    forced.job.env["NCCL_ALGO"] = name_of(choice.algorithm);
    forced.job.env["NCCL_PROTO"] = name_of(choice.protocol);
    if (predict_again(forced, rows, predictor, run)) {
      general.assume("as-logged", "each size uses the algorithm and protocol that NCCL logged for it");
    } else {
      notes.warn(
          "logged-choice-impossible",
          fmt::format("{}: NCCL logged {} with {}, which this system cannot run; check its description",
                      measured.place(), name_of(choice.algorithm), name_of(choice.protocol)));
    }
  }
  name_slower_choice(measured, expected, run.telling_row().predicted, notes);
}

}  // namespace collsim::detail
