#include "workloads/model/model_step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "core/text.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/parts.hpp"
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
  return fmt::format(
      "the layout does not fit into memory: it needs {:.1f} GiB per GPU, and {} has {:.1f}. "
      "It may still run with what a workload cannot express: offload to the host, recompute of "
      "single layers or modules, or 8-bit activations and 16-bit moments",
      gib(memory.total()), gpu.name, gib(gpu.memory));
}

double parameters_of(const Training& training) {
  const Pipeline on_one_gpu(training, {});
  double sum = 0;
  for (const Pipeline::Part& part : on_one_gpu.parts_of(0)) sum += part.block->parameters();
  return sum;
}

/// Without 8-bit tensor cores, nothing is narrowed.
Training as_run_on(const GpuPart& gpu, Training training) {
  training.fp8 = training.fp8 && is_capable(gpu, Capability::Fp8);
  return training;
}

/// As in Megatron-LM's arguments.py and transformer_config.py.
void warn_of_overlap_that_megatron_lacks(const Training& training, const Layout& layout, Notes& notes) {
  if (training.stack != Stack::Megatron) return;
  const bool has_plain_pipeline = layout.pp > 1 && training.virtual_stages == 1;
  std::vector<std::string> lacking;
  if (training.overlap_tensor && layout.tp > 1 && !training.sequence_parallel)
    lacking.emplace_back("overlap_tensor without sequence_parallel");
  if (training.overlap_pipeline && has_plain_pipeline)
    lacking.emplace_back("overlap_pipeline without virtual_stages");
  if (overlaps_experts(training, layout) && layout.ep > 1) {
    if (has_plain_pipeline) lacking.emplace_back("overlap_experts in a pipeline without virtual_stages");
    if (training.recompute == Recompute::Full) lacking.emplace_back("overlap_experts with full recompute");
  }
  if (lacking.empty()) return;
  notes.warn("overlap-unavailable",
             fmt::format("Megatron has no {}; the step is timed as if it had", join(lacking, ", and no ")));
}

void add_model_assumptions(const Pipeline& pipeline, Notes& notes) {
  const Training& training = pipeline.training();
  const Layout& layout = pipeline.layout();
  notes.assume("ideal-step", "no GPU waits for its host, data or a checkpoint");
  if (training.model.experts) notes.assume("even-routing", "tokens spread evenly over the experts");
  if (training.overlap_experts && layout.ep > 1 && !overlaps_experts(training, layout))
    notes.warn("no-second-micro-batch", "overlap_experts has no effect with one micro-batch");
  warn_of_overlap_that_megatron_lacks(training, layout, notes);
  if (training.recompute == Recompute::Selective && training.flash_attention &&
      training.stack == Stack::Megatron && !training.model.is_given_as_totals()) {
    notes.warn("needless-recompute",
               "Megatron's selective recompute repeats attention, whose fused kernel keeps no scores anyway; "
               "\"none\" is faster and needs no more memory");
  }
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
  std::array<int, kModelGroupNames.size()> placed{};
  for (const StepCalls::Op& op : built.ops) {
    const auto first = std::ranges::find(sorted, op.group, &StepCalls::Op::group) - sorted.begin();
    moved_to.push_back(static_cast<int>(first) + placed.at(op.group)++);
  }
  for (TaskStream& stream : built.graph.streams) {
    for (Task& task : stream.tasks) task.op = task.kind == Task::Kind::Call ? moved_to[task.op] : task.op;
  }
  built.ops = std::move(sorted);
}

/// Megatron runs DeepEP's throughput mode, in 16 bits both ways.
Experts experts_as_sent(const Scenario& scenario, const Transformer::Experts& experts, int hidden,
                        const RankGroup& group) {
  const int domains = domains_spanned(scenario, group.communicators.front());
  return {.count = experts.count,
          .top_k = experts.active,
          .hidden = hidden,
          .mode = Experts::Mode::Throughput,
          .node_limit = static_cast<int>(experts.active_groups * divide_up(domains, experts.groups)),
          .dispatch_bits = 16,
          .sms = scenario.job.experts.value_or(Experts()).sms};
}

/// A model on a system, before any rate is known.
class PlacedModel {
 public:
  PlacedModel(const Scenario& scenario, const Workload& workload, const Training& training, Notes& notes)
      : gpu_(scenario.node.gpu),
        pipeline_(as_run_on(gpu_, training), fit_layout(scenario, workload, training)),
        calls_{ranks_of(scenario), model_groups(workload, training.model, pipeline_.layout())},
        slowdowns_(
            slowdowns_by_stage(scenario, calls_.groups[static_cast<std::size_t>(ModelGroup::Pp)], notes)) {}

  struct Rated {
    ComputeModel compute;
    ModelGraph built;

