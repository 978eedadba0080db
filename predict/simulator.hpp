// Times collectives on one system. Every analysis is built on this.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/parameters.hpp"
#include "planner/choice.hpp"
#include "planner/plan.hpp"
#include "predict/accounting.hpp"
#include "predict/interval.hpp"
#include "predict/timeline.hpp"
#include "spec/scenario.hpp"
#include "topology/cluster.hpp"

namespace collsim {

namespace detail {
class System;
struct PlacedJob;
struct PlannedSystem;
struct TimedLaunch;
struct TunedCall;
}  // namespace detail

enum class Engine { Auto, Replay, Fast, SimGrid };
inline constexpr std::array<std::string_view, 4> kEngineNames = {"auto", "replay", "fast", "simgrid"};
constexpr std::string_view name_of(Engine value) { return kEngineNames.at(static_cast<std::size_t>(value)); }

/// The short cut that timed a row, from the most exact to the least. docs/engines.md describes them.
enum class Method { None, Folding, FastForward, Anchoring, Estimate, Skeleton, Fluid };
inline constexpr std::array<std::string_view, 7> kMethodNames = {
    "none", "folding", "fast-forward", "anchoring", "estimate", "skeleton", "fluid"};
constexpr std::string_view name_of(Method value) { return kMethodNames.at(static_cast<std::size_t>(value)); }

struct Options {
  Engine engine = Engine::Auto;
  Parameters parameters;
  /// 0: one per core. Results do not depend on it.
  int threads = 1;
  /// Called with the share of the work that is done, from any thread but never from two at once.
  std::function<void(double)> progress;
  /// Called before work that the user should know about, such as a replay that will take hours.
  std::function<void(const std::string&)> announce;
  /// Lets simulations of equal nodes share one channel search.
  std::shared_ptr<SearchCache> search_cache;
  /// Without them a row has no errors, and its interval is its time. For searches that need only times.
  bool intervals = true;
};

/// One row of nccl-tests' table.
struct Row {
  Bytes size;
  Duration time;
  Bandwidth algbw;
  Bandwidth busbw;
  Choice choice;
  bool sharp = false;
  /// Never Auto.
  Engine engine = Engine::Replay;
  struct Bounds {
    Duration lower;
    Duration upper;
  };
  /// On rows of the fast engine.
  std::optional<Bounds> bounds;
  /// The transfers in the schedule.
  std::int64_t transfers = 0;
  /// Of `time`. It covers the model's error, where `bounds` covers the engine's.
  Interval interval = {};
  /// What the interval is made of.
  std::vector<ErrorTerm> errors = {};
  Method method = Method::None;
  /// Per rank, of a dispatch or a combine. Its `choice` then has LL or Simple for the mode, and SMs as
  /// channels.
  std::optional<std::int64_t> tokens = {};

  /// The bus bandwidth if the operation took `other` instead of `time`.
  [[nodiscard]] Bandwidth busbw_at(Duration other) const {
    return busbw > Bandwidth() ? busbw * (time / other) : Bandwidth();
  }
};

/// The GPUs of one communicator, in rank order.
using Communicator = std::vector<GpuRef>;

struct Operation {
  Collective collective = Collective::AllReduce;
  /// As in nccl-tests' size column. Of a dispatch or a combine: a rank's tokens times 2 * Experts::hidden.
  Bytes size;
};

/// Plans once, then answers any number of questions. Const members may be called from several threads.
class Simulator {
 public:
  /// One communicator over `job.devices` of every node, or those that NCCL_TESTS_SPLIT makes of it.
  explicit Simulator(const Scenario& scenario, const Options& options = {});
  /// Communicators that run at once and share links.
  Simulator(const Scenario& scenario, const std::vector<Communicator>& communicators,
            const Options& options = {});
  /// Jobs that run at once on a system with the parameters of `options`. Not part of the promised interface.
  Simulator(std::shared_ptr<const detail::System> system, std::vector<detail::PlacedJob> jobs,
            Options options);

  /// As a new Simulator with these options, but it plans again only if they can change a plan.
  [[nodiscard]] Simulator with_options(Options options) const;

  [[nodiscard]] const Scenario& scenario() const;
  [[nodiscard]] const Cluster& cluster() const;
  [[nodiscard]] const std::vector<Plan>& plans() const;
  /// Of the readers, the planner and the models.
  [[nodiscard]] Notes notes() const;

  /// A row per size, with every communicator running the same operation. The time is their mean, as in
  /// nccl-tests; the choice is the first communicator's.
  [[nodiscard]] std::vector<Row> sweep(Collective collective, const std::vector<Bytes>& sizes) const;
  /// `sweep` under a tuner plugin. Not part of the promised interface.
  [[nodiscard]] std::vector<Row> sweep_tuned(Collective collective,
                                             const std::vector<detail::TunedCall>& calls) const;
  [[nodiscard]] Row run(Operation operation) const;
  /// A row per communicator, each running its own operation.
  [[nodiscard]] std::vector<Row> run_each(const std::vector<Operation>& operations) const;
  /// `run_each`, and how busy it keeps the links. Not part of the promised interface.
  [[nodiscard]] detail::TimedLaunch run_on_links(const std::vector<Operation>& operations) const;

  /// `run`, and where its time goes.
  [[nodiscard]] std::pair<Row, Accounting> account(Operation operation) const;
  /// Replays one iteration and keeps its first `most_transfers` transfers.
  [[nodiscard]] Timeline timeline(Operation operation, std::size_t most_transfers) const;
  /// For timing other traffic on the same plans. Not part of the promised interface.
  [[nodiscard]] detail::PlannedSystem planned() const;

 private:
  struct Setup;

  std::shared_ptr<const detail::System> system_;
  std::shared_ptr<const Setup> setup_;
  Options options_;
};

}  // namespace collsim
