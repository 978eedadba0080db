// MSCCL's interpreter as streams, so that the models cost its steps as they do those of NCCL's own kernels.
#pragma once

#include <vector>

#include "algorithms/schedule.hpp"
#include "spec/user_schedule.hpp"

namespace collsim::detail {

/// Streams that were written down beforehand. They tell what steps cost, but not when they run.
class InterpreterKernel final : public Schedule {
 public:
  InterpreterKernel(const Plan& plan, const Shape& shape, int blocks)
      : Schedule(plan, shape), blocks_(blocks) {}

  /// Valid until the next call.
  Streams& add_task(int channel) {
    tasks_.push_back({channel});
    return streams_.emplace_back();
  }

  [[nodiscard]] std::vector<ScheduleTask> tasks(int /*round*/) const override { return tasks_; }
  [[nodiscard]] int blocks() const override { return blocks_; }
  /// The interpreter is a kernel of its own.
  [[nodiscard]] int calling_threads() const override { return 0; }
  void add_streams(int /*round*/, int task, Streams& streams) const override { streams = streams_[task]; }
  /// Pieces says how a size is cut, and the proof is prove_result's.
  [[nodiscard]] Chunking chunking(Bytes /*size*/, Bytes /*chunk*/) const override { return {}; }
  [[nodiscard]] StepContent content(const Streams& /*streams*/, const Chunking& /*chunking*/,
                                    StepAddress /*at*/) const override {
    return {};
  }
  [[nodiscard]] Connection connection_on(int channel, Rank from, Rank to) const override {
    return peer_connection(plan(), channel, from, to);
  }

 private:
  int blocks_;
  std::vector<ScheduleTask> tasks_;
  std::vector<Streams> streams_;
};

/// Who competes with a step that sends.
struct SendRivals {
  /// The most blocks of one rank that send at once.
  int blocks = 1;
  /// By step, the connections that its proxy serves at once.
  std::vector<int> connections;
};

/// Steps of equal depth send at once. Without `depths` all do, as they can where pieces follow each other.
SendRivals send_rivals(const UserSchedule& schedule, const Plan& plan, const std::vector<int>& depths);

/// Adds a stream for each step that makes a pass over its chunks, and returns those steps in the order of
/// their streams. A stream's byte is one of the step's.
std::vector<int> add_step_streams(const UserSchedule& schedule, const SendRivals& rivals,
                                  InterpreterKernel& kernel);

/// Adds a stream for each block. A stream's byte is one of each chunk that the block handles.
void add_block_streams(const UserSchedule& schedule, InterpreterKernel& kernel);

}  // namespace collsim::detail
