#include "predict/user_schedule/step_tasks.hpp"

#include <algorithm>
#include <cmath>

#include "algorithms/user_schedule/kernel.hpp"
#include "core/parallel.hpp"
#include "models/gpu/copy_cost.hpp"

namespace collsim::detail {
namespace {

class StepTaskBuilder {
 public:
  StepTaskBuilder(const UserSchedule& schedule, const StepFlows& flows, const Pieces& pieces, Bytes chunk,
                  KernelDelays delays)
      : schedule_(schedule),
        flows_(flows),
        pieces_(pieces),
        chunk_(chunk),
        delays_(delays),
        blocks_(schedule.blocks.size()),
        first_slices_(schedule.steps.size()),
        last_slices_(schedule.steps.size()) {}

  StepTasks build() && {
    for (Bytes done; done < chunk_; done = done + pieces_.piece) {
      throw_if_stopped();
      add_piece(std::min(pieces_.piece, chunk_ - done));
    }
    const sim::TaskId all_done = tasks_.graph.add({});
    for (std::size_t id = 0; id < blocks_.size(); ++id) {
      const BlockSlices& block = blocks_[id];
      if (block.last != kNone) wait(all_done, slice(block.last).end, lag_to_finish(block.last));
      if (block.sent.empty()) continue;
      if (!block.wired.empty()) join_by_buffer(block.sent, block.wired);
      join_by_buffer(block.wired.empty() ? block.sent : block.wired,
                     blocks_[schedule_.blocks[id].receiver].received);
    }
    return std::move(tasks_);
  }

 private:
  static constexpr int kNone = UserSchedule::kNone;

  struct BlockSlices {
    int last = kNone;
    /// What passes through each slice's room in a buffer. A message with empty slices repeats its last.
    std::vector<int> sent;
    std::vector<int> wired;
    std::vector<int> received;
  };

  [[nodiscard]] const StepTasks::Slice& slice(int index) const { return tasks_.slices[index]; }
  [[nodiscard]] const sim::Pace& pace(int index) const { return flows_.flows.graph.pace(slice(index).flow); }
  /// The latency of a slice that is sent delays its receiver, and not its own block.
  [[nodiscard]] Duration lag_to_finish(int index) const {
    return schedule_.steps[slice(index).step].type->sends ? Duration() : pace(index).latency;
  }

  void wait(sim::TaskId task, sim::TaskId predecessor, Duration lag = {}) {
    tasks_.graph.precedences.push_back({task, predecessor, lag});
  }

  void add_piece(Bytes piece) {
    const int per_message = pieces_.chunks_per_message(chunk_);
    for (int id = 0; id < std::ssize(schedule_.steps); ++id) {
      const UserSchedule::Step& step = schedule_.steps[id];
      first_slices_[id] = static_cast<int>(tasks_.slices.size());
      for (int done = 0; done < step.count && flows_.of_step[id] != sim::kNone; done += per_message)
        add_message(id, piece * std::min(per_message, step.count - done));
      last_slices_[id] = blocks_[step.block].last;
    }
    for (int id = 0; id < std::ssize(schedule_.steps); ++id) {
      const UserSchedule::Step& step = schedule_.steps[id];
      // A nop holds back the next step that has slices, if its block has one.
      if (step.awaited == kNone ||
          first_slices_[id] > last_slices_[schedule_.blocks[step.block].end_step - 1])
        continue;
      const int awaited = last_slices_[step.awaited];
      const bool own = schedule_.steps[step.awaited].block == step.block;
      if (!own)
        wait(slice(first_slices_[id]).start, slice(awaited).end, lag_to_finish(awaited) + delays_.signal);
    }
  }

  void add_message(int id, Bytes payload) {
    const UserSchedule::Step& step = schedule_.steps[id];
    BlockSlices& block = blocks_[step.block];
    const auto flow = static_cast<sim::FlowId>(flows_.of_step[id]);
    const int filled = pieces_.filled_slices(payload);
    const Bytes size(std::llround(payload.as_double() / filled * wire_factor(schedule_.protocol)));
    for (int index = 0; index < pieces_.slices_per_message; ++index) {
      if (index < filled) block.last = add_slice(id, flow, size, block.last, step.type->receives);
      if (step.type->receives) block.received.push_back(block.last);
      if (step.type->sends) block.sent.push_back(block.last);
      if (!flows_.has_wire(flow)) continue;
      const int before = block.wired.empty() ? kNone : block.wired.back();
      block.wired.push_back(index < filled ? add_slice(id, flow + 1, size, before, true) : before);
    }
  }

