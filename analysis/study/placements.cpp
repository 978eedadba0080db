#include "analysis/study/placements.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/parallel.hpp"

namespace collsim {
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

/// Adds to `seen` all that the symmetries make of a new placement, and returns how many those are.
int add_placement_class(const Placement& first, const std::vector<SlotPermutation>& symmetries,
                        std::unordered_set<Placement>& seen) {
  std::vector<const Placement*> members = {&*seen.insert(first).first};
  Placement image = first;
  for (std::size_t next = 0; next < members.size(); ++next) {
    for (const SlotPermutation& symmetry : symmetries) {
      for (std::size_t slot = 0; slot < image.size(); ++slot) image[symmetry[slot]] = (*members[next])[slot];
      if (image == *members[next]) continue;
      if (const auto [entry, is_new] = seen.insert(image); is_new) members.push_back(&*entry);
    }
  }
  return static_cast<int>(members.size());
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
  std::unordered_set<Placement> seen;
  Placement empty(slots.size(), kEmptySlot);
  complete_placement(empty, 0, slots, counts, [&](const Placement& placement) {
    throw_if_stopped();
    if (!seen.contains(placement)) visit(placement, add_placement_class(placement, symmetries, seen));
  });
}

}  // namespace collsim
