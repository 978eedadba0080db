// A training step as tasks on CUDA streams that wait for each other, and when the scheduler then runs each.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "sim/task_graph.hpp"

namespace collsim::detail {

struct TaskRef {
  int stream = -1;
  int index = -1;

  [[nodiscard]] bool exists() const { return index >= 0; }
};

struct Task {
  enum class Kind : std::uint8_t { Forward, Backward, Optimizer, Kernel, Call };
  static constexpr int kNone = -1;

  Kind kind = Kind::Kernel;
  std::int16_t layer = kNone;
  int micro_batch = kNone;
  /// Of a call: its index among the step's operations, and how often it is made in a row.
  int op = kNone;
  int repeats = 1;
  /// Of a computation, or what a trace recorded of a call.
  Duration time;
};

/// Runs its tasks one after the other.
struct TaskStream {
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
  /// Deques, because a long trace leaves no room for a vector to double.
  std::deque<Task> tasks;
  std::deque<Wait> waits;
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
  };

  /// Per stream and task.
  std::vector<std::vector<Span>> spans;
  TaskRef last;

  [[nodiscard]] const Span& span(TaskRef ref) const { return spans[ref.stream][ref.index]; }
  [[nodiscard]] Duration end() const { return span(last).end; }
};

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
};

GraphRun run_graph(const StepGraph& graph, const CallCosts& costs);

}  // namespace collsim::detail
