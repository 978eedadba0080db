#include "workloads/trace/trace_graph.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

/// Older traces have whole microseconds.
constexpr Duration kTraceResolution = Duration::from_us(1);

using TraceActivity = ProfilerTrace::Activity;

std::ptrdiff_t count_between(const std::vector<Duration>& times, Duration after, Duration until) {
  return std::ranges::upper_bound(times, until) - std::ranges::upper_bound(times, after);
}

/// For how long the GPU has computed, up to any time that has passed.
class ComputeClock {
 public:
  void add(Duration start, Duration end) {
    if (!spells_.empty() && start <= spells_.back().end) {
      spells_.back().end = std::max(spells_.back().end, end);
    } else {
      spells_.push_back({start, end, busy_until(start)});
    }
  }
  [[nodiscard]] Duration idle_between(Duration from, Duration to) const {
    return std::max(to - from - (busy_until(to) - busy_until(from)), Duration());
  }

 private:
  struct Spell {
    Duration start;
    Duration end;
    Duration busy_before;
  };
  [[nodiscard]] Duration busy_until(Duration time) const {
    auto spell = std::ranges::upper_bound(spells_, time, {}, &Spell::start);
    if (spell == spells_.begin()) return {};
    --spell;
    return spell->busy_before + std::min(time, spell->end) - spell->start;
  }

  std::deque<Spell> spells_;
};

class TraceGraphBuilder {
 public:
  TraceGraphBuilder(const ProfilerTrace& trace, const std::vector<int>& ops)
      : trace_(trace), ops_(ops), streams_(trace.streams.size() + 1) {
    for (const std::int64_t number : trace.streams)
      graph_.streams.push_back({fmt::format("stream {}", number)});
    graph_.streams.push_back({"begin and end"});
    for (Stream& stream : streams_) stream.waited_for.assign(streams_.size(), -1);
  }

  StepGraph build() && {
    const auto marks = static_cast<int>(trace_.streams.size());
    append({trace_.begin, trace_.begin, trace_.begin, marks}, {});
    for (const TraceActivity& activity : trace_.activities) {
      throw_if_stopped();
      append(activity, awaited_by(activity));
    }
    // The next step cannot begin before every stream is done.
    const TraceActivity end{trace_.end, trace_.end, trace_.begin, marks};
    append(end, finished_before({.start = trace_.end, .launch = trace_.end, .stream = marks}));
    return std::move(graph_);
  }

 private:
  struct Recorded {
    Duration launch;
    Duration end;
  };
  struct Stream {
    /// Both times rise.
    std::deque<Recorded> tasks;
    /// Per other stream, the last task that this one has waited for.
    std::vector<int> waited_for;
  };

  [[nodiscard]] const Recorded& recorded(TaskRef ref) const { return streams_[ref.stream].tasks[ref.index]; }
  [[nodiscard]] bool is_call(TaskRef ref) const { return graph_.task(ref).kind == Task::Kind::Call; }
  [[nodiscard]] TaskRef last_of(int stream) const {
    return {stream, static_cast<int>(streams_[stream].tasks.size()) - 1};
  }

  /// Of each other stream, the last task that `activity` can have waited for, and its own stream has not.
  [[nodiscard]] std::vector<TaskRef> finished_before(const TraceActivity& activity) const {
    const auto in_time = [&](const Recorded& task) {
      return task.launch <= activity.launch && task.end < activity.start + kTraceResolution;
    };
    std::vector<TaskRef> found;
    for (int stream = 0; stream < std::ssize(streams_); ++stream) {
      const auto& tasks = streams_[stream].tasks;
      const auto first = tasks.begin() + streams_[activity.stream].waited_for[stream] + 1;
      if (stream == activity.stream || first == tasks.end() || !in_time(*first)) continue;
      found.push_back(
          {stream, static_cast<int>(std::partition_point(first, tasks.end(), in_time) - tasks.begin()) - 1});
    }
    std::ranges::sort(found, std::greater(), [&](TaskRef ref) { return recorded(ref).launch; });
    return found;
  }

