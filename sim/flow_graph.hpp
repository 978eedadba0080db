// Persistent flows over shared links. A flow is a connection: it has a route and a pace, and carries whatever
// steps a task gives it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/units.hpp"

namespace collsim::detail::sim {

using LinkId = std::uint32_t;
using PaceId = std::uint32_t;
using RouteId = std::uint32_t;
using FlowId = std::uint32_t;
using GroupId = std::int32_t;

/// No group, task or GPU.
inline constexpr std::int32_t kNone = -1;

/// Each byte of a flow puts `weight` bytes on the link.
struct LinkUse {
  LinkId link = 0;
  float weight = 1;
};

/// In a lossless fabric: each byte of a flow sends `weight` bytes from one link on to the other. They wait in
/// the buffer at the end of `from` while `to` is busy.
struct Feed {
  LinkId to = 0;
  LinkId from = 0;
  float weight = 1;
  /// Their sender alone is faster than `to`.
  bool outruns = false;
};

/// Sums the weights of links that repeat in a route. Each link keeps its first place.
class LinkMerger {
 public:
  void merge_repeats(std::vector<LinkUse>& links);

 private:
  /// By link, where the route that is being merged has it. Stale values do no harm.
  std::vector<std::uint32_t> positions_;
};

/// Whether senders that want this rate together must share. Rounding does not count.
inline bool overfills(double demand, double capacity) { return demand > capacity * (1 + 1e-9); }

/// What a flow's repeat waits for.
enum class Rendezvous : std::uint8_t {
  None,
  /// Its consumers have ended the repeat before, and it has heard of that.
  Offer,
  /// The same, but they say so only after their pause.
  Kernel,
};

/// What a flow costs apart from its links.
struct Pace {
  Bandwidth cap = Bandwidth::unlimited();
  /// Idle time between two steps.
  Duration gap;
  /// From the last byte of a step until a consumer can start on it.
  Duration latency;
  /// From a consumer's finishing a step until this flow can reuse its buffer slot.
  Duration credit_latency;
  /// From the start of one step to that of the next, at least `interval` passes, and the step's size over
  /// `turn_rate`: the flow takes turns with others at whatever serves it.
  Duration interval;
  Bandwidth turn_rate = Bandwidth::unlimited();
  /// In a cycle, the rate of the steps that close each loop and cross no link; see GroupWork.
  Bandwidth closing_rate = Bandwidth::unlimited();
  /// Consumers take a step's bytes as they come: they start `latency` after it starts, and end no sooner than
  /// `latency` after it ends.
  bool cut_through = false;
  Rendezvous rendezvous = Rendezvous::None;
  /// It is a NIC's flow, and not a thread block's.
  bool is_wire = false;
  /// In a chain that is cut short, how many of the whole chain's flows this one stands for. Only an estimate
  /// reads it.
  double stands_for = 1;

  /// The least time from the start of a step of this size to that of the next.
  [[nodiscard]] Duration turn(Bytes step) const { return interval + step / turn_rate; }
  auto operator<=>(const Pace&) const = default;
};

/// The consumer's step k needs the producer's step k - lag, and the producer's step k needs the consumer to
/// have used up step k - window.
struct Wait {
  static constexpr int kMaxWindow = 16;
  FlowId producer = 0;
  std::uint8_t lag = 0;
  std::uint8_t window = 8;
  bool operator==(const Wait&) const = default;
};

/// Consecutive flows that wait only on each other and run the same steps: one channel. Either every wait has
/// no lag and names an earlier flow, or the group is a cycle, where each flow waits on the one before it.
struct FlowGroup {
  FlowId first = 0;
  FlowId end = 0;
  /// How many identical groups this one stands for. They run in lockstep, so this is exact.
  int copies = 1;
  /// In `replay`, the earlier group that must end before this one begins.
  GroupId follows = kNone;
};

/// The steps of each flow in a group: full ones, then shorter ones, and all of that `repeats` times.
struct GroupWork {
  std::int64_t body_steps = 0;
  Bytes body_size;
  std::int64_t tail_steps = 0;
  Bytes tail_size;
  int repeats = 1;
  /// Idle time between two repeats.
  Duration pause;
  /// A repeat begins only when the whole group has delivered the one before. It has no pause then.
  bool drains = false;
  /// A cycle runs in loops of `loop_steps`, of which the tail is the last. Each ends with `closing_steps`
  /// that only use up what has arrived. Between loops they count `closing_weight` times, for a shortened run.
  std::int64_t loop_steps = 0;
  int closing_steps = 0;
  double closing_weight = 1;
  /// Groups that share a link and drift apart fill each other's pauses, which equal groups cannot show. So
  /// between loops only this share of a closing delays a flow that had time to spare.
  double closing_together = 1;
  /// Idle time before the first step.
  Duration delay;

