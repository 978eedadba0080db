// NICs and the switches between them. InfiniBand, RoCE, Slingshot, EFA and TCP are parameter sets of this one
// model: none has packets or loss.
#pragma once

#include "core/parameter_table.hpp"
#include "models/link_info.hpp"

namespace collsim::detail {

void declare_nic_parameters(ParameterTable& table);

/// In the order of FabricSpec::Kind.
inline constexpr std::array<std::string_view, 5> kNetworks = {"infiniband", "roce", "slingshot", "efa",
                                                              "tcp"};

class NicModel {
 public:
  NicModel(const Parameters& parameters, FabricSpec::Kind kind)
      : parameters_(parameters), network_(kNetworks.at(static_cast<std::size_t>(kind))) {}

  /// Of a port or a link between switches.
  [[nodiscard]] Bandwidth payload_rate(Bandwidth line_rate) const;
  /// The way out of one of a NIC's ports.
  [[nodiscard]] LinkInfo port_link(const NodeGraph& graph, VertexId nic, const NetPort& port) const;
  /// From the sending proxy's seeing a step to the receiving GPU's seeing it, without switches.
  [[nodiscard]] Duration latency() const;
  [[nodiscard]] Duration switch_latency() const;
  /// As in sim::FlowGraph::set_feeds.
  [[nodiscard]] Duration pause_buffer() const;

 private:
  const Parameters& parameters_;
  std::string_view network_;
};

}  // namespace collsim::detail
