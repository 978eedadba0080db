// Time as nccl-tests takes it: many iterations queued back to back, one wait, then the mean.
#pragma once

#include <vector>

#include "predict/engine_choice.hpp"
#include "predict/launch.hpp"

namespace collsim::detail {

class IterationModel {
 public:
  IterationModel(const Scenario& scenario, const Parameters& parameters);

  /// `works`, repeated as often as `in_kernel` needs to see.
  [[nodiscard]] std::vector<JobWork> overlapped(Engine engine, const Launch& launch,
                                                std::vector<JobWork> works) const;
  /// Per job, the kernel's time for one round of one iteration. A broadcast or reduce leaves its first
  /// ranks free to begin the next iteration, so those overlap; every other collective ends everywhere at
  /// once.
  [[nodiscard]] std::vector<sim::Timing> in_kernel(EngineChoice& engines, Engine engine, const Launch& launch,
                                                   const std::vector<JobWork>& works) const;

  /// The GPU's time for the kernel, unless the host needs longer to queue it.
  [[nodiscard]] Duration reported(Duration in_kernel, Operation operation, int ranks, int channels) const;

 private:
  const Scenario& scenario_;
  const Parameters& parameters_;
};

}  // namespace collsim::detail
