// A training step as tasks on CUDA streams that wait for each other, and when the scheduler then runs each.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/task_graph.hpp"
#include "spec/kernel_bound.hpp"

namespace collsim::detail {

struct TaskRef {
  int stream = -1;
  int index = -1;

  [[nodiscard]] bool exists() const { return index >= 0; }
};

struct Task {
  enum class Kind : std::uint8_t { Forward, Backward, Optimizer, Kernel, Host, Call };
  static constexpr int kNone = -1;

  Kind kind = Kind::Kernel;
  std::int16_t layer = kNone;
  int micro_batch = kNone;
  /// Of a call: its index among the step's operations, and how often it is made in a row.
  int op = kNone;
  int repeats = 1;
  /// Of a computation, or what a trace recorded of a call.
  Duration time;
  /// Of a kernel that a trace recorded.
  KernelBound bound = KernelBound::Fixed;
};

struct TaskStream {
  enum class Order : std::uint8_t {
    /// One after the other, as on a CUDA stream.
    Listed,
    /// One at a time: the first of those that are ready.
    Ready,
    /// All at once. Such a stream only joins others.
    None
  };

  /// The task at `index` begins no sooner than `lag` after `on` has ended.
  struct Wait {
    int index = 0;
    TaskRef on;
    Duration lag;
  };

  std::string name;
  /// The streams of a pipeline stage share a GPU and its links. That GPU stands for all of the stage.
  int stage = 0;
  /// Its calls are part of the stage's forward and backward passes.
  bool in_passes = false;
  Order order = Order::Listed;
  /// Deques, because a long trace leaves no room for a vector to double.
  std::deque<Task> tasks;
  std::deque<Wait> waits;
  /// Of weights and gradients: the stream of the stage's passes, which the step would wait for anyway.
  std::optional<int> hidden_by;
};

struct StepGraph {
  std::vector<TaskStream> streams;

  [[nodiscard]] const Task& task(TaskRef ref) const { return streams[ref.stream].tasks[ref.index]; }
  TaskRef add(int stream, const Task& task);
  /// Does nothing unless both exist.
  void add_wait(TaskRef task, TaskRef on, Duration lag = {});
};

struct GraphRun {
  struct Span {
    Duration start;
    Duration end;
    /// What it had to wait for longest.
    TaskRef cause;

    /// False for a task that is caught in a deadlock.
    [[nodiscard]] bool ends() const;
  };

  /// Per stream and task.
  std::vector<std::vector<Span>> spans;
  TaskRef last;

  [[nodiscard]] const Span& span(TaskRef ref) const { return spans[ref.stream][ref.index]; }
  [[nodiscard]] Duration end() const { return span(last).end; }
};

/// One communicator's call, where each has a stream of its own.
struct PlacedCall {
  /// These two hold when it runs alone.
  Duration time;
  Bandwidth rate;
  /// Links, counted from 0, with the share of their time that it needs.
  std::vector<sim::LinkUse> links;
};
/// By stream and operation.
using PlacedCalls = std::map<std::pair<int, int>, PlacedCall>;

struct CallCosts {
  /// Of a task that is a call, when it runs alone.
  std::function<Duration(const Task&)> time;
  /// By operation, the thread blocks that it keeps from computing. Without them, tasks do not slow each
  /// other.
  std::vector<int> blocks;
  sim::BlockPool gpu;
  /// By operation, the rate of one of its flows when it runs alone. A full link holds back the fastest first.
  std::vector<Bandwidth> flow_rates;
  /// Per link and operation, the share of the link's time that a call needs when it runs alone.
  std::vector<std::vector<float>> link_shares;
  /// In place of all those, for a graph of every rank.
  PlacedCalls placed = {};
  /// If set, the time of a task that is no call, on a stream of that stage.
  std::function<Duration(const Task&, int stage)> compute_time = {};
};

GraphRun run_graph(const StepGraph& graph, const CallCosts& costs);

/// For a user's graph, which may have a cycle. Calls take no time.
GraphRun run_graph_to_deadlock(const StepGraph& graph);

}  // namespace collsim::detail
