#include "input/workloads/traces/kernels.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// Parts of names in lower case. The first that is found applies.
constexpr auto kKernelWords = std::to_array<std::pair<std::string_view, KernelBound>>({
    {"memcpy htod", KernelBound::Fixed},
    {"memcpy dtoh", KernelBound::Fixed},
    {"memcpy ptop", KernelBound::Fixed},
    // Products that use no tensor cores gain about as much as memory does.
    {"sgemm", KernelBound::Memory},
    {"dgemm", KernelBound::Memory},
    {"gemmsn", KernelBound::Memory},
    {"f32f32_f32f32", KernelBound::Memory},
    {"simt", KernelBound::Memory},
    {"scudnn", KernelBound::Memory},
    {"gemm", KernelBound::TensorCores},
    {"nvjet", KernelBound::TensorCores},
    {"cutlass", KernelBound::TensorCores},
    {"xmma", KernelBound::TensorCores},
    {"884cudnn", KernelBound::TensorCores},
    {"1688cudnn", KernelBound::TensorCores},
    {"16816cudnn", KernelBound::TensorCores},
    {"flash", KernelBound::TensorCores},
    {"fmha", KernelBound::TensorCores},
    {"sdpa", KernelBound::TensorCores},
    {"triton_tem", KernelBound::TensorCores},
});

}  // namespace

bool is_nccl_kernel(std::string_view name) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  return name.starts_with("nccl");
}

KernelBound bound_of_kernel(std::string_view name) {
  if (is_nccl_kernel(name)) return KernelBound::Fixed;
  // Template arguments follow, which can fill kilobytes.
  constexpr std::size_t kTellingLength = 128;
  const std::string lower = to_lower(name.substr(0, kTellingLength));
  for (const auto& [word, bound] : kKernelWords) {
    if (lower.find(word) != std::string::npos) return bound;
  }
  return KernelBound::Memory;
}

}  // namespace collsim::detail
