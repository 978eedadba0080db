#include "calib/fit/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/mapped.hpp"
#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

/// Wide enough to feel a limit that is about to become the bottleneck.
constexpr double kNudge = 0.03;
constexpr double kNegligibleSlope = 1e-4;
/// Slopes are measured at sizes this far apart, unless the time has hardly grown, and interpolated between.
constexpr double kAnchorSizeRatio = 8;
constexpr double kAnchorTimeRatio = 1.1;
/// Slopes are measured again once they miss the change of a point's time by this share of its tolerance.
constexpr double kStaleShare = 0.2;

std::vector<std::size_t> anchor_points(const Observation& observation, const std::vector<Prediction>& base) {
  std::vector<std::size_t> anchors = {0};
  for (std::size_t i = 1; i < base.size(); ++i) {
    const std::size_t last = anchors.back();
    const bool edge =
        i + 1 == base.size() || base[i].regime != base[i - 1].regime || base[i].regime != base[i + 1].regime;
    const bool far = observation.points[i].size.as_double() >=
                         kAnchorSizeRatio * observation.points[last].size.as_double() &&
                     base[i].time > base[last].time * kAnchorTimeRatio;
    if (edge || far) anchors.push_back(i);
  }
  return anchors;
}

class SlopeFinder {
 public:
  SlopeFinder(const Observation& observation, const Parameters& parameters,
              const std::vector<Prediction>& base)
      : observation_(observation),
        parameters_(parameters),
        table_(parameters.all()),
        base_(base),
        anchors_(anchor_points(observation, base)) {}

  Sensitivity find(const Sensitivity& earlier) {
    if (!earlier.times.empty() && still_holds(earlier)) return earlier;
    result_ = {.slopes = decltype(result_.slopes)(base_.size()),
               .read = earlier.read,
               .values = mapped(table_, &Parameter::value),
               .times = mapped(base_, &Prediction::time)};
    if (result_.read.empty()) find_reads();
    std::vector<bool> active(table_.size());
    for (const auto& slopes : earlier.slopes) {
      for (const Slope& slope : slopes) active[slope.unknown] = true;
    }
    std::vector<std::size_t> dormant;
    for (std::size_t index = 0; index < table_.size(); ++index) {
      if (!result_.read[index] || table_[index].spread == 0) continue;
      if (active[index]) {
        search({&index, 1});
      } else {
        dormant.push_back(index);
      }
    }
    search(dormant);
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool still_holds(const Sensitivity& earlier) const {
    return std::ranges::all_of(anchors_, [&](std::size_t point) {
      double miss = std::log(base_[point].time / earlier.times[point]);
      for (const auto& [index, slope] : earlier.slopes[point])
        miss -= slope * std::log(table_[index].value / earlier.values[index]);
      return std::abs(miss) < kStaleShare * observation_.points[point].tolerance;
    });
  }

  void find_reads() {
    Parameters recording = parameters_;
    const auto names = recording.record_reads();
    observation_.predict(recording, Fidelity::Quick, anchors_);
    for (const Parameter& parameter : table_)
      result_.read.push_back(names->contains(parameter.name) &&
                             parameter.name.starts_with(observation_.fits));
  }

  /// Towards slower where the unit tells, since only that way does a near bottleneck show.
  [[nodiscard]] double nudge(std::size_t index) const {
    const Parameter& parameter = table_[index];
    return parameter.unit == "us" && parameter.value * std::exp(kNudge) <= parameter.maximum ? kNudge
                                                                                             : -kNudge;
  }

  /// Most parameters that are read do not matter, so they are tried in groups, and a group that does is
  /// halved. Returns whether it does.
  bool search(std::span<const std::size_t> group) {
    if (group.empty()) return false;
    throw_if_stopped();
    Parameters nudged = parameters_;
    for (const std::size_t index : group) {
      nudged.set(table_[index].name, table_[index].value * std::exp(nudge(index)));
    }
    const auto predictions = observation_.predict(nudged, Fidelity::Quick, anchors_);
    std::vector<double> changes;
    for (std::size_t a = 0; a < anchors_.size(); ++a) {
      changes.push_back(std::log(predictions[a].time / base_[anchors_[a]].time));
    }
    if (std::all_of(changes.begin(), changes.end(), [](double change) { return change == 0; })) return false;
    group.size() == 1 ? record(group.front(), changes) : search_halves(group);
    return true;
  }

  /// Of a group that matters. If its first half does not, the second needs no trial as a whole.
  void search_halves(std::span<const std::size_t> group) {
    const auto second = group.subspan(group.size() / 2);
    if (search(group.first(group.size() / 2)) || second.size() == 1) {
      search(second);
    } else {
      search_halves(second);
    }
  }

  void record(std::size_t index, const std::vector<double>& changes) {
    std::size_t next = 0;
    for (std::size_t point = 0; point < base_.size(); ++point) {
      if (point > anchors_[next]) ++next;
      double change = changes[next];
      if (point < anchors_[next]) {
        const double share = static_cast<double>(anchors_[next] - point) /
                             static_cast<double>(anchors_[next] - anchors_[next - 1]);
        change = std::lerp(change, changes[next - 1], share);
      }
      const double slope = change / nudge(index);
      if (std::abs(slope) > kNegligibleSlope) result_.slopes[point].push_back({index, slope});
    }
  }

  const Observation& observation_;
  const Parameters& parameters_;
  std::vector<Parameter> table_;
  const std::vector<Prediction>& base_;
  std::vector<std::size_t> anchors_;
  Sensitivity result_;
};

}  // namespace

Sensitivity sensitivity_of(const Observation& observation, const Parameters& parameters,
                           const std::vector<Prediction>& base, const Sensitivity& earlier) {
  return SlopeFinder(observation, parameters, base).find(earlier);
}

}  // namespace collsim::detail
