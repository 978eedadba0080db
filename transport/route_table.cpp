#include "transport/route_table.hpp"

#include <bit>

#include "core/hash.hpp"

namespace collsim::detail {
namespace {

/// Beyond this, a table by link is quicker than sorting.
constexpr std::size_t kLongRoute = 256;

}  // namespace

void RouteTable::merge_by_table(std::vector<sim::LinkUse>& links) {
  positions_.resize(graph_.capacities().size());
  std::uint32_t kept = 0;
  for (const sim::LinkUse use : links) {
    std::uint32_t& position = positions_[use.link];
    if (position < kept && links[position].link == use.link) {
      links[position].weight += use.weight;
    } else {
      position = kept++;
      links[position] = use;
    }
  }
  links.resize(kept);
}

sim::RouteId RouteTable::add(std::vector<sim::LinkUse>& links, sim::PaceId pace, bool unique) {
  const auto add_new = [&] {
    links.size() > kLongRoute ? merge_by_table(links) : sim::merge_repeats(links);
    return graph_.add_route(links, pace);
  };
  if (unique) return add_new();

  std::uint64_t hash = hash_with(1, pace);
  for (const sim::LinkUse& use : links)
    hash = hash_with(hash, pack(std::bit_cast<std::uint32_t>(use.weight), use.link));
  std::uint32_t& newest = newest_[links.empty() ? newest_.size() - 1 : links.front().link];
  for (std::uint32_t entry = newest; entry != 0; entry = entries_[entry].older) {
    if (entries_[entry].hash == hash) return entries_[entry].route;
  }
  entries_.push_back({hash, add_new(), newest});
  newest = static_cast<std::uint32_t>(entries_.size() - 1);
  return entries_.back().route;
}

}  // namespace collsim::detail
