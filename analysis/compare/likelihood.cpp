#include "analysis/compare/likelihood.hpp"

#include <algorithm>
#include <cmath>

#include "planner/releases/defects.hpp"
#include "predict/interval/error_model.hpp"
#include "predict/interval/gain.hpp"

namespace collsim::detail {
namespace {

/// A fault that misses by more spreads than this is ruled out.
constexpr double kRefutingSpreads = 4;
/// A fault that changes a time by less leaves it on the paths of its peers, whose errors then cancel.
constexpr double kTellingLoss = 0.1;
/// The mean loss from a fault that may have any degree. Greater ones are taken to be exponentially rarer.
constexpr double kUsualLoss = 1.2;
/// How much a loss that is not simulated may differ between tests, as a share of it.
constexpr double kUnsimulatedLooseness = 0.5;
constexpr double kSameLoss = 0.01;
/// How often small sizes are slow for a reason of their own.
constexpr double kUnexplainedLatency = 0.25;

/// In spreads.
double miss_of(const MeasuredLoss& measured, const ExpectedLoss& expected) {
  const double miss = measured.loss - expected.loss;
  return miss / (miss > 0 ? expected.slow_spread : expected.spread);
}

double peak_density(const ExpectedLoss& expected) {
  constexpr double kStudentPeak = 0.375;
  return kStudentPeak / std::midpoint(expected.spread, expected.slow_spread);
}

/// Student's t with four degrees of freedom, so that one test that the model gets wrong does not decide.
double density_of(const MeasuredLoss& measured, const ExpectedLoss& expected) {
  const auto falloff = [](double miss) { return std::pow(1 + miss * miss / 4, -2.5); };
  const double miss = miss_of(measured, expected);
  if (!measured.of_latency) return falloff(miss) * peak_density(expected);
  return miss > 0 ? std::lerp(falloff(miss), 1.0, kUnexplainedLatency) : falloff(miss);
}

bool refutes(const MeasuredLoss& measured, const ExpectedLoss& expected, bool is_worst) {
  if (is_worst) return std::abs(miss_of(measured, expected)) > kRefutingSpreads;
  const double surplus = expected.loss - std::max(measured.loss, 0.0);
  // A test that is slower than the fault would make it may have a second cause.
  if (measured.slow || measured.of_latency) return surplus > kRefutingSpreads * expected.spread;
  return surplus > measured.visible_loss;
}

class FaultFitter {
 public:
  FaultFitter(const FaultFamily& family, bool on_one_host, const std::vector<MeasuredLoss>& losses,
              Engine engine, Predictor& predictor)
      : family_(family), on_one_host_(on_one_host), losses_(losses), engine_(engine), predictor_(predictor) {}

  /// `at_root`: on the last host, where the logs do not say which it is.
  [[nodiscard]] std::optional<FaultFit> fit(bool at_root) const {
    if (!family_.degrees.front().apply) return fit_any_loss(at_root);
    const auto simulated = family_.continuous ? fit_any_degree(at_root) : fit_each_degree(at_root);
    const auto loose = family_.kept_within > 0 ? fit_any_loss(at_root) : std::nullopt;
    return !loose || (simulated && simulated->likelihood > loose->likelihood) ? simulated : loose;
  }

 private:
  /// A harsher degree may do less loss, since NCCL leaves out a NIC that is much slower than the rest.
  [[nodiscard]] std::optional<FaultFit> fit_each_degree(bool at_root) const {
    double all_priors = 0;
    for (const FaultDegree& degree : family_.degrees) all_priors += degree.prior;
    const MeasuredLoss& worst = losses_.front();
    const auto distance = [&](const FaultFit& fit) {
      return std::abs(fit.expected.front().loss - worst.loss);
    };
    std::optional<FaultFit> best;
    double sum = 0;
    for (std::size_t degree = 0; degree < family_.degrees.size(); ++degree) {
      const auto judged_by = [&](Engine engine) {
        return judged(
            degree, [&](const MeasuredLoss& measured) { return expect(degree, measured, at_root, engine); });
      };
      auto fitted = judged_by(Engine::Fast) ? judged_by(engine_) : std::nullopt;
      if (!fitted) continue;
      sum += fitted->likelihood * family_.degrees[degree].prior / all_priors;
      // Of two degrees that come equally close, the milder is named.
      if (!best || distance(*fitted) < distance(*best) - worst.noise) best = std::move(fitted);
    }
    if (best) best->likelihood = sum;
    return best;
  }

