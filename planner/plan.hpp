// What NCCL decides when it creates a communicator.
#pragma once

#include <memory>
#include <vector>

#include "core/notes.hpp"
#include "core/vocabulary.hpp"
#include "spec/scenario.hpp"
#include "topology/cluster.hpp"

namespace collsim {

/// What NCCL calls a node: a host, a part of a split host, or the hosts of one NVLink domain.
struct Domain {
  /// Ascending.
  std::vector<Rank> ranks;
};

/// A network device as NCCL uses it: one port, or the fused ports of one card.
struct NetDevice {
  /// The N of each `nicN`.
  std::vector<int> ports;
};

namespace detail {
struct PlanDetail;
class SearchCache;
}  // namespace detail

struct Plan {
  /// Where each rank runs.
  std::vector<GpuRef> ranks;
  std::vector<Domain> domains;
  std::vector<int> domain_of_rank;
  /// Shared by all nodes; NetEnd::device indexes it.
  std::vector<NetDevice> net_devices;
  int coll_channels = 0;
  int nvls_channels = 0;
  int p2p_channels = 0;
  int p2p_channels_per_peer = 0;
  /// NCCL_IB_QPS_PER_CONNECTION.
  int queue_pairs = 1;
  /// NCCL falls back to TCP sockets: the fabric is TCP, or NCCL_IB_DISABLE is 1.
  bool sockets = false;
  /// The modelled release that stands in for the job's.
  NcclVersion nccl;
  Notes notes;
  /// What the planner computes its answers from.
  std::shared_ptr<const detail::PlanDetail> detail;
  /// NCCL_COLLNET_ENABLE is 1. SHARP may still be out of reach, or passed over.
  bool sharp_requested = false;
  /// The proxy flushes what a NIC has written to a GPU, although that GPU keeps PCIe's writes in order.
  bool flushes_beside_c2c = false;

  [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
};

/// Remembers channel searches, so that plans on equal nodes search once. Safe to share between threads.
using detail::SearchCache;
std::shared_ptr<SearchCache> make_search_cache();

/// The plan of a communicator over `ranks`, under `job`'s environment and NCCL version.
Plan make_plan(const Cluster& cluster, const Job& job, std::vector<GpuRef> ranks,
               SearchCache* cache = nullptr);

}  // namespace collsim
