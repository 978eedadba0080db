// Times transfers that each have their own size, and says what held the last one back.
#pragma once

#include <vector>

#include "algorithms/uneven_traffic.hpp"
#include "predict/interval/row_interval.hpp"
#include "predict/planned_system.hpp"
#include "sim/scheduler.hpp"

namespace collsim::detail {

/// One call of the system's first communicator. Transfer t is group t of the flows, and task t.
class UnevenRun {
 public:
  /// Both must outlive it, and there must be a transfer. Throws Error for SimGrid, or without enough memory.
  UnevenRun(const PlannedSystem& system, const UnevenTraffic& traffic, Engine asked);

  [[nodiscard]] Method method() const { return method_; }
  [[nodiscard]] bool leaves_out_pauses() const {
    return method_ == Method::Fluid && flows_.graph.is_lossless();
  }
  /// From the kernel's start, as all times here.
  [[nodiscard]] Duration end() const { return spans_[last_].end; }
  [[nodiscard]] const sim::TaskSpan& span(int transfer) const { return spans_[transfer]; }
  /// The transfer that ends last, the one that it waited for, and so on.
  [[nodiscard]] std::vector<int> critical_path() const;
  /// Of the two ranks of the last transfer, the one whose link is full, or else the one with more to move.
  [[nodiscard]] Rank slowest_rank() const;
  [[nodiscard]] std::int64_t steps() const { return flows_.graph.transfers(tasks_.works); }
  [[nodiscard]] OperationLoad load() const;
  [[nodiscard]] LinkTimes link_times() const;
  /// Shares are of `time`. Its links are the busiest few, and do not name their users.
  [[nodiscard]] Accounting account(Duration time) const;

 private:
  void build_flows_and_tasks();
  void anchor();
  [[nodiscard]] Duration busy_time(sim::LinkId link) const;

  const PlannedSystem& system_;
  const UnevenTraffic& traffic_;
  Flows flows_;
  sim::TaskGraph tasks_;
  Method method_ = Method::None;
  std::vector<sim::TaskSpan> spans_;
  int last_ = 0;
  /// By link of the graph.
  std::vector<double> carried_;
};

}  // namespace collsim::detail
