#include "analysis/step/graph.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "core/parallel.hpp"
#include "sim/replay/event_queue.hpp"

namespace collsim::detail {
namespace {

class GraphRunner {
 public:
  GraphRunner(const StepGraph& graph, const CallCosts& costs)
      : graph_(graph),
        costs_(costs),
        states_(graph.streams.size()),
        events_(static_cast<sim::FlowId>(graph.streams.size())) {
    for (const TaskStream& stream : graph.streams) {
      run_.spans.emplace_back(stream.tasks.size());
      running_.resize(std::max<std::size_t>(running_.size(), stream.stage + 1));
    }
  }

  GraphRun run() && {
    for (int stream = 0; stream < std::ssize(states_); ++stream) queue_next(stream);
    for (std::uint64_t count = 0; !events_.empty(); ++count) {
      if (count % 4096 == 0) throw_if_stopped();
      now_ = Duration::from_us(events_.next_time());
      const auto stream = static_cast<int>(events_.pop());
      if (states_[stream].rate == 0) {
        start(stream);
      } else {
        finish(stream);
      }
      if (costs_.links) share_gpu_and_links(running_[graph_.streams[stream].stage]);
    }
    for (std::size_t stream = 0; stream < states_.size(); ++stream)
      assert(states_[stream].next == std::ssize(run_.spans[stream]));
    return std::move(run_);
  }

 private:
  struct State {
    /// The first task that has not ended, and the first wait that is not over.
    int next = 0;
    std::size_t next_wait = 0;
    /// Of that task, against its pace when alone. 0 until it starts.
    double rate = 0;
    /// Streams that wait for a task of this one.
    std::vector<int> waiters;
  };

  GraphRun::Span& current(int stream) { return run_.spans[stream][states_[stream].next]; }
  [[nodiscard]] const Task& current_task(int stream) const {
    return graph_.task({stream, states_[stream].next});
  }

  /// Until a task starts, its span holds the latest of what it has waited for.
  void queue_next(int stream) {
    State& state = states_[stream];
    if (state.next == std::ssize(run_.spans[stream])) return;
    GraphRun::Span& span = current(stream);
    const auto& waits = graph_.streams[stream].waits;
    for (; state.next_wait < waits.size() && waits[state.next_wait].index == state.next; ++state.next_wait) {
      const TaskStream::Wait& wait = waits[state.next_wait];
      if (states_[wait.on.stream].next <= wait.on.index)
        return states_[wait.on.stream].waiters.push_back(stream);
      const Duration ready = run_.span(wait.on).end + wait.lag;
      if (ready > span.start || !span.cause.exists()) span = {.start = ready, .cause = wait.on};
    }
    events_.set(stream, span.start.us());
  }

  void start(int stream) {
    const Task& task = current_task(stream);
    states_[stream].rate = 1;
    current(stream).end = now_ + (task.kind == Task::Kind::Call ? costs_.time(task) : task.time);
    events_.set(stream, current(stream).end.us());
    running_[graph_.streams[stream].stage].push_back(stream);
  }

  void finish(int stream) {
    State& state = states_[stream];
    run_.last = {stream, state.next++};
    state.rate = 0;
    std::erase(running_[graph_.streams[stream].stage], stream);
    if (state.next < std::ssize(run_.spans[stream])) current(stream) = {.start = now_, .cause = run_.last};
    woken_.clear();
    woken_.swap(state.waiters);
    queue_next(stream);
    for (const int waiter : woken_) queue_next(waiter);
  }

  void share_gpu_and_links(const std::vector<int>& running) {
    double gpu_left = 1;
    ops_.clear();
    for (const int stream : running) {
      const Task& task = current_task(stream);
      if (task.kind != Task::Kind::Call) continue;
      gpu_left -= costs_.gpu_share(task.op);
      ops_.push_back(task.op);
    }
    for (const int stream : running) {
      const Task& task = current_task(stream);
      if (task.kind != Task::Kind::Call) set_rate(stream, std::max(gpu_left, costs_.least_compute_share));
      if (task.kind == Task::Kind::Call) set_rate(stream, ops_.size() > 1 ? 1 / highest_demand(task.op) : 1);
    }
  }

  /// On any link of `op`, by all running calls together. At least 1.
  double highest_demand(int op) {
    const LinkShares& own = costs_.links(op);
    demands_.assign(own.size(), 0);
    for (const int other : ops_) {
      const LinkShares& shares = costs_.links(other);
      for (std::size_t link = 0; link < std::min(own.size(), shares.size()); ++link)
        demands_[link] += own[link] > 0 ? shares[link] : 0;
    }
    demands_.push_back(1);
    return std::ranges::max(demands_);
  }

  void set_rate(int stream, double rate) {
    if (rate == states_[stream].rate) return;
    Duration& end = current(stream).end;
    end = now_ + (end - now_) * (std::exchange(states_[stream].rate, rate) / rate);
    events_.set(stream, end.us());
  }

  const StepGraph& graph_;
  const CallCosts& costs_;
  std::vector<State> states_;
  /// Per stage, the streams on which a task runs.
  std::vector<std::vector<int>> running_;
  sim::EventQueue events_;
  Duration now_;
  GraphRun run_;
  // Scratch space.
  std::vector<int> woken_;
  std::vector<int> ops_;
  std::vector<double> demands_;
};

}  // namespace

TaskRef StepGraph::add(int stream, const Task& task) {
  streams[stream].tasks.push_back(task);
  return {stream, static_cast<int>(streams[stream].tasks.size()) - 1};
}

void StepGraph::add_wait(TaskRef task, TaskRef on, Duration lag) {
  if (!task.exists() || !on.exists()) return;
  auto& waits = streams[task.stream].waits;
  assert(waits.empty() || waits.back().index <= task.index);
  waits.push_back({task.index, on, lag});
}

GraphRun run_graph(const StepGraph& graph, const CallCosts& costs) { return GraphRunner(graph, costs).run(); }

}  // namespace collsim::detail
