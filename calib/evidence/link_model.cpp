#include "calib/evidence/link_model.hpp"

#include <algorithm>

#include "models/gpu/memory.hpp"
#include "models/gpu/thread_block.hpp"
#include "models/host/launches.hpp"
#include "models/infiniband/nic.hpp"
#include "models/link_tools.hpp"
#include "models/pcie/cpu.hpp"
#include "models/pcie/links.hpp"
#include "models/pcie/root_port.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

/// With no more threads, an LL block's loads do not queue behind each other.
constexpr int kThreadsThatOnlyWait = 256;
constexpr int kFifosThatFillALink = 8;

const Parameters& built_in_parameters() {
  static const Parameters parameters;
  return parameters;
}

/// How much more `figure` is with these parameters than with the built-in ones.
template <class Figure>
double relative_to_built_in(const Parameters& parameters, const Figure& figure) {
  return figure(parameters) / figure(built_in_parameters());
}

bool is_nvlink(const SampledLink& link) {
  return link.kind == SampledLink::Kind::NvlinkDirect || link.kind == SampledLink::Kind::NvlinkSwitched;
}

Bandwidth healthy_engine_rate(const Parameters& parameters, const Uplink& uplink) {
  constexpr int kFirstWithLargerPackets = 5;
  return pcie_line_rate(uplink) *
         (uplink.generation < kFirstWithLargerPackets ? kBarePcieGen4Efficiency : kBarePcieGen5Efficiency)
             .in(parameters);
}

Bandwidth bare_dma_rate(const Parameters& parameters, const NodeSpec& parts, const Uplink& uplink) {
  const auto modelled = [&](const Parameters& each) { return PcieModel(each, parts).dma_rate(uplink); };
  if (uplink.c2c) return modelled(parameters);
  return healthy_engine_rate(parameters, uplink) * relative_to_built_in(parameters, modelled);
}

Bandwidth bare_nvlink_rate(const Parameters& parameters, const SampledLink& link) {
  const auto rate = link.kind == SampledLink::Kind::NvlinkDirect ? nvlink_direct_rate : nvlink_switched_rate;
  return line_rate(link) *
         kBareNvlinkEfficiency.in(parameters, nvlink_name(link.parts.gpu.nvlink_generation)) *
         relative_to_built_in(
             parameters, [&](const Parameters& each) { return rate(each, link.parts.gpu, link.nvlinks); });
}

/// Between two GPUs NCCL uses kernels only, so there a copy engine's rate stands in for theirs.
Bandwidth bare_link_rate(const Parameters& parameters, const SampledLink& link, bool by_kernel) {
  if (link.kind == SampledLink::Kind::Self) return memory_copy_rate(parameters, link.parts.gpu);
  const double share = by_kernel ? kBareKernelShare.in(parameters) : 1;
  if (is_nvlink(link)) return bare_nvlink_rate(parameters, link) * share;
  const Uplink uplink = link.uplink.value_or(Uplink());
  if (link.kind == SampledLink::Kind::Host && !by_kernel)
    return bare_dma_rate(parameters, link.parts, uplink);
  const auto modelled = [&](const Parameters& each) {
    const PcieModel pcie(each, link.parts);
    return link.through_cpu
               ? std::min(pcie.kernel_rate(uplink), root_port_peer_rate(each, link.parts.cpu, uplink))
               : pcie.kernel_rate(uplink);
  };
  if (uplink.c2c) return modelled(parameters);
  return healthy_engine_rate(parameters, uplink) * share * relative_to_built_in(parameters, modelled);
}

Bandwidth bare_block_rate(const Parameters& parameters, const SampledLink& link, bool reduces) {
  const bool over_pcie = link.uplink.has_value();
  const auto modelled = [&](const Parameters& each, const GpuPart& part) {
    const Copy copy = kInput + kSend + (reduces && !over_pcie ? kReceive : Copy());
    return kMiB / CopyCost(each, part, Protocol::Simple).issuing(copy, {.kernel_over_pcie = over_pcie});
  };
  const auto& own_memory = reduces ? kBareBlockReduceRate : kBareBlockCopyRate;
  return (over_pcie ? kBareBlockPcieRate : own_memory).in(parameters) *
         (modelled(parameters, link.parts.gpu) /
          modelled(built_in_parameters(), {.family = std::string(kReferenceFamily)}));
}

Duration bare_kernel_time(const Parameters& parameters, const LinkSample& sample, const SampledLink& link) {
  const bool reduces = sample.operation == LinkSample::Operation::BlockReduce;
  // A sum makes three passes over memory where a copy makes two.
  Bandwidth rate = bare_link_rate(parameters, link, true) * (reduces ? 2.0 / 3 : 1);
  if (sample.blocks > 0) rate = std::min(rate, bare_block_rate(parameters, link, reduces) * sample.blocks);
  return sample.size / rate;
}

