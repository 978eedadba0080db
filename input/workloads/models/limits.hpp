#pragma once

namespace collsim::detail {

inline constexpr int kMaxModelLayers = 4096;
inline constexpr int kMaxModelHeads = 4096;
inline constexpr int kMaxModelExperts = 65536;
inline constexpr int kMaxModelWidth = 1 << 22;

}  // namespace collsim::detail
