// Recorded kernels on another GPU.
#pragma once

#include "core/notes.hpp"
#include "spec/kernel_bound.hpp"
#include "spec/node.hpp"

namespace collsim::detail {

/// A time as it is expected, or at one end of its interval.
enum class Outlook { Lower, Expected, Upper };

class KernelScaling {
 public:
  /// Keeps all times.
  KernelScaling() = default;
  KernelScaling(const GpuPart& recorded, const GpuPart& wanted, Notes& notes);

  [[nodiscard]] bool changes_times() const { return by_peak_ != 1 || by_memory_ != 1; }
  [[nodiscard]] Duration of(Duration recorded, KernelBound bound, Outlook outlook) const;

 private:
  [[nodiscard]] double factor(KernelBound bound, Outlook outlook) const;

  /// The new time over the recorded one.
  double by_peak_ = 1;
  double by_memory_ = 1;
};

}  // namespace collsim::detail
