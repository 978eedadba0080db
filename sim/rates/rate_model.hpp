// How the flows that are sending share their links. The scheduler asks, and does the rest.
#pragma once

#include <cstdint>
#include <vector>

namespace collsim::detail::sim {

using FlowId = std::uint32_t;

/// It is made for one flow graph. Rates are plain bytes per microsecond, as in the event loop.
class RateModel {
 public:
  virtual ~RateModel() = default;

  virtual void start(FlowId flow) = 0;
  virtual void stop(FlowId flow) = 0;
  /// Brings the rates up to date. Returns every flow that has started or whose rate may have changed.
  virtual const std::vector<FlowId>& solve() = 0;
  [[nodiscard]] virtual double rate(FlowId flow) const = 0;

  /// The rate of a flow that can neither slow another nor be slowed, and 0 for any other. Its steps need no
  /// events, so the model may never hear of them.
  [[nodiscard]] virtual double steady_rate(FlowId /*flow*/) const { return 0; }
};

}  // namespace collsim::detail::sim