Duration bare_hop_time(const Parameters& parameters, const LinkSample& sample, const SampledLink& link) {
  if (link.kind == SampledLink::Kind::Host) {
    const auto modelled = [&](const Parameters& each) {
      const PcieModel pcie(each, link.parts);
      return pcie.hop_latency() + root_complex_latency(each);
    };
    return (sample.protocol == Protocol::LL ? kBareHostLlHop : kBareHostSimpleHop)
        .in(parameters)*relative_to_built_in(parameters, modelled);
  }
  const Duration hop = hop_latency(parameters, link.parts.gpu, sample.protocol);
  if (is_nvlink(link)) return hop + nvlink_latency(parameters);
  const PcieModel pcie(parameters, link.parts);
  return hop + pcie.hop_latency() +
         (link.through_cpu ? root_complex_latency(parameters) : pcie.switch_latency());
}

bool is_two_way_fifo(const LinkSample& sample) {
  return sample.operation == LinkSample::Operation::FifoBoth ||
         sample.operation == LinkSample::Operation::FifoRelay;
}

/// Each thread loads one line per round trip, and as in NCCL that line has just been stored.
bool shows_round_trip(const LinkSample& sample) {
  return sample.operation == LinkSample::Operation::FifoBoth && sample.protocol == Protocol::LL &&
         sample.blocks == 1 && sample.threads <= kThreadsThatOnlyWait;
}

/// Only a lone waiting block and a full link count. Between those, NCCL's kernels differ from bare
/// ones.
bool is_modelled_fifo(const LinkSample& sample, const SampledLink& link) {
  if (!link.uplink || link.uplink->c2c) return false;
  if (shows_round_trip(sample)) return true;
  if (sample.blocks < kFifosThatFillALink) return false;
  if (sample.protocol == Protocol::LL) return sample.operation == LinkSample::Operation::FifoStore;
  return !is_two_way_fifo(sample) || link.shows_root_port;
}

/// The round trip and the limit on both directions need no reference: NCCL's kernels meet the very same.
Duration bare_fifo_time(const Parameters& parameters, const LinkSample& sample, const SampledLink& link) {
  if (shows_round_trip(sample)) {
    const PcieModel pcie(parameters, link.parts);
    const Segment way{.kernel_over_pcie = true, .load_latency = pcie.load_latency(link.switches)};
    const Duration per_mib =
        CopyCost(parameters, link.parts.gpu, Protocol::LL).total(kReceive + kOutput, sample.threads, way);
    return sample.size / (kMiB / per_mib);
  }
  Bandwidth rate = bare_link_rate(parameters, link, true);
  if (is_two_way_fifo(sample) && link.uplink)
    rate = std::min(rate, root_port_duplex_rate(parameters, link.parts.cpu, *link.uplink) / 2);
  return sample.size / rate * wire_factor(sample.protocol);
}

Duration bare_rdma_time(const Parameters& parameters, const LinkSample& sample, const SampledLink& link) {
  Bandwidth rate = NicModel(parameters, link.fabric).payload_rate(link.port_speed);
  if (link.uplink) rate = std::min(rate, bare_dma_rate(parameters, link.parts, *link.uplink));
  return std::max(kBareRdmaPost.in(parameters), sample.size / rate);
}

}  // namespace

bool is_modelled(const LinkSample& sample, const SampledLink& link) {
  using enum LinkSample::Operation;
  if (!sample.alongside.empty()) return false;
  if (sample.uses_fifo()) return is_modelled_fifo(sample, link);
  if (link.kind == SampledLink::Kind::Self) {
    // The tests of a link, run from a GPU to itself, only show that they work.
    return !sample.peer && (sample.operation == BlockCopy || sample.operation == BlockReduce ||
                            sample.operation == Launch || sample.operation == GraphLaunch);
  }
  if (link.kind == SampledLink::Kind::Host) return !sample.duplex;
  // NCCL's LL128 and Simple hops hold barriers and loads that a bare one lacks.
  return sample.operation != Hop || sample.protocol == Protocol::LL;
}

Bandwidth line_rate(const SampledLink& link) {
  if (link.kind == SampledLink::Kind::Network) return link.port_speed;
  if (is_nvlink(link)) return link.parts.gpu.nvlink_rate * link.nvlinks;
  return link.uplink ? PcieModel(built_in_parameters(), link.parts).line_rate(*link.uplink)
                     : Bandwidth::unlimited();
}

Duration expected_time(const LinkSample& sample, const SampledLink& link, const Parameters& parameters) {
  using enum LinkSample::Operation;
  if (sample.uses_fifo()) return bare_fifo_time(parameters, sample, link);
  switch (sample.operation) {
    case EngineRead:
    case EngineWrite:
      return kBareCopySetup.in(parameters) + sample.size / bare_link_rate(parameters, link, false);
    case Launch:
    case GraphLaunch:
      return launch_time(parameters, {.cuda_graph = sample.operation == GraphLaunch}, Collective::AllReduce,
                         1, 1);
    case Hop: return bare_hop_time(parameters, sample, link);
    case RdmaWrite: return bare_rdma_time(parameters, sample, link);
    default: return bare_kernel_time(parameters, sample, link);
  }
}

}  // namespace collsim::detail
