// Time passes in ticks, in each of which a small share of the flows ends. The links' bytes of a tick are
// divided max-min fairly, and a flow asks for no more than it has left, so what it leaves goes to the others
// in the same tick. A flow's weight is the time for which it sends, over the tick's length. That is above 1
// if it began during the tick before, too late for that solve. Where events are rare, a tick lasts until the
// next, at the exact rates.
#include "sim/shortcuts/fluid.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <limits>
#include <queue>
#include <utility>

#include "core/parallel.hpp"
#include "sim/rates/max_min.hpp"

namespace collsim::detail::sim {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

/// A transfer that has its links to itself. Only between `head` and `tail` does it load them.
struct LoneTransfer {
  Duration head;
  Duration sending;
  Duration tail;
  /// The last flow that has links. Its first step begins `sending`, and its last step ends it.
  FlowId main = 0;
  Duration first_step;
  Duration last_step;
  /// The least time between those two steps, however long the first has taken.
  Duration between;
  /// The bytes of the first and of the last step.
  Bytes first;
  Bytes last;
};

/// The longest chain of waits follows the first step to some flow, stays there, and goes on with the last
/// step.
LoneTransfer lone_transfer(const FlowGraph& graph, std::span<const double> lone_rates, const FlowGroup& group,
                           const GroupWork& work) {
  if (work.steps() == 0) return {};
  const auto rate_of = [&](FlowId flow) { return Bandwidth::from_gbytes(lone_rates[flow] / 1e3); };
  const Bytes first = work.body_steps > 0 ? work.body_size : work.tail_size;
  const Bytes last = work.tail_steps > 0 ? work.tail_size : work.body_size;
  const auto later = static_cast<double>(work.steps() - 1);
  LoneTransfer lone{.main = group.first, .first = first, .last = last};
  // When the flow at hand begins its first step, and when it could begin and end its last.
  Duration begin;
  Duration last_begin;
  Duration end;
  Duration loaded_until;
  Duration slowest;
  // Of the buffer that holds the last step back longest: the turns of its slots, and the steps after those.
  Duration round_trips;
  double beyond_trips = 0;
  Bandwidth rate = rate_of(group.first);
  for (FlowId flow = group.first; flow < group.end; ++flow) {
    const Pace& pace = graph.pace(flow);
    const Duration period = std::max(first / rate + pace.gap, pace.turn(first));
    Duration dwell = period * later;
    slowest = std::max(slowest, period);
    const Bandwidth next_rate = flow + 1 < group.end ? rate_of(flow + 1) : rate;
    if (flow + 1 < group.end) {
      const int window = graph.waits(flow + 1).front().window;
      const Duration both =
          pace.cut_through ? first / std::min(rate, next_rate) : first / rate + first / next_rate;
      const Duration trip = both + pace.latency + pace.credit_latency;
      const double loops = std::floor(later / window);
      dwell += std::max(trip - period * window, Duration()) * loops;
      if (trip * loops > round_trips) {
        round_trips = trip * loops;
        beyond_trips = later - loops * window;
      }
    }
    last_begin = std::max(last_begin, begin + dwell);
    end = std::max(end, last_begin + last / rate);
    if (!graph.links(flow).empty()) {
      lone.head = begin;
      lone.main = flow;
      lone.first_step = later > 0 ? first / rate : Duration();
      lone.last_step = last / rate;
      loaded_until = end;
    }
    // The last flow has no consumer that could start early.
    begin += pace.latency + (pace.cut_through && flow + 1 < group.end ? Duration() : first / rate);
    last_begin = pace.latency + (pace.cut_through ? last_begin : end);
    end += pace.latency;
    rate = next_rate;
    // What slows a later flow holds those before it back, once the buffers between them are full.
    if (flow + 1 == group.end) lone.tail = std::min(end - loaded_until, begin - lone.head);
  }
  lone.sending = end - lone.head - lone.tail;
  lone.between = std::max(slowest * (later - 1), round_trips + slowest * beyond_trips - lone.first_step);
  return lone;
}

/// Times are microseconds, and rates bytes per microsecond.
class FluidRun {
 public:
  FluidRun(const FlowGraph& graph, const TaskGraph& tasks)
      : graph_(graph),
        tasks_(tasks),
        binding_(links_that_can_bind(graph)),
        links_(binding_.capacities.size()),
        awaited_(tasks.tasks.size()),
        first_successors_(tasks.tasks.size(), kNone),
        next_successors_(tasks.precedences.size()),
        spans_(tasks.tasks.size()) {
    for (auto index = static_cast<std::int32_t>(tasks.precedences.size()); index-- > 0;) {
      const Precedence& precedence = tasks.precedences[index];
      ++awaited_[precedence.task];
      next_successors_[index] = std::exchange(first_successors_[precedence.predecessor], index);
    }
    courses_.reserve(tasks.tasks.size());
    for (const Task& task : tasks.tasks) courses_.push_back(course_of(task, awaited_[courses_.size()] == 0));
    // The work is the transfers times the ticks that each lives through, so few transfers get short ticks.
    constexpr double kFlowTicks = 1.5e6;
    // Where transfers follow each other several deep, the last tick is a small part of the run.
    const bool is_deep = 4 * std::ranges::count(awaited_, 0) < std::ssize(graph.groups());
    ending_per_tick_ =
        std::clamp(static_cast<double>(graph.groups().size()) / kFlowTicks, 0.01, is_deep ? 0.2 : 0.1);
  }

