#include "analysis/iteration.hpp"

#include <algorithm>

#include "models/gpu/gpu_model.hpp"

namespace collsim {
namespace {

/// Overlapping iterations have found their rhythm once this many steps have passed through the buffers.
constexpr std::int64_t kStepsToSettle = 8L * kBufferSteps;

int sends_and_receives(Collective collective, int ranks) {
  if (collective == Collective::AllToAll) return 2 * ranks;
  return is_point_to_point(collective) ? 2 : 0;
}

}  // namespace

IterationModel::IterationModel(const Scenario& scenario, const Parameters& parameters)
    : scenario_(scenario), parameters_(parameters) {}

std::vector<Timing> IterationModel::on_links(Stopwatch& stopwatch, Engine engine, const Launch& launch,
                                             const std::vector<sim::Load>& loads) const {
  const int iterations = scenario_.job.blocking ? 1 : scenario_.job.iterations;
  const GpuModel gpu(parameters_, scenario_.node.gpu);
  std::vector<sim::Load> fewer = loads;
  std::vector<sim::Load> more = loads;
  for (std::size_t job = 0; job < loads.size(); ++job) {
    const Collective collective = launch.operations[job].collective;
    if (iterations < 2 || loads[job].steps() == 0) continue;
    if (collective != Collective::Broadcast && collective != Collective::Reduce) continue;
    more[job].repeats = static_cast<int>(
        std::clamp<std::int64_t>(divide_up(kStepsToSettle, loads[job].steps()), 2, iterations));
    fewer[job].repeats = more[job].repeats / 2;
    more[job].pause = fewer[job].pause = gpu.kernel_overhead(scenario_.job.nccl, launch.shapes[job].channels);
  }
  std::vector<Timing> timings = stopwatch.run(fewer, engine);
  if (more == loads) return timings;

  const std::vector<Timing> longer = stopwatch.run(more, engine);
  for (std::size_t job = 0; job < loads.size(); ++job) {
    if (more[job].repeats == 1) continue;
    const double further =
        static_cast<double>(iterations - fewer[job].repeats) / (more[job].repeats - fewer[job].repeats);
    const Timing all = timings[job] * (1 - further) + longer[job] * further;
    // `reported` adds each iteration's kernel overhead, which the pauses already stand for.
    const Duration pause = more[job].pause;
    timings[job] = (all + Timing{pause, pause, pause} * (1 - iterations)) * (1.0 / iterations);
  }
  return timings;
}

Duration IterationModel::launch_time(Collective collective, int ranks, int channels) const {
  return GpuModel(parameters_, scenario_.node.gpu)
      .launch_time(scenario_.job, sends_and_receives(collective, ranks),
                   is_point_to_point(collective) ? 1 : channels);
}

Duration IterationModel::reported(Duration on_links, Operation operation, int ranks, int channels) const {
  const GpuModel gpu(parameters_, scenario_.node.gpu);
  const Duration launch = launch_time(operation.collective, ranks, channels);
  if (operation.size == Bytes())
    return parameters_.duration("host.empty_call") * scenario_.job.gpus_per_thread;
  const Duration kernel = ranks == 1 ? operation.size / gpu.memory_copy_rate()
                                     : gpu.kernel_overhead(scenario_.job.nccl, channels) + on_links;
  if (scenario_.job.blocking) return launch + kernel + parameters_.duration("host.synchronize");
  // Only the first launch is not hidden behind a running kernel.
  const Duration longer = std::max(launch, kernel);
  return longer + std::min(launch, kernel) / scenario_.job.iterations;
}

}  // namespace collsim
