#include "calib/fit/feeling_sites.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "core/embedded.hpp"
#include "core/mapped.hpp"
#include "input/text/json/value.hpp"
#include "models/infiniband/nic.hpp"

namespace collsim::detail {
namespace {

/// Doubling the parameter then moves a time by 2%, which is what two sound machines differ by at best.
constexpr double kFeltSlope = 0.03;

bool feels_parameter(const Sensitivity& sensitivity, std::size_t parameter) {
  return std::ranges::any_of(sensitivity.slopes, [&](const std::vector<Slope>& slopes) {
    const auto slope = std::ranges::find(slopes, parameter, &Slope::unknown);
    return slope != slopes.end() && std::abs(slope->value) >= kFeltSlope;
  });
}

/// As gpu.hopper.store_rate, efa.latency and sharp.ndr_efficiency do.
bool names_its_hardware(std::string_view name) {
  const std::string_view first = name.substr(0, name.find('.'));
  return std::ranges::count(name, '.') > 1 || std::ranges::count(kNetworks, first) > 0 || first == "sharp";
}

}  // namespace

std::vector<std::string> feeling_sites(std::size_t parameter, const std::vector<Observation>& observations,
                                       const std::vector<Sensitivity>& sensitivities) {
  std::set<std::string> sites;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    if (feels_parameter(sensitivities[i], parameter)) sites.insert(observations[i].site);
  }
  return {sites.begin(), sites.end()};
}

bool generalises_one_site(std::size_t parameter, std::string_view name,
                          const std::vector<Observation>& observations,
                          const std::vector<Sensitivity>& sensitivities) {
  if (names_its_hardware(name)) return false;
  std::set<std::string> machines;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    // Link tools and ranks on one GPU measure a mechanism by itself.
    if (observations[i].is_machines_curve()) {
      machines.insert(observations[i].site);
    } else if (feels_parameter(sensitivities[i], parameter)) {
      return false;
    }
  }
  return machines.size() > 1 && feeling_sites(parameter, observations, sensitivities).size() < 2;
}

std::vector<std::string> built_in_feeling_sites(const std::string& name) {
  // tools/refit, tools/refit_steps.py and tools/refit_experts.py each write one.
  static const auto files =
      mapped(std::array{"default-sites.json", "compute-sites.json", "experts-sites.json"},
             [](const char* file) { return JsonValue::parse(embedded_files().at(file), file); });
  for (const JsonValue& file : files) {
    if (const auto sites = file.find(name)) return mapped(sites->items(), &JsonValue::as_text);
  }
  return {};
}

}  // namespace collsim::detail
