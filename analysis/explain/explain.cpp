#include "analysis/explain/explain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/explain/changes.hpp"
#include "analysis/explain/findings.hpp"
#include "analysis/note_weights.hpp"
#include "analysis/predictor.hpp"
#include "analysis/simulate/job_checks.hpp"
#include "analysis/sizes.hpp"
#include "analysis/variables/site_variables.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/scenario/job_reader.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {
namespace {

/// A smaller gain is not worth a change, however sure.
constexpr double kLeastGain = 0.05;

/// A change's outcome.
struct TriedChange {
  /// Empty if NCCL could not run it.
  std::optional<Row> row;
  /// Only where it may gain. The base was then timed by the same engine.
  std::optional<Gain> gain;
};

/// The fast engine screens; what gains there gets the engine that `simulate` would use.
std::vector<TriedChange> try_changes(const std::vector<Change>& changes, const Scenario& base, const Row& now,
                                     Predictor& predictor) {
  const auto unchanged = predictor.try_run(base, now.size, Engine::Fast);
  const Bandwidth to_pass = std::min(now.busbw, unchanged.value_or(now).busbw) * (1 + kLeastGain / 2);
  const Engine engine = confirming_engine(predictor.options());
  std::vector<TriedChange> tried(changes.size());
  parallel_for(changes.size(), predictor.options().threads, [&](std::size_t at) {
    const Scenario& changed = changes[at].scenario;
    auto& [row, gain] = tried[at];
    row = predictor.try_run(changed, now.size, Engine::Fast);
    if (!row || row->busbw < to_pass) return;
    row = predictor.try_run(changed, now.size, engine);
    if (const auto both = predictor.try_both(base, changed, now.size, engine))
      gain = gain_over(both->before, both->after);
  });
  return tried;
}

using BestByPurpose = std::map<std::string, Suggestion>;

BestByPurpose best_changes(const std::vector<Change>& changes, const std::vector<TriedChange>& tried,
                           bool must_hold) {
  BestByPurpose best;
  const auto to_beat = [&](const std::string& purpose) {
    return 1 + (best.contains(purpose) ? best.at(purpose).gain.expected : 0);
  };
  for (std::size_t at = 0; at < changes.size(); ++at) {
    const Change& change = changes[at];
    const auto& [row, gain] = tried[at];
    if (!row || !gain ||
        1 + gain->expected <= std::max(to_beat(change.purpose), to_beat(change.includes)) * (1 + kLeastGain))
      continue;
    if (gain->holds() || !must_hold)
      best.insert_or_assign(change.purpose,
                            Suggestion{change.text, change.scenario, *row, *gain, change.purchase});
  }
  return best;
}

/// New hardware is worth what it does with the variables that a site would then set for it.
void try_tuned_purchases(const Row& now, Predictor& predictor, ChangeList& list,
                         std::vector<TriedChange>& tried) {
  ChangeList tuned(list.base());
  const Collective collective = list.base().job.collective;
  for (std::size_t at = 0; at < tried.size(); ++at) {
    const Change& change = list.changes[at];
    if (!change.purchase || !change.includes.empty() || !tried[at].row) continue;
    const Simulator simulator = predictor.screening_simulator(change.scenario);
    const NodeLoad load(simulator, {collective, now.size});
    if (runs_at_link_rate(load)) continue;
    for (const SiteVariable& variable : site_variables(simulator, collective, load)) {
      if (!variable.likely) continue;
      Change& both = tuned.add(
          change.purpose, fmt::format("{}, and set {}={}", change.text, variable.name, variable.value),
          both_edits(change.edit,
                     [=](Scenario& scenario) { scenario.job.env[variable.name] = variable.value; }));
      both.includes = subject_of_variable(variable.name);
      both.purchase = true;
    }
  }
  std::ranges::copy(try_changes(tuned.changes, list.base(), now, predictor), std::back_inserter(tried));
  std::ranges::copy(tuned.changes, std::back_inserter(list.changes));
}

/// Two free changes may each wait for the other, as turning GPUDirect RDMA on and allowing it do.
void try_pairs(const Row& now, Predictor& predictor, ChangeList& list, std::vector<TriedChange>& tried) {
  std::map<std::string, std::size_t> best_of_purpose;
  const auto busbw_of = [&](std::size_t at) { return tried[at].row.value_or(Row()).busbw; };
  for (std::size_t at = 0; at < tried.size(); ++at) {
    const Change& change = list.changes[at];
    if (change.purchase || !tried[at].row) continue;
    if (const auto& gain = tried[at].gain; gain && gain->holds() && gain->expected > kLeastGain) return;
    std::size_t& best = best_of_purpose.try_emplace(change.purpose, at).first->second;
    // Among values that change nothing alone, the later asks more, and so is likelier to count in a pair.
    if (busbw_of(at) >= busbw_of(best)) best = at;
  }
  ChangeList pairs(list.base());
  for (const auto& [one_purpose, one] : best_of_purpose) {
    for (const auto& [other_purpose, other] : best_of_purpose) {
      if (one >= other) continue;
      // Changes of the wiring come last in the list, and replace the whole node.
      const Change& first = list.changes[other];
      const Change& second = list.changes[one];
      pairs
          .add(kPairPurpose, fmt::format("{}, and {}", first.text, second.text),
               both_edits(first.edit, second.edit))
          .long_shot = true;
    }
  }
  const std::vector<TriedChange> outcomes = try_changes(pairs.changes, list.base(), now, predictor);
  Bandwidth alone = now.busbw;
  for (const auto& [purpose, at] : best_of_purpose) alone = std::max(alone, busbw_of(at));
  for (std::size_t at = 0; at < outcomes.size(); ++at) {
    if (outcomes[at].row.value_or(Row()).busbw <= alone * (1 + kLeastGain)) continue;
    list.changes.push_back(pairs.changes[at]);
    tried.push_back(outcomes[at]);
  }
}

/// Only a simulation can tell: faster ports also change what NCCL chooses.
void describe_full_pcie(const std::vector<Change>& changes, const BestByPurpose& hoped, Explanation& result) {
  const auto pcie = result.load.links(ResourceKind::Pcie);
  if (std::ranges::count(changes, kFasterPortsPurpose, &Change::purpose) == 0 ||
      hoped.contains(kFasterPortsPurpose) || result.load.accounting.bottleneck.kind != ResourceKind::Nic ||
      pcie.empty() || pcie[0].utilization < kSaturated)
    return;
  result.notes.conclude(
      "pcie-as-full",
      fmt::format("PCIe is about as full ({}: {:.0f}%), so faster ports alone would gain little.",
                  pcie[0].link.where, 100 * pcie[0].utilization));
}

void choose_suggestions(const std::vector<Change>& changes, const std::vector<TriedChange>& tried,
                        Explanation& result) {
  const BestByPurpose best = best_changes(changes, tried, true);
  const BestByPurpose hoped = best_changes(changes, tried, false);
  describe_full_pcie(changes, hoped, result);
  std::set<std::string> mentioned;
  for (std::size_t at = 0; at < changes.size(); ++at) {
    const Change& change = changes[at];
    if (!tried[at].row || change.long_shot || hoped.contains(change.purpose) || !change.includes.empty())
      continue;
    if (mentioned.insert(change.purpose).second) result.no_gain.push_back(change.text);
  }
  if (const auto forced = best.find(kForcePurpose); forced != best.end()) {
    const Row& row = forced->second.row;
    result.notes.conclude(
        "better-choice",
        fmt::format("Forcing {} with {} would beat NCCL's choice: {:.1f} GB/s.",
                    name_of(row.choice.algorithm), name_of(row.choice.protocol), row.busbw.gbytes()));
  }
  for (const auto& [purpose, suggestion] : best) result.suggestions.push_back(suggestion);
  for (const auto& [purpose, suggestion] : hoped) {
    if (!best.contains(purpose)) result.uncertain.push_back(suggestion);
  }
  for (auto* list : {&result.suggestions, &result.uncertain})
    std::ranges::stable_sort(
        *list, {}, [](const Suggestion& each) { return std::pair(each.purchase, -each.gain.expected); });
}

/// The choices that NCCL passed over. They come first in the list, in this order.
std::vector<Choice> propose_forcing(const Plan& plan, Bytes size, ChangeList& list) {
  const Job& job = list.base().job;
  std::vector<Choice> others = candidates(plan, job.collective, size, job.dtype);
  if (!others.empty()) others.erase(others.begin());
  // NCCL_ALGO has no say among the symmetric kernels.
  std::erase_if(others,
                [](const Choice& choice) { return traits_of(choice.algorithm).serves == Serves::Windows; });
  for (const Choice& choice : others) {
    list.add(kForcePurpose,
             fmt::format("set NCCL_ALGO={} and NCCL_PROTO={}", name_of(choice.algorithm),
                         name_of(choice.protocol)),
             [=](Scenario& scenario) { scenario = forcing(scenario, choice); })
        .long_shot = true;
  }
  return others;
}

void widen_to_usual_sweep(Job& job, Bytes size) {
  job.sizes = SizeRange{.max = std::max(size, SizeRange{}.max)};
  if (!job.experts) return;
  constexpr double kUsualMostTokens = 16384;
  const double most =
      std::clamp<double>(tokens_of_size(*job.experts, size), kUsualMostTokens, kTokensRange.max);
  job.experts->tokens.clear();
  for (int tokens = 1; tokens <= most; tokens *= 2) job.experts->tokens.push_back(tokens);
}

}  // namespace

