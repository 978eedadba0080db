#include <algorithm>
#include <random>

#include "calib/calibrate.hpp"
#include "calib/evidence/curve_observation.hpp"
#include "calib/evidence/link_model.hpp"
#include "calib/evidence/link_observations.hpp"
#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

/// 2% of scatter, and every seventh value two to five times too slow.
class NoisyClock {
 public:
  Duration operator()(Duration time) {
    const double uniform = static_cast<double>(random_()) / std::mt19937::max();
    return time * (++count_ % 7 == 0 ? 2 + 3 * uniform : 0.98 + 0.04 * uniform);
  }

 private:
  std::mt19937 random_{7};
  int count_ = 0;
};

Parameters scaled_parameters(const std::vector<std::pair<std::string, double>>& factors) {
  Parameters parameters;
  for (const auto& [name, factor] : factors) parameters.set(name, parameters.value(name) * factor);
  return parameters;
}

const CalibratedParameter& fitted_row(const Calibration& calibration, const std::string& name) {
  return *std::find_if(calibration.table.begin(), calibration.table.end(),
                       [&](const CalibratedParameter& row) { return row.parameter.name == name; });
}

/// A stand-in for a site whose time is the sum of two parameters.
Observation sum_observation(const std::string& site, double us, const std::string& second = "") {
  return {.kind = Observation::Kind::Link,
          .name = site,
          .site = site,
          .points = {{.measured = Duration::from_us(us), .tolerance = 0.05}},
          .predict = [second](const Parameters& parameters, Fidelity, const std::vector<std::size_t>&) {
            const Duration rest =
                second.empty() ? Duration() : Duration::from_us(parameters.value(second)) * 1e-3;
            return std::vector<Prediction>{{Duration::from_us(parameters.value("host.synchronize")) + rest}};
          }};
}

/// A site's curve of one row, which takes `factor` times as long as the prior of one parameter says.
Observation proportional_curve(const std::string& site, const std::string& name, double factor) {
  const std::vector<Parameter> table = Parameters().all();
  const double prior = std::ranges::find(table, name, &Parameter::name)->prior;
  return {.site = site,
          .points = {{.measured = Duration::from_us(prior * factor), .tolerance = 0.05}},
          .predict = [name](const Parameters& parameters, Fidelity, const std::vector<std::size_t>&) {
            return std::vector<Prediction>{{Duration::from_us(parameters.value(name))}};
          }};
}

}  // namespace

TEST_CASE("The fit recovers known parameters from noisy probe samples with outliers") {
  const std::vector<std::pair<std::string, double>> factors = {
      {"pcie.dma_efficiency", 0.85}, {"pcie.kernel_efficiency", 0.8}, {"gpu.hopper.store_rate", 1.2},
      {"host.launch", 1.5},          {"cpu.xeon.duplex_share", 0.7},  {"gpu.hopper.memory_copy_rate", 1.3}};
  const Parameters truth = scaled_parameters(factors);
  LinkSamples samples = read_probe_samples(JsonValue::read_file("profiles/h100-samples.json"));
  Notes notes;
  const LinkFinder finder(samples, std::nullopt, notes);
  NoisyClock noisy;
  NoisyClock disturbed;
  for (LinkSample& sample : samples.samples) {
    if (!is_modelled(sample, finder.find(sample))) continue;
    const Duration exact = expected_time(sample, finder.find(sample), truth);
    const Duration typical = sample.size > Bytes(0) ? disturbed(exact) : exact;
    for (Duration& time : sample.times) time = noisy(typical);
  }

  const auto result = calibrate({.observations = observe_links(samples, "made up", std::nullopt, notes)});
  for (const auto& [name, factor] : factors) {
    CAPTURE(name);
    CHECK(result.parameters.value(name) == Approx(truth.value(name)).epsilon(0.03));
    CHECK(fitted_row(result, name).uncertainty < 0.1 * truth.value(name));
  }
  CHECK(result.after.mean < result.before.mean);
}

