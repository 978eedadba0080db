#include "report/commands/step.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "input/workloads/step_input.hpp"
#include "report/export/step_timeline.hpp"
#include "workloads/placement.hpp"
#include "workloads/trace/chakra/chakra_step.hpp"
#include "workloads/trace/trace_step.hpp"

namespace collsim::detail::cli {
namespace {

class StepCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"step", "How long does a training step take, and what does the network cost it?",
            "collsim step dgx-h100 scenarios/workloads/dense_70b.json --nodes 128 --sharp\n"
            "collsim step dgx-h100 scenarios/workloads/dense_70b.json --nodes 64 --tp 4 --pp 8 "
            "--global-batch 512\n"
            "collsim step dgx-h100 rank0.pt.trace.json.gz --nodes 16 --sharp --recorded-on dgx-h100"};
  }

  void declare(Flags& flags) override {
    system_.take_only("ppn nthreads ngpus iters op datatype root blocking cudagraph local_register",
                      "a step takes its collectives and sizes from WORKLOAD, and is no run of nccl-tests. "
                      "Leave this flag out, and make any change in WORKLOAD");
    system_.declare(flags);
    flags.argument("WORKLOAD",
                   "A JSON file with a model or with operations, a PyTorch profiler trace, or a Chakra trace",
                   input_);
    flags.option("--recorded-on", "SYSTEM", "Where a trace ran (default: on SYSTEM, with all its flags)",
                 recorded_on_);
    flags.option("--trace", "FILE", "Also write the step's timeline, for Perfetto", timeline_);
    outputs_.declare(flags);
    engine_.declare(flags);
    declare_format(flags, format_);
    declare_changes(flags);
  }

  Exit run() override {
    Scenario scenario = system_.load();
    const Options options = engine_.options(scenario.notes);
    outputs_.check(timeline_, FileKind::Trace);
    StepResult result = time_input(scenario, load_step_input(input_, changes_, progress_meter()), options);
    if (!timeline_.empty()) outputs_.write(timeline_, FileKind::Trace, step_timeline(result, result.notes));
    print([&](Format format) { return write_step(result, format); }, result.notes);
    return Exit::Done;
  }

 private:
  void declare_changes(Flags& flags) {
    flags.heading("Changes to a model's workload");
    const auto add = [&](const std::string& flag, const std::string& pointer, const char* help) {
      flags.option(flag, "N", help, [this, flag, pointer](const std::string& value) {
        // The file's dp would no longer fill the system. It goes first, so that --dp can follow.
        if (std::ranges::count(kModelAxes, flag.substr(2)) > 0)
          changes_.insert(changes_.begin(), {"/parallel/dp", "null", flag});
        changes_.push_back({pointer, value, flag});
      });
    };
    add("--tp", "/parallel/tp", "Tensor parallelism");
    add("--cp", "/parallel/cp", "Context parallelism");
    add("--ep", "/parallel/ep", "Expert parallelism");
    add("--pp", "/parallel/pp", "Pipeline stages");
    add("--dp", "/parallel/dp", "Data parallelism (default with any of these four: the GPUs that are left)");
    add("--expert-tp", "/parallel/expert_tp", "The GPUs that split an expert");
    add("--shard", "/parallel/shard", "The GPUs that share one copy of what is sharded");
    add("--global-batch", "/training/global_batch", "Sequences per step");
    add("--micro-batch", "/training/micro_batch", "Sequences per pass");
    add("--sequence", "/training/sequence", "Tokens per sequence");
    flags.option(
        "--training", "KEY=VALUE", "Any other key of \"training\", such as recompute=full",
        [this](const std::string& setting) {
          const std::size_t equals = setting.find('=');
          if (equals == std::string::npos) throw Error("expected KEY=VALUE, such as recompute=full");
          changes_.push_back(
              {"/training/" + setting.substr(0, equals), setting.substr(equals + 1), "--training"});
        },
        Flags::Several::Repeated);
  }

  StepResult time_input(const Scenario& scenario, StepInput input, const Options& options) {
    if (const auto* workload = std::get_if<Workload>(&input);
        !changes_.empty() && (workload == nullptr || !workload->training))
      throw Error(changes_.back().origin,
                  "it changes a workload with a \"model\", and this has none. Leave this flag out");
    if (auto* trace = std::get_if<ProfilerTrace>(&input))
      return time_trace(scenario, std::move(*trace), options);
    if (auto* trace = std::get_if<ChakraTrace>(&input)) {
      std::optional<GpuPart> gpu;
      if (!recorded_on_.empty()) gpu = load_scenario(recorded_on_).node.gpu;
      return run_chakra_trace(scenario, gpu, std::move(*trace), options);
    }
    return time_workload(scenario, std::get<Workload>(input), options);
  }

  StepResult time_workload(const Scenario& scenario, const Workload& workload, const Options& options) {
    if (!timeline_.empty() && !workload.training)
      throw Error("--trace",
                  "a list of operations has no order in time; a timeline needs a model or a trace");
    if (!recorded_on_.empty())
      throw Error("--recorded-on",
                  "it says where a trace ran, and this file is no trace. Leave this flag out");
    if (workload.dtype && system_.nccl_tests().has("datatype"))
      throw Error(
          "--datatype",
          "this workload sets its own data type. Leave this flag out, and change \"dtype\" in the workload");
    return simulate_step(scenario, workload, options);
  }

  StepResult time_trace(const Scenario& scenario, ProfilerTrace trace, const Options& options) {
    if (system_.nccl_tests().has("datatype"))
      throw Error("--datatype", "a trace records its own data types. Leave this flag out");
    std::vector<Override> job_shape = system_.overrides();
    const bool is_scaled = trace.world_size && *trace.world_size < ranks_of(scenario);
    std::erase_if(job_shape, [&](const Override& each) {
      return (each.origin != "--nodes" || is_scaled) && each.origin != "--devices";
    });
    std::optional<Scenario> recorded_on;
    if (!recorded_on_.empty()) recorded_on = load_scenario(recorded_on_, job_shape);
    return replay_trace(scenario, recorded_on, std::move(trace), options);
  }

  std::string input_;
  std::vector<Override> changes_;
  std::string recorded_on_;
  std::string timeline_;
};

}  // namespace

std::unique_ptr<Command> step_command() { return std::make_unique<StepCommand>(); }

}  // namespace collsim::detail::cli
