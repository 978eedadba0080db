#include "workloads/model/model_step.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "predict/interval/error_model.hpp"
#include "workloads/model/memory.hpp"
#include "workloads/model/model_graph.hpp"
#include "workloads/placement.hpp"
#include "workloads/slow_gpus.hpp"
#include "workloads/split.hpp"
#include "workloads/step_interval.hpp"
#include "workloads/time_step.hpp"

namespace collsim::detail {
namespace {

std::string shortfall_text(const GpuMemory& memory, const GpuPart& gpu) {
  if (memory.total() <= gpu.memory) return "";
  const auto gib = [](Bytes size) { return size.as_double() / kGiB.as_double(); };
  return fmt::format("the layout does not fit into memory: it needs {:.1f} GiB per GPU, and {} has {:.1f}",
                     gib(memory.total()), gpu.name, gib(gpu.memory));
}

double parameters_of(const Training& training) {
  const Pipeline on_one_gpu(training, {});
  double sum = 0;
  for (const Pipeline::Part& part : on_one_gpu.parts_of(0)) sum += part.block->parameters();
  return sum;
}

void add_model_assumptions(const Pipeline& pipeline, Notes& notes) {
  const Training& training = pipeline.training();
  const Layout& layout = pipeline.layout();
  notes.assume("ideal-step", "no GPU waits for its host, data or a checkpoint");
  if (layout.tp > 1 || layout.ep > 1)
    notes.assume("blocking-calls", "compute waits for every call of tensor and expert parallelism");
  if (training.model.experts)
    notes.assume("even-routing", "tokens spread evenly over the experts, and each copy is sent by itself");
  if (training.sharding == Sharding::Fsdp && layout.pp > 1)
    notes.assume("fsdp-in-pipeline", "in a pipeline, FSDP gathers weights and reduces gradients once a step");
  if (training.model.depth() % std::ssize(pipeline.chunks()) != 0) {
    notes.assume(
        "uneven-stages",
        fmt::format("{} layers do not divide into {} stages, so the embedding and the head each take "
                    "a layer's place",
                    training.model.depth(), pipeline.chunks().size()));
  }
  if (training.virtual_stages > 1 && layout.pp == 1)
    notes.assume("no-pipeline", "virtual_stages has no effect without a pipeline");
}

/// By group, and within one as they are first called.
void sort_ops_by_group(ModelGraph& built) {
  std::vector<StepCalls::Op> sorted = built.ops;
  std::ranges::stable_sort(sorted, {}, &StepCalls::Op::group);
  std::vector<int> moved_to;
  std::array<int, static_cast<std::size_t>(ModelGroup::ExpertDp) + 1> placed{};
  for (const StepCalls::Op& op : built.ops) {
    const auto first = std::ranges::find(sorted, op.group, &StepCalls::Op::group) - sorted.begin();
    moved_to.push_back(static_cast<int>(first) + placed.at(op.group)++);
  }
  for (TaskStream& stream : built.graph.streams) {
    for (Task& task : stream.tasks) task.op = task.kind == Task::Kind::Call ? moved_to[task.op] : task.op;
  }
  built.ops = std::move(sorted);
}

}  // namespace

std::string memory_shortfall(const Scenario& scenario, const Workload& workload, const Training& training,
                             const Parameters& parameters) {
  Notes unused;
  const Pipeline pipeline(training, fit_layout(scenario, workload, training, unused));
  return shortfall_text(fullest_gpu(pipeline, parameters), scenario.node.gpu);
}

StepResult simulate_model_step(const Scenario& scenario, const Workload& workload, const Training& training,
                               const Options& options, SharpComparison comparison) {
  if (scenario.job.ranks_per_gpu > 1)
    throw Error(workload.place, "a model needs a GPU for each rank; job.ranks_per_gpu must be 1");
  StepResult result{.notes = scenario.notes};
  const GpuPart& gpu = scenario.node.gpu;
  const Layout layout = fit_layout(scenario, workload, training, result.notes);
  const Pipeline pipeline(training, layout);
  const ComputeModel compute(options.parameters, gpu, ranks_of(scenario), training);
  std::vector<RankGroup> groups = model_groups(workload, training.model, layout);
  const RankGroup& pipelines = groups[static_cast<std::size_t>(ModelGroup::Pp)];
  ModelGraph built = model_graph(pipeline, compute, slowdowns_by_stage(scenario, pipelines, result.notes));
  sort_ops_by_group(built);
  result.calls = {ranks_of(scenario), std::move(groups), std::move(built.ops)};
  result.graph = std::move(built.graph);

  const auto busiest = std::ranges::max_element(built.times, {}, sum_of);
  ModelFigures figures{.layout = layout,
                       .parameters = parameters_of(training),
                       .tokens = static_cast<double>(training.global_batch) * training.sequence,
                       .compute = *busiest,
                       .memory = fullest_gpu(pipeline, options.parameters),
                       .capacity = gpu.memory};
  for (const ComputeWork& work : built.work) figures.flops += (work.matmul + work.attention) / layout.pp;
  result.model = figures;
  if (!figures.fits()) result.notes.warn("does-not-fit", shortfall_text(figures.memory, gpu));
  result.notes.merge(compute.notes());
  add_model_assumptions(pipeline, result.notes);

  time_step(scenario, options, CallTimes::Scope::Distinct, comparison, result,
            [&](StepTiming& timing, const CallTimes& times, GraphRun& run) {
              run = run_graph(result.graph, times.costs(compute.block_pool()));
              split_step(result.graph, run, static_cast<int>(busiest - built.times.begin()), 1, timing);
              timing.errors = exposed_errors(timing);
              timing.compute_error = {"compute/" + gpu.family, timing.compute / (timing.step - timing.bubble),
                                      compute.spread()};
              timing.interval = modelled_interval(timing);
            });
  return result;
}

}  // namespace collsim::detail