  std::vector<TaskSpan> run() && {
    for (TaskId task = 0; task < std::ssize(spans_); ++task) {
      if (awaited_[task] == 0) ready_.push_back(task);
    }
    for (begin_ready(); !senders_.empty() || !late_.empty() || !coming_.empty(); begin_ready()) {
      throw_if_stopped();
      if (senders_.empty() && late_.empty()) now_ = std::max(now_, coming_.top().clock);
      admit_until(now_);
      const auto [until_event, usual] = tick_lengths();
      const bool over_tick = until_event < usual;
      tick_ = usual;
      if (over_tick) admit_until(now_ + tick_ * (1 - kRounding));
      solve(over_tick);
      if (!over_tick) tick_ = tick_lengths().first;
      advance(over_tick);
    }
    return std::move(spans_);
  }

 private:
  static constexpr double kRounding = 1e-6;

  /// The first and the last step have nothing to wait for but their links, and those between them keep the
  /// transfer's pace. Transfers that begin the run all fill their first buffers at once, which is a phase
  /// too.
  enum Phase { Filling, First, Paced, Last };

  /// A transfer in one phase.
  struct Sender {
    /// It has `left` bytes to send from this time on.
    double clock = 0;
    double left = 0;
    double limit = 0;
    /// In the last tick, or while it lasted in that.
    double rate = 0;
    /// Of the whole transfer.
    float bytes = 0;
    TaskId task = 0;
    /// In `routes_` until it is admitted, and then in `uses_`.
    std::uint32_t first_use = 0;
    std::uint32_t end_use = 0;
    int phase = Phase::Filling;
    bool operator>(const Sender& other) const { return clock > other.clock; }
  };
  /// All that the phases of a transfer need, in one place: they come in no order that a cache could follow.
  struct Course {
    /// By phase: its bytes, the time that they take alone, and the time before it in which no link is loaded.
    std::array<float, 4> bytes{};
    std::array<float, 4> alone{};
    std::array<float, 2> lead{};
    /// The paced phase makes up for a slow first step, but takes at least this.
    float shortest = 0;
    double first_began = 0;
    float tail = 0;
    /// In `routes_`. Its main flow's links come last.
    std::uint32_t first_use = 0;
    std::uint32_t main_use = 0;
    std::uint32_t end_use = 0;
  };
  /// A sender's part in one solve. The rate at which it would end with the tick limits `most`.
  struct Claim {
    double weight = 0;
    double most = 0;
    bool open = true;
  };
  struct Link {
    /// Its mean rate in this tick, and what is not yet given away of that.
    double room = 0;
    double spare = 0;
    double weight = 0;
    double open_weight = 0;
    double demand = 0;
    /// The part of the demand that falls into the tick before.
    double overtime = 0;
    /// The rate of those that it holds back.
    double level = kEndless;
    /// The bytes that it could have carried in the tick before.
    double unused = 0;
    std::uint64_t tick = 0;
    std::uint32_t first_user = 0;
    std::uint32_t end_user = 0;
  };

