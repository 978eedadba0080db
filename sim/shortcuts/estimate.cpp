#include "sim/shortcuts/estimate.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <unordered_map>

#include "core/parallel.hpp"
#include "sim/rates/max_min.hpp"
#include "sim/scheduler.hpp"
#include "sim/shortcuts/critical_path.hpp"

namespace collsim::detail::sim {
namespace {

class Estimation {
 public:
  Estimation(const FlowGraph& graph, const Contention& contention, const GraphWork& works)
      : graph_(graph),
        contention_(contention),
        works_(works),
        groups_(works.size()),
        rivalry_(works.size(), 1) {}

  std::vector<Timing> run() && {
    weigh_rivals();
    std::vector<std::vector<const BusyLink::User*>> users_of_group(groups_.size());
    for (const BusyLink& link : contention_.busy_links) {
      for (const BusyLink::User& user : link.users) users_of_group[user.group].push_back(&user);
    }
    for (std::size_t g = 0; g < groups_.size(); ++g) {
      throw_if_stopped();
      if (works_[g].steps() == 0) continue;
      groups_[g] = is_cycle(g) ? start_cycle(g) : start_pipeline(g);
      for (const BusyLink::User* user : users_of_group[g])
        places_[user] = is_cycle(g) ? Place() : place_of(*user);
    }
    follow_busy_links();
    std::vector<Timing> estimates;
    for (std::size_t g = 0; g < groups_.size(); ++g) estimates.push_back(conclude(g));
    return estimates;
  }

 private:
  struct Place {
    double before = 0;
    double after = 0;
  };
  struct GroupTime {
    Timing estimate;
    /// The rate of each flow if no link were shared.
    Bandwidth own_rate;
    double duty = 0;
    /// What the group takes beyond the time in which its links are in use.
    Duration idle;
    /// When the busiest of its links lets it end.
    Duration link_end;
  };

  [[nodiscard]] bool is_cycle(std::size_t g) const { return graph_.is_cycle(graph_.groups()[g]); }

  /// A rival with half the bytes is in the way for half the time.
  void weigh_rivals() {
    if (std::adjacent_find(works_.begin(), works_.end(), std::not_equal_to<>()) == works_.end()) return;
    for (const BusyLink& link : contention_.busy_links) {
      for (const BusyLink::User& user : link.users) {
        if (contention_.worst_link_cost[user.group] > link.cost) continue;
        double all = 0;
        double present = 0;
        for (const BusyLink::User& rival : link.users) {
          if (&rival == &user) continue;
          all += rival.weight;
          present += rival.weight * std::min(1.0, works_[rival.group].bytes().as_double() /
                                                      works_[user.group].bytes().as_double());
        }
        if (all > 0) rivalry_[user.group] = present / all;
      }
    }
  }

  [[nodiscard]] CycleTime cycle_time(std::size_t g, double sharing) const {
    const GroupWork& work = works_[g];
    assert(work.repeats == 1);
    const FlowGroup& group = graph_.groups()[g];
    const CycleTime body = time_cycle(graph_, contention_, group, work.body_size, work.body_steps, sharing);
    const CycleTime tail = time_cycle(graph_, contention_, group, work.tail_size, work.tail_steps, sharing);
    return {body.likely + tail.likely, body.mean_travel + tail.mean_travel, body.at_most + tail.at_most};
  }

  [[nodiscard]] GroupTime start_cycle(std::size_t g) const {
    const CycleTime alone = cycle_time(g, 0);
    const CycleTime shared = cycle_time(g, 1);
    float dearest = 0;
    for (FlowId flow = graph_.groups()[g].first; flow < graph_.groups()[g].end; ++flow) {
      dearest = std::max(dearest, contention_.flows[flow].alone);
    }
    const Duration lower =
        std::max(alone.mean_travel, Duration::from_us(works_[g].bytes().as_double() * dearest));
    return {.estimate = {shared.likely, lower, shared.at_most}, .own_rate = works_[g].bytes() / alone.likely};
  }

  GroupTime start_pipeline(std::size_t g) {
    const GroupWork& work = works_[g];
    const PipelineTime path = time_pipeline(graph_, contention_, graph_.groups()[g], work, reach_);
    const double step = (work.body_steps > 0 ? work.body_size : work.tail_size).as_double();
    const double steps = work.bytes().as_double() / step;
    const auto between_repeats = [&](double rendezvous) {
      return (work.pause + Duration::from_us(rendezvous)) * (work.repeats - 1);
    };
    const double streaming =
        (steps - 1) * std::max<double>(path.own_period, step * contention_.worst_link_cost[g]);
    // The first step can meet only later steps of its rivals, and the last only earlier ones. So each finds a
    // rival on a link half as often as a step in the middle does.
    const double duty =
        0.5 * streaming / (streaming + between_repeats(0).us() + path.fill.lockstep + path.left_out.lockstep);

    const Duration idle = between_repeats(path.rendezvous.at(duty));
    const double all_shared = path.fill.shared + static_cast<double>(work.steps() - 1) * path.longest_period;
    const Timing estimate{
        .time = Duration::from_us(std::lerp(path.total.alone, path.total.at(duty), rivalry_[g])) + idle,
        .lower = Duration::from_us(path.total.alone),
        .upper = Duration::from_us(all_shared) + between_repeats(path.longest_rendezvous)};
    // Pauses that do not stop all flows at once only slow each flow down.
    const bool stops = path.stops;
    const Duration sending = Duration::from_us((steps - 1) * path.own_period + path.longest_step);
    const Duration busy =
        steps > 1 ? sending + (stops ? Duration() : between_repeats(path.rendezvous.alone)) : Duration();
    const Timing left_out{Duration::from_us(path.left_out.at(duty)), Duration::from_us(path.left_out.alone),
                          Duration::from_us(path.left_out.shared)};
    return {.estimate = estimate + left_out,
            .own_rate = work.bytes() / busy,
            .duty = duty,
            .idle = (stops ? idle : Duration()) + left_out.time};
  }

