#include "calib/evidence/curve_observation.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "calib/accuracy.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "models/infiniband/nic.hpp"
#include "models/link_tools.hpp"
#include "predict/interval/error_model.hpp"

namespace collsim::detail {
namespace {

/// Each size band is one fact, to be met within the band's target.
std::vector<Point> curve_points(const MeasuredCurve& curve) {
  std::vector<Point> points;
  std::array<int, kSizeBands.size()> rows_in_band{};
  for (std::size_t i = 0; i < curve.rows.size(); ++i) {
    const MeasuredRow& row = curve.rows[i];
    if (row.size == Bytes(0)) continue;
    points.push_back({.size = row.size, .measured = row.time});
    if (i < curve.nccl_estimates.size()) points.back().nccl_estimate = curve.nccl_estimates[i];
    ++rows_in_band.at(band_of(row.size));
  }
  for (Point& point : points) {
    point.tolerance = kSizeBands.at(band_of(point.size)).median_target;
    point.weight = 1.0 / rows_in_band.at(band_of(point.size));
  }
  std::stable_sort(points.begin(), points.end(),
                   [](const Point& a, const Point& b) { return a.size < b.size; });
  return points;
}

int regime_of(const Choice& choice) {
  return static_cast<int>(static_cast<std::size_t>(choice.algorithm) * kProtocolNames.size() +
                          static_cast<std::size_t>(choice.protocol));
}

/// No GPU has NVLinks to a switch, or to more than one other.
bool is_pcie_server(const NodeSpec& node) {
  std::set<int> linked;
  return std::ranges::all_of(node.nvlinks, [&](const NvlinkBundle& each) {
    return each.peer != NvlinkBundle::kSwitch && linked.insert(each.gpu).second &&
           linked.insert(each.peer).second;
  });
}

Simulator plan_curve(const MeasuredCurve& curve, const Options& options) {
  try {
    return Simulator(curve.scenario,
                     {.parameters = options.parameters, .search_cache = options.search_cache});
  } catch (const Error& error) {
    throw Error(curve.id + ": " + error.what(), error.kind());
  }
}

/// An emulated network has no NIC and no switch, so its curves must not fit their parameters. It has a
/// latency of its own, and for the rest what the curve states, or else the built-in values.
void emulate_network(const std::map<std::string, double>& stated, bool gdr, Parameters& parameters) {
  static const std::vector<Parameter> built_in = Parameters().all();
  for (const Parameter& parameter : built_in) {
    const std::string_view name = parameter.name;
    if (std::ranges::count(kNetworks, name.substr(0, name.find('.'))) == 0) continue;
    if (name.ends_with(".latency")) {
      parameters.set(name, kEmulatedNicLatency.in(parameters, gdr ? "gdr" : "host").us());
    } else if (name.ends_with("_latency") || name.ends_with(".efficiency")) {
      parameters.set(name, parameter.value);
    }
  }
  for (const auto& [name, value] : stated) parameters.set(name, value);
}

}  // namespace

Observation observe_curve(const MeasuredCurve& curve, const Options& options, Notes& notes) {
  Observation observation{
      .name = curve.id, .site = curve.site, .source = curve.source, .points = curve_points(curve)};
  observation.collective = curve.scenario.job.collective;
  observation.test =
      fmt::format("{} {} {} {} {}", curve.site, name_of(observation.collective), curve.scenario.nodes,
                  curve.scenario.job.ranks_per_node(), curve.scenario.job.env);
  observation.stays_in_fit = curve.scenario.job.ranks_per_gpu > 1 || !curve.emulated.empty();
  observation.pcie_server = is_pcie_server(curve.scenario.node);
  if (observation.points.empty()) throw Error(curve.id, "there is no row with a size above 0");
  const Simulator planned = plan_curve(curve, options);
  // What an emulated system assumes is not the user's to check.
  if (curve.emulated.empty()) notes.merge(planned.notes());
  observation.predict = [planned, points = observation.points, exact = options.engine,
                         emulated = curve.emulated](Parameters parameters, Fidelity fidelity,
                                                    const std::vector<std::size_t>& which) {
    const auto sizes = mapped(which, [&](std::size_t index) { return points[index].size; });
    if (!emulated.empty()) emulate_network(emulated, planned.scenario().node.gdr, parameters);
    const Simulator simulator =
        planned.with_options({.engine = fidelity == Fidelity::Exact ? exact : Engine::Fast,
                              .parameters = parameters,
                              .intervals = fidelity == Fidelity::Exact});
    const Collective collective = planned.scenario().job.collective;
    std::vector<Prediction> predictions;
    for (const Row& row : simulator.sweep(collective, sizes)) {
      predictions.push_back({row.time, regime_of(row.choice), row.errors, row.interval});
      // No measurement narrows the luck of the next run's hashes, and an emulated network narrows nothing.
      std::erase_if(predictions.back().errors,
                    [&](const ErrorTerm& term) { return term.path == kHashPath || !emulated.empty(); });
    }
    return predictions;
  };
  return observation;
}

}  // namespace collsim::detail
