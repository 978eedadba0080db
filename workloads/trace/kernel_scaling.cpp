#include "workloads/trace/kernel_scaling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

/// A kernel that does next to nothing takes this long on any GPU.
constexpr Duration kEmptyKernel = Duration::from_us(2);
/// GPUs differ in how near they come to their datasheets.
constexpr double kDatasheetMargin = 1.1;

}  // namespace

KernelScaling::KernelScaling(const GpuPart& recorded, const GpuPart& wanted, Notes& notes)
    : by_peak_(datasheet_for(recorded).tflops / datasheet_for(wanted).tflops),
      by_memory_(datasheet_for(recorded).memory_rate / datasheet_for(wanted).memory_rate) {
  if (!changes_times()) return;
  notes.assume(
      "trace-compute-scaled",
      fmt::format("from {} to {}, matrix products and attention run {:.2f} times as fast, as the "
                  "peaks say, and other kernels {:.2f} times, as the memory rates say",
                  datasheet_for(recorded).part, datasheet_for(wanted).part, 1 / by_peak_, 1 / by_memory_));
}

double KernelScaling::factor(KernelBound bound, Outlook outlook) const {
  if (outlook == Outlook::Lower) return std::min(by_peak_, by_memory_) / kDatasheetMargin;
  if (outlook == Outlook::Upper) return std::max(by_peak_, by_memory_) * kDatasheetMargin;
  if (bound == KernelBound::Unknown) return std::sqrt(by_peak_ * by_memory_);
  return bound == KernelBound::TensorCores ? by_peak_ : by_memory_;
}

Duration KernelScaling::of(Duration recorded, KernelBound bound, Outlook outlook) const {
  if (!changes_times() || bound == KernelBound::Fixed || recorded <= kEmptyKernel) return recorded;
  return kEmptyKernel + (recorded - kEmptyKernel) * factor(bound, outlook);
}

}  // namespace collsim::detail
