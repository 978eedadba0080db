// What a campaign says about some slow runs: a figure per test, slow or not.
#pragma once

#include "analysis/compare/suspects.hpp"
#include "analysis/faults/loss.hpp"

namespace collsim::detail {

struct MeasuredLoss {
  /// The middle one of the test's runs on the suspect hosts, and its row that is simulated.
  const ComparedRun* run = nullptr;
  const ComparedRow* row = nullptr;
  /// The logarithm of their time over that of their peers, or else over the prediction, and its scatter.
  double loss = 0;
  double noise = 0;
  bool against_peers = false;
  bool slow = false;
  /// With a greater loss they would have been slow.
  double visible_loss = 0;
  /// Every host that could have the fault took part.
  bool covers_suspects = true;
  /// The suspect's place among the run's hosts.
  std::optional<int> node;
  /// At a small size. Much can slow those, so it counts little against a fault that would not have.
  bool of_latency = false;

  [[nodiscard]] TestPoint test() const { return {run->scenario.get(), row->size}; }
};

struct LossEvidence {
  /// The worst comes first.
  std::vector<MeasuredLoss> losses;
  /// The hosts that are in all the slow runs, so that a fault of any one could explain them.
  std::size_t hosts_in_doubt = 0;
};

LossEvidence evidence_for(const SlowRuns& slow_runs, const Suspects& suspects, const Comparison& comparison,
                          double peer_tolerance);

}  // namespace collsim::detail