TEST_CASE("The fit recovers known parameters from noisy curves with outliers") {
  const Parameters truth =
      scaled_parameters({{"nvlink.gen3.switched_efficiency", 0.88}, {"host.launch", 1.6}});
  const Options options{.engine = Engine::Fast};
  Evidence evidence;
  NoisyClock noisy;
  for (const auto* collective : {"all_reduce", "all_gather"}) {
    MeasuredCurve curve{.id = collective,
                        .scenario = load_scenario("dgx-a100", {{"/job/collective", collective, "test"},
                                                               {"/job/gpus_per_thread", "8", "test"}})};
    const Simulator simulator(curve.scenario, {.engine = Engine::Fast, .parameters = truth});
    // The smallest sizes run on one channel, which tells the launch from the channels' set-up.
    for (Bytes size(32); size <= kGiB * 8; size = size * 2) {
      curve.rows.push_back({size, noisy(simulator.run({curve.scenario.job.collective, size}).time)});
    }
    evidence.observations.push_back(observe_curve(curve, options, evidence.notes));
  }

  const auto result = calibrate(evidence, {}, options);
  for (const auto* name : {"nvlink.gen3.switched_efficiency", "host.launch"}) {
    CHECK(result.parameters.value(name) == Approx(truth.value(name)).epsilon(0.04));
  }
  CHECK(fitted_row(result, "infiniband.latency").status == FitStatus::Unused);
}

TEST_CASE("Fitted on some of a site's curves, it predicts the others better than the defaults do") {
  const Options options{.engine = Engine::Fast};
  const auto all =
      gather_evidence(read_evidence_files({"measurements/wohlbier-dgx2.json"}), std::nullopt, options);
  Evidence seen;
  std::vector<Observation> unseen;
  for (std::size_t i = 0; i < all.observations.size(); ++i) {
    (i % 2 == 0 ? seen.observations : unseen).push_back(all.observations[i]);
  }
  const auto error_with = [&](const Parameters& parameters) {
    return score(unseen, predict_all(unseen, parameters, Fidelity::Exact, 1)).mean;
  };
  CHECK(error_with(calibrate(seen, {}, options).parameters) < error_with(Parameters()));
}

TEST_CASE("What the data cannot determine keeps its value exactly") {
  const auto result = calibrate({.observations = {sum_observation("lab", 9, "host.send_call")}});
  CHECK(result.parameters.value("host.synchronize") == Approx(9).epsilon(0.01));
  CHECK(fitted_row(result, "host.send_call").status == FitStatus::Undetermined);
  CHECK(result.parameters.value("host.send_call") == Parameters().value("host.send_call"));
}

TEST_CASE("What the data agree with keeps its value exactly") {
  const double us = Parameters().value("host.synchronize");
  const auto result = calibrate({.observations = {sum_observation("lab", 1.005 * us)}});
  CHECK(fitted_row(result, "host.synchronize").status == FitStatus::Confirmed);
  CHECK(result.parameters.value("host.synchronize") == us);
}

TEST_CASE("In a fit for all hardware, one site moves only the parameters of its own hardware") {
  Evidence evidence{.observations = {proportional_curve("a", "host.synchronize", 1.4),
                                     proportional_curve("a", "host.synchronize", 1.4),
                                     proportional_curve("b", "efa.latency", 1.4),
                                     proportional_curve("b", "gpu.volta.ll_latency", 1.4)}};
  const auto result = calibrate(evidence, {.from_scratch = true});
  const CalibratedParameter& general = fitted_row(result, "host.synchronize");
  CHECK(general.status == FitStatus::OneSite);
  CHECK(general.parameter.value == general.parameter.prior);
  CHECK(general.sites == std::vector<std::string>{"a"});
  CHECK(fitted_row(result, "efa.latency").status == FitStatus::Fitted);
  CHECK(fitted_row(result, "gpu.volta.ll_latency").status == FitStatus::Fitted);
  CHECK(fitted_row(calibrate(evidence), "host.synchronize").status == FitStatus::Fitted);

  evidence.observations[1].site = "c";
  CHECK(fitted_row(calibrate(evidence, {.from_scratch = true}), "host.synchronize").status ==
        FitStatus::Fitted);
}

