#include "workloads/model/model_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "workloads/model/memory.hpp"

namespace collsim::detail {
namespace {

using Pass = Pipeline::Pass;
using TaskRefs = std::vector<TaskRef>;

/// A stage's first stream computes, and has the calls that compute waits for. Each group has one for the
/// others.
int compute_stream(int stage) { return stage * static_cast<int>(1 + kModelGroupNames.size()); }
int stream_of(int stage, ModelGroup group) { return compute_stream(stage) + 1 + static_cast<int>(group); }

/// The sends between chunks. They are known before any stage is built, since stages wait for each other.
class HandOvers {
 public:
  explicit HandOvers(const Pipeline& pipeline)
      : chunks_(static_cast<int>(pipeline.chunks().size())),
        sends_(2 * pipeline.chunks().size() * pipeline.layout().micro_batches) {
    for (int stage = 0; stage < pipeline.layout().pp; ++stage) {
      int index = 0;
      for (const Pass& pass : pipeline.passes_of(stage)) {
        if (sends(pass)) sends_[slot(pass, receiver(pass))] = {stream_of(stage, ModelGroup::Pp), index++};
      }
    }
  }

  [[nodiscard]] bool sends(const Pass& pass) const { return receiver(pass) >= 0 && receiver(pass) < chunks_; }
  [[nodiscard]] TaskRef input_of(const Pass& pass) const { return sends_[slot(pass, pass.chunk)]; }

 private:
  static int receiver(const Pass& pass) { return pass.chunk + (pass.backward ? -1 : 1); }
  [[nodiscard]] std::size_t slot(const Pass& pass, int chunk) const {
    return (2 * pass.micro_batch + (pass.backward ? 1 : 0)) * chunks_ + chunk;
  }

  int chunks_;
  TaskRefs sends_;
};

/// Gives each distinct call an operation.
class OpTable {
 public:
  OpTable(const Pipeline& pipeline, std::vector<StepCalls::Op>& ops) : pipeline_(pipeline), ops_(ops) {}

  void begin_stage() { std::ranges::fill(made_, 0); }

  int count_in(const BlockCall& call) {
    const auto [entry, is_new] =
        indices_.try_emplace({call.group, call.collective, call.bytes}, static_cast<int>(ops_.size()));
    if (is_new) {
      ops_.push_back(
          {std::string(call.name), static_cast<std::size_t>(call.group), call.collective, padded(call), 0});
      made_.push_back(0);
    }
    const int op = entry->second;
    ops_[op].count = std::max(ops_[op].count, made_[op] += call.repeats);
    return op;
  }

 private:
  /// To whole elements for every rank.
  [[nodiscard]] Bytes padded(const BlockCall& call) const {
    const int parts = has_part_per_rank(call.collective) ? size_of(call.group, pipeline_.layout()) : 1;
    const double unit = pipeline_.training().element.as_double() * parts;
    const double bytes = std::ceil(call.bytes / unit) * unit;
    if (bytes <= kLargestSize.as_double()) return Bytes(static_cast<std::int64_t>(bytes));
    throw Error(pipeline_.training().place, fmt::format("a call of {:.3g} bytes is above the limit of {}",
                                                        bytes, format_size(kLargestSize)));
  }

  const Pipeline& pipeline_;
  std::vector<StepCalls::Op>& ops_;
  std::map<std::tuple<ModelGroup, Collective, double>, int> indices_;
  /// By the current stage.
  std::vector<double> made_;
};

class StageBuilder {
 public:
  StageBuilder(const Pipeline& pipeline, const ComputeModel& compute, double slowdown, int stage,
               OpTable& ops, ModelGraph& built)
      : pipeline_(pipeline),
        training_(pipeline.training()),
        compute_(compute),
        slowdown_(slowdown),
        stage_(stage),
        ops_(ops),
        graph_(built.graph),
        work_(built.work.emplace_back()),
        each_pass_(gathers_for_each_pass(training_, pipeline.layout())) {}

