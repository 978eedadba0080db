#include "sim/flow_graph.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace collsim::detail::sim {

void LinkMerger::merge_repeats(std::vector<LinkUse>& links) {
  std::uint32_t kept = 0;
  for (const LinkUse use : links) {
    if (use.link >= positions_.size()) positions_.resize(2 * (std::size_t{use.link} + 1));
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

Duration closing_time(const Pace& pace, const GroupWork& work, Bytes step) {
  return pace.closing_rate < Bandwidth::unlimited()
             ? (step / pace.closing_rate + pace.gap) * work.closing_steps
             : Duration();
}

Duration delivery_time(const Pace& pace, const GroupWork& work) {
  const Bytes step = work.tail_steps > 0 ? work.tail_size : work.body_size;
  // All closing steps but the last run while its bytes are under way, and with cut-through that one too.
  return std::max(closing_time(pace, work, step),
                  pace.latency + (pace.cut_through ? Duration() : step / pace.closing_rate));
}

Finishes last_of_each(const Finishes& finishes, std::span<const GroupId> first_groups) {
  Finishes last(first_groups.size() - 1);
  for (std::size_t range = 0; range < last.size(); ++range) {
    for (GroupId g = first_groups[range]; g < first_groups[range + 1]; ++g)
      last[range] = std::max(last[range], finishes[g]);
  }
  return last;
}

LinkId FlowGraph::add_link(Bandwidth capacity) {
  capacities_.push_back(capacity);
  return static_cast<LinkId>(capacities_.size() - 1);
}

PaceId FlowGraph::add_pace(const Pace& pace) {
  assert(pace.cap > Bandwidth());
  // A collective has a few dozen distinct paces, and the latest is the likeliest. Uneven traffic has too many
  // to search them all.
  constexpr std::ptrdiff_t kMostSearched = 256;
  const auto end = paces_.rbegin() + std::min(kMostSearched, std::ssize(paces_));
  const auto found = std::find(paces_.rbegin(), end, pace);
  if (found != end) return static_cast<PaceId>(paces_.rend() - found - 1);
  paces_.push_back(pace);
  return static_cast<PaceId>(paces_.size() - 1);
}

RouteId FlowGraph::add_route(std::span<const LinkUse> links, PaceId pace) {
  assert(!links.empty() || paces_[pace].cap < Bandwidth::unlimited());
  uses_.insert(uses_.end(), links.begin(), links.end());
  route_starts_.push_back(static_cast<std::uint32_t>(uses_.size()));
  route_paces_.push_back(pace);
  return route_count() - 1;
}

void FlowGraph::set_feeds(RouteId route, std::vector<Feed> feeds, Duration buffer) {
  pause_buffer_ = buffer;
  if (route >= feeds_.size()) feeds_.resize(route + 1);
  std::vector<Feed>& merged = feeds_[route] = {};
  const auto links_of = [](const Feed& feed) { return std::pair(feed.to, feed.from); };
  std::ranges::sort(feeds, {}, links_of);
  for (const Feed& feed : feeds) {
    if (!merged.empty() && links_of(merged.back()) == links_of(feed)) {
      merged.back().weight += feed.weight;
      merged.back().outruns |= feed.outruns;
    } else {
      merged.push_back(feed);
    }
  }
}

FlowId FlowGraph::add_flow(RouteId route, std::span<const Wait> waits) {
  for (const Wait& wait : waits) {
    assert(wait.lag < wait.window && wait.window <= Wait::kMaxWindow);
    assert(wait.lag > 0 || wait.producer < flow_count());
    waits_.push_back(wait);
  }
  flow_routes_.push_back(route);
  wait_starts_.push_back(static_cast<std::uint32_t>(waits_.size()));
  return flow_count() - 1;
}

void FlowGraph::add_to_route(FlowId flow, LinkUse use) {
  std::vector<LinkUse> longer(links(flow).begin(), links(flow).end());
  longer.push_back(use);
  flow_routes_[flow] = add_route(longer, route_pace_id(route(flow)));
}

GroupId FlowGraph::close_group(GroupId follows) {
  groups_.push_back(
      {.first = groups_.empty() ? 0 : groups_.back().end, .end = flow_count(), .follows = follows});
  return static_cast<GroupId>(groups_.size() - 1);
}

GroupId FlowGraph::fold_group(GroupId first) {
  const GroupId added = close_group();
  for (GroupId other = first; other < added; ++other) {
    if (!equal(groups_[other], groups_[added])) continue;
    ++groups_[other].copies;
    flow_routes_.resize(groups_[added].first);
    wait_starts_.resize(groups_[added].first + 1);
    waits_.resize(wait_starts_.back());
    groups_.pop_back();
    return other;
  }
  return added;
}

bool FlowGraph::has_followers() const {
  return std::ranges::any_of(groups_, [](const FlowGroup& group) { return group.follows != kNone; });
}

std::vector<float> FlowGraph::link_weights() const {
  std::vector<float> route_users(route_count());
  for (const FlowGroup& group : groups_) {
    for (FlowId flow = group.first; flow < group.end; ++flow)
      route_users[route(flow)] += static_cast<float>(group.copies);
  }
  std::vector<float> weights(capacities_.size());
  for (RouteId route = 0; route < route_count(); ++route) {
    for (const LinkUse& use : route_links(route)) weights[use.link] += use.weight * route_users[route];
  }
  for (const LinkUse& load : background_) weights[load.link] += load.weight;
  return weights;
}

bool FlowGraph::equal(const FlowGroup& a, const FlowGroup& b) const {
  if (a.end - a.first != b.end - b.first) return false;
  const auto same_wait = [&](Wait in_a, const Wait& in_b) {
    in_a.producer += b.first - a.first;
    return in_a == in_b;
  };
  for (FlowId i = 0; i < a.end - a.first; ++i) {
    if (route(a.first + i) != route(b.first + i)) return false;
    const auto in_a = waits(a.first + i);
    const auto in_b = waits(b.first + i);
    if (!std::equal(in_a.begin(), in_a.end(), in_b.begin(), in_b.end(), same_wait)) return false;
  }
  return true;
}

Bandwidth FlowGraph::lone_rate(FlowId flow, int copies) const {
  Bandwidth rate = pace(flow).cap;
  for (const LinkUse& use : links(flow)) rate = std::min(rate, capacities()[use.link] / use.weight / copies);
  return rate;
}

std::vector<std::uint32_t> FlowGraph::depths() const {
  std::vector<std::uint32_t> depths(flow_count());
  for (const FlowGroup& group : groups_) {
    if (is_cycle(group)) continue;
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      for (const Wait& wait : waits(flow)) depths[flow] = std::max(depths[flow], depths[wait.producer] + 1);
    }
  }
  return depths;
}

FlowGraph FlowGraph::with_flows_apart() const {
  FlowGraph apart = *this;
  for (Pace& pace : apart.paces_) pace = {.cap = pace.cap};
  apart.waits_.clear();
  apart.wait_starts_.assign(flow_count() + 1, 0);
  apart.groups_.clear();
  for (FlowId flow = 0; flow < flow_count(); ++flow) apart.groups_.push_back({flow, flow + 1});
  return apart;
}

std::int64_t FlowGraph::transfers(const GraphWork& works) const {
  std::int64_t total = 0;
  for (std::size_t g = 0; g < groups_.size(); ++g)
    total += works[g].steps() * (groups_[g].end - groups_[g].first);
  return total;
}

}  // namespace collsim::detail::sim
