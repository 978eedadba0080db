#include "calib/evidence/step_observations.hpp"

#include <memory>
#include <mutex>

#include "core/mapped.hpp"
#include "input/curves.hpp"
#include "input/scenario/reader.hpp"
#include "predict/batch.hpp"
#include "workloads/model/model_step.hpp"

namespace collsim::detail {
namespace {

/// How much sources differ. With experts, their hosts and kernels matter far more.
constexpr double kStepTolerance = 0.05;
constexpr double kExpertStepTolerance = 0.25;
/// The steps of one file share their software, so together they count as at most this many.
constexpr double kMostStepsCounted = 10;
constexpr ValueRange<double> kMeasuredStepMs{1e-3, 1e8};

constexpr std::string_view kComputePrefix = "compute.";

/// A fit mostly changes the parameters of compute, so the calls are timed again only when others change.
class StepPredictor {
 public:
  StepPredictor(const JsonValue& step, const std::filesystem::path& folder, const Options& options,
                Notes& notes)
      : scenario_(read_scenario(step.at("scenario"), folder)),
        workload_(read_workload(step.at("workload"), folder)),
        options_(options) {
    notes.merge(step.obey(
        [&] { return simulate_step(scenario_, workload_, options_, SharpComparison::Skipped).notes; }));
  }

  [[nodiscard]] bool has_experts() const { return workload_.training && workload_.training->model.experts; }

  StepTiming time(const Parameters& parameters) {
    const std::scoped_lock lock(mutex_);
    options_.parameters = parameters;
    if (!workload_.training)
      return simulate_step(scenario_, workload_, options_, SharpComparison::Skipped).timing;
    std::vector<double> others;
    for (const Parameter& parameter : parameters.all()) {
      if (!parameter.name.starts_with(kComputePrefix)) others.push_back(parameter.value);
    }
    if (others != others_)
      trial_ = try_compute_parameters(scenario_, workload_, *workload_.training, options_);
    others_ = std::move(others);
    return trial_(parameters);
  }

 private:
  Scenario scenario_;
  Workload workload_;
  Options options_;
  std::mutex mutex_;
  std::vector<double> others_;
  ComputeTrial trial_;
};

}  // namespace

std::vector<Observation> observe_steps(const JsonValue& file, const std::filesystem::path& folder,
                                       const Options& options, Notes& notes) {
  file.check_version();
  const auto steps = file.at("cases").items();
  const Options each = for_one_of_many(options);
  return mapped(steps, [&](const JsonValue& step) {
    const auto predictor = std::make_shared<StepPredictor>(step, folder, each, notes);
    const auto predict = [predictor](const Parameters& parameters, Fidelity,
                                     const std::vector<std::size_t>&) {
      const StepTiming timing = predictor->time(parameters);
      return std::vector<Prediction>{{.time = timing.step, .interval = timing.interval}};
    };
    return Observation{
        .kind = Observation::Kind::Step,
        .name = step.find("id") ? step.at("id").as_text() : step.place(),
        .site = file.find("site") ? file.at("site").as_text() : std::string(kLocalSite),
        .source = file.find("source") ? file.at("source").as_text() : file.place(),
        .points = {{.measured = Duration::from_ms(step.at("step_ms").as_number(kMeasuredStepMs)),
                    .tolerance = predictor->has_experts() ? kExpertStepTolerance : kStepTolerance,
                    .weight = std::min(1.0, kMostStepsCounted / static_cast<double>(steps.size()))}},
        .predict = predict,
        // A step's one figure cannot tell a slow link from slow compute, which takes most of it. With
        // experts, it says little about dense models.
        .fits = predictor->has_experts() ? "compute.expert_" : kComputePrefix};
  });
}

}  // namespace collsim::detail
