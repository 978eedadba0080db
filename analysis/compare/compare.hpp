// Judges measured runs against the prediction.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/explain/node_load.hpp"
#include "input/job_logs.hpp"
#include "input/nccl_log/observed.hpp"
#include "input/nccl_tests/measured_run.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

enum class Verdict { Healthy, Degraded, Inconclusive };
inline constexpr std::array<std::string_view, 3> kVerdictNames = {"healthy", "degraded", "inconclusive"};
constexpr std::string_view name_of(Verdict value) {
  return kVerdictNames.at(static_cast<std::size_t>(value));
}

/// Below this size healthy sites differ by more than the tolerance, and a verdict allows for the interval
/// too.
inline constexpr Bytes kLargeSize = kMiB * 128;
/// nccl-tests rounds a size down to whole parts per rank.
constexpr bool is_large_size(Bytes size) { return size >= kLargeSize - kMiB; }

struct ComparedRow {
  Bytes size;
  Duration measured;
  Bandwidth measured_busbw;
  Row predicted;
  /// The verdict rests on this row.
  bool judged = false;
  bool wrong_values = false;

  [[nodiscard]] double ratio() const { return predicted.time / measured; }
};

struct ComparedRun {
  std::string file;
  /// 0 in JSON.
  int line = 0;
  /// Of a run that died before it listed them: those that its log and its file's name give away.
  std::vector<std::string> hosts;
  /// What was simulated, shared by equal runs. Null, and no rows, if the run could not be; `reason` says why.
  std::shared_ptr<const Scenario> scenario;
  /// Of one communicator.
  int ranks = 0;
  std::vector<ComparedRow> rows;
  LoggedNetwork network;
  bool states_release = false;
  Verdict verdict = Verdict::Inconclusive;
  /// Measured over predicted busbw: the median of the judged rows.
  std::optional<double> ratio;
  /// The ratio below which it is degraded.
  double least_ratio = 0;
  /// `ratio` over that of its fast peers, if it has any.
  std::optional<double> peer_ratio;
  /// The run beats the prediction by more than the tolerance, so the system is described as worse than it is.
  bool above_prediction = false;
  bool below_prediction = false;
  bool behind_peers = false;
  bool wrong_values = false;
  bool died = false;
  /// It died of its settings, so no host is to blame.
  bool refused = false;
  std::string reason;
  /// Why it is inconclusive, unless it turns out degraded.
  std::string doubt;
  /// The variables of its log that the system does not set, and those of them that cost it bandwidth.
  std::vector<std::string> own_variables;
  std::vector<std::string> costly_variables;

  [[nodiscard]] bool slow() const { return below_prediction || behind_peers; }
  /// Its own messages show TCP sockets, where the prediction has RDMA.
  [[nodiscard]] bool fell_back_to_sockets() const;
  /// Its wrong values are all in the sizes that use LL128.
  [[nodiscard]] bool wrong_only_with_ll128() const;
  /// The middle one of the judged rows. The run must have one.
  [[nodiscard]] const ComparedRow& telling_row() const;
};

/// Runs that sound hardware would do equally well.
struct PeerSet {
  std::vector<std::size_t> runs;
  /// The distinct sets of hosts among them.
  std::size_t trials = 0;
  /// The logarithm of the fast ones' ratio, and its scatter.
  double level = 0;
  double noise = 0;
};

struct Cause {
  /// The kind of fault, for programs.
  std::string code;
  std::string cause;
  /// Its share among the causes that were weighed for the same runs. The rest is that of causes not listed.
  double likelihood = 0;
  /// The mean relative error of the simulated fault in the slow tests.
  double error = 0;
  /// A command, and what to look for.
  std::string confirm;
  /// The suspect hosts whose runs it explains; empty for the other degraded runs.
  std::vector<std::string> hosts;
  /// Those runs in a few words, equal for the causes that were weighed against each other.
  std::string subject;
  /// The positions of the other listed causes that predict the same times, within the model's error.
  std::vector<std::size_t> look_alikes;
  /// The runs that `subject` names.
  std::vector<std::size_t> runs;
};

struct HostToPull {
  std::string host;
  std::string reason;
};

using HostSets = std::vector<std::vector<std::string>>;

struct Comparison {
  Verdict verdict = Verdict::Inconclusive;
  double tolerance = 0;
  bool pass_marks = false;
  std::vector<ComparedRun> runs;
  std::vector<PeerSet> peer_sets;
  std::vector<std::string> suspect_hosts;
  /// The fewest hosts that account for the runs that died.
  std::vector<std::string> failed_hosts;
  /// Both of these, each host once.
  std::vector<HostToPull> hosts_to_pull;
  /// Fast among themselves and slow between; largest first.
  HostSets host_groups;
  /// The switches whose uplinks would account for the groups, if the fabric's file names them.
  std::vector<std::string> suspect_switches;
  /// Far below their peers, and accounted for by no host or group.
  HostSets slow_pairs;
  /// For one set of runs after the other, the likeliest first.
  std::vector<Cause> causes;
  /// The faults that these runs could not have shown.
  std::vector<std::string> undetected;
  /// The run that lies furthest below its prediction.
  std::size_t worst_run = 0;
  /// On request: the predicted link loads of that run at its largest size.
  std::optional<NodeLoad> load;
  Observations observed;
  /// The findings give the outcome in a few sentences, the verdict first.
  Notes notes;
};

struct CompareRequest {
  /// The share of the predicted busbw that a healthy run may lack.
  double tolerance = 0.2;
  bool with_load = false;
  /// In place of the tolerance, each run must reach the pass mark that `accept` gives it.
  bool pass_marks = false;
  /// The share of its peers' busbw that a healthy host may lack, however little the runs scatter.
  double peer_tolerance = 0.07;
  /// Weighing them takes most of the time, and changes no verdict.
  bool with_causes = true;
};

/// Runs are held to the design, never to the flaws that a dump or an imported node shows. A run that cannot
/// be simulated on `system` is inconclusive and gets a warning. If that holds for every run that has rows,
/// the first one's Error is thrown. With INFO lines, there need be no runs.
Comparison compare(const Scenario& system, const JobLogs& logs, const CompareRequest& request = {},
                   const Options& options = {});

}  // namespace collsim::detail