  /// Of the user's flow that lies on the longest path. `reach_` must be its group's.
  [[nodiscard]] Place place_of(const BusyLink::User& user) const {
    const double duty = groups_[user.group].duty;
    Place place;
    for (const FlowId flow : user.flows) {
      const Reach& reach = reach_[flow - graph_.groups()[user.group].first];
      const Place here{reach.before.at(duty), reach.after.at(duty)};
      if (here.before + here.after >= place.before + place.after) place = here;
    }
    return place;
  }

  /// The users of each busy link come and go as their places in the pipelines dictate. Each is one transfer
  /// of all its bytes over that link alone.
  void follow_busy_links() {
    FlowGraph links;
    TaskGraph tasks;
    // Per task, the group that ends so much later, if the link decides that.
    std::vector<std::pair<GroupId, Duration>> rests;
    for (const BusyLink& link : contention_.busy_links) {
      const LinkId id = links.add_link(link.capacity);
      for (const BusyLink::User& user : link.users) {
        const GroupWork& work = works_[user.group];
        if (work.steps() == 0) continue;
        const GroupTime& group = groups_[user.group];
        const auto [before, after] = places_.at(&user);
        // A group that a busier link holds back leaves room here, and gets its own time from that link.
        const double elsewhere = contention_.worst_link_cost[user.group];
        const bool held_back = elsewhere > link.cost * 1.001;
        const Bandwidth cap =
            held_back ? std::min(group.own_rate, Bytes(1) / Duration::from_us(elsewhere)) : group.own_rate;
        const LinkUse use{id, static_cast<float>(user.weight)};
        links.add_flow(links.add_route({&use, 1}, links.add_pace({.cap = cap})));
        tasks.add(links.close_group(),
                  {.body_steps = 1, .body_size = work.bytes(), .delay = Duration::from_us(before)});
        rests.emplace_back(held_back ? kNone : user.group, Duration::from_us(after) + group.idle);
      }
    }
    MaxMinRates rates(links);
    const std::vector<TaskSpan> spans = run_tasks(links, tasks, rates);
    for (std::size_t task = 0; task < spans.size(); ++task) {
      const auto [group, rest] = rests[task];
      if (group != kNone) groups_[group].link_end = std::max(groups_[group].link_end, spans[task].end + rest);
    }
  }

  [[nodiscard]] Timing conclude(std::size_t g) const {
    if (works_[g].steps() == 0) return Timing::exactly(works_[g].delay);
    Timing estimate = groups_[g].estimate;
    if (is_cycle(g)) {
      const Duration all_at_once =
          Duration::from_us(works_[g].bytes().as_double() * contention_.worst_link_cost[g]);
      const double sharing = groups_[g].link_end / all_at_once;
      if (sharing < 0.999) estimate.time = cycle_time(g, sharing).likely;
      const Closings closings = time_closings(graph_, graph_.groups()[g], works_[g]);
      estimate.time = std::max(std::max(estimate.time, groups_[g].link_end) +
                                   closings.between * works_[g].closing_together + closings.last,
                               closings.busy);
      estimate.lower = std::max(estimate.lower, closings.busy);
      estimate.upper += closings.between + closings.last;
    }
    estimate.time = std::max(estimate.time, groups_[g].link_end);
    estimate.upper = std::max({estimate.upper, estimate.lower, estimate.time});
    estimate.time = std::max(estimate.time, estimate.lower);
    return estimate + Timing::exactly(works_[g].delay);
  }

  const FlowGraph& graph_;
  const Contention& contention_;
  const GraphWork& works_;
  std::vector<Reach> reach_;
  std::unordered_map<const BusyLink::User*, Place> places_;
  std::vector<GroupTime> groups_;
  std::vector<double> rivalry_;
};

}  // namespace

std::vector<Timing> Estimator::estimate(const GraphWork& works) const {
  std::vector<Timing> timings = Estimation(graph_, contention_, works).run();
  for (std::size_t g = 0; g < works.size(); ++g) {
    if (const GroupId before = graph_.groups()[g].follows; before != kNone)
      timings[g] = timings[g] + timings[before];
  }
  return timings;
}

std::vector<Timing> Estimator::estimate(const GraphWork& works, std::span<const GroupId> first_groups) const {
  const std::vector<Timing> estimates = estimate(works);
  std::vector<Timing> timings;
  for (std::size_t range = 0; range + 1 < first_groups.size(); ++range) {
    const GroupId first = first_groups[range];
    const GroupId end = first_groups[range + 1];
    Timing& timing = timings.emplace_back(Timing::exactly(link_bound(works, first, end)));
    for (GroupId g = first; g < end; ++g) timing = latest(timing, estimates[g]);
  }
  return timings;
}

Duration Estimator::link_bound(const GraphWork& works, GroupId first_group, GroupId end_group) const {
  Duration bound;
  for (const BusyLink& link : contention_.busy_links) {
    Duration needed;
    for (const BusyLink::User& user : link.users) {
      if (user.group < first_group || user.group >= end_group) continue;
      needed += works[user.group].bytes() / link.capacity * user.weight;
    }
    bound = std::max(bound, needed);
  }
  // No group of a range begins before its first.
  return first_group < end_group ? works[first_group].delay + bound : bound;
}

}  // namespace collsim::detail::sim
