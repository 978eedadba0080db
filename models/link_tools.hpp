// What bare link tools measure on healthy hardware. Calibration compares a machine's samples with these; no
// prediction reads them.
#pragma once

#include "core/parameter_table.hpp"
#include "models/nvlink/links.hpp"

namespace collsim::detail {

inline constexpr Handle<Bandwidth> kBareBlockCopyRate{
    .name = "reference.block_copy_rate",
    .meaning = "A bare copy by one block of a healthy Hopper GPU",
    .priors = {48.6},
    .spread = 0,
    .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<Bandwidth> kBareBlockReduceRate{
    .name = "reference.block_reduce_rate",
    .meaning = "A bare sum of two buffers by one such block",
    .priors = {36.2},
    .spread = 0,
    .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<Bandwidth> kBareBlockPcieRate{.name = "reference.block_pcie_rate",
                                                      .meaning = "A bare copy over PCIe by one such block",
                                                      .priors = {41},
                                                      .spread = 0,
                                                      .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<Duration> kBareHostLlHop{.name = "reference.host_ll_hop",
                                                 .meaning = "A bare LL hop through a healthy host's memory",
                                                 .priors = {2.0},
                                                 .spread = 0,
                                                 .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<Duration> kBareHostSimpleHop{
    .name = "reference.host_simple_hop",
    .meaning = "A bare Simple hop through a healthy host's memory",
    .priors = {3.75},
    .spread = 0,
    .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<double> kBarePcieGen4Efficiency{
    .name = "reference.pcie_gen4_efficiency",
    .meaning = "A copy engine's payload over the line rate of healthy PCIe, up to Gen4",
    .priors = {0.83},
    .spread = 0};
inline constexpr Handle<double> kBarePcieGen5Efficiency{
    .name = "reference.pcie_gen5_efficiency",
    .meaning = "A copy engine's payload over the line rate of healthy PCIe, from Gen5",
    .priors = {0.877},
    .spread = 0,
    .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<double> kBareKernelShare{
    .name = "reference.kernel_share",
    .meaning = "The share of a copy engine's rate that a bare kernel reaches with its smaller packets",
    .priors = {0.945},
    .spread = 0,
    .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<Duration> kBareCopySetup{
    .name = "reference.copy_setup",
    .meaning = "Starting one copy on a copy engine; it describes the probe, not NCCL",
    .priors = {2.0},
    .spread = 0.7,
    .source = "collsim-probe on an H100 and an H200"};
inline constexpr Handle<Duration> kBareRdmaPost{
    .name = "reference.rdma_post",
    .meaning = "The least time per message in ib_write_bw; it describes that tool, not NCCL",
    .priors = {0.3},
    .spread = 0.7};
inline constexpr std::array<std::string_view, 2> kEmulatedPaths = {"host", "gdr"};
inline constexpr Handle<Duration, kEmulatedPaths.size()> kEmulatedNicLatency{
    .name = "reference.emulated_{}_latency",
    .variants = kEmulatedPaths,
    .meaning = "Proxy to GPU on an emulated network, without its wire; it describes no real NIC",
    .priors = {3.5, 3.5},
    .spread = 0.7};
inline constexpr NvlinkHandle kBareNvlinkEfficiency{
    .name = "reference.nvlink_{}_efficiency",
    .meaning = "A copy engine's payload over the signalling rate of healthy NVLink"};

inline void declare_link_tool_parameters(ParameterTable& table) {
  table.add(kBareBlockCopyRate, kBareBlockReduceRate, kBareBlockPcieRate, kBareHostLlHop, kBareHostSimpleHop,
            kBarePcieGen4Efficiency, kBarePcieGen5Efficiency, kBareKernelShare, kBareCopySetup, kBareRdmaPost,
            kEmulatedNicLatency, kBareNvlinkEfficiency);
}

}  // namespace collsim::detail
