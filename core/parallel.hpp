#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace collsim::detail {

int core_count();

/// Calls `task(0)` to `task(count - 1)` on up to `threads` threads (0: one per core). If tasks throw, the
/// exception of the lowest index is rethrown, so the outcome does not depend on the number of threads.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task);

/// Asks one piece of work to stop. Any thread may request it, and so may a signal handler.
class StopFlag {
 public:
  void request() { requested_ = true; }
  [[nodiscard]] bool requested() const { return requested_; }

 private:
  std::atomic<bool> requested_{false};
};

/// While it lives, the work of this thread obeys `flag`, as do the threads that its `parallel_for` starts.
/// Work in a nested scope obeys the outer flags too.
class StopScope {
 public:
  explicit StopScope(const StopFlag& flag);
  ~StopScope();
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;

  [[nodiscard]] bool stopped() const { return flag_.requested() || (outer_ != nullptr && outer_->stopped()); }

 private:
  const StopFlag& flag_;
  const StopScope* outer_;
};

/// Throws Error of kind Interrupted once this thread's work was asked to stop. Long loops call it.
void throw_if_stopped();

}  // namespace collsim::detail
