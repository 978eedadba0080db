#include "suites.hpp"

#include <utility>

namespace probe {
namespace {

/// Enough blocks to fill any link.
constexpr int kManyBlocks = 64;
constexpr unsigned kRoundTrips = 500;
constexpr int kLaunches = 500;

Series label(std::string test, std::string link, int gpu, int peer = -1) {
  Series series;
  series.test = std::move(test);
  series.link = std::move(link);
  series.gpu = gpu;
  series.peer = peer;
  return series;
}

Transfer by_engine(Series series, const Lane& lane, float* to, const float* from, std::size_t bytes) {
  series.bytes = bytes;
  return {std::move(series), &lane, to, [=](cudaStream_t stream) {
            PROBE_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
          }};
}

Transfer by_blocks(Series series, const Lane& lane, float* to, const float* from, int blocks) {
  series.bytes = kBufferBytes;
  series.blocks = blocks;
  return {std::move(series), &lane, to,
          [=](cudaStream_t stream) { copy_with_blocks(to, from, kBufferBytes, blocks, stream); }};
}

Transfer host_store(const Lane& lane, int blocks) {
  return by_blocks(label("store", "host", lane.gpu), lane, lane.host_target.get(), lane.source.get(), blocks);
}

Transfer peer_store(const Lane& lane, const Lane& peer, int blocks) {
  return by_blocks(label("store", link_between(lane.gpu, peer.gpu), lane.gpu, peer.gpu), lane,
                   peer.target.get(), lane.source.get(), blocks);
}

void record(const Rig& rig, const std::vector<Transfer>& transfers, Samples& samples) {
  for (auto& series : rig.time(transfers)) samples.series.push_back(std::move(series));
}

void record_together(const Rig& rig, std::vector<Transfer> transfers, Samples& samples) {
  if (transfers.size() < 2) return;
  for (auto& each : transfers) {
    for (const auto& other : transfers) {
      if (&other != &each) each.series.alongside.push_back(other.series.gpu);
    }
  }
  record(rig, transfers, samples);
}

/// Each side waits on its own mailbox, and writes to the other's.
double time_hop(Protocol protocol, const std::array<const Lane*, 2>& lanes,
                const std::array<float*, 2>& mailboxes) {
  for (int side = 0; side < 2; ++side) {
    PROBE_CHECK(cudaMemsetAsync(mailboxes[side], 0, kMailboxBytes, lanes[side]->use()));
    lanes[side]->wait();
    *lanes[side]->outcome() = {};
  }
  for (int side = 0; side < 2; ++side) {
    play_hops(protocol,
              {mailboxes[side], mailboxes[1 - side], side == 0, kRoundTrips, lanes[side]->outcome()},
              lanes[side]->use());
  }
  for (const Lane* lane : lanes) lane->wait();
  for (const Lane* lane : lanes) {
    const std::string place =
        "a hop between GPUs " + std::to_string(lanes[0]->gpu) + " and " + std::to_string(lanes[1]->gpu);
    if (lane->outcome()->timed_out != 0) {
      throw std::runtime_error(place + " never arrived; are the GPUs in use, or is peer access broken?");
    }
    if (lane->outcome()->wrong_data != 0) throw std::runtime_error(place + " delivered wrong data");
  }
  return static_cast<double>(lanes[0]->outcome()->nanoseconds) / 1e3 / (2 * kRoundTrips);
}

void measure_hops(const Rig& rig, int gpu, int peer, const std::string& link, Samples& samples) {
  const std::array<const Lane*, 2> lanes = {&rig.lane(gpu, 0), &rig.lane(peer, 1)};
  const auto mailbox = [&](const Lane* lane) {
    return link == "host" ? lane->host_target.get() : lane->target.get();
  };
  for (const auto& style : {std::pair{Protocol::LL, "hop_ll"}, std::pair{Protocol::LL128, "hop_ll128"},
                            std::pair{Protocol::Simple, "hop_simple"}}) {
    // Elsewhere a 128-byte store may arrive in pieces, and NCCL does not use LL128.
    if (style.first == Protocol::LL128 && link != "self" && link != "nvlink") continue;
    Series series = label(style.second, link, gpu, peer);
    rig.repeat([&] {
      series.us.push_back(time_hop(style.first, lanes, {mailbox(lanes[0]), mailbox(lanes[1])}));
    });
    samples.series.push_back(std::move(series));
  }
}

/// As nccl-tests times: many launches back to back, one wait, and the mean.
Series time_launches(const Rig& rig, const Lane& lane, const char* test,
                     const std::function<void()>& launch_all) {
  Series series = label(test, "self", lane.gpu);
  launch_all();
  lane.wait();
  rig.repeat([&] {
    const auto start = std::chrono::steady_clock::now();
    launch_all();
    lane.wait();
    const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    series.us.push_back(elapsed.count() / kLaunches);
  });
  return series;
}

void measure_launches(const Rig& rig, const Lane& lane, Samples& samples) {
  cudaStream_t stream = lane.use();
  const auto launch_all = [stream] {
    for (int i = 0; i < kLaunches; ++i) launch_empty(stream);
  };
  samples.series.push_back(time_launches(rig, lane, "launch", launch_all));

  const GraphExec graph = capture(stream, launch_all);
  samples.series.push_back(
      time_launches(rig, lane, "graph_launch", [&] { PROBE_CHECK(cudaGraphLaunch(graph.get(), stream)); }));
}

/// Opens peer access for as long as it lives: a PCIe GPU can have only eight peers at a time.
class PeerAccess {
 public:
  /// Delegates, so that the first way is closed again if the second cannot be opened.
  PeerAccess(int gpu, int peer) : PeerAccess() {
    if (gpu == peer) return;
    for (const auto& way : {std::pair{gpu, peer}, std::pair{peer, gpu}}) {
      PROBE_CHECK(cudaSetDevice(way.first));
      PROBE_CHECK(cudaDeviceEnablePeerAccess(way.second, 0));
      opened_.push_back(way);
    }
  }
  PeerAccess(PeerAccess&&) = default;
  ~PeerAccess() {
    for (const auto& way : opened_) {
      if (cudaSetDevice(way.first) == cudaSuccess) static_cast<void>(cudaDeviceDisablePeerAccess(way.second));
    }
  }

