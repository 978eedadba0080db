// Where another algorithm, protocol or number of channels beats NCCL's own choice.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "planner/tuning/tuner_row.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

/// Those that NCCL asks a tuner about.
inline constexpr std::array kTunedCollectives = {Collective::AllReduce, Collective::AllGather,
                                                 Collective::ReduceScatter, Collective::Broadcast,
                                                 Collective::Reduce};

/// One size, as NCCL would run it and as the tuner file makes it run.
struct TunedSize {
  Collective collective = Collective::AllReduce;
  Row own;
  /// Empty where NCCL's choice stays.
  std::optional<Row> tuned;

  [[nodiscard]] double gain() const { return tuned ? own.time / tuned->time - 1 : 0; }
};

struct TunerRule {
  Collective collective = Collective::AllReduce;
  /// Both ends are included. No end: any larger size.
  Bytes min_size;
  std::optional<Bytes> max_size;
  TunerRow row;
  /// The least over the rule's simulated sizes.
  double gain = 0;
};

struct Tuned {
  /// Of the communicator, as NCCL counts them.
  int nodes = 1;
  int ranks = 1;
  std::vector<TunedSize> sizes;
  /// The departures from NCCL's choice.
  std::vector<TunerRule> rules;
  /// NCCL's own choices at every size. Its example plugin needs them, since it cannot leave a call alone.
  std::vector<TunerRule> own_choices;
  /// Those come from a tuner that the file would take the place of.
  bool displaces_tuner = false;
  /// The variables that make NCCL follow the rules, once they are in a file.
  std::map<std::string, std::string> env;
  Notes notes;
};

/// Tunes the job's sizes, for one collective or for all that a tuner is asked about.
Tuned tune(Scenario scenario, std::optional<Collective> only, const Options& options);

}  // namespace collsim::detail
