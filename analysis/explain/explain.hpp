// Why a collective runs at the rate that it does, and what would raise it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/explain/node_load.hpp"
#include "predict/interval/gain.hpp"

namespace collsim::detail {

/// A change that was simulated.
struct Suggestion {
  std::string change;
  /// With the explained size as its only one.
  Scenario scenario;
  Row row;
  Gain gain;
  /// It takes new hardware.
  bool purchase = false;
};

/// An algorithm and protocol that NCCL considered and passed over, simulated as if forced.
struct Alternative {
  Choice choice;
  Bandwidth busbw;
};

struct Explanation {
  Collective collective = Collective::AllReduce;
  int nodes = 1;
  /// Of one communicator.
  int ranks = 0;
  /// The prediction, its bottleneck and the load on each link.
  NodeLoad load;
  std::vector<RuledOut> ruled_out;
  /// Fastest first.
  std::vector<Alternative> alternatives;
  /// Those whose gain holds under the model's error, and those whose gain may not. Free changes come
  /// before purchases, and then the largest gain first.
  std::vector<Suggestion> suggestions;
  std::vector<Suggestion> uncertain;
  /// The changes that were simulated and gained nothing.
  std::vector<std::string> no_gain;
  /// On request: the job's whole sweep.
  std::vector<Row> curve;
  /// The first finding says what limits the run.
  Notes notes;
  bool ranks_share_gpus = false;
};

struct ExplainRequest {
  bool with_curve = false;
};

/// Explains the job at 1 GiB, or at the size nearest to that which its sizes span.
Explanation explain(const Scenario& scenario, const ExplainRequest& request = {},
                    const Options& options = {});

}  // namespace collsim::detail
