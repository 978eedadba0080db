// What jobs on one cluster cost each other.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "predict/simulator.hpp"
#include "spec/sharing.hpp"

namespace collsim::detail {

/// A link on which jobs meet.
struct SharedLink {
  ResourceKind kind = ResourceKind::Fabric;
  std::string where;
  /// Empty between switches.
  std::string host = {};
  /// The leaf switch at one end of it, or of its NIC. Empty if there is none.
  std::string leaf = {};
  double utilization = 0;
  /// Those that cross it.
  std::vector<std::string> jobs = {};

  [[nodiscard]] bool is_full() const { return utilization > 0.99; }
  [[nodiscard]] std::string place() const { return host.empty() ? where : where + " of " + host; }
};

struct JobShare {
  std::string name;
  /// Of one operation, or until the last flow has arrived.
  Duration time;
  Interval interval = {};
  Duration alone;
  /// `time`, if switches divided their links by sending port and not by connection. Empty where that is the
  /// same.
  std::optional<Duration> by_port = {};
  /// Of a job of NCCL: its operation, and what NCCL picks for it beside the others.
  std::optional<Collective> collective = {};
  std::optional<Row> row = {};
  /// Where the others slow it; empty if they do not.
  std::optional<SharedLink> bottleneck = {};
  /// The bottleneck is a jam of others, whose pauses reach it.
  bool paused = false;
  /// Jobs before it have taken the aggregation trees that it would use alone.
  bool lost_sharp = false;
  std::size_t hosts = 0;
  /// The switches that its ports hang on.
  std::vector<std::string> leaves = {};

  [[nodiscard]] double slowdown() const { return time / alone; }
};

struct ShareResult {
  std::vector<JobShare> jobs;
  /// The fullest first.
  std::vector<SharedLink> links;
  Notes notes;
};

/// Jobs that run on a system. Const members may be called from several threads.
class SharedCluster {
 public:
  /// The system has the scenario's nodes, and any further host of `hosts_to_share` that a job names. SHARP's
  /// trees go to the jobs in their order.
  SharedCluster(const Scenario& scenario, std::vector<SharingJob> jobs, const Options& options);
  ~SharedCluster();

  /// Each job beside all the others.
  [[nodiscard]] ShareResult run() const;
  /// A job on hosts of the system that starts after all of them. They are not planned or timed again.
  [[nodiscard]] JobShare time_beside(const SharingJob& job) const;

 private:
  class Tenants;
  std::unique_ptr<const Tenants> tenants_;
};

/// `SharedCluster::run`, on no more of a given fabric's hosts than the jobs need.
ShareResult share(const Scenario& scenario, std::vector<SharingJob> jobs, const Options& options);

}  // namespace collsim::detail
