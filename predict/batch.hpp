// For analyses that run many simulations side by side.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "predict/simulator.hpp"

namespace collsim::detail {

/// Options for each simulation of a batch: one thread, no progress of its own, and a shared search cache.
Options for_one_of_many(Options options);

/// Turns tasks that finish on any thread into calls of Options::progress.
class TaskProgress {
 public:
  TaskProgress(std::function<void(double)> report, std::size_t tasks);
  void finish_one() { add(1); }
  /// For one task, in place of `finish_one`: takes the share of it that is done. It is never empty.
  std::function<void(double)> of_one_task();

 private:
  void add(double tasks);

  std::function<void(double)> report_;
  std::size_t tasks_;
  double done_ = 0;
  std::mutex mutex_;
};

void warn_if_above_gpu_memory(const Scenario& scenario, Bytes size, Notes& notes);
/// See "Where the model is off" in docs/accuracy.md.
void warn_if_deep_tree(const Plan& plan, const Row& row, Notes& notes);

/// Each note once. One that not all of `sources` have starts with `name` of the indices of those that do.
Notes merge_notes(const std::vector<const Notes*>& sources,
                  const std::function<std::string(const std::vector<std::size_t>&)>& name);

}  // namespace collsim::detail