  [[nodiscard]] std::span<const LinkUse> uses_of(const Sender& sender) const {
    return {uses_.data() + sender.first_use, uses_.data() + sender.end_use};
  }

  void end_task(TaskId task, double time) {
    spans_[task].end = Duration::from_us(time);
    for (std::int32_t index = first_successors_[task]; index != kNone; index = next_successors_[index]) {
      const Precedence& precedence = tasks_.precedences[index];
      TaskSpan& span = spans_[precedence.task];
      const Duration ready = spans_[task].end + precedence.lag;
      if (span.cause == kNone || ready > span.start) span = {.start = ready, .cause = task};
      if (--awaited_[precedence.task] == 0) ready_.push_back(precedence.task);
    }
  }

  void begin_ready() {
    while (!ready_.empty()) {
      const TaskId id = ready_.back();
      ready_.pop_back();
      if (tasks_.tasks[id].group == kNone) {
        end_task(id, (spans_[id].start + tasks_.tasks[id].time).us());
      } else {
        begin_phase(id, Phase::Filling, spans_[id].start.us());
      }
    }
  }

  Course course_of(const Task& task, bool begins_run) {
    assert(task.gpu == kNone);
    if (task.group == kNone) return {};
    const FlowGroup& group = graph_.groups()[task.group];
    const GroupWork& work = tasks_.works[task.work];
    const LoneTransfer lone = lone_transfer(graph_, binding_.limits, group, work);
    const auto used = [this] { return static_cast<std::uint32_t>(routes_.size()); };
    Course course{.first_use = used(), .main_use = used()};
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      if (flow == lone.main) course.main_use = used();
      for (const LinkUse use : graph_.links(flow)) {
        if (binding_.kept[use.link] != BindingLinks::kDropped)
          routes_.push_back({binding_.kept[use.link], use.weight});
      }
    }
    course.end_use = used();
    const Bytes filled = begins_run && course.main_use > course.first_use ? lone.first : Bytes();
    const Bytes first = work.steps() > 1 ? lone.first : Bytes();
    const auto us = [](Duration time) { return static_cast<float>(time.us()); };
    const auto count = [](Bytes bytes) { return static_cast<float>(bytes.count()); };
    const Duration filling = Duration::from_us(filled.as_double() / binding_.limits[group.first]);
    course.bytes = {count(filled), count(first), count(work.bytes() - first - lone.last), count(lone.last)};
    course.alone = {us(filling), us(lone.first_step), us(lone.sending - lone.last_step), us(lone.last_step)};
    course.shortest = us(std::min(lone.between, lone.sending - lone.first_step - lone.last_step));
    course.lead = {us(work.delay), us(lone.head - filling)};
    course.tail = us(lone.tail);
    return course;
  }

  /// Passes over the phases that load no link.
  void begin_phase(TaskId task, int phase, double time) {
    Course& course = courses_[task];
    for (; phase <= Phase::Last; time += course.alone.at(phase++)) {
      if (phase <= Phase::First) time += course.lead.at(phase);
      if (phase == Phase::First) course.first_began = time;
      if (phase == Phase::Paced) {
        float& alone = course.alone[Phase::Paced];
        alone = std::max(alone - static_cast<float>(time - course.first_began), course.shortest);
      }
      const bool before_main = phase == Phase::Filling || phase == Phase::Paced;
      const std::uint32_t first = before_main ? course.first_use : course.main_use;
      const std::uint32_t end = phase == Phase::Filling ? course.main_use : course.end_use;
      const double bytes = course.bytes.at(phase);
      if (bytes == 0 || first == end) continue;
      const float whole = course.bytes[Phase::First] + course.bytes[Phase::Paced] + course.bytes[Phase::Last];
      const Sender sender{time, bytes, bytes / course.alone.at(phase), 0, whole, task, first, end, phase};
      return time <= now_ ? late_.push_back(sender) : coming_.push(sender);
    }
    end_task(task, time + course.tail);
  }

