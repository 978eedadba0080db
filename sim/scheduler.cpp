#include "sim/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <utility>

#include "core/parallel.hpp"
#include "sim/event_queue.hpp"
#include "sim/step_tracker.hpp"

namespace collsim::detail::sim {
namespace {

/// Each flow and each task has at most one event ahead: its start or its end. Times are microseconds.
class Scheduler {
 public:
  Scheduler(const FlowGraph& graph, const TaskGraph& tasks, RateModel& rates, const Observer& observer)
      : tasks_(tasks),
        rates_(rates),
        observer_(observer),
        // Whoever watches the steps wants all of them, in the order of time.
        steps_(graph, observer.rate || observer.transfer ? nullptr : &rates, observer.progress),
        events_(graph.flow_count() + static_cast<EventId>(tasks.tasks.size())),
        transfers_(graph.flow_count()),
        groups_(graph.groups().size()),
        gpus_(tasks.gpus.size()),
        states_(tasks.tasks.size()),
        next_successors_(tasks.precedences.size()),
        spans_(tasks.tasks.size()) {
    for (auto index = static_cast<std::int32_t>(tasks.precedences.size()); index-- > 0;) {
      const Precedence& precedence = tasks.precedences[index];
      ++states_[precedence.task].awaited;
      next_successors_[index] = std::exchange(states_[precedence.predecessor].first_successor, index);
    }
  }

  std::vector<TaskSpan> run() && {
    for (TaskId task = 0; task < std::ssize(states_); ++task) {
      if (states_[task].awaited == 0) try_begin(task);
    }
    give_turns();
    for (std::uint64_t instant = 0; !events_.empty(); ++instant) {
      if (instant % 1024 == 0) throw_if_stopped();
      now_ = events_.next_time();
      // Events that differ only by rounding share one solve.
      const double horizon = now_ * (1 + 1e-12) + 1e-9;
      while (!events_.empty() && events_.next_time() <= horizon) {
        if (!handle(events_.pop())) return {};
        if (events_.empty() || events_.next_time() > horizon) give_turns();
      }
      for (const FlowId flow : rates_.solve()) retime(flow);
    }
    return std::move(spans_);
  }

 private:
  struct Transfer {
    double started = 0;
    double end = 0;
    double rate = 0;
    bool sending = false;
  };
  struct TaskState {
    std::int32_t awaited = 0;
    /// The precedences that name it as the predecessor form a list through `next_successors_`.
    std::int32_t first_successor = kNone;
    /// The precedence that gave its span's cause.
    std::int32_t latest = kNone;
    bool begun = false;
  };
  struct GroupState {
    TaskId running = kNone;
    std::vector<TaskId> waiting;
  };
  struct GpuState {
    int held_blocks = 0;
    /// The rate of the tasks in `computing`, against that on an idle GPU.
    double share = 1;
    std::vector<TaskId> computing;
    std::vector<TaskId> waiting;
    /// Of a pool whose tasks take turns.
    std::priority_queue<TaskId, std::vector<TaskId>, std::greater<>> ready;
    TaskId last_turn = kNone;
  };

  [[nodiscard]] Duration now() const { return Duration::from_us(now_); }
  [[nodiscard]] EventId event_of(TaskId task) const { return static_cast<EventId>(transfers_.size() + task); }

  /// False if the observer has seen enough.
  bool handle(EventId event) {
    if (event >= transfers_.size()) {
      const auto task = static_cast<TaskId>(event - transfers_.size());
      states_[task].begun ? end(task) : try_begin(task);
      return true;
    }
    if (transfers_[event].sending) return finish_step(event);
    transfers_[event] = {.started = now_, .sending = true};
    rates_.start(event);
    return true;
  }

  void try_begin(TaskId id) {
    const Task& task = tasks_.tasks[id];
    if (task.group != kNone && groups_[task.group].running != kNone)
      return groups_[task.group].waiting.push_back(id);
    if (task.blocks > 0) {
      GpuState& gpu = gpus_[task.gpu];
      if (tasks_.gpus[task.gpu].in_turns && gpu.last_turn != id) {
        gpu.ready.push(id);
        return turns_due_.push_back(task.gpu);
      }
      // A task that is larger than its GPU runs alone on it.
      if (gpu.held_blocks > 0 && gpu.held_blocks + task.blocks > tasks_.gpus[task.gpu].blocks)
        return gpu.waiting.push_back(id);
      hold_blocks(task.gpu, task.blocks);
    }
    states_[id].begun = true;
    spans_[id].start = now();
    if (task.group != kNone) {
      groups_[task.group].running = id;
      const GroupWork one_step{.body_steps = 1, .body_size = task.bytes};
      steps_.begin(task.group, task.work == kNone ? one_step : tasks_.works[task.work], now_);
      queue_steps();
    } else if (task.gpu != kNone && task.blocks == 0) {
      gpus_[task.gpu].computing.push_back(id);
      end_at(id, now() + task.time / gpus_[task.gpu].share);
    } else {
      end_at(id, now() + task.time);
    }
  }

