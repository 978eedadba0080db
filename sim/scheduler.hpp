// The one event loop. It runs a task graph on the flows of a flow graph, at the rates that a model gives.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include "sim/rates/rate_model.hpp"
#include "sim/task_graph.hpp"

namespace collsim::detail::sim {

inline constexpr Duration kNever = Duration::from_us(std::numeric_limits<double>::infinity());

struct TaskSpan {
  Duration start;
  /// Of a transfer, when its last bytes have arrived. kNever for a task that is caught in a deadlock.
  Duration end = kNever;
  /// What it waited for longest: a predecessor, of equals the first, or the task that had its group or
  /// blocks.
  TaskId cause = kNone;
};

struct Observer {
  /// A flow's rate from now on; zero when a step ends.
  std::function<void(FlowId, Duration now, Bandwidth rate)> rate;
  /// A step has ended. Returning false ends the run, which then has no result.
  std::function<bool(FlowId, Duration start, Duration end, Bytes size)> transfer;
  /// Called now and then with the number of steps that have ended.
  std::function<void(std::int64_t)> progress;
};

/// One span per task. No flow of `rates` may be sending.
std::vector<TaskSpan> run_tasks(const FlowGraph& graph, const TaskGraph& tasks, RateModel& rates,
                                const Observer& observer = {});

}  // namespace collsim::detail::sim