TEST_CASE("Slopes are measured again only once they no longer foretell the prediction") {
  Observation observation = sum_observation("lab", 9);
  const auto measured_anew_after = [&](double factor) {
    const auto at = [&](const Parameters& parameters, const Sensitivity& earlier) {
      return sensitivity_of(observation, parameters, observation.predict_all(parameters, Fidelity::Quick),
                            earlier);
    };
    const Sensitivity first = at(Parameters(), {});
    return at(scaled_parameters({{"host.synchronize", factor}}), first).values != first.values;
  };
  CHECK_FALSE(measured_anew_after(2));
  observation.predict = [](const Parameters& parameters, Fidelity, const std::vector<std::size_t>&) {
    const double kink = 1.5 * Parameters().value("host.synchronize");
    return std::vector<Prediction>{{Duration::from_us(std::max(parameters.value("host.synchronize"), kink))}};
  };
  CHECK_FALSE(measured_anew_after(1.2));
  CHECK(measured_anew_after(2));
}

TEST_CASE("A site that is left out does not steer its own prediction") {
  const CalibrationSettings settings{.hold_out = true, .folds = GENERATE(0, 2)};
  const auto held_out_us = [&](double own_us) {
    const auto result =
        calibrate({.observations = {sum_observation("a", own_us), sum_observation("b", 8)}}, settings);
    return result.held_out.value().times[0][0].value().us();
  };
  CHECK(held_out_us(3) == Approx(8).epsilon(0.02));
  CHECK(held_out_us(3) == Approx(held_out_us(12)).epsilon(1e-3));
  CHECK_THROWS_WITH(calibrate({.observations = {sum_observation("a", 5)}}, settings),
                    ContainsSubstring("at least 2 sites"));
}

TEST_CASE("A linear fit stays within its bounds") {
  const LinearFit fit{
      .misfits = {{.error = -1, .tolerance = 0.01, .slopes = {{0, 1}, {1, 1}}}},
      .unknowns = {{.spread = 1, .lowest = -1, .highest = 0.2}, {.spread = 1, .lowest = -9, .highest = 9}}};
  CHECK(fit.solve()[0] == 0.2);
  CHECK(fit.solve()[1] == Approx(0.8).epsilon(1e-3));
}

TEST_CASE("Errors are summarised per size band, and a worse figure is a regression") {
  CHECK(band_of(kKiB * 256) == 0);
  CHECK(band_of(kKiB * 256 + Bytes(1)) == 1);
  CHECK(band_of(kMiB * 128) == 2);
  std::vector<Observation> curves(
      4, {.points = {{kGiB, Duration::from_us(100)}, {kGiB * 2, Duration::from_us(200)}}});
  Predictions predictions;
  for (const double us : {100, 120, 60, 260})
    predictions.push_back({{Duration::from_us(us)}, {Duration::from_us(200)}});
  const BandErrors bands = score(curves, predictions).bands;
  CHECK(bands[0].curves == 0);
  CHECK(bands[2].median == Approx(0.15));
  CHECK(bands[2].p90 == Approx(0.2));
  const BandError of_two = score({curves[0], curves[1]}, {predictions[0], predictions[1]}).bands[2];
  CHECK(of_two.median == Approx(0.05));
  CHECK(of_two.p90 == of_two.median);

  BandErrors better = bands;
  better[2].p90 = 0.1;
  CHECK(accuracy_regressions(better, bands).empty());
  CHECK(accuracy_regressions(bands, better) ==
        std::vector<std::string>{"the 90th-percentile error at large sizes rose from 10.0% to 20.0%"});
}
