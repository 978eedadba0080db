#include "models/nvlink/links.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr NvlinkHandle kDirectEfficiency{.name = "nvlink.{}.direct_efficiency",
                                         .meaning = "Payload over signalling rate between two GPUs",
                                         .spread = 0.06,
                                         .maximum = 1};
constexpr NvlinkHandle kSwitchedEfficiency{.name = "nvlink.{}.switched_efficiency",
                                           .meaning = "Payload over signalling rate through NVSwitches",
                                           .spread = 0.06,
                                           .maximum = 1};
constexpr Handle<Duration> kNvlinkLatency{.name = "nvlink.latency",
                                          .meaning = "What a hop over NVLink adds to one within a GPU",
                                          .priors = {0.15},
                                          .spread = 0.8};
constexpr Handle<double> kNvlinkStoreCost{
    .name = "nvlink.store_cost",
    .meaning = "A thread's wait for a store over NVLink, over one to its own memory",
    .priors = {1.5},
    .spread = 0.4};
constexpr Handle<Duration> kRackLatency{.name = "nvlink.rack_latency",
                                        .meaning = "What a hop between two hosts of one NVLink domain adds",
                                        .priors = {0.5},
                                        .spread = 0.6};

}  // namespace

void declare_nvlink_parameters(ParameterTable& table) {
  table.add(kDirectEfficiency, kSwitchedEfficiency, kNvlinkLatency, kNvlinkStoreCost, kRackLatency);
}

Bandwidth nvlink_brochure_rate(const GpuPart& gpu, int links) {
  constexpr Bandwidth kStep = Bandwidth::from_gbytes(25);
  return (gpu.nvlink_rate < kStep ? gpu.nvlink_rate : kStep * static_cast<int>(gpu.nvlink_rate / kStep)) *
         links;
}

Bandwidth nvlink_direct_rate(const Parameters& parameters, const GpuPart& gpu, int links) {
  return gpu.nvlink_rate * links * kDirectEfficiency.in(parameters, nvlink_name(gpu.nvlink_generation));
}

Bandwidth nvlink_switched_rate(const Parameters& parameters, const GpuPart& gpu, int links) {
  return gpu.nvlink_rate * links * kSwitchedEfficiency.in(parameters, nvlink_name(gpu.nvlink_generation));
}

double nvlink_store_cost(const Parameters& parameters) { return kNvlinkStoreCost.in(parameters); }

Duration nvlink_latency(const Parameters& parameters) { return kNvlinkLatency.in(parameters); }

Duration nvlink_rack_latency(const Parameters& parameters) { return kRackLatency.in(parameters); }

}  // namespace collsim::detail