  void build(const HandOvers& hand_overs) && {
    const bool once_a_step = !each_pass_;
    const bool sharded = training_.sharding != Sharding::None;
    Block whole{.name = "stage"};
    for (const Pipeline::Part& part : pipeline_.parts_of(stage_)) {
      whole.dense_parameters += part.block->dense_parameters;
      whole.expert_parameters += part.block->expert_parameters;
      // The weights that the last step updated arrive as the first micro-batch needs them.
      if (once_a_step && sharded && training_.overlap_gradients) gather_for(part);
    }
    for (const Pass& pass : pipeline_.passes_of(stage_)) run_pass(pass, hand_overs);

    label_ = {.kind = Task::Kind::Optimizer};
    if (once_a_step && !training_.overlap_gradients) reduce_gradients(whole, true);
    wait_for(reductions_);
    exchange_tied_gradients();
    compute(optimizer_work(training_, updated_parameters(pipeline_, stage_)));
    if (once_a_step && sharded && !training_.overlap_gradients) gather_weights(whole);
  }

 private:
  void wait_for(const TaskRefs& tasks) { awaited_.insert(awaited_.end(), tasks.begin(), tasks.end()); }

  void in_turn(const Task& task) {
    last_ = graph_.add(compute_stream(stage_), task);
    for (const TaskRef on : awaited_) graph_.add_wait(last_, on);
    awaited_.clear();
  }

  void compute(const ComputeWork& work) {
    Task task = label_;
    task.time = sum_of(compute_.times(work)) * slowdown_;
    work_ += work;
    in_turn(task);
  }

  Task task_of(const BlockCall& call) {
    return {Task::Kind::Call, label_.layer, label_.micro_batch, ops_.count_in(call), call.repeats};
  }

  /// On its group's stream, once compute has come this far.
  TaskRef beside(const BlockCall& call) {
    const TaskRef task = graph_.add(stream_of(stage_, call.group), task_of(call));
    graph_.add_wait(task, last_);
    for (const TaskRef on : awaited_) graph_.add_wait(task, on);
    return task;
  }

  TaskRefs beside(const std::vector<BlockCall>& calls) {
    return mapped(calls, [&](const BlockCall& call) { return beside(call); });
  }

  /// The groups that hold some of a block's weights: within a sharded copy, and across the copies.
  struct Holders {
    ModelGroup shards;
    ModelGroup replicas;
    double parameters;
  };

  static std::array<Holders, 2> holders_of(const Block& block) {
    return {{{ModelGroup::Dp, ModelGroup::Replicas, block.dense_parameters},
             {ModelGroup::ExpertDp, ModelGroup::ExpertReplicas, block.expert_parameters}}};
  }

  /// Does not exist if there is nothing to send.
  TaskRef beside_if_any(const BlockCall& call) {
    return call.bytes > 0 && size_of(call.group, pipeline_.layout()) > 1 ? beside(call) : TaskRef();
  }

  TaskRefs gather_weights(const Block& block) {
    return mapped(holders_of(block), [&](const Holders& holders) {
      return beside_if_any({"weights", holders.shards, Collective::AllGather,
                            holders.parameters * training_.element.as_double()});
    });
  }

  void gather_for(const Pipeline::Part& part) {
    const std::int16_t running = std::exchange(label_.layer, static_cast<std::int16_t>(part.layer));
    gathers_[key_of(part)] = gather_weights(*part.block);
    label_.layer = running;
  }

  /// The copies of a shard are summed only once it is `complete`.
  void reduce_gradients(const Block& block, bool complete) {
    const Collective collective =
        training_.sharding == Sharding::None ? Collective::AllReduce : Collective::ReduceScatter;
    TaskRefs tasks;
    for (const auto& [shards, replicas, parameters] : holders_of(block)) {
      const double bytes = parameters * training_.gradient_element.as_double();
      const TaskRef within = tasks.emplace_back(beside_if_any({"gradients", shards, collective, bytes}));
      if (!complete) continue;
      const double shard = bytes / size_of(shards, pipeline_.layout());
      graph_.add_wait(
          tasks.emplace_back(beside_if_any({"gradients", replicas, Collective::AllReduce, shard})), within);
    }
    TaskRefs& waiting = training_.overlap_gradients ? reductions_ : awaited_;
    waiting.insert(waiting.end(), tasks.begin(), tasks.end());
  }

  /// The first and the last stage each hold the embedding. An all_reduce of two moves what an exchange does.
  void exchange_tied_gradients() {
    if (!training_.model.tied || pipeline_.layout().pp == 1 || stage_ > 0) return;
    const double bytes = pipeline_.blocks().embedding.parameters() * training_.gradient_element.as_double();
    const TaskRef task = beside({"tied embedding", ModelGroup::Pp, Collective::SendRecv, bytes});
    wait_for({task});
  }

