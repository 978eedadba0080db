#include "runs.hpp"

#include <algorithm>

namespace probe {
namespace {

constexpr int kFirstSmWithNvls = 90;
constexpr int kFirstNcclWithNvls = 21700;

struct RunShape {
  int ranks = 0;
  /// 0 leaves the number to NCCL.
  int channels = 0;
};

/// With NCCL's own choice of algorithm and protocol.
NcclRun free_run(const NcclHost& host, RunShape shape) {
  NcclRun run;
  run.name = std::to_string(shape.ranks) + (host.gpus == 1 ? " ranks" : " GPUs");
  (host.gpus == 1 ? run.ranks_per_gpu : run.gpus) = shape.ranks;
  run.collectives = {"all_reduce"};
  if (shape.channels > 0) {
    run.name += ", " + std::to_string(shape.channels) + (shape.channels == 1 ? " channel" : " channels");
    run.variables["NCCL_MIN_NCHANNELS"] = run.variables["NCCL_MAX_NCHANNELS"] =
        std::to_string(shape.channels);
  }
  return run;
}

NcclRun outside_graph(NcclRun run) {
  run.name += ", no graph";
  run.graph = false;
  return run;
}

NcclRun forced(NcclRun run, const std::string& algorithm, const std::string& protocol) {
  run.name += ", " + algorithm + " " + protocol;
  run.variables["NCCL_ALGO"] = algorithm;
  run.variables["NCCL_PROTO"] = protocol;
  if (algorithm != "Ring") return run;
  run.collectives.insert(run.collectives.end(), {"all_gather", "reduce_scatter", "broadcast", "reduce"});
  // Sends heed neither variable, so one run of them is enough.
  if (protocol == "Simple") run.collectives.insert(run.collectives.end(), {"sendrecv", "alltoall"});
  return run;
}

void add_forced_runs(const NcclHost& host, RunShape shape, std::vector<NcclRun>& runs) {
  for (const std::string algorithm : {"Ring", "Tree"}) {
    for (const std::string protocol : {"Simple", "LL", "LL128"}) {
      // Over PCIe a 128-byte store may arrive in pieces, and LL128 would corrupt data.
      if (protocol == "LL128" && host.gpus > 1 && !host.nvlink) continue;
      runs.push_back(forced(free_run(host, shape), algorithm, protocol));
    }
  }
}

/// One channel shows a block that faces the network, four a proxy that serves several, and LL the latency
/// without Simple's fences.
void add_wire_runs(const NcclHost& host, std::vector<NcclRun>& runs) {
  const auto add = [&](RunShape shape, const std::string& algorithm, const std::string& protocol,
                       std::vector<std::string> collectives) {
    if (!wire_obstacle(host, shape.ranks).empty()) return;
    NcclHost first_gpu = host;
    first_gpu.gpus = 1;
    NcclRun run = forced(free_run(first_gpu, shape), algorithm, protocol);
    run.name.replace(0, run.name.find(','), std::to_string(shape.ranks) + " emulated nodes");
    // In a graph the proxy would get its work through a callback, which nccl-tests does not pay by default.
    run.graph = false;
    // LL's flags are in its data, so its bytes must really arrive.
    run.wire = protocol == "LL" ? WireMemory::Host : WireMemory::Gpu;
    run.collectives = std::move(collectives);
    runs.push_back(std::move(run));
  };
  add({2, 1}, "Ring", "Simple", {"all_reduce", "all_gather", "reduce_scatter", "broadcast", "sendrecv"});
  add({kMostWireNodes, 1}, "Ring", "Simple", {"all_reduce", "all_gather", "alltoall"});
  add({kMostWireNodes, 1}, "Tree", "Simple", {"all_reduce"});
  add({2, 4}, "Ring", "Simple", {"all_reduce", "all_gather"});
  add({2, 1}, "Ring", "LL", {"all_reduce", "all_gather"});
}

std::vector<NcclRun> runs_on_one_gpu(const NcclHost& host) {
  // Blocks that wait for each other must all be running, and each takes a whole multiprocessor.
  const auto fitted = [&](int ranks, int channels) {
    return RunShape{ranks, std::clamp(host.multiprocessors / ranks, 1, channels)};
  };
  std::vector<NcclRun> runs;
  add_forced_runs(host, fitted(4, 4), runs);
  // Only two: more threads would show how they queue for the one CUDA context.
  runs.push_back(outside_graph(free_run(host, fitted(2, 4))));
  add_wire_runs(host, runs);
  add_forced_runs(host, fitted(2, 32), runs);
  add_forced_runs(host, fitted(8, 1), runs);
  return runs;
}

std::vector<NcclRun> runs_across_gpus(const NcclHost& host) {
  const NcclRun all = free_run(host, {host.gpus});
  std::vector<NcclRun> runs = {outside_graph(all)};
  runs[0].collectives = {"all_reduce", "all_gather", "reduce_scatter", "alltoall"};
  add_forced_runs(host, {host.gpus}, runs);
  // Four GPUs on NVLink are usually a mesh without switches.
  if (host.nvlink && host.gpus > 4 && host.sm >= kFirstSmWithNvls && host.version >= kFirstNcclWithNvls) {
    runs.push_back(forced(all, "NVLS", "Simple"));
  }
  add_wire_runs(host, runs);
  add_forced_runs(host, {host.gpus, 2}, runs);
  if (host.gpus > 2) runs.push_back(outside_graph(free_run(host, {2})));
  add_forced_runs(host, {2, 8}, runs);
  return runs;
}

}  // namespace

std::string wire_obstacle(const NcclHost& host, int nodes) {
  if (host.version < kNcclThatSharesGpus) return "several ranks on one GPU need NCCL 2.30 or later";
  // A node's rank and its proxy both poll.
  if (host.cores < 2 * nodes)
    return std::to_string(nodes) + " nodes need " + std::to_string(2 * nodes) + " CPU cores";
  return "";
}

std::vector<NcclRun> plan_nccl_runs(const NcclHost& host) {
  if (host.brief) {
    NcclRun run = outside_graph(free_run(host, {host.gpus}));
    run.brief = true;
    return host.gpus > 1 ? std::vector{run} : std::vector<NcclRun>();
  }
  if (host.gpus > 1) return runs_across_gpus(host);
  return host.version >= kNcclThatSharesGpus ? runs_on_one_gpu(host) : std::vector<NcclRun>();
}

}  // namespace probe
