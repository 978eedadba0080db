// Measured runs, from what nccl-tests prints or writes with -J.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/nccl_log/decisions.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

struct MeasuredRow {
  /// As in the size column: 0 where nccl-tests rounded the size down to nothing.
  Bytes size;
  /// Out of place, or in place where that is all there is.
  Duration time;
  bool wrong_values = false;
  /// Of a real job: most calls of this size were clearly slower, so they shared the GPU or the links.
  bool disturbed = false;
};

/// One line of "Using devices".
struct LoggedRank {
  Rank rank = 0;
  /// Ranks of one group form a communicator (NCCL_TESTS_SPLIT).
  int group = 0;
  /// Empty if other output tore the name apart.
  std::string host;
  /// CUDA's number, after CUDA_VISIBLE_DEVICES.
  int device = 0;
  /// As printed: "0000:1b:00" or "0x1b".
  std::string bus_id;
  std::string gpu;
};

/// How nccl-tests was started. Absent values are not in the log.
struct LoggedLaunch {
  std::optional<int> threads_per_process;
  std::optional<int> gpus_per_thread;
  std::optional<int> iterations;
  std::optional<bool> check;
  std::optional<bool> blocking;
  std::optional<bool> cuda_graph;
  std::optional<NcclVersion> nccl;
  /// Only an echoed command line shows it.
  std::optional<Registration> registration;
  /// NCCL_* and CUDA_VISIBLE_DEVICES, from an echoed command line, NCCL's own messages or the JSON.
  std::map<std::string, std::string> env;
  bool operator==(const LoggedLaunch&) const = default;
};

/// What NCCL's INFO lines show about the network; absent without NCCL_DEBUG=INFO.
struct LoggedNetwork {
  std::optional<bool> sockets;
  /// Whether any connection used GPUDirect RDMA.
  std::optional<bool> gdr;
};

/// A collective that would print these columns, and the communicator sizes that fit its busbw factor.
struct PossibleCollective {
  Collective collective = Collective::AllReduce;
  int fewest_ranks = 1;
  int most_ranks = std::numeric_limits<int>::max();
};

/// One table with one data type, operation and root.
struct MeasuredRun {
  std::string file;
  /// Where the run starts; 0 in JSON.
  int line = 0;
  /// The test's own name, such as "all_reduce_perf"; empty in older logs.
  std::string program;
  std::vector<PossibleCollective> possible;
  /// By rank. Empty, or with gaps, where the list was cut.
  std::vector<LoggedRank> ranks;
  LoggedLaunch launch;
  LoggedNetwork network;
  DataType dtype;
  /// Empty where the collective has none.
  std::string reduction;
  std::optional<Rank> root;
  /// In the log's order. Empty if the run died before its first row.
  std::vector<MeasuredRow> rows;
  /// Whether nccl-tests found wrong values in the result.
  bool wrong_values = false;
  /// The output starts as a test does, and stops before its closing lines.
  bool cut_short = false;
  /// Above 1, so many copies of the test wrote this output at once. The run then has no ranks and no rows.
  int copies = 1;
  LoggedDecisions decisions;
  /// As NCCL counts them, where the list of ranks has gaps and the log states that number.
  std::optional<int> nodes;
  /// Of a real job: the communicators of this size that run this collective on other GPUs of the same hosts,
  /// this one included.
  int side_by_side = 1;
  /// Names every line that looked like a row and was left out.
  Notes notes;

  /// "a.log:12", for messages.
  [[nodiscard]] std::string place() const;
  /// In the order of their first ranks.
  [[nodiscard]] std::vector<std::string> hosts() const;
};

/// Whether `text` holds any part of nccl-tests' output.
bool looks_like_nccl_log(std::string_view text);

/// Every run in the text, in order. Throws Error if there is none.
std::vector<MeasuredRun> parse_nccl_log(std::string_view text, const std::string& origin);

/// `base` with the run's collective, nodes, devices, launch style, NCCL version and variables; `job.sizes` is
/// the rows' distinct sizes, ascending. What the log does not say is worked out or taken from `base`, and
/// listed in the notes, which also get the run's own. Throws Error if the run has no rows, does not fit the
/// system, or leaves something open that `base` does not settle; the message then names the flag to give.
Scenario scenario_for_run(const MeasuredRun& run, const Scenario& base);
/// The same, but the notes that name the run's place go to `placed`.
Scenario scenario_for_run(const MeasuredRun& run, const Scenario& base, Notes& placed);

}  // namespace collsim::detail
