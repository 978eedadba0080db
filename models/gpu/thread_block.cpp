#include "models/gpu/thread_block.hpp"

#include <algorithm>
#include <cmath>

#include "models/gpu/memory.hpp"
#include "models/nvlink/nvls.hpp"

namespace collsim::detail {
namespace {

constexpr GpuHandle<Duration> kLlLatency{
    .name = "gpu.{}.ll_latency",
    .meaning = "One hop with LL, without its link",
    .spread = 0.35,
    .source = "estimate, after https://github.com/NVIDIA/nccl-tests/issues/123"};
constexpr GpuHandle<Duration> kLl128Latency{
    .name = "gpu.{}.ll128_latency",
    .meaning = "One hop with LL128, without its link",
    .spread = 0.35,
    .source = "estimate, after https://github.com/NVIDIA/nccl-tests/issues/123"};
constexpr GpuHandle<Duration> kSimpleLatency{
    .name = "gpu.{}.simple_latency",
    .meaning = "One hop with Simple, without its link",
    .spread = 0.35,
    .source = "estimate, after https://github.com/NVIDIA/nccl-tests/issues/123"};
constexpr GpuHandle<Duration> kFencePerBlock{
    .name = "gpu.{}.fence_per_block",
    .meaning =
        "What each further block adds to a Simple hop out of the GPU, whose fence waits behind its stores",
    .usual = 0.1,
    .spread = 0.8};
constexpr Handle<double> kLl128FenceShare{
    .name = "block.ll128_fence_share",
    .meaning =
        "The share of that which an LL128 hop pays: it queues behind the other blocks but needs no fence",
    .priors = {0.4},
    .spread = 0.6,
    .maximum = 1};

constexpr std::array<std::string_view, 3> kProtocols = {"ll", "ll128", "simple"};
constexpr Handle<double, kProtocols.size()> kGap{
    .name = "block.{}_gap",
    .variants = kProtocols,
    .meaning = "The barriers and the check for a free slot between two steps, in round trips",
    .priors = {2, 7, 10},
    .spread = 0.6};
constexpr Handle<double, kProtocols.size()> kQueueShare{
    .name = "block.{}_queue_share",
    .variants = kProtocols,
    .meaning = "The share of the memory's time for all blocks that each of them waits",
    .priors = {0.5, 0.7, 0.4},
    .spread = 0.5,
    .maximum = 1};

constexpr Handle<double> kFenceStall{
    .name = "block.fence_stall",
    .meaning = "The share of a fence's wait behind other blocks for which its own block stands still",
    .priors = {0.5},
    .spread = 0.6,
    .maximum = 1};
constexpr Handle<double> kGapIdleShare{
    .name = "block.gap_idle_share",
    .meaning = "The share of a gap for which a link idles; posted stores and other blocks fill the rest",
    .priors = {0.5},
    .spread = 0.7,
    .maximum = 1};
constexpr Handle<double> kPartTrips{.name = "block.part_trips",
                                    .meaning = "Setting up each further copy of a step, in round trips",
                                    .priors = {3},
                                    .spread = 0.8};
constexpr Handle<double> kSpeedSpread{.name = "block.speed_spread",
                                      .meaning = "By how much the blocks of a kernel differ in speed",
                                      .priors = {0.03},
                                      .spread = 0.7};

constexpr Handle<Duration> kHostFlagWait{
    .name = "block.host_flag_wait",
    .meaning = "What a Simple step to or from the network waits for its flags, which lie in host memory",
    .priors = {2.4},
    .spread = 0.3,
    .source = "estimate: two round trips over PCIe"};

/// For a stream with nothing to copy: the engines need a finite rate.
constexpr Bandwidth kFastest = Bandwidth::from_gbytes(1e6);

std::string_view variant_of(Protocol protocol) {
  return protocol == Protocol::LL ? kProtocols[0]
                                  : (protocol == Protocol::LL128 ? kProtocols[1] : kProtocols[2]);
}

}  // namespace

void declare_thread_block_parameters(ParameterTable& table) {
  table.add(kLlLatency, kLl128Latency, kSimpleLatency, kFencePerBlock, kLl128FenceShare, kGap, kQueueShare,
            kFenceStall, kGapIdleShare, kPartTrips, kSpeedSpread, kHostFlagWait);
}

Duration hop_latency(const Parameters& parameters, const GpuPart& gpu, Protocol protocol) {
  if (protocol == Protocol::LL) return kLlLatency.in(parameters, gpu.family);
  return (protocol == Protocol::LL128 ? kLl128Latency : kSimpleLatency).in(parameters, gpu.family);
}

double closing_together(const Parameters& parameters, const Chunking& chunking) {
  if (!chunking.closes || chunking.channels == 1 || chunking.steps() <= chunking.steps_per_loop()) return 1;
  // How many hops apart the blocks are at the end. A closing step is about a hop long.
  const double drift =
      static_cast<double>(chunking.full_loops() * chunking.hops) * kSpeedSpread.in(parameters);
  const double together = -std::expm1(-drift) / drift;
  // Leaving out what changes no time lets the large sizes of a sweep share their replays.
  constexpr double kNegligible = 0.002;
  return together < kNegligible * chunking.hops ? 0 : together;
}

ThreadBlockModel::ThreadBlockModel(const Parameters& parameters, const GpuPart& gpu, const Shape& shape,
                                   int blocks)
    : parameters_(parameters),
      gpu_(gpu),
      protocol_(shape.protocol),
      blocks_(blocks),
      sends_(is_point_to_point(shape.collective)),
      cost_(parameters, gpu, shape, blocks),
      queueing_(kMiB / memory_rate(parameters, gpu) *
                (blocks * shape.ranks_per_gpu * kQueueShare.in(parameters, variant_of(protocol_)))),
      hop_latency_(hop_latency(parameters, gpu, protocol_)),
      flag_latency_(hop_latency(parameters, gpu, Protocol::LL)),
      gap_(round_trip(parameters, gpu) * kGap.in(parameters, variant_of(protocol_))) {}

Bandwidth ThreadBlockModel::rate(Duration per_mib) const {
  return std::min(kFastest, kMiB / per_mib * wire_factor(protocol_));
}

Duration ThreadBlockModel::fence(const Segment& way) const {
  if (protocol_ == Protocol::LL || blocks_ == 1 || way.links.empty()) return {};
  const double share = protocol_ == Protocol::Simple ? 1 : kLl128FenceShare.in(parameters_);
  return kFencePerBlock.in(parameters_, gpu_.family) * share * (blocks_ - 1);
}

Duration ThreadBlockModel::signal_latency(Reader reader) const {
  if (reader == Reader::None) return {};
  // A proxy cannot see LL128's flags in the GPU's memory, so it is told as with Simple, after a fence.
  const bool fenced = reader == Reader::Proxy && protocol_ == Protocol::LL128;
  return fenced ? hop_latency(parameters_, gpu_, Protocol::Simple) : hop_latency_;
}

sim::Pace ThreadBlockModel::pace(const Stream& stream, const Segment& way, double slowdown, Reader reader,
                                 int network_ends) const {
  static const Segment local;
  Duration load_latency = stream.pulls ? way.latency * 2 : Duration();
  if (stream.medium == Medium::SwitchReduce) load_latency += nvls_latency(parameters_);
  const Duration own = cost_.total(stream.copy, stream.threads, way, load_latency) * stream.work;
  const Duration closing = cost_.total(stream.closing, stream.threads, local);
  const Copy whole_block = stream.copy * stream.work + stream.beside;
  const Duration turn = cost_.issuing(whole_block, way);

  const Duration period = std::max(own, turn) + closing / stream.hops;
  const Duration queueing = queueing_ * cost_.traffic(whole_block + stream.closing * (1.0 / stream.hops));
  const double slower = slowdown * (period > Duration() ? 1 + queueing / period : 1);
  sim::Pace pace{
      .cap = rate(turn > own ? (own + queueing_ * cost_.traffic(stream.copy * stream.work)) * slowdown
                             : own * slower),
      .gap = gap_,
      .latency = way.latency,
      .credit_latency = flag_latency_ + way.latency,
      .cut_through = reader == Reader::None || (reader == Reader::Block && protocol_ != Protocol::Simple),
      .rendezvous = stream.rendezvous ? sim::Rendezvous::Kernel : sim::Rendezvous::None};
  if (stream.medium == Medium::SwitchReduce || stream.medium == Medium::SwitchMulticast)
    pace.latency += nvls_latency(parameters_);
  if (stream.after_barrier) pace.latency += flag_latency_ + pace.latency;
  pace.latency += signal_latency(reader);
  if (const Duration fenced = reader == Reader::None ? Duration() : fence(way); fenced > Duration()) {
    pace.latency += fenced;
    pace.gap += fenced * kFenceStall.in(parameters_);
  }
  if (stream.parts > 1) {
    const Duration setups = round_trip(parameters_, gpu_) * (kPartTrips.in(parameters_) * (stream.parts - 1));
    pace.latency += setups;
    pace.gap += setups;
  }
  if (network_ends > 0 && protocol_ == Protocol::Simple) {
    const Duration flags = kHostFlagWait.in(parameters_)*network_ends;
    pace.latency += flags;
    // A ring's closing step pays a gap too, but the loop has no more flags for that.
    pace.gap += closing > Duration() ? flags * (stream.hops / (stream.hops + 1.0)) : flags;
  }
  if (closing > Duration()) pace.closing_rate = rate(closing * slower);
  pace.interval = pace.gap;
  pace.turn_rate = rate(std::max(own, turn) * slower);
  // Sends share their buffers, so a third trip reads where this step's lies. Other transfers go on meanwhile.
  if (network_ends > 0 && protocol_ == Protocol::Simple && sends_)
    pace.gap += kHostFlagWait.in(parameters_) * (network_ends / 2.0);
  if (!way.links.empty()) pace.gap = pace.gap * kGapIdleShare.in(parameters_);
  return pace;
}

double ThreadBlockModel::memory_weight(const Stream& stream) const {
  return cost_.traffic(stream.copy * stream.work + stream.closing * (1.0 / stream.hops)) * stream.blocks /
         wire_factor(protocol_);
}

}  // namespace collsim::detail
