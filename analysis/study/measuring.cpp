#include "analysis/study/measuring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/note_weights.hpp"
#include "analysis/predictor.hpp"
#include "analysis/simulate/job_checks.hpp"
#include "predict/batch.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/experts.hpp"
#include "spec/validate.hpp"
#include "workloads/model/model_step.hpp"
#include "workloads/step_interval.hpp"

namespace collsim::detail {
namespace {

Row geometric_mean(const std::vector<std::pair<int, Row>>& points) {
  const double weight = 1 / static_cast<double>(points.size());
  const auto mean_of = [&](const auto& value_of) {
    double product = 1;
    for (const auto& [nodes, row] : points) product *= std::pow(value_of(row), weight);
    return product;
  };
  Row mean = points.back().second;
  mean.time = Duration::from_us(mean_of([](const Row& row) { return row.time.us(); }));
  mean.algbw = Bandwidth::from_gbytes(mean_of([](const Row& row) { return row.algbw.gbytes(); }));
  mean.busbw = Bandwidth::from_gbytes(mean_of([](const Row& row) { return row.busbw.gbytes(); }));
  mean.interval = {Duration::from_us(mean_of([](const Row& row) { return row.interval.lower.us(); })),
                   Duration::from_us(mean_of([](const Row& row) { return row.interval.upper.us(); }))};
  mean.bounds.reset();
  mean.errors.clear();
  for (const auto& [nodes, row] : points) add_errors(mean.errors, row.errors, weight);
  return mean;
}

bool adds_thread_blocks(const SiteVariable& variable) {
  return subject_of_variable(variable.name) == kChannelsSubject ||
         variable.name == "NCCL_NCHANNELS_PER_NET_PEER";
}

/// A study takes the median of several draws of ECMP's hashes, which has half the spread of one.
Row of_typical_draw(Row row) {
  for (ErrorTerm& term : row.errors) term.share /= term.path == kHashPath ? 2 : 1;
  return row;
}

int count_idle_nics(const NodeLoad& load) {
  int idle = 0;
  for (VertexId id = 0; id < std::ssize(load.graph.vertices()); ++id)
    idle += load.graph.vertex(id).kind == Vertex::Kind::Nic && !load.is_used(id) ? 1 : 0;
  return idle;
}

}  // namespace

const Simulator& DesignTimer::simulator_on(int nodes, Collective collective) {
  const std::pair key(nodes, moves_tokens(collective));
  if (const auto known = simulators_.find(key); known != simulators_.end()) return known->second;
  Scenario sized = scenario_;
  if (key.second != moves_tokens(sized.job.collective)) sized.job.collective = collective;
  if (std::exchange(sized.nodes, nodes) != nodes) validate(sized);
  const Simulator& simulator = simulators_.try_emplace(key, sized, options_).first->second;
  if (detail_ == Detail::Loads) times_.notes.merge(simulator.notes());
  return simulator;
}

std::vector<Bytes> sizes_of_measure(const Measure& measure, const Job& job) {
  if (!moves_tokens(measure.collective.value_or(job.collective))) return measure.sizes;
  std::vector<Bytes> sizes = token_sizes(job, measure.tokens);
  std::ranges::sort(sizes);
  return sizes;
}

void DesignTimer::add_variable(const SiteVariable& variable) {
  times_.concerns[variable.name].insert(measure_);
  const auto same = std::ranges::find_if(times_.variables, [&](const SiteVariable& known) {
    return known.name == variable.name && known.value == variable.value;
  });
  if (same == times_.variables.end()) return times_.variables.push_back(variable);
  same->likely = same->likely || variable.likely;
}

StudyRow::Result DesignTimer::time_collective(const Measure& measure) {
  StudyRow::Result result{measure.collective.value_or(scenario_.job.collective)};
  const std::vector<Bytes> all_sizes = sizes_of_measure(measure, scenario_.job);
  if (moves_tokens(result.collective) && measure.sizes != Measure().sizes)
    times_.notes.warn("size-ignored",
                      "dispatch and combine go by their tokens, so their \"size\" is not read");
  if (!moves_tokens(result.collective) && !measure.tokens.empty())
    throw Error(fmt::format("{} has no tokens; let the measure name dispatch or combine",
                            name_of(result.collective)));
  for (const int nodes : measure.nodes.empty() ? std::vector{scenario_.nodes} : measure.nodes) {
    const Simulator& simulator = simulator_on(nodes, result.collective);
    std::vector<Bytes> sizes = all_sizes;
    if (detail_ == Detail::Loads) sizes.pop_back();
    if (!sizes.empty()) {
      for (const Row& row : simulator.sweep(result.collective, sizes)) result.points.emplace_back(nodes, row);
    }
    if (detail_ != Detail::Loads) continue;
    const NodeLoad load(simulator, {result.collective, all_sizes.back()});
    warn_of_token_job(simulator.scenario().job, scenario_.node.gpu, all_sizes, times_.notes);
    result.points.emplace_back(nodes, load.row);
    result.bottleneck = load.accounting.bottleneck;
    result.spine_utilization = std::max(result.spine_utilization, load.spine_utilization());
    result.idle_nics = count_idle_nics(load);
    if (runs_at_link_rate(load) && sizes.empty()) continue;
    for (const SiteVariable& variable : site_variables(simulator, result.collective, load))
      add_variable(variable);
  }
  result.row = result.points.size() == 1 ? std::exchange(result.points, {}).front().second
                                         : geometric_mean(result.points);
  warn_if_above_gpu_memory(scenario_, all_sizes.back(), times_.notes);
  return result;
}

/// The step's groups run on the node's links much as a large call of the whole job does.
void DesignTimer::add_step_variables(const Workload& workload, const StepResult& step) {
  const bool overlaps =
      std::ranges::any_of(step.timing.ops, [](const StepTiming::Op& op) { return op.overlap > 0; });
  const bool waits_for_calls = step.timing.exposed > step.timing.step * 0.02;
  const Simulator simulator(scenario_, side_options(options_));
  for (const Collective collective : {Collective::AllReduce, Collective::AllToAll}) {
    if (collective == Collective::AllToAll &&
        std::ranges::count(step.calls.ops, collective, &StepCalls::Op::collective) == 0)
      continue;
    for (SiteVariable variable :
         site_variables(simulator, collective, NodeLoad(simulator, {collective, kGiB}))) {
      // Only a model tells what more blocks would take from the compute beside them.
      if (overlaps && !workload.training && adds_thread_blocks(variable)) continue;
      variable.likely = variable.likely && waits_for_calls;
      add_variable(variable);
    }
  }
  if (const int half = simulator.plans().front().coll_channels / 2; overlaps && workload.training && half > 1)
    add_variable({"NCCL_MAX_CTAS", std::to_string(half)});
}

StudyRow::Result DesignTimer::time_step(const Workload& workload) {
  if (workload.training) {
    // A layout that does not fit is not worth timing.
    const std::string shortfall =
        memory_shortfall(scenario_, workload, *workload.training, options_.parameters);
    if (!shortfall.empty()) throw Error(shortfall);
  }
  StepResult step = simulate_step(scenario_, workload, options_, SharpComparison::Skipped);
  times_.notes.merge(std::exchange(step.notes, {}));
  if (detail_ == Detail::Loads && study_.tune) add_step_variables(workload, step);
  step.graph = {};
  step.run = {};
  for (RankGroup& group : step.calls.groups)
    group.communicators = std::vector(1, group.communicators.front());
  const Row row{.time = step.timing.step, .interval = step.timing.interval, .errors = step.timing.errors};
  return {.row = row, .step = std::make_shared<const StepResult>(std::move(step))};
}

/// One draw of ECMP's hashes could decide a purchase by luck, so the median of a few stands for the design.
StudyRow::Result DesignTimer::typical_draw(StudyRow::Result first) const {
  constexpr double kLuckThatMatters = 0.03;
  constexpr std::uint64_t kDraws = 5;
  first.seed = scenario_.fabric.seed;
  const auto luck = std::ranges::find(first.row.errors, kHashPath, &ErrorTerm::path);
  const auto varies_seed = [](const SetAxis& axis) {
    return axis.values.front().setting.pointer == "/fabric/seed";
  };
  if (luck == first.row.errors.end() || luck->share < kLuckThatMatters || first.seed != 0 ||
      !study_.has_rivals || std::ranges::any_of(study_.set_axes, varies_seed))
    return first;
  const auto draw = [&](std::uint64_t seed, Detail detail) {
    Scenario reseeded = scenario_;
    reseeded.fabric.seed = seed;
    return StudyRow::Result(
        DesignTimer(study_, reseeded, workload_changes_, options_, detail).time(measure_));
  };
  std::vector<StudyRow::Result> draws = {first};
  while (draws.size() < kDraws) draws.push_back(draw(draws.size(), Detail::Times));
  std::ranges::stable_sort(draws, {}, &StudyRow::Result::speed);
  const StudyRow::Result& median = draws[kDraws / 2];
  return median.seed == 0 || detail_ == Detail::Times ? median : draw(median.seed, detail_);
}

const StudyRow::Result& DesignTimer::time(std::size_t measure) {
  if (results_.contains(measure)) return results_.at(measure);
  measure_ = measure;
  return results_[measure] =
             typical_draw(study_.measures[measure].is_step
                              ? time_step(read_workload(study_.workloads.at(measure).with(workload_changes_)))
                              : time_collective(study_.measures[measure]));
}

DesignTimes DesignTimer::time_all() && {
  std::vector<ErrorTerm> errors;
  for (std::size_t measure = 0; measure < study_.measures.size(); ++measure) {
    const StudyRow::Result& result = times_.results.emplace_back(time(measure));
    if (!result.step) errors.insert(errors.end(), result.row.errors.begin(), result.row.errors.end());
  }
  warn_of_unmeasured_paths(errors, times_.notes);
  if (study_.workloads.empty()) set_aside_idle_paths(errors, times_.notes);
  return std::move(times_);
}

/// Two steps that compute alike have the same error of compute, so only that of their calls counts.
Gain gain_between(const StudyRow::Result& before, const StudyRow::Result& after) {
  const double speedup = before.speed() > 0 ? after.speed() / before.speed() : 1;
  if (!before.step) return gain_over(of_typical_draw(before.row), of_typical_draw(after.row));
  const auto compute_of = [](const StudyRow::Result& result) {
    return result.step->model ? sum_of(result.step->model->compute) : Duration();
  };
  if (compute_of(before) == compute_of(after))
    return gain_over(before.row.errors, after.row.errors, speedup, false);
  return gain_over(all_errors(before.step->timing), all_errors(after.step->timing), speedup, true);
}

double standing_of(const std::vector<StudyRow::Result>& results) {
  double standing = 0;
  for (const StudyRow::Result& result : results) standing += std::log(std::max(result.speed(), 1e-300));
  return standing;
}

std::vector<std::string> missed_requirements(const Study& study, const std::vector<StudyRow::Result>& results,
                                             double slack) {
  std::vector<std::string> missed;
  for (std::size_t i = 0; i < study.measures.size(); ++i) {
    const Measure& measure = study.measures[i];
    const Row& result = results[i].row;
    if (measure.min_busbw && result.busbw * (1 + slack) < *measure.min_busbw) {
      missed.push_back(
          fmt::format("{} is below the required {:g} GB/s", measure.name, measure.min_busbw->gbytes()));
    }
    if (measure.max_time && result.time / (1 + slack) > *measure.max_time) {
      const Duration unit = measure.is_step ? Duration::from_ms(1) : Duration::from_us(1);
      missed.push_back(fmt::format("{} takes {:.1f} {}, above the allowed {:g}", measure.name,
                                   result.time / unit, measure.is_step ? "ms" : "us",
                                   *measure.max_time / unit));
    }
  }
  return missed;
}

}  // namespace collsim::detail
