// NCCL's proxy: the CPU thread that hands a GPU's full buffer slots to the NIC, and returns the free ones.
#pragma once

#include "algorithms/schedule.hpp"
#include "core/parameter_table.hpp"
#include "sim/flow_graph.hpp"

namespace collsim::detail {

void declare_proxy_parameters(ParameterTable& table);

/// Whether NCCL flushes what a NIC has written. Host memory needs no flush, and from Hopper on neither does a
/// GPU.
bool needs_flush(const GpuPart& gpu, bool gdr);

/// Whether the receiver must fetch a message of this size, once its head has arrived.
bool is_fetched(FabricSpec::Kind network, Bytes message);

struct NetworkWay {
  /// Of the PCIe and network switches on it.
  Duration latency;
  /// The height of the aggregation tree; 0 without SHARP.
  int sharp_levels = 0;
  bool needs_flush = false;
};

class ProxyModel {
 public:
  ProxyModel(const Parameters& parameters, FabricSpec::Kind network, const Schedule& schedule);

  /// What a stream's way over the network costs apart from its links.
  [[nodiscard]] sim::Pace pace(const Stream& stream, const NetworkWay& way) const;

 private:
  const Parameters& parameters_;
  std::string_view network_;
  Protocol protocol_;
  bool always_flushes_;
  /// Of all the proxies on one core.
  int connections_ = 1;
  /// What the thread can push, over all its connections.
  Bandwidth rate_ = Bandwidth::unlimited();
  Duration latency_;
  Duration credit_latency_;
  Duration message_cost_;
};

}  // namespace collsim::detail
