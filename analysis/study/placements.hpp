#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/study/symmetry.hpp"

namespace collsim::detail {

/// Per slot, the index of the place axis that fills it, or kEmptySlot.
using Placement = std::string;
inline constexpr char kEmptySlot = 127;

/// The number of ways to choose `count` of `slots`.
double count_choices(int slots, int count);

/// Calls `visit` for the first placement of each class that `symmetries` make, with the size of the class.
/// `counts` has the number of NICs of each axis. No two share a slot. The caller has limited their number.
void for_each_distinct_placement(const std::vector<StudySlot>& slots, const std::vector<int>& counts,
                                 const std::vector<SlotPermutation>& symmetries,
                                 const std::function<void(const Placement&, int)>& visit);

/// The placement and what `symmetries` make of it, the nearest first and at most `most` in all.
std::vector<Placement> mirror_images(const Placement& placement,
                                     const std::vector<SlotPermutation>& symmetries, std::size_t most);

}  // namespace collsim::detail
