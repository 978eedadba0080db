// Which configurations of NCCL are timed on a host.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace probe {

/// The calls that one time is the mean of.
inline constexpr int kNcclIterations = 50;
/// The first release that lets ranks share a GPU.
inline constexpr int kNcclThatSharesGpus = 23000;

/// The emulated network between the nodes that one GPU plays. It is fast enough that the block and the proxy
/// set the time.
inline constexpr const char* kWireName = "wire";
inline constexpr int kWireGbits = 400;
inline constexpr int kWireLatencyUs = 2;

/// Where a run over that wire has its buffers.
enum class WireMemory { NoWire, Gpu, Host };

struct NcclHost {
  /// 23007 for 2.30.7.
  int version = 0;
  int gpus = 0;
  /// Of the first GPU.
  int multiprocessors = 0;
  int sm = 0;
  /// Whether NVLink joins the first GPU to all others.
  bool nvlink = false;
  /// Those that the probe may run on.
  int cores = 0;
  /// Only one all_reduce on all GPUs is wanted, as a job would run it.
  bool brief = false;
};

/// What one process times: NCCL reads its variables only once.
struct NcclRun {
  /// Such as "4 ranks, 8 channels, Ring LL".
  std::string name;
  /// The first so many of the visible GPUs.
  int gpus = 1;
  int ranks_per_gpu = 1;
  bool graph = true;
  /// With a wire, each rank is a node of its own.
  WireMemory wire = WireMemory::NoWire;
  /// Those that a prediction must know of.
  std::map<std::string, std::string> variables;
  std::vector<std::string> collectives;
  /// It times only large sizes, and keeps the variables with which the user steers NCCL.
  bool brief = false;
};

/// Why the host cannot play so many nodes; empty if it can.
std::string wire_obstacle(const NcclHost& host, int nodes);
inline constexpr int kMostWireNodes = 4;

/// The most telling come first, since time may run out. None for a lone GPU that ranks cannot share.
std::vector<NcclRun> plan_nccl_runs(const NcclHost& host);

}  // namespace probe
