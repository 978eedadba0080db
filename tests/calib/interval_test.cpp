#include <cmath>
#include <numbers>
#include <random>

#include "calib/accuracy.hpp"
#include "calib/interval/estimate.hpp"
#include "calib/interval/narrowing.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

constexpr Duration kPredicted = Duration::from_us(100);

struct MadeUpSites {
  std::vector<Observation> curves;
  UnseenPredictions unseen;

  /// A curve of one large row that rests on `path` alone.
  void add(int site, const std::string& path, double log_error, int regime = 0, Duration time = kPredicted) {
    curves.push_back(
        {.site = std::to_string(site), .points = {{.size = kGiB, .measured = time * std::exp(log_error)}}});
    unseen.predictions.push_back({{time, regime, {{path, 1}}}});
    curves.back().test = std::to_string(curves.size());
    unseen.groups[curves.back().site] = site % 4;
  }
};

/// The standard library's normal distribution differs between compilers.
class NormalNoise {
 public:
  double operator()() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  double uniform() { return (static_cast<double>(random_()) + 1) / (std::mt19937::max() + 2.0); }
  std::mt19937 random_{3};
};

}  // namespace

TEST_CASE("The error model recovers planted spreads, and its intervals hold four in five unseen rows") {
  NormalNoise noise;
  MadeUpSites sites;
  for (int site = 0; site < 600; ++site) {
    sites.add(site, "nvlink/x", 0.02 * noise());
    sites.add(site, "network/x", 0.1 * noise());
  }
  const ErrorModel model = estimate_error_model(sites.curves, sites.unseen);
  CHECK(model.spreads.of(ErrorSource::Network) / model.spreads.of(ErrorSource::Nvlink) ==
        Approx(5).epsilon(0.15));
  CHECK(model.above * model.spreads.of(ErrorSource::Network) == Approx(0.128).epsilon(0.15));
  CHECK(model.spreads.of(ErrorSource::Sharp) == Approx(kSoftwarePrior));
  CHECK(model.sites_of("nvlink/x") == 600);

  set_unseen_intervals(sites.curves, sites.unseen);
  const auto coverage = score_with_intervals(sites.curves, sites.unseen.predictions).bands.back().coverage;
  CHECK(coverage.value_or(Coverage()).inside == Approx(1 - 2 * kTailShare).margin(0.02));
}

TEST_CASE("The error model finds what runs of one site share, and widens for hardware that one site has") {
  NormalNoise noise;
  MadeUpSites sites;
  for (int site = 0; site < 600; ++site) {
    const bool rare = site % 3 == 0;
    const std::string path = rare ? "cpu/" + std::to_string(site) : "cpu/common";
    const double spread = rare ? 0.3 : 0.1;
    const double common = noise();
    for (const double slower : {1.0, 1.1})
      sites.add(site, path, spread * (0.9 * common + 0.44 * noise()), 0, kPredicted * slower);
    sites.add(site, path, spread * noise(), 1, kPredicted * 1.25);
  }
  const ErrorModel model = estimate_error_model(sites.curves, sites.unseen);
  CHECK(model.shared_if_alike == Approx(0.8).margin(0.11));
  CHECK(model.shared_otherwise < 0.4);
  CHECK(std::sqrt(1 + model.unmeasured) == Approx(3).epsilon(0.15));
}

TEST_CASE("Calibration narrows a path that it met, and not one that it missed or hardly used") {
  MadeUpSites site;
  site.add(0, "nvlink/hopper", 0.001);
  site.add(0, "network/roce", 1);
  site.unseen.predictions[0][0].errors.push_back({"pcie/hopper", 0.2});
  const auto left = narrowed_paths(site.curves, site.unseen.predictions, site.unseen.predictions);
  CHECK(left.at("nvlink/hopper") < 0.9);
  CHECK(left.at("nvlink/hopper") > 0.3);
  CHECK(left.at("network/roce") == 1);
  CHECK_FALSE(left.contains("pcie/hopper"));
}

TEST_CASE("Only curves that were met while left out narrow a path, and more of them narrow it more") {
  MadeUpSites site;
  const auto left = [&](double left_out_factor) {
    Predictions left_out = site.unseen.predictions;
    for (auto& curve : left_out) curve[0].time = curve[0].time * left_out_factor;
    return narrowed_paths(site.curves, site.unseen.predictions, left_out).at("nvlink/hopper");
  };
  for (int curve = 0; curve < 2; ++curve) site.add(0, "nvlink/hopper", 0);
  const double of_two = left(1);
  for (int curve = 0; curve < 8; ++curve) site.add(0, "nvlink/hopper", 0);
  CHECK(left(1) < of_two);
  CHECK(left(1) < left(1.01));
  CHECK(left(1.3) == 1);
  for (std::size_t curve = 2; curve < site.curves.size(); ++curve)
    site.curves[curve].test = site.curves[0].test;
  CHECK(left(1) == Approx(of_two));
  for (Observation& curve : site.curves) curve.stays_in_fit = true;
  CHECK(left(1) == 1);
}

TEST_CASE("A curve counts as worse once its error has clearly risen") {
  MadeUpSites site;
  for (int curve = 0; curve < 3; ++curve) site.add(0, "nvlink/x", 0);
  Predictions after = site.unseen.predictions;
  after[0][0].time = kPredicted * 1.01;
  after[1][0].time = kPredicted * 1.1;
  after[2][0].time = kPredicted * 0.7;
  const auto worse = worsenings(score(site.curves, site.unseen.predictions), score(site.curves, after));
  REQUIRE(worse.size() == 2);
  CHECK(worse[0].observation == 2);
  CHECK(worse[0].band == band_of(kGiB));
  CHECK(worse[0].after == Approx(0.3));
  CHECK(worse[1].observation == 1);
}
