#include "planner/tuning/aws_tuner.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "core/embedded.hpp"
#include "planner/plan_detail.hpp"
#include "planner/tuning/sizing.hpp"

namespace collsim::detail {
namespace {

/// A call, on logarithmic axes.
struct CallPoint {
  CallPoint(double bytes, double ranks) : x(std::log2(std::max(bytes, 1e-6))), y(std::log2(ranks)) {}
  double x;
  double y;
};

/// The calls for which the tuner names one algorithm and protocol.
struct TunerRegion {
  int ranks_per_node = 0;
  std::string collective;
  std::string algorithm;
  std::string protocol;
  std::vector<CallPoint> corners;

  /// Its border counts as inside.
  [[nodiscard]] bool holds(CallPoint call) const {
    constexpr double kRounding = 1e-9;
    bool inside = false;
    CallPoint from = corners.back();
    for (const CallPoint to : corners) {
      const double side = (to.x - from.x) * (call.y - from.y) - (to.y - from.y) * (call.x - from.x);
      const double beyond = (call.x - from.x) * (call.x - to.x) + (call.y - from.y) * (call.y - to.y);
      if (std::abs(side) < kRounding && beyond <= 0) return true;
      // Count the edges that a walk towards larger sizes crosses.
      if ((from.y > call.y) != (to.y > call.y) && (side > 0) == (to.y > from.y)) inside = !inside;
      from = to;
    }
    return inside;
  }
};

/// Where regions overlap, the first wins.
const std::vector<TunerRegion>& regions_on(std::string_view instance) {
  static const auto by_instance = [] {
    std::map<std::string, std::vector<TunerRegion>, std::less<>> all;
    const auto file = nlohmann::json::parse(embedded_files().at("aws-tuner.json"));
    for (const auto& [name, regions] : file.at("instances").items()) {
      for (const auto& entry : regions) {
        TunerRegion region{entry.at("ranks_per_node"), entry.at("collective"), entry.at("algorithm"),
                           entry.at("protocol")};
        for (const auto& corner : entry.at("corners")) region.corners.emplace_back(corner[0], corner[1]);
        all[name].push_back(std::move(region));
      }
    }
    return all;
  }();
  return by_instance.find(instance)->second;
}

/// On p6-b200 the tuner also sets the channels of middling calls.
void limit_b200_channels(const Plan& plan, Collective collective, Bytes size, Choice& choice) {
  if (size > kMiB * 32) return;
  const auto on = [&](int channels) {
    Choice sized = size_collective(plan, collective, choice.algorithm, choice.protocol, size,
                                   std::min(channels, plan.detail->ring_channels));
    sized.nccl_estimate = choice.nccl_estimate;
    return sized;
  };
  if (const Bytes part = size / plan.size(); choice.algorithm == Algorithm::PAT && part <= kKiB * 128)
    choice = on(part <= kKiB * 64 ? 1 : 2);
  if (choice.algorithm == Algorithm::Tree && choice.protocol == Protocol::LL128 && size >= kMiB * 4 &&
      plan.size() > plan.detail->domains()) {
    // The largest chunks win, and among equals the most channels.
    choice = std::ranges::max(std::array{on(32), on(24), on(16)}, {}, &Choice::chunk);
  }
}

}  // namespace

void apply_aws_tuner(const Plan& plan, Collective collective, Bytes size, std::vector<Choice>& candidates) {
  const std::string_view instance = plan.detail->settings.aws_tuner;
  const int nodes = plan.detail->domains();
  if (instance.empty() || nodes < kFewestAwsTunedNodes) return;
  const CallPoint call(static_cast<double>(size.count()), plan.size());
  for (const TunerRegion& region : regions_on(instance)) {
    if (region.ranks_per_node * nodes != plan.size() || region.collective != name_of(collective) ||
        !region.holds(call)) {
      continue;
    }
    const auto named = std::ranges::find_if(candidates, [&](const Choice& choice) {
      return name_of(choice.algorithm) == region.algorithm && name_of(choice.protocol) == region.protocol;
    });
    if (named == candidates.end()) continue;
    if (instance == "p6-b200") limit_b200_channels(plan, collective, size, *named);
    std::rotate(candidates.begin(), named, named + 1);
    return;
  }
}

}  // namespace collsim::detail
