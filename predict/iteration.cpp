#include "predict/iteration.hpp"

#include <algorithm>

#include "models/gpu/memory.hpp"
#include "models/host/launches.hpp"

namespace collsim::detail {
namespace {

/// Overlapping iterations have found their rhythm once this many steps have passed, and a few per rank.
constexpr std::int64_t kStepsToSettle = 8L * kBufferSteps;

constexpr std::int64_t kMostRepeats = 1024;

}  // namespace

IterationModel::IterationModel(const Scenario& scenario, const Parameters& parameters)
    : scenario_(scenario), parameters_(parameters) {}

std::vector<JobWork> IterationModel::overlapped(Engine engine, const Launch& launch,
                                                std::vector<JobWork> works) const {
  const int iterations = scenario_.job.blocking ? 1 : scenario_.job.iterations;
  const std::int64_t chain =
      scenario_.nodes * std::ssize(scenario_.job.devices) * scenario_.job.ranks_per_gpu;
  for (std::size_t job = 0; job < works.size(); ++job) {
    const Collective collective = launch.operations[job].collective;
    sim::GroupWork& work = works[job].channel;
    if (iterations < 2 || work.steps() == 0) continue;
    if (collective != Collective::Broadcast && collective != Collective::Reduce) continue;
    // Repeats cost the fast engine nothing, and its bounds hold only for those that it has seen.
    const std::int64_t wanted =
        engine == Engine::Fast ? kMostRepeats : divide_up(kStepsToSettle + 4 * chain, work.steps());
    work.repeats = static_cast<int>(std::clamp<std::int64_t>(wanted, 2, iterations));
    work.pause = work.delay;
  }
  return works;
}

std::vector<sim::Timing> IterationModel::in_kernel(EngineChoice& engines, Engine engine, const Launch& launch,
                                                   const std::vector<JobWork>& works) const {
  const int iterations = scenario_.job.iterations;
  const std::vector<JobWork> more = overlapped(engine, launch, works);
  std::vector<JobWork> fewer = more;
  for (JobWork& work : fewer) work.channel.repeats = std::max(1, work.channel.repeats / 2);
  std::vector<sim::Timing> timings = engines.run(fewer, engine);
  if (more == works) return timings;

  const std::vector<sim::Timing> longer = engines.run(more, engine);
  for (std::size_t job = 0; job < works.size(); ++job) {
    if (more[job].channel.repeats == 1) continue;
    const double further = static_cast<double>(iterations - fewer[job].channel.repeats) /
                           (more[job].channel.repeats - fewer[job].channel.repeats);
    const sim::Timing all = timings[job] * (1 - further) + longer[job] * further;
    timings[job] = all * (1.0 / iterations);
  }
  return timings;
}

Duration IterationModel::reported(Duration in_kernel, Operation operation, int ranks, int channels) const {
  const Job& job = scenario_.job;
  const GpuPart& gpu = scenario_.node.gpu;
  if (operation.size == Bytes()) return empty_call_time(parameters_, job);
  const Duration kernel = ranks == 1 ? operation.size / memory_copy_rate(parameters_, gpu) : in_kernel;
  return time_per_iteration(parameters_, job,
                            launch_time(parameters_, job, operation.collective, ranks, channels), kernel);
}

}  // namespace collsim::detail