  /// A collective waits for the compute that was queued before it. Compute waits for one task per
  /// cudaStreamWaitEvent, the latest first, and for all after the host has synchronized. Either also waited
  /// for compute that ended while its stream was idle, and for a call whose end alone explains its start.
  [[nodiscard]] std::vector<TaskRef> awaited_by(const TraceActivity& activity) const {
    std::vector<TaskRef> finished = finished_before(activity);
    const TaskRef previous = last_of(activity.stream);
    const Recorded before = previous.exists() ? recorded(previous) : Recorded{trace_.begin, trace_.begin};
    const bool computes = activity.call == TraceActivity::kCompute;
    if (computes && count_between(trace_.host_waits, before.launch, activity.launch) > 0) return finished;

    std::ptrdiff_t waits = computes ? count_between(trace_.stream_waits, before.launch, activity.launch) : 1;
    std::vector<TaskRef> awaited;
    for (const TaskRef task : finished) {
      const bool announced = (computes || !is_call(task)) && waits-- > 0;
      const Duration end = recorded(task).end;
      const auto ends_no_sooner = [&](TaskRef other) { return recorded(other).end >= end; };
      const bool ended_last = end > before.end && std::ranges::count_if(finished, ends_no_sooner) == 1;
      const bool stood_ready = trace_.stream_waits.empty() || activity.launch <= end;
      const bool held_up = is_call(task) ? ended_last && stood_ready : end >= before.end;
      if (announced || held_up) awaited.push_back(task);
    }
    return awaited;
  }

  /// What `activity` keeps of its distance from a task that was not the last that it waited for: the time in
  /// which the GPU had nothing to compute, since the host had not queued it yet. That time hides no
  /// collective, because the profiler itself slows the host.
  [[nodiscard]] Duration time_of_host(TaskRef task, const TraceActivity& activity) const {
    const Duration end = recorded(task).end;
    if (trace_.stream_waits.empty() || activity.launch <= end) return {};
    const bool calls_in_turn = is_call(task) && activity.call != TraceActivity::kCompute;
    // A host that has synchronized was itself waiting.
    if (calls_in_turn || count_between(trace_.host_waits, end, activity.launch) > 0) return {};
    return clock_.idle_between(end, activity.launch);
  }

  void append(TraceActivity activity, std::vector<TaskRef> awaited) {
    Stream& stream = streams_[activity.stream];
    for (const TaskRef task : awaited) stream.waited_for[task.stream] = task.index;
    const TaskRef previous = last_of(activity.stream);
    if (previous.exists()) {
      awaited.push_back(previous);
      activity.launch = std::max(activity.launch, recorded(previous).launch);
    }
    Duration last_end = trace_.begin;
    for (const TaskRef task : awaited) last_end = std::max(last_end, recorded(task).end);
    activity.start = std::max(activity.start, last_end);
    activity.end = std::max(activity.end, activity.start);

    const int op = activity.call == TraceActivity::kCompute ? Task::kNone : ops_[activity.call];
    const TaskRef added =
        graph_.add(activity.stream, {.kind = op == Task::kNone ? Task::Kind::Kernel : Task::Kind::Call,
                                     .op = op,
                                     .time = activity.end - activity.start,
                                     .bound = activity.bound});
    for (const TaskRef task : awaited) {
      const Duration lag =
          recorded(task).end == last_end ? activity.start - last_end : time_of_host(task, activity);
      if (task.stream != activity.stream || lag > Duration()) graph_.add_wait(added, task, lag);
    }
    stream.tasks.push_back({activity.launch, activity.end});
    if (op == Task::kNone) clock_.add(activity.start, activity.end);
  }

  const ProfilerTrace& trace_;
  const std::vector<int>& ops_;
  StepGraph graph_;
  std::vector<Stream> streams_;
  ComputeClock clock_;
};

}  // namespace

StepGraph trace_graph(const ProfilerTrace& trace, const std::vector<int>& ops) {
  return TraceGraphBuilder(trace, ops).build();
}

}  // namespace collsim::detail