  /// This comes last in an instant, so that what a task's end has made ready can be next.
  void give_turns() {
    for (const GpuId id : std::exchange(turns_due_, {})) {
      GpuState& gpu = gpus_[id];
      if (gpu.held_blocks > 0 || gpu.ready.empty()) continue;
      const TaskId next = gpu.ready.top();
      gpu.ready.pop();
      const TaskId last = std::exchange(gpu.last_turn, next);
      if (last != kNone && spans_[last].end > spans_[next].start) spans_[next].cause = last;
      try_begin(next);
    }
  }

  void end_at(TaskId task, Duration time) {
    spans_[task].end = time;
    events_.set(event_of(task), time.us());
  }

  void end(TaskId id) {
    const Task& task = tasks_.tasks[id];
    if (task.group != kNone) groups_[task.group].running = kNone;
    if (task.gpu != kNone) {
      std::erase(gpus_[task.gpu].computing, id);
      hold_blocks(task.gpu, -task.blocks);
      retry(gpus_[task.gpu].waiting, id);
      if (tasks_.gpus[task.gpu].in_turns) turns_due_.push_back(task.gpu);
    }
    if (task.group != kNone) retry(groups_[task.group].waiting, id);
    for (std::int32_t index = states_[id].first_successor; index != kNone; index = next_successors_[index]) {
      const Precedence& precedence = tasks_.precedences[index];
      TaskSpan& span = spans_[precedence.task];
      std::int32_t& latest = states_[precedence.task].latest;
      const Duration ready = spans_[id].end + precedence.lag;
      if (latest == kNone || ready > span.start || (ready == span.start && index < latest)) {
        span = {.start = ready, .cause = id};
        latest = index;
      }
      if (--states_[precedence.task].awaited == 0) events_.set(event_of(precedence.task), span.start.us());
    }
  }

  void retry(std::vector<TaskId>& waiting, TaskId ended) {
    for (const TaskId task : std::exchange(waiting, {})) {
      spans_[task].cause = ended;
      try_begin(task);
    }
  }

  void hold_blocks(GpuId id, int blocks) {
    GpuState& gpu = gpus_[id];
    const BlockPool& pool = tasks_.gpus[id];
    gpu.held_blocks += blocks;
    const double share = std::max(1 - 1.0 * gpu.held_blocks / pool.blocks, pool.least_share);
    const double stretch = std::exchange(gpu.share, share) / share;
    if (stretch == 1) return;
    for (const TaskId task : gpu.computing) end_at(task, now() + (spans_[task].end - now()) * stretch);
  }

  void queue_steps() {
    for (const auto& [flow, time] : steps_.starts()) events_.set(flow, std::max(time, now_));
    for (const auto& [group, time] : steps_.ends()) end_at(groups_[group].running, Duration::from_us(time));
    steps_.forget_news();
  }

  bool finish_step(FlowId flow) {
    if (observer_.rate) observer_.rate(flow, now(), Bandwidth());
    if (observer_.transfer && !observer_.transfer(flow, Duration::from_us(transfers_[flow].started), now(),
                                                  Bytes(std::llround(steps_.size(flow))))) {
      return false;
    }
    transfers_[flow].sending = false;
    rates_.stop(flow);
    steps_.finish(flow, now_);
    queue_steps();
    return true;
  }

  void retime(FlowId flow) {
    Transfer& transfer = transfers_[flow];
    const double rate = rates_.rate(flow);
    if (std::abs(rate - transfer.rate) <= rate * 1e-13) return;
    const double left = transfer.rate > 0 ? (transfer.end - now_) * transfer.rate : steps_.size(flow);
    transfer.rate = rate;
    transfer.end = now_ + left / rate;
    events_.set(flow, transfer.end);
    if (observer_.rate) observer_.rate(flow, now(), Bandwidth::from_gbytes(rate / 1e3));
  }

  const TaskGraph& tasks_;
  RateModel& rates_;
  const Observer& observer_;
  StepTracker steps_;
  EventQueue events_;
  std::vector<Transfer> transfers_;
  std::vector<GroupState> groups_;
  std::vector<GpuState> gpus_;
  std::vector<GpuId> turns_due_;
  std::vector<TaskState> states_;
  std::vector<std::int32_t> next_successors_;
  std::vector<TaskSpan> spans_;
  double now_ = 0;
};

}  // namespace

std::vector<TaskSpan> run_tasks(const FlowGraph& graph, const TaskGraph& tasks, RateModel& rates,
                                const Observer& observer) {
  return Scheduler(graph, tasks, rates, observer).run();
}

}  // namespace collsim::detail::sim
