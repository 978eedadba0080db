// What one rank's profiler recorded of its GPU, as plain values.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spec/kernel_bound.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

struct ProfilerTrace {
  struct Message {
    /// Its rank in the job.
    Rank peer = 0;
    bool is_sent = false;
    Bytes size;
    auto operator<=>(const Message&) const = default;
  };

  /// An NCCL kernel's operation, as far as the trace describes it.
  struct Call {
    /// Absent for a kernel that is not understood.
    std::optional<Collective> collective;
    /// What this rank puts in and takes out; 0 where the trace does not say.
    Bytes in;
    Bytes out;
    /// nccl-tests' name.
    std::string dtype;
    /// The process group's description and number. Older traces have none of these four.
    std::string group;
    std::string group_id;
    int group_size = 0;
    /// Only the first few, where PyTorch has shortened the list.
    std::vector<Rank> ranks;
    /// Of an alltoall, the rows of `in` and `out` by member, shortened in the same way. Empty if even.
    std::vector<std::int64_t> in_rows;
    std::vector<std::int64_t> out_rows;
    /// Of sends and receives whose peers are known. A batch has several.
    std::vector<Message> messages;
    bool is_batch = false;
    auto operator<=>(const Call&) const = default;
  };

  /// A kernel, copy or fill.
  struct Activity {
    static constexpr int kCompute = -1;
    Duration start;
    Duration end;
    /// When the host queued it; its start, if that is not known.
    Duration launch;
    /// An index into `streams`.
    int stream = 0;
    /// An index into `calls`.
    int call = kCompute;
    KernelBound bound = KernelBound::Fixed;
  };

  /// The file, for errors.
  std::string origin;
  Rank rank = 0;
  std::optional<int> world_size;
  /// If the trace names one that is known.
  std::optional<GpuPart> gpu;
  /// CUDA's numbers.
  std::vector<std::int64_t> streams;
  std::vector<Call> calls;
  /// By `group_id`, where the trace lists its process groups in full.
  std::map<std::string, std::vector<Rank>> group_ranks;
  /// By rising start.
  std::deque<Activity> activities;
  /// When the host told a stream to wait for another, apart from what starting a collective does; and when
  /// it had itself waited for the GPU. Both rise.
  std::vector<Duration> stream_waits;
  std::vector<Duration> host_waits;
  /// The steps, and the time that they cover together.
  int steps = 1;
  Duration begin;
  Duration end;
  /// The part of that which their marks cover.
  Duration marked;
  /// From the first launch to the last, without the time for which the GPU held the host up.
  Duration host_work;
  Notes notes;
};

}  // namespace collsim::detail
