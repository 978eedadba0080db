#include "workloads/step_interval.hpp"

#include <algorithm>

#include "predict/interval/error_model.hpp"

namespace collsim::detail {
namespace {

/// A sum of calls, with the errors that they share.
class SummedCalls {
 public:
  void add(const StepTiming::Op& op, double share) {
    if (!op.slowest) return;
    time_ += op.total * share;
    const auto [lower, upper] = op.slowest->interval;
    const double calls = op.total * share / op.slowest->time;
    interval_ = {interval_.lower + lower * calls, interval_.upper + upper * calls};
    add_errors(weighted_, op.slowest->errors, op.total.us() * share);
  }
  [[nodiscard]] Duration time() const { return time_; }
  [[nodiscard]] std::vector<ErrorTerm> errors() const {
    std::vector<ErrorTerm> errors;
    if (time_ > Duration()) add_errors(errors, weighted_, 1 / time_.us());
    return errors;
  }
  [[nodiscard]] Interval interval() const { return interval_; }

 private:
  Duration time_;
  Interval interval_;
  std::vector<ErrorTerm> weighted_;
};

}  // namespace

std::vector<ErrorTerm> exposed_errors(const StepTiming& timing) {
  std::vector<ErrorTerm> errors;
  for (const StepTiming::Op& op : timing.ops) {
    if (op.slowest && op.exposed > Duration())
      add_errors(errors, op.slowest->errors, op.exposed / (timing.step - timing.bubble));
  }
  return errors;
}

std::vector<ErrorTerm> all_errors(const StepTiming& timing) {
  std::vector<ErrorTerm> errors = timing.errors;
  errors.push_back(timing.compute_error);
  return errors;
}

/// Independent errors cancel in part, but no call can be faster than its own interval allows.
Interval modelled_interval(const StepTiming& timing) {
  Interval interval = interval_around(timing.step, all_errors(timing));
  Duration least = interval_around(timing.step, {&timing.compute_error, 1}).lower;
  for (const StepTiming::Op& op : timing.ops) {
    if (!op.slowest) continue;
    const double share = op.exposed / (timing.step - timing.bubble);
    least = least - timing.step * share * (1 - op.slowest->interval.lower / op.slowest->time);
  }
  interval.lower = std::max(interval.lower, least);
  return interval;
}

/// A step takes its compute and the calls' parts that cannot hide, or else all calls if those are longer.
Interval listed_interval(const StepTiming& timing) {
  SummedCalls never_hidden;
  SummedCalls all;
  for (const StepTiming::Op& op : timing.ops) {
    never_hidden.add(op, 1 - op.overlap);
    all.add(op, 1);
  }
  return {std::max(timing.compute + never_hidden.interval().lower, all.interval().lower),
          std::max(timing.compute + never_hidden.interval().upper, all.interval().upper)};
}

/// Calls that SHARP leaves as they are have the same error with and without it, so only the others count.
bool difference_holds(const StepTiming& with_sharp, const StepTiming& without) {
  SummedCalls after;
  SummedCalls before;
  for (std::size_t i = 0; i < with_sharp.ops.size(); ++i) {
    if (with_sharp.ops[i].total == without.ops[i].total) continue;
    after.add(with_sharp.ops[i], with_sharp.ops[i].exposed / with_sharp.ops[i].total);
    before.add(without.ops[i], without.ops[i].exposed / without.ops[i].total);
  }
  if (after.time() > before.time()) std::swap(before, after);
  if (after.time() == Duration()) return before.time() > Duration();
  return gain_over(before.errors(), after.errors(), before.time() / after.time(), false).holds();
}

}  // namespace collsim::detail