  void run_pass(const Pass& pass, const HandOvers& hand_overs) {
    label_ = {.kind = pass.backward ? Task::Kind::Backward : Task::Kind::Forward,
              .micro_batch = pass.micro_batch};
    wait_for({hand_overs.input_of(pass)});
    const Pipeline::Chunk& chunk = pipeline_.chunks()[pass.chunk];
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      const std::size_t at = pass.backward ? chunk.size() - 1 - i : i;
      label_.layer = static_cast<std::int16_t>(chunk[at].layer);
      if (each_pass_) fetch_weights(chunk, at, pass);
      run_part(chunk[at], pass);
    }
    label_.layer = Task::kNone;
    if (!hand_overs.sends(pass)) return;
    const TaskRef send = beside(pipeline_.blocks().hand_over);
    if (!training_.overlap_pipeline) wait_for({send});
  }

  /// FSDP gathers one layer ahead. The head's weights stay for its backward pass, and the embedding's needs
  /// none.
  void fetch_weights(const Pipeline::Chunk& chunk, std::size_t at, const Pass& pass) {
    const std::size_t head = chunk.size() - 1;
    const bool needs_weights = !pass.backward || (at != head && at != 0);
    if (needs_weights && !gathers_.contains(key_of(chunk[at]))) gather_for(chunk[at]);
    if (!training_.overlap_gradients) return;
    if (!pass.backward && at < head) gather_for(chunk[at + 1]);
    if (pass.backward && at > 1) gather_for(chunk[at - 1]);
  }

  void run_part(const Pipeline::Part& part, const Pass& pass) {
    if (const auto gathered = gathers_.extract(key_of(part))) wait_for(gathered.mapped());
    const BlockPass& block = pass.backward ? part.block->backward : part.block->forward;
    const TaskRefs throughout = beside(block.throughout);
    ComputeWork rest = block.work;
    for (const Overlap* overlap : {&block.ring, &block.tensor}) {
      if (overlap->calls.empty()) {
        rest += overlap->work;
        continue;
      }
      const TaskRefs calls = beside(overlap->calls);
      compute(overlap->work);
      wait_for(calls);
    }
    compute(rest);
    for (const BlockCall& call : block.calls) in_turn(task_of(call));
    wait_for(throughout);
    const bool complete = pass.micro_batch == pipeline_.layout().micro_batches - 1;
    if (pass.backward && (each_pass_ || (complete && training_.overlap_gradients)))
      reduce_gradients(*part.block, complete);
  }

  using PartKey = std::pair<int, const Block*>;
  static PartKey key_of(const Pipeline::Part& part) { return {part.layer, part.block}; }

  const Pipeline& pipeline_;
  const Training& training_;
  const ComputeModel& compute_;
  double slowdown_;
  int stage_;
  OpTable& ops_;
  StepGraph& graph_;
  ComputeWork& work_;
  bool each_pass_;
  /// The kind, layer and micro-batch of the tasks that are added.
  Task label_;
  /// On the stream of compute: its last task, and what the next one waits for.
  TaskRef last_;
  TaskRefs awaited_;
  /// The optimizer waits for these.
  TaskRefs reductions_;
  /// Of weights that have not been used yet.
  std::map<PartKey, TaskRefs> gathers_;
};

}  // namespace

ModelGraph model_graph(const Pipeline& pipeline, const ComputeModel& compute,
                       const std::vector<double>& slowdowns) {
  ModelGraph built;
  const HandOvers hand_overs(pipeline);
  OpTable ops(pipeline, built.ops);
  for (int stage = 0; stage < pipeline.layout().pp; ++stage) {
    built.graph.streams.push_back({"compute", stage, true});
    for (const char* name : kModelGroupNames) built.graph.streams.push_back({name, stage});
    for (const ModelGroup group : {ModelGroup::Tp, ModelGroup::Cp, ModelGroup::Ep})
      built.graph.streams[stream_of(stage, group)].in_passes = true;
    for (const ModelGroup group :
         {ModelGroup::Dp, ModelGroup::ExpertDp, ModelGroup::Replicas, ModelGroup::ExpertReplicas})
      built.graph.streams[stream_of(stage, group)].hidden_by = compute_stream(stage);
    ops.begin_stage();
    StageBuilder(pipeline, compute, slowdowns[stage], stage, ops, built).build(hand_overs);
    built.times.push_back(compute.times(built.work.back() * slowdowns[stage]));
  }
  return built;
}

}  // namespace collsim::detail
