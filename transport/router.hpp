// The links that one stream's bytes cross.
#pragma once

#include <unordered_map>

#include "algorithms/schedule.hpp"
#include "planner/wiring.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// A thread block moves the bytes to a peer or into a NIC's send buffer; from there the wire takes over.
struct StreamRoute {
  Segment block;
  Segment wire;
  /// The height of the aggregation tree; 0 without SHARP.
  int sharp_levels = 0;
  /// If there are any, no other stream shares this route.
  std::vector<HashedPath> hashed;
  /// Of the wire, in a lossless fabric. SHARP has buffers of its own.
  std::vector<sim::Feed> feeds;
  /// The receiving NIC writes into a GPU's memory.
  bool received_by_gdr = false;
};

class Router {
 public:
  /// `shares_gpus`: another communicator runs on one of its GPUs.
  Router(const ClusterLinks& cluster_links, const Schedule& schedule, bool shares_gpus);
  /// For single pairs of ranks, without a schedule.
  Router(const ClusterLinks& cluster_links, const Plan& plan);

  /// Valid until the next call. Links may repeat.
  StreamRoute& route(const Streams& streams, StreamId id, int channel);
  /// The same for a send.
  StreamRoute& route(Rank from, Rank to);
  /// Adds the memories of the GPUs whose blocks serve the stream to its route.
  void add_memories(const Streams& streams, StreamId id, double weight);
  /// Appends only those links of a connection that join switches.
  void add_fabric_links(const DomainEdge& edge, int channel, std::vector<sim::LinkUse>& links);
  /// On a connection's way; 0 if it is not over the network.
  [[nodiscard]] int switches_between(Rank from, Rank to, int channel) const;

 private:
  enum class Way { Nvlink, Pcie, HostMemory, StoreToHost, SendGdr, SendStaged, ReceiveGdr, ReceiveStaged };

  void clear_route();
  void add_connection(Rank from, Rank to, int channel, float weight);
  void add_nvlink(Rank from, Rank to, float weight);
  void add_network(Rank from, const Connection& connection, int channel, float weight);
  /// Calls `visit(source, target, share)` for each pair of ports that carries a share of the connection.
  template <typename Visit>
  void visit_ports(const Connection& connection, const Visit& visit) const;
  void add_fabric_path(Rank from, const Connection& connection, int channel,
                       std::pair<PortRef, PortRef> ports, float weight, std::vector<sim::LinkUse>& links);
  void add_switch(Ranks senders, Ranks receivers, float weight);
  void add_sharp(Ranks heads, int channel, const Stream& stream);
  /// Each returns the latency of its part.
  Duration add_staging(Rank from, const NetEnd& end, bool gdr, float weight);
  Duration add_port(const NetEnd& end, int port, Way way, float weight);
  Duration add_way(Segment& segment, int node, Way way, int a, int b, float weight);
  [[nodiscard]] Segment find_way(const NodeLinks& node, Way way, int a, int b) const;
  [[nodiscard]] const SwitchPort& switch_port(Rank rank) const;

  const ClusterLinks& cluster_links_;
  const Schedule* schedule_ = nullptr;
  const Plan& plan_;
  Shape shape_;
  bool shares_gpus_ = false;
  bool hashes_;
  Duration switch_latency_;
  Duration nvlink_latency_;
  Duration rack_latency_;
  StreamRoute route_;
  std::vector<FabricUse> fabric_path_;
  std::unordered_map<std::uint64_t, Segment> ways_;
};

}  // namespace collsim::detail
