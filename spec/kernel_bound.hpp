#pragma once

#include <cstdint>

namespace collsim::detail {

/// What sets the pace of a recorded kernel, and so how its time changes on another GPU.
enum class KernelBound : std::uint8_t {
  TensorCores,
  Memory,
  /// Either of the two.
  Unknown,
  /// It was not recorded, but timed for the GPU at hand from its FLOPs.
  Modelled,
  /// Nothing of the GPU's, as in a copy from the host.
  Fixed
};

}  // namespace collsim::detail
