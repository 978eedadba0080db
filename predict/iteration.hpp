// Time as nccl-tests takes it: many iterations queued back to back, one wait, then the mean.
#pragma once

#include <utility>
#include <vector>

#include "predict/method.hpp"
#include "predict/planned_system.hpp"

namespace collsim::detail {

class IterationModel {
 public:
  explicit IterationModel(const PlannedSystem& system) : system_(system) {}

  /// Per communicator, the kernel's time for one round of one iteration, and the method that gave it. A
  /// broadcast or reduce leaves its first ranks free to begin the next iteration, so those overlap; every
  /// other collective ends everywhere at once.
  [[nodiscard]] std::pair<Method, std::vector<sim::Timing>> in_kernel(
      FlowTimer& timer, Engine asked, const Launch& launch, const std::vector<ChannelWork>& works,
      const std::function<void(double)>& progress) const;

  /// The GPU's time for the kernel, unless the host needs longer to queue it.
  [[nodiscard]] Duration reported(Duration in_kernel, std::size_t communicator, Operation operation,
                                  int channels) const;

 private:
  /// `works`, repeated as often as `engine` needs to see.
  [[nodiscard]] std::vector<ChannelWork> overlapped(Engine engine, const Launch& launch,
                                                    std::vector<ChannelWork> works) const;

  const PlannedSystem& system_;
};

}  // namespace collsim::detail
