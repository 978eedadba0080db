// The hosts that a job may get: where each hangs on the fabric, and what is wrong with it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/fabric/summary.hpp"
#include "analysis/faults/fabric_design.hpp"
#include "spec/hosts.hpp"
#include "topology/fabric/graph/bundles.hpp"

namespace collsim::detail {

/// Hosts of a pool in rank order, by their index.
using HostOrder = std::vector<int>;

class HostPool {
 public:
  struct Host {
    /// As the user spelt it.
    std::string name;
    /// Its place in `cluster().hosts`.
    int node = 0;
    int rack = 0;
    /// Equal for the hosts of a rack that have the same cables and faults.
    int kind = 0;
    std::optional<FlawedHost> flaw;
  };

  /// The hosts with the same leaves and the same NVLink domain.
  struct Rack {
    HostOrder hosts;
    std::vector<int> leaves;
    std::string block;
    std::vector<std::string> thin_leaves;
    /// Other jobs have hosts on its leaves.
    bool busy = false;
  };

  /// Without `free`, all the system's hosts are free. `taken` are those of other jobs, and are never free.
  HostPool(const Scenario& system, const std::vector<std::string>& free,
           const std::vector<std::string>& taken);

  /// The system with a name for each node, by which its faults then go. On a planned fabric these are all its
  /// hosts, since their number and order decide its shape.
  [[nodiscard]] const Scenario& cluster() const { return cluster_; }
  /// In the order into which Slurm sorts them.
  [[nodiscard]] const std::vector<Host>& hosts() const { return hosts_; }
  [[nodiscard]] const std::vector<Rack>& racks() const { return racks_; }
  /// Free hosts that the fabric lacks.
  [[nodiscard]] const std::vector<std::string>& absent() const { return absent_; }
  /// Where most hosts have fewer NICs than the system: what the cables do to those of a usual host, or of a
  /// better one if `count` are as good.
  [[nodiscard]] std::vector<Fault> least_faults(int count) const;
  [[nodiscard]] std::vector<std::string> names_of(const HostOrder& order) const;

  /// Per rack, the mean number of cables from this one's leaves. Another NVLink domain is farther than any
  /// switch of its own, and a rack that no cable leads to farther still. For one thread only.
  [[nodiscard]] const std::vector<double>& distances_from(int rack) const;

 private:
  void choose_hosts(const Scenario& system, const std::vector<std::string>& free, const HostIndex& taken);
  void find_flaws(const Scenario& dumped, const std::vector<FlawedHost>& short_of_nics);
  void sort_into_racks(const FabricSummary& fabric, const std::vector<std::string>& taken);

  Scenario cluster_;
  std::vector<Host> hosts_;
  std::vector<Rack> racks_;
  std::vector<std::string> absent_;
  /// Of all hosts if most have one, the least first.
  std::vector<CableFlaw> usual_flaws_;
  BundleGraph switches_{0, {}};
  mutable std::map<int, std::vector<double>> distances_;
};

}  // namespace collsim::detail
