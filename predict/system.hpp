// A cluster and its links, built once for all the jobs that run on it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "predict/simulator.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// Safe to share between threads.
class System {
 public:
  System(const Scenario& scenario, Parameters parameters);
  /// The same cluster at other rates.
  System(const System& other, Parameters parameters);

  [[nodiscard]] const Scenario& scenario() const { return wiring_->scenario; }
  [[nodiscard]] const Cluster& cluster() const { return wiring_->cluster; }
  /// `network` differs from the fabric's kind where NCCL falls back to sockets.
  [[nodiscard]] const ClusterLinks& links(FabricSpec::Kind network) const;

 private:
  struct Wiring {
    Scenario scenario;
    Cluster cluster;
  };

  std::shared_ptr<const Wiring> wiring_;
  Parameters parameters_;
  mutable std::mutex mutex_;
  mutable std::map<FabricSpec::Kind, ClusterLinks> links_;
};

/// A job with its own variables, release and type, on GPUs of a System.
struct PlacedJob {
  Job job;
  std::vector<Communicator> communicators;
};

/// For how long each link is busy, by its number in ClusterLinks.
using LinkTimes = std::unordered_map<sim::LinkId, Duration>;

/// One operation of every communicator.
struct TimedLaunch {
  /// One per communicator.
  std::vector<Row> rows;
  LinkTimes links;
  /// What one flow sends from the start to the end, on the channel that has the most.
  Bytes per_flow;
};

}  // namespace collsim::detail
