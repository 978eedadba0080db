#include "analysis/tune/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/sizes.hpp"
#include "analysis/tune/own_choices.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "planner/shared_gpu.hpp"
#include "planner/tuning/aws_tuner.hpp"
#include "planner/tuning/eligibility.hpp"
#include "predict/interval/error_model.hpp"
#include "predict/interval/gain.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostTunedSizes = 256;
/// Of rows this close, one that extends a rule keeps the file short.
constexpr double kAsGood = 1.02;

/// The sizes that one simulated size speaks for: halfway to its neighbours, or else half a doubling.
struct SizeCell {
  Bytes min;
  Bytes size;
  Bytes max;
};

std::vector<SizeCell> cells_of(std::vector<Bytes> sizes) {
  std::erase(sizes, Bytes());
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  if (sizes.size() > kMostTunedSizes)
    throw Error(fmt::format("tune takes at most {} sizes, not {}; use -f 2", kMostTunedSizes, sizes.size()));
  const auto scaled = [](Bytes size, double factor) {
    return Bytes(std::llround(size.as_double() * factor));
  };
  std::vector<SizeCell> cells;
  for (const Bytes size : sizes) {
    SizeCell cell{scaled(size, 1 / std::numbers::sqrt2), size, scaled(size, std::numbers::sqrt2)};
    // nccl-tests rounds sizes down, so a sweep's neighbours can be a little more than twice apart.
    if (!cells.empty() && size < cells.back().size * 3) {
      cells.back().max =
          scaled(cells.back().size, std::sqrt(size.as_double() / cells.back().size.as_double()));
      cell.min = cells.back().max + Bytes(1);
    }
    cells.push_back(cell);
  }
  return cells;
}

class CollectiveTuner {
 public:
  CollectiveTuner(const Simulator& simulator, Collective collective, std::vector<SizeCell> cells)
      : simulator_(simulator), collective_(collective), cells_(std::move(cells)) {}

  void add_to(Tuned& tuned) const {
    const std::vector<Row> own = simulator_.sweep(collective_, mapped(cells_, &SizeCell::size));
    const auto trials = try_all_rows();
    for (std::size_t index = 0; index < cells_.size(); ++index) {
      TunerRule* adjoining = tuned.rules.empty() ? nullptr : &tuned.rules.back();
      if (adjoining != nullptr &&
          (adjoining->collective != collective_ || adjoining->max_size != cells_[index].min - Bytes(1)))
        adjoining = nullptr;
      TunedSize& size = tuned.sizes.emplace_back(TunedSize{collective_, own[index]});
      const Trial* best = pick(own[index], trials[index], adjoining);
      if (best == nullptr) continue;
      size.tuned = best->outcome;
      const Bytes min = reach(best->row, cells_[index].size, cells_[index].min);
      const Bytes max = reach(best->row, cells_[index].size, cells_[index].max);
      if (adjoining == nullptr || adjoining->row != best->row || min != cells_[index].min)
        tuned.rules.push_back({collective_, min, max, best->row, size.gain()});
      TunerRule& rule = tuned.rules.back();
      rule.max_size = max;
      rule.gain = std::min(rule.gain, size.gain());
    }
  }

 private:
  struct Trial {
    TunerRow row;
    Row outcome;
  };

  /// Per cell. One sweep times them all, so that equal schedules are built once.
  [[nodiscard]] std::vector<std::vector<Trial>> try_all_rows() const {
    const Scenario& scenario = simulator_.scenario();
    const Plan& plan = simulator_.plans().front();
    // The row is bounded, not its launch: other sizes of the same rule may use more of its channels.
    const int most_channels =
        std::max(most_resident_blocks(scenario.node.gpu) / scenario.job.ranks_per_gpu, 1);
    std::vector<TunedCall> calls;
    std::vector<std::size_t> cell_of_call;
    for (std::size_t index = 0; index < cells_.size(); ++index) {
      const Bytes size = cells_[index].size;
      for (TunerRow row : tuner_rows(plan, collective_, size, scenario.job.dtype, most_channels)) {
        // With SHARP, NCCL takes a tuner's count unchecked, also if the communicator has fewer channels.
        if (traits_of(row.algorithm).uses_sharp(plan.domains.size())) row.channels = 0;
        calls.push_back({size, row});
        cell_of_call.push_back(index);
      }
    }
    const std::vector<Row> rows = simulator_.sweep_tuned(collective_, calls);
    std::vector<std::vector<Trial>> trials(cells_.size());
    for (std::size_t call = 0; call < calls.size(); ++call)
      trials[cell_of_call[call]].push_back({calls[call].row, rows[call]});
    return trials;
  }