    [[nodiscard]] int busiest_stage() const {
      return static_cast<int>(std::ranges::max_element(built.times, {}, sum_of) - built.times.begin());
    }
  };

  [[nodiscard]] const Pipeline& pipeline() const { return pipeline_; }

  /// With what DeepEP needs to know of the model.
  [[nodiscard]] Scenario for_calls(Scenario scenario) const {
    const Training& training = pipeline_.training();
    if (const auto& experts = training.model.experts; experts && training.dispatcher == Dispatcher::DeepEp) {
      scenario.job.experts = experts_as_sent(scenario, *experts, training.model.hidden,
                                             calls_.groups[static_cast<std::size_t>(ModelGroup::Ep)]);
    }
    return scenario;
  }

  [[nodiscard]] Rated rated(const Parameters& parameters) const {
    Rated rated{ComputeModel(parameters, gpu_, calls_.ranks, pipeline_.training())};
    rated.built = model_graph(pipeline_, rated.compute, slowdowns_);
    sort_ops_by_group(rated.built);
    return rated;
  }

  [[nodiscard]] StepCalls calls(const Rated& rated) const {
    return {calls_.ranks, calls_.groups, rated.built.ops};
  }

  /// Completes a timing that has its operations' own times.
  GraphRun run(const Rated& rated, CallCosts costs, StepTiming& timing) const {
    costs.gpu = rated.compute.block_pool();
    GraphRun run = run_graph(rated.built.graph, costs);
    split_step(rated.built.graph, run, rated.busiest_stage(), 1, timing);
    timing.errors = exposed_errors(timing);
    timing.compute_error = {"compute/" + gpu_.family, timing.compute / (timing.step - timing.bubble),
                            rated.compute.spread()};
    timing.interval = modelled_interval(timing);
    return run;
  }

 private:
  GpuPart gpu_;
  Pipeline pipeline_;
  /// Without its operations.
  StepCalls calls_;
  std::vector<double> slowdowns_;
};

}  // namespace

std::string memory_shortfall(const Scenario& scenario, const Workload& workload, const Training& training,
                             const Parameters& parameters) {
  const Pipeline pipeline(as_run_on(scenario.node.gpu, training), fit_layout(scenario, workload, training));
  return shortfall_text(fullest_gpu(pipeline, parameters), scenario.node.gpu);
}

StepResult simulate_model_step(const Scenario& scenario, const Workload& workload, const Training& training,
                               const Options& options, SharpComparison comparison) {
  if (scenario.job.ranks_per_gpu > 1)
    throw Error(workload.place, "a model needs a GPU for each rank; job.ranks_per_gpu must be 1");
  StepResult result{.notes = scenario.notes};
  const GpuPart& gpu = scenario.node.gpu;
  const PlacedModel model(scenario, workload, training, result.notes);
  const Pipeline& pipeline = model.pipeline();
  PlacedModel::Rated rated = model.rated(options.parameters);
  result.calls = model.calls(rated);

  ModelFigures figures{.layout = pipeline.layout(),
                       .parameters = parameters_of(training),
                       .tokens = static_cast<double>(training.global_batch) * training.sequence,
                       .compute = rated.built.times[rated.busiest_stage()],
                       .memory = fullest_gpu(pipeline, options.parameters),
                       .capacity = gpu.memory};
  for (const ComputeWork& work : rated.built.work) figures.flops += work.flops() / figures.layout.pp;
  result.model = figures;
  if (!figures.fits()) result.notes.warn("does-not-fit", shortfall_text(figures.memory, gpu));
  if (training.fp8 && !pipeline.training().fp8)
    result.notes.warn("no-fp8", fmt::format("{} has no 8-bit products, so fp8 runs in 16 bits", gpu.name));
  result.notes.merge(rated.compute.notes());
  add_model_assumptions(pipeline, result.notes);

  time_step(model.for_calls(scenario), options, CallTimes::Scope::Distinct, comparison, result,
            [&](StepTiming& timing, const CallTimes& times, GraphRun& run) {
              run = model.run(rated, times.costs({}), timing);
            });
  result.graph = std::move(rated.built.graph);
  return result;
}

ComputeTrial try_compute_parameters(const Scenario& scenario, const Workload& workload,
                                    const Training& training, const Options& options) {
  Notes unused;
  const auto model = std::make_shared<const PlacedModel>(scenario, workload, training, unused);
  const StepCalls calls = model->calls(model->rated(options.parameters));
  const CallTimes times(model->for_calls(scenario_of_step(scenario, workload)), calls, options,
                        CallTimes::Scope::Distinct);
  return [model, ops = times.ops(), costs = times.costs({})](const Parameters& parameters) {
    StepTiming timing{.ops = ops};
    model->run(model->rated(parameters), costs, timing);
    return timing;
  };
}

}  // namespace collsim::detail
