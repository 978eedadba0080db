// Who talks to whom on each channel, and through what. Computed on demand: queries about one connection take
// constant time and do not allocate, since a large cluster makes millions of them.
#pragma once

#include <vector>

#include "planner/plan.hpp"

namespace collsim::detail {

/// All ranks, each sending to the next and the last to the first. `channel` is below Plan::coll_channels.
std::vector<Rank> ring_order(const Plan& plan, int channel);

/// A domain's part of that order.
std::vector<Rank> ring_stretch(const Plan& plan, int channel, int domain);

/// Of the two trees of domains, the one that Tree uses on this channel: 0 or 1.
int tree_index(const Plan& plan, int channel);

/// A domain's ranks in the channel's tree. Each is the parent of the next.
std::vector<Rank> tree_chain(const Plan& plan, int channel, int domain);

struct TreeEdge {
  Rank child = kNoRank;
  Rank parent = kNoRank;
};

/// From the first rank of a domain's chain to its parent, which is kNoRank at the root.
TreeEdge tree_edge(const Plan& plan, int channel, int domain);

/// A domain's ranks in CollNetChain order, the one that talks to the network first.
std::vector<Rank> collnet_chain(const Plan& plan, int channel, int domain);

/// A domain's heads for CollNetDirect, NVLS or NVLSTree. Every domain has equally many.
std::vector<Rank> heads(const Plan& plan, Algorithm algorithm, int domain);

/// A domain's parent in the tree that NVLSTree uses on this channel; -1 for the root.
int nvls_tree_parent(const Plan& plan, int channel, int domain);

class SendOrder;
const SendOrder& send_order(const Plan& plan);

/// One end of a network connection.
struct NetEnd {
  /// The node that holds the NIC, and an index into Plan::net_devices.
  int node = 0;
  int device = 0;
  /// The GPU that holds the buffer: the rank's own, or the relay under PXN.
  Rank buffer_rank = kNoRank;
  /// Whether the NIC reaches that GPU's memory; otherwise the buffer is in host memory.
  bool gdr = false;
  bool operator==(const NetEnd&) const = default;
};

struct Connection {
  enum class Transport {
    /// Peer-to-peer over NVLink, through `relay` if that is a rank.
    Nvlink,
    /// Peer-to-peer over PCIe.
    Pcie,
    SharedMemory,
    Network,
    /// Two ranks of one GPU, whose data stays in its memory.
    SameGpu,
  };
  Transport transport = Transport::Nvlink;
  Rank relay = kNoRank;
  /// For Network only.
  NetEnd send;
  NetEnd receive;
  bool operator==(const Connection&) const = default;
};

/// How `from` sends to `to` on a channel of an algorithm. For P2P, `channel` counts the parts of one
/// transfer.
Connection connection(const Plan& plan, Algorithm algorithm, int channel, Rank from, Rank to);

/// A connection that is made without a searched graph, as those of sends are. `channel` is the
/// communicator's.
Connection peer_connection(const Plan& plan, int channel, Rank from, Rank to);

/// The NIC through which a head (or the first rank of a CollNet chain) reaches SHARP.
NetEnd sharp_end(const Plan& plan, Algorithm algorithm, int channel, Rank head);

}  // namespace collsim::detail