  [[nodiscard]] std::optional<ExpectedLoss> expect(std::size_t degree, const MeasuredLoss& measured,
                                                   bool at_root, Engine engine) const {
    const int nodes = measured.run->scenario->nodes;
    // Like the last host, the last device may have a special part.
    FaultPlace place{.device = family_.devices / 2};
    if (on_one_host_) place.node = measured.node.value_or(at_root ? nodes - 1 : measured.test().inner_node());
    if (measured.row->predicted.engine == Engine::Fast) engine = Engine::Fast;
    const bool spared = on_one_host_ && !measured.covers_suspects && !measured.slow;
    auto simulated = simulated_loss(spared ? nullptr : family_.degrees[degree].apply, place, measured.test(),
                                    engine, predictor_);
    if (!simulated) return std::nullopt;
    if (family_.defect != nullptr && meets_defect(measured))
      simulated->loss = std::log(simulated->rows.before.busbw / family_.defect->reported_busbw.value());
    const double doubted = family_.repair ? gain_of_repair(measured) : simulated->loss;
    const double own = std::hypot(measured.noise, family_.looseness * doubted);
    const double of_model = model_spread(measured, *simulated);
    const ErrorModel& model = built_in_error_model();
    const double skew = measured.against_peers ? 1 : model.above / model.below;
    return ExpectedLoss{simulated->loss, std::hypot(own, of_model), std::hypot(own, skew * of_model)};
  }

  [[nodiscard]] bool meets_defect(const MeasuredLoss& measured) const {
    const Scenario& scenario = *measured.run->scenario;
    const auto met = defects_met(predictor_.simulator(scenario).plans().front(), scenario.job);
    return !measured.of_latency && std::ranges::count(met, family_.defect) > 0;
  }

  [[nodiscard]] double gain_of_repair(const MeasuredLoss& measured) const {
    const auto repaired = simulated_loss(family_.repair, {}, measured.test(), Engine::Fast, predictor_);
    return repaired ? -repaired->loss : 0;
  }

  static double model_spread(const MeasuredLoss& measured, const SimulatedLoss& simulated) {
    const auto& [before, after] = simulated.rows;
    if (!measured.against_peers) return combined_spread(after.errors);
    return spread_of_difference(before.errors, after.errors, built_in_error_model().shared_if_alike) *
           std::min(1.0, std::abs(simulated.loss) / kTellingLoss);
  }

