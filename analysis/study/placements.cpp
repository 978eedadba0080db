#include "analysis/study/placements.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

/// Calls `visit` for every way to complete `placement` from `axis` on, earlier slots first.
void complete_placement(Placement& placement, std::size_t axis, const std::vector<StudySlot>& slots,
                        const std::vector<int>& counts, const std::function<void(const Placement&)>& visit) {
  if (axis == counts.size()) return visit(placement);
  std::vector<std::size_t> free;
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot].serves(axis) && placement[slot] == kEmptySlot) free.push_back(slot);
  }
  if (counts[axis] > std::ssize(free)) return;
  std::string contents(counts[axis], static_cast<char>(axis));
  contents.resize(free.size(), kEmptySlot);
  do {
    for (std::size_t i = 0; i < free.size(); ++i) placement[free[i]] = contents[i];
    complete_placement(placement, axis + 1, slots, counts, visit);
  } while (std::ranges::next_permutation(contents).found);
  for (const std::size_t slot : free) placement[slot] = kEmptySlot;
}

/// A bit per placement, found through the combinatorial number system. A hash set of a million placements
/// takes seconds.
class PlacementSet {
 public:
  PlacementSet(const std::vector<StudySlot>& slots, const std::vector<int>& counts) {
    std::size_t size = 1;
    for (std::size_t axis = 0; axis < counts.size(); ++axis) {
      Digit& digit = digits_.emplace_back();
      // Pascal's triangle, row by row. Entries may wrap around, but not those that a placement uses.
      std::vector<std::size_t> choices(counts[axis] + 1);
      choices[0] = 1;
      for (const StudySlot& slot : slots) {
        digit.choices_before.push_back(choices);
        for (int k = counts[axis]; k > 0 && slot.serves(axis); --k) choices[k] += choices[k - 1];
      }
      digit.radix = choices.back();
      size *= digit.radix;
    }
    members_.resize(size);
  }

  /// Whether it is new.
  bool insert(const Placement& placement) {
    std::size_t index = 0;
    for (std::size_t axis = 0; axis < digits_.size(); ++axis) {
      index *= digits_[axis].radix;
      for (std::size_t slot = 0, chosen = 0; slot < placement.size(); ++slot) {
        if (placement[slot] == static_cast<char>(axis)) index += digits_[axis].choices_before[slot][++chosen];
      }
    }
    if (members_[index]) return false;
    members_[index] = true;
    return true;
  }

 private:
  struct Digit {
    std::size_t radix = 0;
    /// Per slot and k, the ways to choose k of the axis's slots before it.
    std::vector<std::vector<std::size_t>> choices_before;
  };
  std::vector<Digit> digits_;
  std::vector<bool> members_;
};

Placement mirrored(const Placement& placement, const SlotPermutation& symmetry) {
  Placement image = placement;
  for (std::size_t slot = 0; slot < image.size(); ++slot) image[symmetry[slot]] = placement[slot];
  return image;
}

/// Adds to `seen` all that the symmetries make of a placement, and returns the size of that class.
int add_placement_class(const Placement& first, const std::vector<SlotPermutation>& symmetries,
                        PlacementSet& seen) {
  int size = 0;
  for (std::vector<Placement> open = {first}; !open.empty(); ++size) {
    const Placement member = std::move(open.back());
    open.pop_back();
    for (const SlotPermutation& symmetry : symmetries) {
      const Placement image = mirrored(member, symmetry);
      if (image != member && seen.insert(image)) open.push_back(image);
    }
  }
  return size;
}

}  // namespace

double count_choices(int slots, int count) {
  if (count > slots) return 0;
  double ways = 1;
  for (int i = 1; i <= count; ++i) ways = ways * (slots - count + i) / i;
  return std::round(ways);
}

void for_each_distinct_placement(const std::vector<StudySlot>& slots, const std::vector<int>& counts,
                                 const std::vector<SlotPermutation>& symmetries,
                                 const std::function<void(const Placement&, int)>& visit) {
  PlacementSet seen(slots, counts);
  Placement empty(slots.size(), kEmptySlot);
  complete_placement(empty, 0, slots, counts, [&](const Placement& placement) {
    throw_if_stopped();
    if (seen.insert(placement)) visit(placement, add_placement_class(placement, symmetries, seen));
  });
}

std::vector<Placement> mirror_images(const Placement& placement,
                                     const std::vector<SlotPermutation>& symmetries, std::size_t most) {
  std::vector<Placement> images = {placement};
  std::set<Placement> seen = {placement};
  for (std::size_t at = 0; at < images.size(); ++at) {
    for (const SlotPermutation& symmetry : symmetries) {
      Placement image = mirrored(images[at], symmetry);
      if (images.size() < most && seen.insert(image).second) images.push_back(std::move(image));
    }
  }
  return images;
}

}  // namespace collsim::detail