 private:
  PeerAccess() = default;

  std::vector<std::pair<int, int>> opened_;
};

/// GPU g stores to g + distance, in as many disjoint pairs as there are.
void measure_pairs_at_once(const Rig& rig, int distance, Samples& samples) {
  std::vector<PeerAccess> access;
  std::vector<Transfer> transfers;
  for (int gpu = 0; gpu + distance < rig.gpus(); ++gpu) {
    if (gpu / distance % 2 == 1 || link_between(gpu, gpu + distance) == "none") continue;
    access.emplace_back(gpu, gpu + distance);
    transfers.push_back(peer_store(rig.lane(gpu), rig.lane(gpu + distance), kManyBlocks));
  }
  record_together(rig, std::move(transfers), samples);
}

}  // namespace

void measure_host_link(const Rig& rig, int gpu, Samples& samples) {
  const Lane& lane = rig.lane(gpu, 0);
  const Lane& back = rig.lane(gpu, 1);
  const auto in = [&](const char* test, std::size_t bytes) {
    return by_engine(label(test, "host", gpu), lane, lane.target.get(), lane.host_source.get(), bytes);
  };
  const auto out = [&](const char* test, std::size_t bytes) {
    return by_engine(label(test, "host", gpu), back, back.host_target.get(), back.source.get(), bytes);
  };
  for (std::size_t bytes = 8192; bytes <= kBufferBytes; bytes *= 4) {
    record(rig, {in("copy_in", bytes)}, samples);
    record(rig, {out("copy_out", bytes)}, samples);
    record(rig, {in("duplex_in", bytes), out("duplex_out", bytes)}, samples);
  }
  for (const int blocks : {1, 2, 4, 16, kManyBlocks}) {
    record(rig,
           {by_blocks(label("load", "host", gpu), lane, lane.target.get(), lane.host_source.get(), blocks)},
           samples);
    record(rig, {host_store(lane, blocks)}, samples);
  }
}

void measure_host_copies(const Rig& rig, int gpu, Samples& samples) {
  const Lane& lane = rig.lane(gpu);
  record(rig,
         {by_engine(label("copy_in", "host", gpu), lane, lane.target.get(), lane.host_source.get(),
                    kBufferBytes)},
         samples);
  record(rig,
         {by_engine(label("copy_out", "host", gpu), lane, lane.host_target.get(), lane.source.get(),
                    kBufferBytes)},
         samples);
}

void measure_gpu(const Rig& rig, int gpu, Samples& samples) {
  const Lane& lane = rig.lane(gpu);
  float* const target = lane.target.get();
  const float* const left = lane.source.get();
  const float* const right = rig.lane(gpu, 1).source.get();
  for (int blocks = 1; blocks <= 2 * kManyBlocks; blocks *= 2) {
    record(rig, {by_blocks(label("block_copy", "self", gpu), lane, target, left, blocks)}, samples);
    Transfer reduce = by_blocks(label("block_reduce", "self", gpu), lane, target, left, blocks);
    reduce.queue = [=](cudaStream_t stream) {
      reduce_with_blocks(target, left, right, kBufferBytes, blocks, stream);
    };
    reduce.multiple = 2;
    record(rig, {reduce}, samples);
  }
  measure_launches(rig, lane, samples);
  measure_hops(rig, gpu, gpu, "self", samples);
  measure_hops(rig, gpu, gpu, "host", samples);
}

void measure_pair(const Rig& rig, int gpu, int peer, Samples& samples) {
  const std::string link = link_between(gpu, peer);
  if (link == "none") {
    if (gpu > peer) return;
    samples.skipped.push_back("GPUs " + std::to_string(gpu) + " and " + std::to_string(peer) +
                              " have no peer access: only hops through host memory were measured");
    measure_hops(rig, gpu, peer, "host", samples);
    return;
  }
  const PeerAccess access(gpu, peer);
  const Lane& near = rig.lane(gpu, 0);
  const Lane& far = rig.lane(peer, 1);
  record(rig,
         {by_engine(label("copy_out", link, gpu, peer), near, far.target.get(), near.source.get(),
                    kBufferBytes)},
         samples);
  record(rig,
         {by_blocks(label("load", link, gpu, peer), near, near.target.get(), far.source.get(), kManyBlocks)},
         samples);
  record(rig, {peer_store(near, far, kManyBlocks)}, samples);
  if (gpu == 0) record(rig, {peer_store(near, far, 1)}, samples);
  if (gpu <= peer) measure_hops(rig, gpu, peer, link, samples);
}

void measure_sharing(const Rig& rig, Samples& samples) {
  if (rig.gpus() == 1) {
    const Lane& first = rig.lane(0, 0);
    const Lane& second = rig.lane(0, 1);
    record_together(rig, {peer_store(first, second, kManyBlocks), peer_store(second, first, kManyBlocks)},
                    samples);
    record_together(rig, {host_store(first, kManyBlocks), host_store(second, kManyBlocks)}, samples);
    return;
  }
  for (int distance = 1; distance < rig.gpus(); distance *= 2) {
    skip_on_failure("the test of all pairs of GPUs " + std::to_string(distance) + " apart", samples,
                    [&] { measure_pairs_at_once(rig, distance, samples); });
  }
  std::vector<Transfer> everyone;
  for (int gpu = 0; gpu < rig.gpus(); ++gpu) {
    everyone.push_back(host_store(rig.lane(gpu), kManyBlocks));
    for (int other = 0; other < gpu; ++other) {
      record_together(rig, {everyone[other], everyone[gpu]}, samples);
    }
  }
  if (rig.gpus() > 2) record_together(rig, everyone, samples);
}

}  // namespace probe
