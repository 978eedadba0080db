#pragma once

#include <vector>

#include "sim/flow_graph.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// Adds routes to a graph, each distinct one once. That saves memory, and lets equal channels be recognised.
/// The graph gets only the links that a route crosses.
class RouteTable {
 public:
  /// It keeps `cluster_ids` up to date: by link of the graph, its number in `cluster_links`.
  RouteTable(const ClusterLinks& cluster_links, sim::FlowGraph& graph, std::vector<sim::LinkId>& cluster_ids);

  /// `links` have their numbers in ClusterLinks, and are spoilt. Those that repeat are summed. A `unique`
  /// route is not looked up.
  sim::RouteId add(std::vector<sim::LinkUse>& links, sim::PaceId pace, bool unique);
  /// Of a route that was added; they too have their numbers in ClusterLinks. None leave the graph as it is.
  void add_feeds(sim::RouteId route, std::vector<sim::Feed> feeds);
  /// Passes over links that no route crosses.
  void add_background(const std::vector<sim::LinkUse>& loads);

 private:
  struct Entry {
    /// Of the pace and the links as they were given.
    std::uint64_t hash = 0;
    sim::RouteId route = 0;
    std::uint32_t older = 0;
  };

  /// One more than the link's number in the graph; 0 until it has one.
  sim::LinkId& number_of(sim::LinkId cluster_id);
  sim::LinkId graph_link(sim::LinkId cluster_id);

  const ClusterLinks& cluster_links_;
  sim::FlowGraph& graph_;
  std::vector<sim::LinkId>& cluster_ids_;
  /// A skeleton touches few of a cluster's millions of links, so `numbers_` has only the pages that are in
  /// use. By page, where it begins there; 0 until it is.
  std::vector<std::uint32_t> pages_;
  std::vector<sim::LinkId> numbers_;
  /// Routes are chained by one more than their first link, and 0 ends a chain. Streams come node by node, so
  /// these look-ups stay in the cache, where a hash table's would cost more than all else in building
  /// millions of flows.
  std::vector<std::uint32_t> newest_{0};
  std::vector<Entry> entries_{1};
  sim::LinkMerger merger_;
};

}  // namespace collsim::detail
