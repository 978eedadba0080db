#include "models/infiniband/nic.hpp"

namespace collsim::detail {
namespace {

constexpr Handle<double, kNetworks.size()> kPortEfficiency{
    .name = "{}.efficiency",
    .variants = kNetworks,
    .meaning = "Payload over line rate",
    .priors = {Prior(0.975, 0.02, "https://github.com/NVIDIA/nccl-tests/issues/319"), 0.965, 0.93, 0.93,
               0.93},
    .spread = 0.02,
    .maximum = 0.995};
constexpr Handle<Duration, kNetworks.size()> kNicLatency{
    .name = "{}.latency",
    .variants = kNetworks,
    .meaning = "Proxy to GPU through two NICs, without switches",
    .priors = {3.5, 4.5, 6, 14, 25},
    .spread = 0.4};
constexpr Handle<Duration, kNetworks.size()> kNetworkSwitchLatency{
    .name = "{}.switch_latency",
    .variants = kNetworks,
    .meaning = "Per switch, with its cable",
    .priors = {0.15, 0.6, 0.35, Prior(1, 0.4, "estimate"), 1},
    .spread = 0.4,
    .source = "switch datasheets"};
constexpr Handle<Duration> kPauseBuffer{
    .name = "fabric.pause_buffer",
    .meaning = "What a lossless switch takes from a link before it pauses it, as time at the link's rate",
    .priors = {5},
    .spread = 0.7,
    .source = "estimate: about 240 KiB at 400 Gb/s"};

}  // namespace

void declare_nic_parameters(ParameterTable& table) {
  table.add(kPortEfficiency, kNicLatency, kNetworkSwitchLatency, kPauseBuffer);
}

Bandwidth NicModel::payload_rate(Bandwidth line_rate) const {
  return line_rate * kPortEfficiency.in(parameters_, network_);
}

LinkInfo NicModel::port_link(const NodeGraph& graph, VertexId nic, const NetPort& port) const {
  return {.kind = ResourceKind::Nic,
          .where = "port " + port.name,
          .node = 0,
          .from = nic,
          .capacity = payload_rate(port.speed) / graph.vertex(nic).slowdown,
          .nominal = port.speed,
          .role = LinkRole::NicPort,
          .device = port.name};
}

Duration NicModel::latency() const { return kNicLatency.in(parameters_, network_); }

Duration NicModel::switch_latency() const { return kNetworkSwitchLatency.in(parameters_, network_); }

Duration NicModel::pause_buffer() const { return kPauseBuffer.in(parameters_); }

}  // namespace collsim::detail
