#include "predict/run_cost.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/memory.hpp"
#include "predict/method.hpp"

namespace collsim::detail {
namespace {

/// Measured on rings and trees. The short cuts keep only one of equal channels, and no state for its steps.
constexpr double kReplayedFlowBytes = 450;
constexpr double kEstimatedFlowBytes = 30;
/// Of the one channel that is being built.
constexpr double kStreamBytes = 250;

Bytes require_bytes(double bytes, std::string_view remedy) {
  static const Bytes limit = memory_limit();
  if (bytes <= limit.as_double()) return Bytes(static_cast<std::int64_t>(bytes));
  throw Error(fmt::format("this run needs at least {:.1f} GB of memory, but only {:.1f} GB are there; {}",
                          bytes / 1e9, limit.as_double() / 1e9, remedy));
}

}  // namespace

Bytes require_memory(const Schedules& schedules, Engine engine, std::string_view remedy) {
  double flows = 0;
  double largest_channel = 0;
  for (const Schedule* schedule : schedules.all()) {
    if (schedule == nullptr) continue;
    const double per_channel = schedule->flows_per_rank() * schedule->plan().size() / schedule->scale_on(0);
    flows += per_channel * schedule->shape().channels;
    largest_channel = std::max(largest_channel, per_channel);
  }
  const double bytes = std::max(flows * (moves_everything(engine) ? kReplayedFlowBytes : kEstimatedFlowBytes),
                                largest_channel * kStreamBytes);
  return require_bytes(bytes, remedy);
}

void require_uneven_run(std::size_t transfers, Engine asked) {
  if (asked == Engine::SimGrid)
    throw Error("--engine simgrid", "it does not take uneven traffic; use --engine replay");
  constexpr double kUnevenTransferBytes = 700;
  require_bytes(static_cast<double>(transfers) *
                    (kUnevenTransferBytes + (moves_everything(asked) ? 3 * kReplayedFlowBytes : 0)),
                kFewerNodes);
}

void announce_uneven_replay(const Options& options, const sim::FlowGraph& graph,
                            const sim::GraphWork& works) {
  constexpr double kLongWork = 1e11;
  const auto steps = static_cast<double>(graph.transfers(works));
  if (!options.announce || steps * graph.flow_count() < kLongWork) return;
  options.announce(fmt::format(
      "a replay of {:.2g} uneven transfers takes minutes to hours; --engine auto takes seconds", steps));
}

void announce_if_long(const PlannedSystem& system, const std::vector<Launch>& launches) {
  if (launches.empty() || !system.options.announce) return;
  const double per_second = system.options.engine == Engine::SimGrid ? 3e4 : 3e6;
  const Launch& largest = *std::ranges::max_element(
      launches, {}, [](const Launch& launch) { return launch.operations.front().size; });
  const Schedules schedules(system.plans, largest.shapes);
  const Flows flows = schedules.flows(system.cluster_links, 0, {});
  const double transfers =
      flows.transfers(flows.works(schedules.works(system, largest, 0))) * schedules.rounds();
  const double minutes = transfers / per_second / 60;
  if (minutes < 5) return;
  system.options.announce(fmt::format(
      "the largest size alone has {:.2g} transfers and will take {} in the order of {}; --engine auto "
      "takes seconds",
      transfers, name_of(system.options.engine),
      minutes < 90 ? fmt::format("{:.0f} minutes", minutes) : fmt::format("{:.0f} hours", minutes / 60)));
}

}  // namespace collsim::detail