  void admit_until(double time) {
    for (; !coming_.empty() && coming_.top().clock <= time; coming_.pop()) late_.push_back(coming_.top());
    for (Sender sender : late_) {
      uses_.insert(uses_.end(), routes_.begin() + sender.first_use, routes_.begin() + sender.end_use);
      move_uses(sender, static_cast<std::uint32_t>(uses_.size()));
      sender.rate = rate_at_levels(sender);
      senders_.push_back(sender);
    }
    late_.clear();
  }

  static void move_uses(Sender& sender, std::uint32_t end) {
    sender.first_use += end - sender.end_use;
    sender.end_use = end;
  }

  [[nodiscard]] double rate_at_levels(const Sender& sender) const {
    double rate = sender.limit;
    for (const LinkUse use : uses_of(sender)) {
      if (links_[use.link].tick == ticks_) rate = std::min(rate, links_[use.link].level);
    }
    return rate;
  }

  /// Until the next start or end, and until the usual share of the senders has ended.
  [[nodiscard]] std::pair<double, double> tick_lengths() const {
    double first_event = coming_.empty() ? kEndless : coming_.top().clock;
    double endings = 0;
    for (const Sender& sender : senders_) {
      first_event = std::min(first_event, sender.clock + sender.left / sender.rate);
      endings += sender.rate / sender.bytes;
    }
    return {std::max(first_event - now_, 0.0),
            std::max(ending_per_tick_ * static_cast<double>(senders_.size()) / endings, now_ * kRounding)};
  }

  /// The rates of this instant, or else the mean rates over the tick.
  void solve(bool over_tick) {
    ++ticks_;
    claims_.clear();
    for (const Sender& sender : senders_) {
      const double time = now_ + tick_ - sender.clock;
      claims_.push_back(over_tick ? Claim{time / tick_, std::min(sender.limit, sender.left / time)}
                                  : Claim{1, sender.limit});
    }
    weigh_links();
    fill();
    for (std::uint32_t index = 0; index < senders_.size(); ++index) {
      if (claims_[index].open) fix(index, claims_[index].most);
      senders_[index].rate = rate_at_levels(senders_[index]);
    }
  }

  /// Lists the links that are in use with their users, and queues those that are asked for more than they
  /// have.
  void weigh_links() {
    used_.clear();
    for (std::uint32_t index = 0; index < senders_.size(); ++index) {
      const Claim& claim = claims_[index];
      for (const LinkUse use : uses_of(senders_[index])) {
        Link& link = links_[use.link];
        if (link.tick != ticks_) {
          const double capacity = binding_.capacities[use.link];
          link = {.spare = capacity,
                  .unused = link.tick + 1 == ticks_ ? link.unused : capacity * tick_,
                  .tick = ticks_};
          used_.push_back(use.link);
        }
        link.weight += claim.weight * use.weight;
        link.demand += claim.weight * use.weight * claim.most;
        link.overtime += std::max(claim.weight - 1 - kRounding, 0.0) * use.weight * claim.most;
        ++link.end_user;
      }
    }
    std::uint32_t users = 0;
    for (const LinkId id : used_) {
      Link& link = links_[id];
      if (link.overtime > 0) link.spare += std::min(link.overtime, link.unused / tick_);
      link.room = link.spare;
      link.open_weight = link.weight;
      link.first_user = users;
      users += std::exchange(link.end_user, users);
      if (overfills(link.demand, link.spare)) lowest_.emplace(link.spare / link.open_weight, id);
    }
    users_.resize(users);
    for (std::uint32_t index = 0; index < senders_.size(); ++index) {
      for (const LinkUse use : uses_of(senders_[index])) users_[links_[use.link].end_user++] = index;
    }
  }