  /// Bisects for the mildest degree that reaches the worst test, or else the last.
  [[nodiscard]] std::size_t first_harsh_degree(bool at_root) const {
    const auto too_mild = [&](std::size_t degree) {
      const auto expected = expect(degree, losses_.front(), at_root, Engine::Fast);
      return expected && expected->loss < losses_.front().loss - kSameLoss;
    };
    std::size_t low = 0;
    std::size_t high = family_.degrees.size() - 1;
    if (too_mild(high)) return high;
    while (low < high) {
      const std::size_t middle = (low + high) / 2;
      if (too_mild(middle)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return high;
  }

  /// At the point between two degrees that matches the worst test. It could have matched any loss, so that
  /// match counts only as much as such a loss is common.
  [[nodiscard]] std::optional<FaultFit> fit_any_degree(bool at_root) const {
    const std::size_t harsher = first_harsh_degree(at_root);
    const std::size_t milder = harsher == 0 ? 0 : harsher - 1;
    std::optional<double> part;
    auto fitted = judged(harsher, [&](const MeasuredLoss& measured) -> std::optional<ExpectedLoss> {
      const auto low = expect(milder, measured, at_root, engine_);
      const auto high = expect(harsher, measured, at_root, engine_);
      if (!low || !high) return std::nullopt;
      if (!part)
        part =
            std::clamp((measured.loss - low->loss) / std::max(high->loss - low->loss, kSameLoss), 0.0, 1.0);
      return ExpectedLoss{std::lerp(low->loss, high->loss, *part),
                          std::lerp(low->spread, high->spread, *part),
                          std::lerp(low->slow_spread, high->slow_spread, *part)};
    });
    if (!fitted) return std::nullopt;
    if (part < 0.5) fitted->degree = milder;
    const ExpectedLoss& matched = fitted->expected.front();
    fitted->likelihood *=
        std::min(1.0, std::exp(-matched.loss / kUsualLoss) / kUsualLoss / peak_density(matched));
    return fitted;
  }

  /// Takes the fault to cost what the worst test lost, and about as much more in the other slow ones. The
  /// further that is from its simulated loss, the less it counts.
  [[nodiscard]] std::optional<FaultFit> fit_any_loss(bool at_root) const {
    std::optional<double> miss;
    auto fitted = judged(0, [&](const MeasuredLoss& measured) {
      std::optional<ExpectedLoss> expected = expect(0, measured, at_root, engine_);
      if (!expected || !measured.slow) return expected;
      const double doubt = miss ? kUnsimulatedLooseness * std::abs(*miss) : 0;
      if (!miss) miss = measured.loss - expected->loss;
      return std::optional(ExpectedLoss{expected->loss + *miss, std::hypot(expected->spread, doubt),
                                        std::hypot(expected->slow_spread, doubt)});
    });
    if (!fitted || std::abs(miss.value()) > family_.kept_within) return std::nullopt;
    const double density = std::exp(-std::abs(*miss) / kUsualLoss) / (2 * kUsualLoss);
    fitted->likelihood *= std::min(1.0, density / peak_density(fitted->expected.front()));
    fitted->is_simulated = false;
    return fitted;
  }

  /// A wide interval would let a fault fit that does next to nothing.
  [[nodiscard]] bool is_too_mild(const MeasuredLoss& measured, const ExpectedLoss& expected) const {
    if (family_.repair) return gain_of_repair(measured) < kTellingLoss;
    return expected.loss < std::max(measured.loss / 3, kSameLoss);
  }

  /// Stops simulating at the first test that refutes the degree.
  template <typename Expect>
  [[nodiscard]] std::optional<FaultFit> judged(std::size_t degree, const Expect& expect_for) const {
    FaultFit fit{&family_, degree, 1};
    for (const MeasuredLoss& measured : losses_) {
      const bool is_worst = fit.expected.empty();
      const std::optional<ExpectedLoss> expected = expect_for(measured);
      if (!expected || refutes(measured, *expected, is_worst)) return std::nullopt;
      if (is_worst && is_too_mild(measured, *expected)) return std::nullopt;
      fit.likelihood *= density_of(measured, *expected);
      fit.expected.push_back(*expected);
    }
    return fit;
  }

  const FaultFamily& family_;
  bool on_one_host_;
  const std::vector<MeasuredLoss>& losses_;
  Engine engine_;
  Predictor& predictor_;
};

/// In a ring, every host has the same part.
bool place_matters(const MeasuredLoss& measured) {
  const Tuning tuning = traits_of(measured.row->predicted.choice.algorithm).tuning;
  return !measured.node && !measured.of_latency && measured.run->scenario->nodes > 2 &&
         (tuning == Tuning::Tree || tuning == Tuning::NvlsTree);
}

}  // namespace

std::optional<FaultFit> fit_fault(const FaultFamily& family, bool on_one_host,
                                  const std::vector<MeasuredLoss>& losses, Engine engine,
                                  Predictor& predictor) {
  const FaultFitter fitter(family, on_one_host, losses, engine, predictor);
  std::optional<FaultFit> inner = fitter.fit(false);
  if (!on_one_host || std::ranges::none_of(losses, place_matters)) return inner;
  // Two hosts are the trees' roots, and carry less.
  const double roots = 2.0 / losses.front().run->scenario->nodes;
  std::optional<FaultFit> root = fitter.fit(true);
  if (inner) inner->likelihood *= 1 - std::min(roots, 0.5);
  if (root) root->likelihood *= std::min(roots, 0.5);
  if (!inner || !root) return inner ? inner : root;
  FaultFit best = root->likelihood > inner->likelihood ? *root : *inner;
  best.likelihood = root->likelihood + inner->likelihood;
  return best;
}

bool look_alike(const FaultFit& a, const FaultFit& b) {
  return a.is_simulated && b.is_simulated &&
         std::ranges::equal(a.expected, b.expected, [](const ExpectedLoss& one, const ExpectedLoss& other) {
           return std::abs(one.loss - other.loss) < std::hypot(one.spread, other.spread);
         });
}

}  // namespace collsim::detail
