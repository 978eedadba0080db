#include "predict/iteration.hpp"

#include <algorithm>

#include "models/gpu/memory.hpp"
#include "models/host/launches.hpp"
#include "predict/mean_lead.hpp"

namespace collsim::detail {
namespace {

/// Overlapping iterations have found their rhythm once a slow hop has filled all the buffers before it. Each
/// rank has up to two, and the shorter of the two runs must get that far.
constexpr std::int64_t kStepsToSettle = 8L * kBufferSteps;
constexpr std::int64_t kStepsPerRank = 4L * kBufferSteps;

constexpr std::int64_t kMostRepeats = 1024;

}  // namespace

std::vector<ChannelWork> IterationModel::overlapped(Engine engine, const Launch& launch,
                                                    std::vector<ChannelWork> works) const {
  const std::int64_t chain = system_.ranks();
  for (std::size_t index = 0; index < works.size(); ++index) {
    const Job& job = system_.job(index);
    const int iterations = job.blocking ? 1 : job.iterations;
    const Collective collective = launch.operations[index].collective;
    sim::GroupWork& work = works[index].channel;
    if (iterations < 2 || work.steps() == 0) continue;
    if (collective != Collective::Broadcast && collective != Collective::Reduce) continue;
    // Repeats cost the fast engine nothing, and its bounds hold only for those that it has seen.
    const std::int64_t wanted = engine == Engine::Fast
                                    ? kMostRepeats
                                    : divide_up(kStepsToSettle + kStepsPerRank * chain, work.steps());
    work.repeats = static_cast<int>(std::clamp<std::int64_t>(wanted, 2, iterations));
    work.pause = work.delay;
  }
  return works;
}

std::pair<Method, std::vector<sim::Timing>> IterationModel::in_kernel(
    FlowTimer& timer, Engine asked, const Launch& launch, const std::vector<ChannelWork>& works,
    const std::function<void(double)>& progress) const {
  const Method method = timer.choose(overlapped(asked, launch, works));
  const std::vector<ChannelWork> more = overlapped(engine_of(method, asked), launch, works);
  if (more == works) return {method, timer.run(works, method, progress)};

  std::vector<ChannelWork> fewer = more;
  bool has_all = true;
  for (std::size_t index = 0; index < works.size(); ++index) {
    if (more[index] == works[index]) continue;
    int& repeats = fewer[index].channel.repeats;
    has_all = has_all && repeats == system_.job(index).iterations;
    repeats = std::max(1, repeats / 2);
  }
  const double share = has_all ? 1 : 2.0 / 3;
  const auto report = [&](double from, double part) {
    return [&progress, from, part](double done) {
      if (progress) progress(from + part * done);
    };
  };
  std::vector<sim::Timing> timings = timer.run(more, method, report(0, share));
  const auto shorter = has_all ? timings : timer.run(fewer, method, report(share, 1 - share));
  const Flows& flows = timer.flows();
  const std::vector<float> link_weights = flows.graph.link_weights();
  for (std::size_t index = 0; index < works.size(); ++index) {
    if (more[index] == works[index]) continue;
    const Job& job = system_.job(index);
    const double further = static_cast<double>(job.iterations - fewer[index].channel.repeats) /
                           (more[index].channel.repeats - fewer[index].channel.repeats);
    const sim::Timing all = shorter[index] * (1 - further) + timings[index] * further;
    sim::GroupWork whole = more[index].channel;
    whole.repeats = job.iterations;
    // A thread takes the time of its last GPU.
    const double ranks = system_.plans[index].size();
    const double apart = std::max(0.0, ranks - job.gpus_per_thread) / (ranks - 1);
    const Duration lead =
        mean_lead(flows.graph, link_weights, flows.first_groups[index], whole, all.time) * apart;
    timings[index] = all * ((1 - lead / all.time) / job.iterations);
  }
  return {method, timings};
}

Duration IterationModel::reported(Duration in_kernel, std::size_t communicator, Operation operation,
                                  int channels) const {
  const Parameters& parameters = system_.options.parameters;
  const Job& job = system_.job(communicator);
  const int ranks = system_.plans[communicator].size();
  if (operation.size == Bytes()) return empty_call_time(parameters, job);
  const Duration kernel =
      ranks == 1 ? operation.size / memory_copy_rate(parameters, system_.scenario.node.gpu) : in_kernel;
  return time_per_iteration(parameters, job,
                            launch_time(parameters, job, operation.collective, ranks, channels), kernel);
}

}  // namespace collsim::detail
