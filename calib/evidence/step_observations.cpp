#include "calib/evidence/step_observations.hpp"

#include "core/mapped.hpp"
#include "input/curves.hpp"
#include "input/scenario/reader.hpp"
#include "predict/batch.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {
namespace {

constexpr double kStepTolerance = 0.05;
/// The steps of one file share their software, so together they count as at most this many.
constexpr double kMostStepsCounted = 10;
constexpr ValueRange<double> kMeasuredStepMs{1e-3, 1e8};

decltype(Observation::predict) step_predictor(const JsonValue& step, const std::filesystem::path& folder,
                                              const Options& options, Notes& notes) {
  const auto simulate = [options, scenario = read_scenario(step.at("scenario"), folder),
                         workload = read_workload(step.at("workload"), folder)](const Parameters& parameters,
                                                                                Fidelity fidelity) {
    Options trial = options;
    trial.parameters = parameters;
    if (fidelity == Fidelity::Quick) trial.engine = Engine::Fast;
    return simulate_step(scenario, workload, trial, SharpComparison::Skipped);
  };
  notes.merge(step.obey([&] { return simulate(options.parameters, Fidelity::Quick).notes; }));
  return [simulate](const Parameters& parameters, Fidelity fidelity, const std::vector<std::size_t>&) {
    const StepTiming timing = simulate(parameters, fidelity).timing;
    return std::vector<Prediction>{{.time = timing.step, .interval = timing.interval}};
  };
}

}  // namespace

std::vector<Observation> observe_steps(const JsonValue& file, const std::filesystem::path& folder,
                                       const Options& options, Notes& notes) {
  file.check_version();
  const auto steps = file.at("cases").items();
  const Options each = for_one_of_many(options);
  return mapped(steps, [&](const JsonValue& step) {
    return Observation{
        .kind = Observation::Kind::Step,
        .name = step.find("id") ? step.at("id").as_text() : step.place(),
        .site = file.find("site") ? file.at("site").as_text() : std::string(kLocalSite),
        .source = file.find("source") ? file.at("source").as_text() : file.place(),
        .points = {{.measured = Duration::from_ms(step.at("step_ms").as_number(kMeasuredStepMs)),
                    .tolerance = kStepTolerance,
                    .weight = std::min(1.0, kMostStepsCounted / static_cast<double>(steps.size()))}},
        .predict = step_predictor(step, folder, each, notes),
        // A step's one figure cannot tell a slow link from slow compute, which takes most of it.
        .fits = "compute."};
  });
}

}  // namespace collsim::detail