  /// `before` is the last slice of the same block or wire. `fed`: its bytes come from another slice.
  int add_slice(int step, sim::FlowId flow, Bytes size, int before, bool fed) {
    StepTasks::Slice added{step, flow, tasks_.graph.add({})};
    added.end = added.transfer = tasks_.graph.add({.group = static_cast<sim::GroupId>(flow), .bytes = size});
    wait(added.transfer, added.start);
    if (fed && schedule_.protocol != Protocol::Simple) {
      added.end = tasks_.graph.add({});
      wait(added.end, added.transfer);
    }
    if (before == kNone) {
      // A receiver's proxy offers its buffers once the call before has ended.
      const sim::Pace& own = flows_.flows.graph.pace(flow);
      wait(added.start, call_, own.rendezvous == sim::Rendezvous::Offer ? own.credit_latency : delays_.start);
    } else {
      const Bytes its_size = tasks_.graph.tasks[slice(before).transfer].bytes;
      wait(added.start, slice(before).end, pace(before).gap);
      wait(added.start, slice(before).start, pace(before).turn(its_size));
    }
    tasks_.slices.push_back(added);
    return static_cast<int>(tasks_.slices.size() - 1);
  }

  void join_by_buffer(const std::vector<int>& producers, const std::vector<int>& consumers) {
    const auto window = static_cast<std::size_t>(pieces_.slices_per_buffer());
    for (std::size_t index = 0; index < producers.size(); ++index) {
      const StepTasks::Slice& producer = slice(producers[index]);
      const StepTasks::Slice& consumer = slice(consumers[index]);
      const sim::Pace& sending = pace(producers[index]);
      if (sending.cut_through) wait(consumer.start, producer.start, sending.latency);
      wait(sending.cut_through ? consumer.end : consumer.start, producer.end, sending.latency);
      if (index >= window) wait(producer.start, slice(consumers[index - window]).end, sending.credit_latency);
    }
  }

  const UserSchedule& schedule_;
  const StepFlows& flows_;
  const Pieces& pieces_;
  Bytes chunk_;
  KernelDelays delays_;
  StepTasks tasks_;
  sim::TaskId call_ = tasks_.graph.add({});
  std::vector<BlockSlices> blocks_;
  /// By step, in the current piece: the first slice from it on, and the last of its block up to it.
  std::vector<int> first_slices_;
  std::vector<int> last_slices_;
};

}  // namespace

StepFlows::StepFlows(const ClusterLinks& cluster_links, const Plan& plan, const Shape& shape,
                     const UserSchedule& schedule, const std::vector<int>& depths)
    : of_step(schedule.steps.size(), sim::kNone) {
  const SendRivals rivals = send_rivals(schedule, plan, depths);
  InterpreterKernel kernel(plan, shape, rivals.blocks);
  const std::vector<int> steps = add_step_streams(schedule, rivals, kernel);
  flows = build_flows(cluster_links, {&kernel}, 0, {.fold = false, .label = true});
  sim::FlowId flow = 0;
  for (const int step : steps) {
    of_step[step] = static_cast<sim::GroupId>(flow);
    flow += has_wire(flow) ? 2 : 1;
  }
}

StepTasks step_tasks(const UserSchedule& schedule, const StepFlows& flows, const Pieces& pieces, Bytes chunk,
                     KernelDelays delays) {
  return StepTaskBuilder(schedule, flows, pieces, chunk, delays).build();
}

Duration busiest_link_time(const UserSchedule& schedule, const StepFlows& flows, Bytes chunk) {
  const sim::FlowGraph& graph = flows.flows.graph;
  std::vector<Duration> busy(graph.capacities().size());
  for (std::size_t step = 0; step < schedule.steps.size(); ++step) {
    if (flows.of_step[step] == sim::kNone) continue;
    const auto first = static_cast<sim::FlowId>(flows.of_step[step]);
    const double chunks = schedule.steps[step].count * wire_factor(schedule.protocol);
    for (sim::FlowId flow = first; flow <= first + (flows.has_wire(first) ? 1 : 0); ++flow) {
      for (const sim::LinkUse use : graph.links(flow))
        busy[use.link] += chunk / graph.capacities()[use.link] * (chunks * use.weight);
    }
  }
  return busy.empty() ? Duration() : std::ranges::max(busy);
}

std::int64_t count_slices(const UserSchedule& schedule, const StepFlows& flows, const Pieces& pieces,
                          Bytes chunk) {
  const int per_message = pieces.chunks_per_message(chunk);
  const auto slices_of = [&](Bytes piece) {
    std::int64_t slices = 0;
    for (std::size_t step = 0; step < schedule.steps.size() && piece > Bytes(); ++step) {
      if (flows.of_step[step] == sim::kNone) continue;
      const int count = schedule.steps[step].count;
      const int passes = flows.has_wire(flows.of_step[step]) ? 2 : 1;
      for (int done = 0; done < count; done += per_message)
        slices += std::int64_t{passes} * pieces.filled_slices(piece * std::min(per_message, count - done));
    }
    return slices;
  };
  const std::int64_t full = chunk / pieces.piece;
  return slices_of(pieces.piece) * full + slices_of(chunk - pieces.piece * full);
}

}  // namespace collsim::detail
