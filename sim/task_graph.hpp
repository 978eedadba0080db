// What the scheduler runs: computations and transfers that wait for each other.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/flow_graph.hpp"

namespace collsim::detail::sim {

using TaskId = std::int32_t;
using GpuId = std::int32_t;

/// A transfer runs on a group of a flow graph, and waits while another has that group. Any other task is a
/// computation.
struct Task {
  GroupId group = kNone;
  /// An index into TaskGraph::works, for many equal steps. Without one, each flow sends `bytes` in one step.
  std::int32_t work = kNone;
  Bytes bytes;
  /// Of a computation, with its GPU to itself.
  Duration time;
  /// The task waits until `blocks` of this GPU's thread blocks are free, and holds them to its end. A
  /// computation that holds none runs on those that others leave.
  GpuId gpu = kNone;
  std::int32_t blocks = 0;
};

/// A GPU's room for thread blocks.
struct BlockPool {
  int blocks = 1;
  /// The share of its rate that a computation keeps, however many blocks others hold.
  double least_share = 1;
  /// Its tasks run one at a time. Of those that are ready, the one with the lowest id is next.
  bool in_turns = false;
};

/// `task` begins no sooner than `lag` after `predecessor` has ended.
struct Precedence {
  TaskId task = 0;
  TaskId predecessor = 0;
  Duration lag;
};

struct TaskGraph {
  std::vector<Task> tasks;
  std::vector<Precedence> precedences;
  std::vector<GroupWork> works;
  std::vector<BlockPool> gpus;

  TaskId add(const Task& task) {
    tasks.push_back(task);
    return static_cast<TaskId>(tasks.size() - 1);
  }
  TaskId add(GroupId group, const GroupWork& work) {
    works.push_back(work);
    return add({.group = group, .work = static_cast<std::int32_t>(works.size() - 1)});
  }
};

}  // namespace collsim::detail::sim
