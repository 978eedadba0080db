#include "models/gpu/copy_cost.hpp"

#include <algorithm>
#include <cmath>

#include "models/gpu/memory.hpp"
#include "models/nvlink/links.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr GpuHandle<Bandwidth> kStoreRate{.name = "gpu.{}.store_rate",
                                          .meaning = "What one SM stores to its GPU's memory",
                                          .spread = 0.06,
                                          .source = "32 bytes a clock, as measured on an H100"};
constexpr GpuHandle<Bandwidth> kPeerStoreRate{
    .name = "gpu.{}.peer_store_rate",
    .meaning = "What one SM moves to other GPUs over NVLink",
    .spread = 0.3,
    .source = "estimate: near the rate that NCCL plans for one channel"};
constexpr GpuHandle<Duration> kRoundTrip{
    .name = "gpu.{}.round_trip",
    .meaning = "A load from the L2 cache",
    .spread = 0.3,
    .source = "estimate: about 300 clocks, and more where fewer loads overlap"};
constexpr Handle<double> kLoadCost{.name = "block.load_cost",
                                   .meaning = "An SM's time for a load, over that for a store",
                                   .priors = {0.25},
                                   .spread = 0.5};
constexpr Handle<double> kByteStoreCost{.name = "block.byte_store_cost",
                                        .meaning = "LL's storing a result byte by byte, over a plain store",
                                        .priors = {4},
                                        .spread = 0.5};
constexpr Handle<double> kByteSumCost{
    .name = "block.byte_sum_cost",
    .meaning = "An SM's time for adding 8-bit values, which it must unpack, over that for storing them",
    .priors = {0.4},
    .spread = 0.7};
constexpr Handle<double> kInputShare{
    .name = "block.input_share",
    .meaning = "The share of a round trip that a thread waits for the user's data, which it asks for early",
    .priors = {0.3},
    .spread = 0.7};
constexpr Handle<double> kStoreShare{.name = "block.store_share",
                                     .meaning = "The share of a round trip that a thread waits for a store",
                                     .priors = {0.6},
                                     .spread = 0.5};
constexpr std::array<std::string_view, 2> kBatchingProtocols = {"ll128", "simple"};
constexpr Handle<double, kBatchingProtocols.size()> kBatchTrips{
    .name = "block.{}_trips",
    .variants = kBatchingProtocols,
    .meaning = "The wait for a thread's batch of loads, in round trips",
    .priors = {3.3, 2},
    .spread = 0.5};
constexpr Handle<double> kMissTrips{.name = "block.miss_trips",
                                    .meaning = "What a load that misses the L2 cache adds, in round trips",
                                    .priors = {1},
                                    .spread = 0.5};
constexpr Handle<double> kPcieShare{
    .name = "block.pcie_share",
    .meaning = "The share of an SM's rate for a copy whose loads or stores cross PCIe",
    .priors = {0.85},
    .spread = 0.1,
    .source = "measured with collsim-probe",
    .maximum = 1};

/// What one SM has asked of host memory at most, as an H200's blocks show when they receive without GPUDirect
/// RDMA.
constexpr Bytes kHostLoadsUnderWay = kKiB * 32;

/// The payload that a thread has under way: one line, or as many registers as NCCL unrolls.
Bytes payload_per_thread(const GpuPart& gpu, Protocol protocol) {
  if (protocol == Protocol::LL) return Bytes(8);
  if (protocol == Protocol::LL128) return Bytes(60);
  return Bytes(is_capable(gpu, Capability::DeepUnrolling) ? 128 : 64);
}

}  // namespace

void declare_copy_parameters(ParameterTable& table) {
  table.add(kStoreRate, kPeerStoreRate, kRoundTrip, kLoadCost, kByteStoreCost, kByteSumCost, kInputShare,
            kStoreShare, kBatchTrips, kMissTrips, kPcieShare);
}

double wire_factor(Protocol protocol) {
  if (protocol == Protocol::Simple) return 1;
  return protocol == Protocol::LL ? 8.0 / 4 : 128.0 / 120;
}

Duration round_trip(const Parameters& parameters, const GpuPart& gpu) {
  return kRoundTrip.in(parameters, gpu.family);
}