  void fix(std::uint32_t index, double rate) {
    Claim& claim = claims_[index];
    claim.most = rate;
    claim.open = false;
    for (const LinkUse use : uses_of(senders_[index])) {
      links_[use.link].spare -= rate * claim.weight * use.weight;
      links_[use.link].open_weight -= claim.weight * use.weight;
    }
  }

  /// Fixes the users of the link with the lowest level, again and again. Levels only rise, so the queue may
  /// hold old ones.
  void fill() {
    while (!lowest_.empty()) {
      const auto [known, id] = lowest_.top();
      lowest_.pop();
      Link& link = links_[id];
      const std::span users(users_.data() + link.first_user, users_.data() + link.end_user);
      const auto level = [&] {
        return link.open_weight > kRounding * kRounding ? link.spare / link.open_weight : kEndless;
      };
      const double before = level();
      const double others = lowest_.empty() ? kEndless : lowest_.top().first;
      if (before <= others) {
        for (const std::uint32_t user : users) {
          if (claims_[user].open && claims_[user].most <= before) fix(user, claims_[user].most);
        }
      }
      if (level() == kEndless) continue;
      if (before > others || level() > before) {
        lowest_.emplace(level(), id);
        continue;
      }
      link.level = std::max(before, known);
      for (const std::uint32_t user : users) {
        if (claims_[user].open) fix(user, link.level);
      }
    }
  }

  /// A link that can serve all its users within the tick has no level, but they still take turns on it.
  [[nodiscard]] double last_stretch(const Sender& sender) const {
    double time = sender.left / sender.rate;
    for (const LinkUse use : uses_of(sender)) {
      const Link& link = links_[use.link];
      if (link.level < kEndless) continue;
      const double busy = std::min(sender.left * link.weight, (link.room - link.spare) * tick_) / link.room;
      time = std::max(time, std::min(busy, now_ - sender.clock));
    }
    return time;
  }

  void advance(bool over_tick) {
    now_ += tick_;
    std::size_t kept = 0;
    std::uint32_t kept_uses = 0;
    for (Sender sender : senders_) {
      if (sender.left / sender.rate <= (now_ - sender.clock) * (1 + kRounding) + kRounding) {
        begin_phase(sender.task, sender.phase + 1,
                    sender.clock + (over_tick ? last_stretch(sender) : sender.left / sender.rate));
        continue;
      }
      sender.left -= sender.rate * (now_ - sender.clock);
      sender.clock = now_;
      for (const LinkUse use : uses_of(sender)) uses_[kept_uses++] = use;
      move_uses(sender, kept_uses);
      senders_[kept++] = sender;
    }
    senders_.resize(kept);
    uses_.resize(kept_uses);
    for (const LinkId id : used_)
      links_[id].unused = std::clamp(links_[id].spare, 0.0, binding_.capacities[id]) * tick_;
  }

  const FlowGraph& graph_;
  const TaskGraph& tasks_;
  BindingLinks binding_;
  std::vector<Link> links_;
  std::vector<std::int32_t> awaited_;
  /// The precedences that name a task as the predecessor form a list.
  std::vector<std::int32_t> first_successors_;
  std::vector<std::int32_t> next_successors_;
  std::vector<TaskSpan> spans_;
  std::vector<Course> courses_;
  std::vector<LinkUse> routes_;
  double ending_per_tick_ = 0;

  std::vector<TaskId> ready_;
  std::priority_queue<Sender, std::vector<Sender>, std::greater<>> coming_;
  /// They began before now.
  std::vector<Sender> late_;
  std::vector<Sender> senders_;
  std::vector<LinkUse> uses_;
  double now_ = 0;
  double tick_ = 0;
  std::uint64_t ticks_ = 1;

  /// Of the present tick.
  std::vector<Claim> claims_;
  std::vector<LinkId> used_;
  std::vector<std::uint32_t> users_;
  std::priority_queue<std::pair<double, LinkId>, std::vector<std::pair<double, LinkId>>, std::greater<>>
      lowest_;
};

}  // namespace

std::vector<TaskSpan> run_as_fluid(const FlowGraph& graph, const TaskGraph& tasks) {
  return FluidRun(graph, tasks).run();
}

}  // namespace collsim::detail::sim
