#include "transport/route_table.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/hash.hpp"

namespace collsim {
namespace {

void merge_repeats(std::vector<sim::LinkUse>& links) {
  std::sort(links.begin(), links.end(),
            [](const sim::LinkUse& a, const sim::LinkUse& b) { return a.link < b.link; });
  std::size_t kept = 0;
  for (const sim::LinkUse& use : links) {
    if (kept > 0 && links[kept - 1].link == use.link) {
      links[kept - 1].weight += use.weight;
    } else {
      links[kept++] = use;
    }
  }
  links.resize(kept);
}

}  // namespace

// Open addressing: a node-based map would cost more than everything else in building millions of flows.
RouteTable::Slot& RouteTable::slot_for(std::uint64_t hash) {
  std::size_t index = (hash >> 8) & (slots_.size() - 1);
  while (slots_[index].hash != 0 && slots_[index].hash != hash) index = (index + 1) & (slots_.size() - 1);
  return slots_[index];
}

sim::RouteId RouteTable::add(std::vector<sim::LinkUse>& links, const sim::Pace& pace, bool unique) {
  const sim::PaceId pace_id = graph_.add_pace(pace);
  const auto add_new = [&] {
    merge_repeats(links);
    return graph_.add_route(links, pace_id);
  };
  if (unique) return add_new();

  std::uint64_t hash = hash_with(1, pace_id);
  for (const sim::LinkUse& use : links)
    hash = hash_with(hash, pack(std::bit_cast<std::uint32_t>(use.weight), use.link));
  hash = hash_with(hash, 0) | 1;
  if (2 * used_ > slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    for (const Slot& slot : old) {
      if (slot.hash != 0) slot_for(slot.hash) = slot;
    }
  }
  Slot& slot = slot_for(hash);
  if (slot.hash == 0) {
    slot = {hash, add_new()};
    ++used_;
  }
  return slot.route;
}

}  // namespace collsim
