// The one place that decides how a collective is timed.
#pragma once

#include <functional>
#include <memory>

#include "predict/simulator.hpp"
#include "sim/shortcuts/timing.hpp"
#include "transport/flows.hpp"

namespace collsim::detail {

/// The reference engines take no short cut.
constexpr bool moves_everything(Engine asked) { return asked == Engine::Replay || asked == Engine::SimGrid; }
/// Whether a job of so many ranks may be timed on a skeleton that is not exact.
bool may_approximate(Engine asked, int ranks);
/// Whether a few rounds stand for all of a schedule's.
bool samples_rounds(Engine asked, int rounds);
/// The engine that a row names. Never Auto.
Engine engine_of(Method method, Engine asked);

/// For transfers that each have their own size: None, Anchoring or Fluid.
Method uneven_method(Engine asked, const sim::FlowGraph& graph, const sim::GraphWork& works);
/// The steps of such transfers that `auto` replays.
std::int64_t uneven_budget(const sim::FlowGraph& graph);

/// Times work on one flow graph, and keeps what the methods have prepared.
class FlowTimer {
 public:
  FlowTimer(const Flows& flows, Engine asked);
  ~FlowTimer();

  [[nodiscard]] const Flows& flows() const { return flows_; }
  [[nodiscard]] Method choose(const std::vector<ChannelWork>& per_communicator);
  /// When each communicator ends. A full replay calls `progress` with the share that is done.
  std::vector<sim::Timing> run(const std::vector<ChannelWork>& per_communicator, Method method,
                               const std::function<void(double)>& progress = {});

 private:
  struct Prepared;

  /// `choose` and `run`, as if the fabric had congestion control.
  [[nodiscard]] Method choose_short_cut(const std::vector<ChannelWork>& per_communicator);
  std::vector<sim::Timing> run_by(const std::vector<ChannelWork>& per_communicator, Method method,
                                  const std::function<void(double)>& progress = {});
  /// The folded transfers that `auto` may replay for one size.
  [[nodiscard]] std::int64_t budget(const sim::GraphWork& works);
  [[nodiscard]] bool bounds_within(const sim::GraphWork& works, double ratio);
  std::vector<sim::Timing> time(const sim::GraphWork& works, Method method,
                                const std::function<void(double)>& progress);
  sim::Finishes replay(const sim::GraphWork& works, Method method,
                       const std::function<void(double)>& progress);

  const Flows& flows_;
  Engine asked_;
  std::unique_ptr<Prepared> prepared_;
};

}  // namespace collsim::detail