  /// Null if no row's gain holds.
  [[nodiscard]] const Trial* pick(const Row& own, const std::vector<Trial>& trials,
                                  const TunerRule* adjoining) const {
    const auto weighed = [&](const Trial& trial) {
      return trial.outcome.time / (adjoining != nullptr && adjoining->row == trial.row ? kAsGood : 1);
    };
    const Trial* best = nullptr;
    for (const Trial& trial : trials) {
      if (gain_over(own, trial.outcome).holds() && (best == nullptr || weighed(trial) < weighed(*best)))
        best = &trial;
    }
    return best;
  }

  /// How far from `size` towards `end` the row's gain still holds. It ends abruptly where NCCL's choice
  /// changes.
  [[nodiscard]] Bytes reach(const TunerRow& row, Bytes size, Bytes end) const {
    constexpr int kHalvings = 4;
    const auto holds_at = [&](Bytes at) {
      return gain_over(simulator_.run({collective_, at}),
                       simulator_.sweep_tuned(collective_, {{at, row}}).front())
          .holds();
    };
    if (holds_at(end)) return end;
    for (int halving = 0; halving < kHalvings; ++halving) {
      const Bytes middle = (size + end) / 2;
      (holds_at(middle) ? size : end) = middle;
    }
    return size;
  }

  const Simulator& simulator_;
  Collective collective_;
  std::vector<SizeCell> cells_;
};

bool has_algorithm(const Plan& plan, Collective collective, const DataType& dtype) {
  return std::ranges::any_of(kAlgorithms, [&](Algorithm algorithm) {
    return serves(algorithm, collective) && hindrance(*plan.detail, algorithm, collective, dtype).empty();
  });
}

void note_what_a_tuner_cannot_do(Scenario& scenario) {
  constexpr NcclVersion kFirstWithPlugin{2, 27};
  if (scenario.job.nccl < kFirstWithPlugin)
    scenario.notes.warn("tuner-release", "the plugin that reads this file is for NCCL 2.27 and later");
  if (scenario.job.registration == Registration::Symmetric) {
    scenario.job.registration = Registration::Local;
    scenario.notes.warn("tuner-symmetric",
                        "a tuner has no say in NCCL's symmetric kernels; these are the ordinary kernels");
  }
}

}  // namespace

Tuned tune(Scenario scenario, std::optional<Collective> only, const Options& options) {
  refuse_tokens(only.value_or(scenario.job.collective),
                "an NCCL tuner cannot change it; `explain` tries its settings");
  if (only && is_point_to_point(*only))
    throw Error(
        fmt::format("NCCL runs {} as sends and receives, which a tuner cannot change", name_of(*only)));
  note_what_a_tuner_cannot_do(scenario);
  Options quiet = options;
  quiet.progress = nullptr;
  const Simulator simulator(scenario, quiet);
  const Plan& plan = simulator.plans().front();
  if (plan.size() == 1) throw Error("a single rank has nothing to tune; use more GPUs or --nodes");

  Tuned tuned{
      .nodes = static_cast<int>(plan.domains.size()), .ranks = plan.size(), .notes = simulator.notes()};
  if (!plan.detail->settings.aws_tuner.empty()) {
    tuned.displaces_tuner = tuned.nodes >= kFewestAwsTunedNodes;
    tuned.notes.warn(
        "tuner-displaces-aws",
        "NCCL loads only one tuner, so with this one other sizes of communicator lose the choices of AWS's");
  }
  for (double done = 0; const Collective collective : kTunedCollectives) {
    if (options.progress) options.progress(done++ / kTunedCollectives.size());
    // NCCL_ALGO may leave a collective nothing. NCCL then fails, with or without a tuner.
    if (only != collective && !has_algorithm(plan, collective, scenario.job.dtype)) continue;
    const auto own = own_choices(plan, collective, scenario.job.dtype);
    tuned.own_choices.insert(tuned.own_choices.end(), own.begin(), own.end());
    if (only && only != collective) continue;
    scenario.job.collective = collective;
    CollectiveTuner(simulator, collective, cells_of(sweep_sizes(scenario, plan.size()).sizes)).add_to(tuned);
  }
  std::vector<ErrorTerm> errors;
  for (const TunedSize& size : tuned.sizes) {
    const Row& row = size.tuned ? *size.tuned : size.own;
    errors.insert(errors.end(), row.errors.begin(), row.errors.end());
  }
  warn_of_unmeasured_paths(errors, tuned.notes);
  return tuned;
}

}  // namespace collsim::detail
