#include "models/infiniband/proxy.hpp"

#include <algorithm>

#include "models/gpu/copy_cost.hpp"
#include "models/infiniband/nic.hpp"
#include "models/infiniband/sharp.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr Handle<Duration, kNetworks.size()> kFlushLatency{
    .name = "{}.flush_latency",
    .variants = kNetworks,
    .meaning = "The receiving proxy's read of the GPU, which makes sure that Simple's data is there",
    .priors = {4, 4, 8, 6, 10},
    .spread = 0.6};
constexpr Handle<Duration, kNetworks.size()> kCreditLatency{
    .name = "{}.credit_latency",
    .variants = kNetworks,
    .meaning = "From a freed receive buffer until the sender may fill it",
    .priors = {3, 4, 30, 14, 25},
    .spread = 0.9};
constexpr Handle<Duration, kNetworks.size()> kMessageCost{
    .name = "{}.message_cost",
    .variants = kNetworks,
    .meaning = "A proxy's time for one visit to a message",
    .priors = {0.4, 0.4, 4, 1.2, 8},
    .spread = 0.7};
constexpr Handle<Duration> kFetchLatency{
    .name = "slingshot.rendezvous_latency",
    .meaning = "What a message above libfabric's eager size waits for the receiver to fetch it",
    .priors = {8},
    .spread = 0.5,
    .source = "estimate: a round trip between the NICs"};
constexpr Handle<double> kProxyVisits{
    .name = "host.proxy_visits",
    .meaning = "How often a proxy attends to a message, of which only the first delays it",
    .priors = {2},
    .spread = 0.4,
    .source = "NCCL's net.cc: one pass posts it, and a later one sees it complete"};
constexpr Handle<Bandwidth, kNetworks.size()> kLlProxyRate{
    .name = "{}.ll_rate",
    .variants = kNetworks,
    .meaning = "LL lines that one proxy thread checks and sends from host memory",
    .priors = {8, 8, 3, 4, 2},
    .spread = 0.8};
constexpr Handle<Bandwidth> kTcpSocketRate{
    .name = "tcp.socket_rate",
    .meaning = "What one proxy thread sends through the kernel's sockets",
    .priors = {1.5},
    .spread = 0.5};

/// A GPU's proxy thread serves all its connections in turn, and a node's channels spread over its NICs.
/// Every GPU has all the parts of its own sends.
int connections_per_proxy(const Schedule& schedule) {
  const Shape& shape = schedule.shape();
  if (is_point_to_point(shape.collective)) return shape.channels;
  const auto nics = std::max<std::size_t>(
      1, std::min(schedule.plan().net_devices.size(), schedule.plan().domains.front().ranks.size()));
  const bool every_head = traits_of(shape.algorithm).nic_load == NicLoad::AllChannels;
  return every_head ? shape.channels
                    : static_cast<int>(divide_up(shape.channels, static_cast<std::int64_t>(nics)));
}

}  // namespace

void declare_proxy_parameters(ParameterTable& table) {
  table.add(kFlushLatency, kCreditLatency, kMessageCost, kFetchLatency, kProxyVisits, kLlProxyRate,
            kTcpSocketRate);
}

ProxyModel::ProxyModel(const Parameters& parameters, FabricSpec::Kind network, const Schedule& schedule)
    : parameters_(parameters),
      network_(kNetworks.at(static_cast<std::size_t>(network))),
      protocol_(schedule.shape().protocol),
      always_flushes_(schedule.plan().flushes_beside_c2c),
      connections_(connections_per_proxy(schedule) * schedule.shape().proxies_per_core),
      latency_(NicModel(parameters, network).latency()),
      credit_latency_(kCreditLatency.in(parameters, network_)),
      message_cost_(kMessageCost.in(parameters, network_)) {
  if (schedule.shape().fetched_messages) latency_ += kFetchLatency.in(parameters);
  if (network == FabricSpec::Kind::Tcp) rate_ = kTcpSocketRate.in(parameters);
  // The proxy first reads every flag in host memory.
  if (protocol_ == Protocol::LL) rate_ = std::min(rate_, kLlProxyRate.in(parameters, network_));
}

sim::Pace ProxyModel::pace(const Stream& stream, const NetworkWay& way) const {
  Duration latency = latency_;
  // LL and LL128 carry their flags with the data. Simple's flag comes from the proxy, and must not overtake
  // it.
  if ((way.needs_flush || always_flushes_) && protocol_ == Protocol::Simple)
    latency += kFlushLatency.in(parameters_, network_);
  if (way.sharp_levels > 0) latency += sharp_latency(parameters_, way.sharp_levels);
  // Sockets and Slingshot's tagged messages need no address from the receiver.
  const bool has_offers = network_ != "tcp" && network_ != "slingshot";
  const int messages = stream.messages * connections_;
  // The NIC queues the next message while it sends one, so a message's cost delays those behind it and
  // leaves no gap.
  return {.cap = rate_ * (wire_factor(protocol_) / stream.slices / messages),
          .latency = latency + way.latency + message_cost_ * (messages - 1),
          .credit_latency = credit_latency_ + way.latency,
          .interval = message_cost_ * (messages * kProxyVisits.in(parameters_)),
          .cut_through = protocol_ != Protocol::Simple,
          .rendezvous = stream.awaits_offer && has_offers ? sim::Rendezvous::Offer : sim::Rendezvous::None,
          .is_wire = true};
}

bool is_fetched(FabricSpec::Kind network, Bytes message) {
  // One packet, which is all that libfabric's provider sends ahead.
  constexpr Bytes kEager = kKiB * 2;
  return network == FabricSpec::Kind::Slingshot && message > kEager;
}

bool needs_flush(const GpuPart& gpu, bool gdr) { return gdr && !is_capable(gpu, Capability::OrderedRdma); }

}  // namespace collsim::detail
