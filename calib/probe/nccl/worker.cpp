#include "worker.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <numeric>
#include <thread>

#include "collectives.hpp"
#include "runs.hpp"
#include "wire_plugin.hpp"

namespace probe {
namespace {

constexpr std::size_t kSmallestBytes = std::size_t{1} << 10;
constexpr std::size_t kLargestBytes = std::size_t{256} << 20;
constexpr std::size_t kLargestBytesOnSharedGpu = std::size_t{64} << 20;
/// The proxy itself copies what goes through host memory, which must not show in the time.
constexpr std::size_t kLargestBytesCopied = std::size_t{4} << 10;
constexpr std::size_t kSizeFactor = 4;
/// A call that takes this long is on the curve's plateau, and ends the sweep.
constexpr double kPlateauUs = 1000;
/// A brief sweep has only the plateau, and goes further along it.
constexpr std::size_t kSmallestBytesIfBrief = std::size_t{16} << 20;
constexpr std::size_t kLargestBytesIfBrief = std::size_t{1} << 30;
constexpr double kPlateauUsIfBrief = 15000;
/// Shorter calls are noisier, and get the median of several batches.
constexpr double kSteadyUs = 200;
constexpr std::size_t kBatches = 5;

void report(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

/// Without destructors, which would wait for kernels that wait for the failed rank.
[[noreturn]] void give_up(const std::exception& error) {
  report(std::string("error ") + error.what());
  std::_Exit(EXIT_FAILURE);
}

/// All at once, a thread for each.
void on_each_rank(std::vector<NcclRank>& ranks, const std::function<void(NcclRank&)>& work) {
  std::vector<std::thread> threads;
  for (NcclRank& rank : ranks) {
    threads.emplace_back([&] {
      try {
        PROBE_CHECK(cudaSetDevice(rank.gpu));
        work(rank);
      } catch (const std::exception& error) {
        give_up(error);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

/// Where the ranks wait for each other. They spin, since waking a thread takes as long as several
/// collectives.
class Meeting {
 public:
  explicit Meeting(int ranks) : values_(ranks) {}

  void wait() {
    const std::size_t everyone = (arrivals_++ / values_.size() + 1) * values_.size();
    while (arrivals_ < everyone) std::this_thread::yield();
  }

  /// Gives every rank the mean of their values.
  double mean(int rank, double value) {
    values_[rank] = value;
    wait();
    const double sum = std::accumulate(values_.begin(), values_.end(), 0.0);
    wait();
    return sum / static_cast<double>(values_.size());
  }

 private:
  std::vector<double> values_;
  std::atomic<std::size_t> arrivals_ = 0;
};

struct Sweep {
  bool graph = false;
  bool moves_payload = true;
  std::size_t largest_bytes = 0;
  std::vector<std::string> collectives;
  std::size_t smallest_bytes = kSmallestBytes;
  double plateau_us = kPlateauUs;
};

NcclRank make_rank(const Nccl& nccl, void* communicator, int number, int count, int gpu, std::size_t bytes) {
  PROBE_CHECK(cudaSetDevice(gpu));
  NcclRank rank{number,
                count,
                gpu,
                &nccl,
                communicator,
                make_stream(),
                device_memory(bytes),
                device_memory(bytes),
                pinned_memory(sizeof(Outcome))};
  fill_pattern(rank.input.get(), bytes, {number + 1}, rank.stream.get());
  PROBE_CHECK(cudaDeviceSynchronize());
  return rank;
}

std::vector<NcclRank> make_ranks(const Nccl& nccl, int gpus, int ranks_per_gpu, std::size_t bytes) {
  const int count = gpus * ranks_per_gpu;
  std::vector<int> devices;
  for (int number = 0; number < count; ++number) devices.push_back(number / ranks_per_gpu);
  std::vector<void*> communicators(count);
  nccl.function<void**, int, const int*>("ncclCommInitAll")(communicators.data(), count, devices.data());
  std::vector<NcclRank> ranks;
  for (int number = 0; number < count; ++number)
    ranks.push_back(make_rank(nccl, communicators[number], number, count, devices[number], bytes));
  return ranks;
}

/// A library learns which host it is on with its first communicator, and never asks again.
void name_host(const Nccl& nccl, const std::string& name) {
  setenv("NCCL_HOSTID", name.c_str(), 1);
  void* alone = nullptr;
  nccl.function<void**, int, const int*>("ncclCommInitAll")(&alone, 1, nullptr);
  nccl.function<void*>("ncclCommDestroy")(alone);
}

/// One rank on the first GPU for each of `libraries`, which take each other for other hosts.
std::vector<NcclRank> make_nodes(const std::deque<Nccl>& libraries, std::size_t bytes) {
  const auto count = static_cast<int>(libraries.size());
  for (int node = 0; node < count; ++node) name_host(libraries[node], "node" + std::to_string(node));
  using UniqueId = std::array<char, 128>;
  UniqueId id{};
  libraries.front().function<UniqueId*>("ncclGetUniqueId")(&id);
  std::vector<NcclRank> ranks;
  for (int node = 0; node < count; ++node)
    ranks.push_back(make_rank(libraries[node], nullptr, node, count, 0, bytes));
  on_each_rank(ranks, [&](NcclRank& rank) {
    rank.nccl->function<void**, int, UniqueId, int>("ncclCommInitRank")(&rank.communicator, count, id,
                                                                        rank.number);
  });
  return ranks;
}

/// Polls, as nccl-tests does.
void finish(const NcclRank& rank) {
  cudaError_t status = cudaErrorNotReady;
  while (status == cudaErrorNotReady) status = cudaStreamQuery(rank.stream.get());
  check(status, "cudaStreamQuery");
}

bool is_right(const NcclRank& rank, const NcclCall& call) {
  auto* const outcome = reinterpret_cast<Outcome*>(rank.outcome.get());
  *outcome = {};
  for (std::size_t i = 0; i < call.parts.size(); ++i) {
    check_pattern(rank.output.get() + i * call.part_bytes / sizeof(float), call.part_bytes, call.parts[i],
                  outcome, rank.stream.get());
  }
  finish(rank);
  return outcome->wrong_data == 0;
}

/// As nccl-tests times: calls back to back, one wait, and the mean over calls and ranks. The ranks meet
/// between the stages, since on a shared GPU one's other work could hold up the kernel that another waits
/// for.
double time_call(const NcclRank& rank, const NcclCall& call, bool in_graph, Meeting& meeting) {
  cudaStream_t stream = rank.stream.get();
  const auto queue_batch = [&] {
    for (int i = 0; i < kNcclIterations; ++i) call.queue();
  };
  meeting.wait();
  call.queue();
  finish(rank);
  meeting.wait();
  PROBE_CHECK(cudaMemsetAsync(rank.output.get(), 0, call.part_bytes * call.parts.size(), stream));
  finish(rank);
  const GraphExec graph = in_graph ? capture(stream, queue_batch) : nullptr;
  std::vector<double> us;
  while (us.empty() || (us.size() < kBatches && us.back() < kSteadyUs)) {
    meeting.wait();
    const auto start = std::chrono::steady_clock::now();
    if (in_graph) {
      PROBE_CHECK(cudaGraphLaunch(graph.get(), stream));
    } else {
      queue_batch();
    }
    finish(rank);
    const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    us.push_back(meeting.mean(rank.number, elapsed.count() / kNcclIterations));
  }
  std::sort(us.begin(), us.end());
  return us[(us.size() - 1) / 2];
}

void run_rank(const NcclRank& rank, const Sweep& sweep, Meeting& meeting) {
  for (const std::string& collective : sweep.collectives) {
    double us = 0;
    for (std::size_t bytes = sweep.smallest_bytes; bytes <= sweep.largest_bytes && us < sweep.plateau_us;
         bytes *= kSizeFactor) {
      const NcclCall call = prepare_call(rank, collective, bytes);
      if (call.bytes == 0) continue;
      us = time_call(rank, call, sweep.graph, meeting);
      if (sweep.moves_payload && !is_right(rank, call)) {
        throw std::runtime_error("rank " + std::to_string(rank.number) + " got WRONG VALUES at " +
                                 std::to_string(call.bytes) + " bytes");
      }
      meeting.wait();
      if (rank.number == 0) report("row " + std::to_string(call.bytes) + " " + std::to_string(us));
    }
    if (rank.number == 0) report("done");
  }
}

}  // namespace

void run_nccl_worker(const std::vector<std::string>& arguments) try {
  // A hung run must not keep the GPUs once the probe is gone.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  constexpr std::size_t kFirstCollective = 4;
  if (arguments.size() <= kFirstCollective) throw std::runtime_error("too few arguments");
  std::deque<Nccl> libraries = {Nccl(arguments[0])};
  const int gpus = std::max(1, std::stoi(arguments[1]));
  const int ranks_per_gpu = std::max(1, std::stoi(arguments[2]));
  const std::string& mode = arguments[3];
  const bool gdr = mode == "wire-gpu";
  const bool copied = mode == "wire-host";
  Sweep sweep{mode == "graph",
              !gdr,
              copied ? kLargestBytesCopied : (ranks_per_gpu > 1 ? kLargestBytesOnSharedGpu : kLargestBytes),
              {arguments.begin() + kFirstCollective, arguments.end()}};
  if (mode == "brief")
    sweep = {false, true, kLargestBytesIfBrief, sweep.collectives, kSmallestBytesIfBrief, kPlateauUsIfBrief};
  std::vector<NcclRank> ranks;
  if (gdr || copied) {
    plug_in_wire(gdr);
    for (int node = 1; node < ranks_per_gpu; ++node) libraries.push_back(libraries.front().another());
    ranks = make_nodes(libraries, sweep.largest_bytes);
    if (gdr && !wire_has_gpu_buffers()) throw std::runtime_error("this GPU has no GPUDirect RDMA");
  } else {
    ranks = make_ranks(libraries.front(), gpus, ranks_per_gpu, sweep.largest_bytes);
  }
  report("ready");
  Meeting meeting(gpus * ranks_per_gpu);
  on_each_rank(ranks, [&](const NcclRank& rank) { run_rank(rank, sweep, meeting); });
  std::_Exit(EXIT_SUCCESS);
} catch (const std::exception& error) {
  give_up(error);
}

}  // namespace probe
