// The JSON lines of NCCL's Inspector plugin: a record for each collective that a rank of a real job finished.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "input/nccl_tests/measured_run.hpp"

namespace collsim::detail {

/// With NCCL_INSPECTOR_DUMP_VERBOSE, a record has about 300 bytes more for each channel.
inline constexpr std::size_t kLongestInspectorRecord = 1 << 20;
/// Of each collective of a communicator, the largest sizes are kept.
inline constexpr std::size_t kMostInspectedSizes = 16;

bool is_inspector_log(std::string_view text);

/// Each process writes a file of its own, so a communicator's calls are gathered over all the files of a job.
class InspectedJob {
 public:
  /// Takes time linear in the text. Throws Error for a record above the limit, and if none can be read.
  static InspectedJob parse(std::string_view text, const std::string& origin);

  void merge(InspectedJob other);
  /// One for each communicator and collective.
  [[nodiscard]] std::vector<MeasuredRun> runs() const;
  [[nodiscard]] const Notes& notes() const { return notes_; }
  [[nodiscard]] bool has_files() const { return has_files_; }

 private:
  struct Process {
    std::string host;
    std::int64_t pid = 0;
    auto operator<=>(const Process&) const = default;
  };
  struct Call {
    /// A rank's time includes its wait for the others, so the last to arrive has the shortest.
    Duration shortest;
    int ranks = 0;

    void add(const Call& other);
  };
  struct Communicator {
    std::string id;
    std::string file;
    int line = 0;
    int ranks = 0;
    int nodes = 0;
    std::map<int, Process> members;
    /// By nccl-tests' size, and then by the call's number.
    std::map<Collective, std::map<Bytes, std::map<std::int64_t, Call>>> calls;
  };
  class RecordReader;

  /// An id that comes again with other processes is another job's.
  void add(Communicator part);
  static MeasuredRun run_of(const Communicator& communicator, Collective collective);

  std::vector<Communicator> communicators_;
  /// The last one of each id.
  std::map<std::string, std::size_t> by_id_;
  Notes notes_;
  bool has_files_ = false;
};

}  // namespace collsim::detail