CopyCost::CopyCost(const Parameters& parameters, const GpuPart& gpu, Protocol protocol)
    : parameters_(parameters),
      family_(gpu.family),
      protocol_(protocol),
      peer_reads_(protocol == Protocol::Simple && gpu.reads_from_peers()),
      per_store_(kMiB / kStoreRate.in(parameters, gpu.family)),
      per_load_(per_store_ * kLoadCost.in(parameters)),
      round_trip_(round_trip(parameters, gpu)),
      input_share_(kInputShare.in(parameters)),
      store_share_(kStoreShare.in(parameters)),
      per_thread_(payload_per_thread(gpu, protocol)) {
  if (protocol != Protocol::LL)
    round_trip_ = round_trip_ * kBatchTrips.in(parameters, protocol == Protocol::LL128 ? "ll128" : "simple");
}

CopyCost::CopyCost(const Parameters& parameters, const GpuPart& gpu, const Shape& shape, int blocks)
    : CopyCost(parameters, gpu, shape.protocol) {
  if (shape.cache_misses > 0) {
    input_miss_ = round_trip_ * (kMissTrips.in(parameters)*shape.cache_misses / kAllMisses);
    receive_miss_ = input_miss_ * ll_buffers_missing(parameters, gpu, blocks * shape.ranks_per_gpu);
  }
  // LL stores a word's elements one by one: four of one byte, or two of two.
  if (protocol_ == Protocol::LL && shape.element_bytes < 4)
    output_cost_ = 1 + (kByteStoreCost.in(parameters)-1) * (shape.element_bytes == 1 ? 1 : 1.0 / 3);
  if (reduces(shape.collective) && shape.element_bytes == 1)
    per_sum_ = per_store_ * kByteSumCost.in(parameters);
}

Duration CopyCost::to_peers(double sends) const {
  return kMiB / kPeerStoreRate.in(parameters_, family_) * (sends * wire_factor(protocol_));
}

Duration CopyCost::issuing(const Copy& copy, const Segment& way) const {
  const double flags = wire_factor(protocol_);
  const Duration time = per_load_ * (copy.inputs + copy.receives * flags) +
                        per_store_ * (copy.outputs * output_cost_ + copy.sends * flags) +
                        per_sum_ * std::min(copy.inputs, copy.receives);
  // Stores to a peer are posted, and drain while the SM does the rest.
  if (way.kernel_over_nvlink && !peer_reads_) return std::max(time, to_peers(copy.sends));
  return way.kernel_over_pcie ? time / kPcieShare.in(parameters_) : time;
}

Duration CopyCost::total(const Copy& copy, int threads, const Segment& way, Duration load_latency) const {
  if (copy == Copy()) return {};
  // With Simple, a group of three warps or more has one that only signals.
  const int workers = protocol_ == Protocol::Simple && threads >= 3 * kWarp ? threads - kWarp : threads;
  const double send_wait = way.kernel_over_nvlink ? nvlink_store_cost(parameters_) : 1;
  const Duration per_batch = round_trip_ * (copy.receives + input_share_ * copy.inputs +
                                            store_share_ * (copy.outputs + copy.sends * send_wait)) +
                             input_miss_ * std::min(1.0, copy.inputs) + receive_miss_ * copy.receives +
                             load_latency;
  const Bytes batch = per_thread_ * workers;
  const Duration waiting =
      per_batch * (kMiB.as_double() / batch.as_double()) +
      way.load_latency * (kMiB.as_double() / std::min(batch, kHostLoadsUnderWay).as_double());
  Duration busy = issuing(copy, way);
  // Each peer reads on an SM of its own, so neither they nor the block's other streams hold each other up.
  if (way.kernel_over_nvlink && peer_reads_) busy = std::max(busy, to_peers(std::min(1.0, copy.sends)));
  // Some warps issue while others wait, so the two overlap, but not fully.
  return Duration::from_us(std::hypot(busy.us(), waiting.us()));
}

double CopyCost::traffic(const Copy& copy) const {
  return copy.inputs + copy.outputs + (copy.receives + copy.sends) * wire_factor(protocol_);
}

}  // namespace collsim::detail
