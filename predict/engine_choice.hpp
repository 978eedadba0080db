#pragma once

#include <memory>

#include "predict/simulator.hpp"
#include "sim/engine.hpp"
#include "transport/flows.hpp"

namespace collsim::detail {

/// Runs work on one flow graph, with the engine that was asked for or, for `auto`, the one that suits it.
class EngineChoice {
 public:
  /// `ranks` counts all jobs'.
  EngineChoice(const Flows& flows, Engine asked, int ranks);
  ~EngineChoice();

  /// Never Auto.
  [[nodiscard]] Engine engine_for(const std::vector<JobWork>& per_job);
  /// When each job ends.
  std::vector<sim::Timing> run(const std::vector<JobWork>& per_job, Engine engine);

 private:
  struct Engines;

  /// In transfers; 0 where `auto` only estimates.
  [[nodiscard]] std::int64_t budget(const sim::GraphWork& works) const;
  /// Whether even `fast` takes its time from a replay.
  bool replay_is_better(const sim::GraphWork& works, const std::vector<sim::Timing>& estimates);
  std::vector<sim::Timing> estimate(const sim::GraphWork& works);

  const Flows& flows_;
  Engine asked_;
  int ranks_;
  std::unique_ptr<Engines> engines_;
};

}  // namespace collsim::detail