Explanation explain(const Scenario& scenario, const ExplainRequest& request, const Options& options) {
  Predictor predictor(options);
  const Simulator simulator = predictor.simulator(scenario);
  const Plan& plan = simulator.plans().front();
  const Collective collective = scenario.job.collective;
  Notes notes = scenario.notes;
  const Bytes size = telling_size(scenario, plan.size(), notes);
  Explanation result{collective, scenario.nodes, plan.size(), NodeLoad(simulator, {collective, size})};
  result.ranks_share_gpus = scenario.job.ranks_per_gpu > 1;
  result.ruled_out = ruled_out(plan, collective, scenario.job.dtype);
  result.notes = std::move(notes);
  result.notes.merge(simulator.notes());
  warn_of_unmeasured_paths(result.load.row.errors, result.notes);

  Scenario base = scenario;
  set_job_sizes(base.job, {size});
  ChangeList list(base);
  const std::vector<Choice> others = propose_forcing(plan, size, list);
  if (plan.size() > 1) {
    propose_settings(simulator, result.load, list);
    propose_other_hosts(list);
    propose_hardware(result.load, list);
  }
  auto tried = try_changes(list.changes, base, result.load.row, predictor);
  try_tuned_purchases(result.load.row, predictor, list, tried);
  if (!runs_at_link_rate(result.load)) try_pairs(result.load.row, predictor, list, tried);
  for (std::size_t at = 0; at < others.size(); ++at) {
    if (const auto& row = tried[at].row) result.alternatives.push_back({others[at], row->busbw});
  }
  std::ranges::stable_sort(result.alternatives, std::greater<>(), &Alternative::busbw);

  result.notes.merge(limit_findings(scenario, result.load, options.parameters));
  if (moves_tokens(collective)) {
    forget_default_release(result.notes);
    warn_of_token_job(scenario.job, scenario.node.gpu, {size}, result.notes);
    result.notes.merge(expert_findings(simulator, result.load));
  } else {
    for (const Notes& findings :
         {plan_findings(simulator, result.load), path_findings(simulator, result.load),
          sharp_findings(simulator, result, predictor)})
      result.notes.merge(findings);
  }
  choose_suggestions(list.changes, tried, result);
  set_aside_idle_paths(result.load.row.errors, result.notes);

  if (request.with_curve) {
    // A single size makes no curve, so it is shown within the usual sweep.
    Scenario sweep = scenario;
    if (sweep_sizes(sweep, plan.size()).sizes.size() == 1) widen_to_usual_sweep(sweep.job, size);
    result.curve = simulator.sweep(collective, sweep_sizes(sweep, plan.size()).sizes);
  }
  return result;
}

}  // namespace collsim::detail
