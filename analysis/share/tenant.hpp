// One job of a shared cluster: its plans, its time alone, and its flows.
#pragma once

#include <memory>
#include <vector>

#include "analysis/share/share.hpp"
#include "predict/sharing/contest.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {

struct Tenant {
  /// As far as it is known without the others. Its time lacks only what their flows add.
  JobShare share;
  std::vector<JobFlow> flows;
  /// By flow, when it ends if the job has all links to itself and sends as fast as it can.
  std::vector<Duration> ends_alone;
  bool repeats = true;
  /// The most that one flow has on a port at a time.
  double connections_per_port = 1;
  Notes notes;
};

/// A system whose nodes have names.
class NamedSystem {
 public:
  /// `scenario.hosts` must name every node.
  NamedSystem(const Scenario& scenario, const Options& options);

  [[nodiscard]] const Scenario& scenario() const { return system_->scenario(); }
  [[nodiscard]] const ClusterLinks& links() const { return system_->links(scenario().fabric.kind); }
  [[nodiscard]] const Options& options() const { return options_; }

  /// By job, its plans once those before it have taken SHARP's trees. All are empty on a fabric without
  /// SHARP.
  [[nodiscard]] std::vector<std::vector<Plan>> plan_in_turn(const std::vector<SharingJob>& jobs) const;
  /// `in_turn` is the job's entry of `plan_in_turn`, and `number` tells its queue pairs from those of others.
  [[nodiscard]] Tenant tenant(const SharingJob& job, const std::vector<Plan>& in_turn,
                              std::size_t number) const;
  /// The job's GPUs.
  [[nodiscard]] PlacedJob placed(const SharingJob& job) const;
  /// Without its load.
  [[nodiscard]] SharedLink describe(sim::LinkId link) const;

 private:
  [[nodiscard]] int node_of(const std::string& host) const;
  [[nodiscard]] PortRef first_port(const std::string& host) const;
  /// Of a NIC's port; empty for any other link.
  [[nodiscard]] std::optional<int> leaf_of(sim::LinkId link) const;
  void add_collective(const SharingJob& job, const std::vector<Plan>& in_turn, Tenant& tenant) const;
  void time_plain_flows(Tenant& tenant) const;

  Options options_;
  std::shared_ptr<const System> system_;
  HostIndex hosts_;
  /// The leaves of all ports.
  std::vector<int> leaves_;
};

}  // namespace collsim::detail