  [[nodiscard]] std::int64_t steps_per_repeat() const { return body_steps + tail_steps; }
  [[nodiscard]] std::int64_t steps() const { return steps_per_repeat() * repeats; }
  [[nodiscard]] Bytes bytes() const { return (body_size * body_steps + tail_size * tail_steps) * repeats; }
  auto operator<=>(const GroupWork&) const = default;
};

/// The time of the closing steps, for steps of this size.
Duration closing_time(const Pace& pace, const GroupWork& work, Bytes step);
/// From the end of a flow's last step until its consumers are done.
Duration delivery_time(const Pace& pace, const GroupWork& work);

/// One per group.
using GraphWork = std::vector<GroupWork>;
/// When each group's last step is delivered.
using Finishes = std::vector<Duration>;

/// When each range of groups ends. Range r runs from first_groups[r] up to first_groups[r + 1].
Finishes last_of_each(const Finishes& finishes, std::span<const GroupId> first_groups);

class FlowGraph {
 public:
  LinkId add_link(Bandwidth capacity);
  PaceId add_pace(const Pace& pace);
  /// `links` are in the order in which the bytes cross them, and name each link once.
  RouteId add_route(std::span<const LinkUse> links, PaceId pace);
  FlowId add_flow(RouteId route, std::span<const Wait> waits = {});
  /// Gives the flow a route of its own, with one more link and no feeds.
  void add_to_route(FlowId flow, LinkUse use);
  /// Makes a group of the flows added since the last one.
  GroupId close_group(GroupId follows = kNone);
  /// The same, but if they equal a group from `first` on, they become a copy of that one instead.
  GroupId fold_group(GroupId first);
  /// Of a graph that is a part of a larger one: what the flows that it leaves out put on a link. Only an
  /// estimate reads it.
  void add_background(LinkUse load) { background_.push_back(load); }
  /// Makes the fabric a lossless one. A link pauses once its buffer holds what it carries in `buffer`. Feeds
  /// may repeat.
  void set_feeds(RouteId route, std::vector<Feed> feeds, Duration buffer);

  [[nodiscard]] bool is_lossless() const { return !feeds_.empty(); }
  [[nodiscard]] Duration pause_buffer() const { return pause_buffer_; }
  /// In the order of `to`. Empty for a flow that does not cross a lossless fabric.
  [[nodiscard]] std::span<const Feed> feeds(FlowId flow) const {
    return route(flow) < feeds_.size() ? feeds_[route(flow)] : std::span<const Feed>();
  }
  [[nodiscard]] const std::vector<LinkUse>& background() const { return background_; }
  [[nodiscard]] const std::vector<Bandwidth>& capacities() const { return capacities_; }
  [[nodiscard]] const std::vector<FlowGroup>& groups() const { return groups_; }
  [[nodiscard]] FlowId flow_count() const { return static_cast<FlowId>(flow_routes_.size()); }
  [[nodiscard]] RouteId route_count() const { return static_cast<RouteId>(route_paces_.size()); }
  [[nodiscard]] RouteId route(FlowId flow) const { return flow_routes_[flow]; }
  [[nodiscard]] std::span<const LinkUse> route_links(RouteId route) const {
    return {uses_.data() + route_starts_[route], uses_.data() + route_starts_[route + 1]};
  }

  [[nodiscard]] PaceId route_pace_id(RouteId route) const { return route_paces_[route]; }
  [[nodiscard]] const std::vector<Pace>& paces() const { return paces_; }
  [[nodiscard]] std::span<const LinkUse> links(FlowId flow) const { return route_links(route(flow)); }
  [[nodiscard]] const Pace& pace(FlowId flow) const { return paces_[route_pace_id(route(flow))]; }
  [[nodiscard]] std::span<const Wait> waits(FlowId flow) const {
    return {waits_.data() + wait_starts_[flow], waits_.data() + wait_starts_[flow + 1]};
  }
  /// With every link to itself and the other `copies` of its group.
  [[nodiscard]] Bandwidth lone_rate(FlowId flow, int copies) const;
  [[nodiscard]] bool is_cycle(const FlowGroup& group) const {
    return group.first < group.end && !waits(group.first).empty();
  }
  [[nodiscard]] bool has_followers() const;
  /// Per link, the weights of all flows and of the background.
  [[nodiscard]] std::vector<float> link_weights() const;
  /// Per flow, the longest chain of waits that leads to it. Every flow of a cycle starts at once, at depth 0.
  [[nodiscard]] std::vector<std::uint32_t> depths() const;

  /// For tasks that do all the waiting themselves. Each flow is the group of its number, waits for no other,
  /// and keeps only the cap of its pace.
  [[nodiscard]] FlowGraph with_flows_apart() const;

  /// The transfers that a replay of this work moves; a group's copies count once.
  [[nodiscard]] std::int64_t transfers(const GraphWork& works) const;

 private:
  [[nodiscard]] bool equal(const FlowGroup& a, const FlowGroup& b) const;

  std::vector<Bandwidth> capacities_;
  std::vector<Pace> paces_;
  std::vector<LinkUse> uses_;
  std::vector<std::uint32_t> route_starts_{0};
  std::vector<PaceId> route_paces_;
  std::vector<RouteId> flow_routes_;
  std::vector<Wait> waits_;
  std::vector<std::uint32_t> wait_starts_{0};
  std::vector<FlowGroup> groups_;
  std::vector<LinkUse> background_;
  std::vector<std::vector<Feed>> feeds_;
  Duration pause_buffer_;
};

}  // namespace collsim::detail::sim
