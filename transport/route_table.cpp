#include "transport/route_table.hpp"

#include <bit>

#include "core/hash.hpp"

namespace collsim::detail {
namespace {

constexpr std::uint32_t kLinksPerPage = 128;

}  // namespace

RouteTable::RouteTable(const ClusterLinks& cluster_links, sim::FlowGraph& graph,
                       std::vector<sim::LinkId>& cluster_ids)
    : cluster_links_(cluster_links),
      graph_(graph),
      cluster_ids_(cluster_ids),
      pages_(cluster_links.count() / kLinksPerPage + 1),
      numbers_(1) {}

sim::LinkId& RouteTable::number_of(sim::LinkId cluster_id) {
  std::uint32_t& page = pages_[cluster_id / kLinksPerPage];
  if (page == 0) {
    page = static_cast<std::uint32_t>(numbers_.size());
    numbers_.resize(page + kLinksPerPage);
  }
  return numbers_[page + cluster_id % kLinksPerPage];
}

sim::LinkId RouteTable::graph_link(sim::LinkId cluster_id) {
  sim::LinkId& number = number_of(cluster_id);
  if (number == 0) {
    number = graph_.add_link(cluster_links_.capacity(cluster_id)) + 1;
    cluster_ids_.push_back(cluster_id);
    newest_.push_back(0);
  }
  return number - 1;
}

sim::RouteId RouteTable::add(std::vector<sim::LinkUse>& links, sim::PaceId pace, bool unique) {
  const auto add_new = [&] {
    for (sim::LinkUse& use : links) use.link = graph_link(use.link);
    merger_.merge_repeats(links);
    return graph_.add_route(links, pace);
  };
  if (unique) return add_new();

  std::uint64_t hash = hash_with(1, pace);
  for (const sim::LinkUse& use : links)
    hash = hash_with(hash, pack(std::bit_cast<std::uint32_t>(use.weight), use.link));
  const std::size_t chain = links.empty() ? 0 : graph_link(links.front().link) + 1;
  for (std::uint32_t entry = newest_[chain]; entry != 0; entry = entries_[entry].older) {
    if (entries_[entry].hash == hash) return entries_[entry].route;
  }
  const sim::RouteId route = add_new();
  entries_.push_back({hash, route, newest_[chain]});
  newest_[chain] = static_cast<std::uint32_t>(entries_.size() - 1);
  return route;
}

void RouteTable::add_feeds(sim::RouteId route, std::vector<sim::Feed> feeds) {
  const auto buffer = cluster_links_.pause_buffer();
  if (!buffer || feeds.empty()) return;
  for (sim::Feed& feed : feeds)
    feed = {graph_link(feed.to), graph_link(feed.from), feed.weight, feed.outruns};
  graph_.set_feeds(route, std::move(feeds), *buffer);
}

void RouteTable::add_background(const std::vector<sim::LinkUse>& loads) {
  for (const sim::LinkUse& load : loads) {
    if (pages_[load.link / kLinksPerPage] != 0 && number_of(load.link) != 0)
      graph_.add_background({graph_link(load.link), load.weight});
  }
}

}  // namespace collsim::detail
