// What a fabric's file says about the hosts of a job or a campaign.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/faults/fabric_design.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {

/// A test of the whole cluster must also answer for the hosts that are too broken to join it.
std::vector<std::string> with_stranded_hosts(const Scenario& system, std::vector<std::string> hosts);

/// Without such a file, no host has leaves or flaws.
class CabledHosts {
 public:
  using Hosts = std::vector<std::string>;

  /// `hosts` count as nodes, beside those of the system and all others of the fabric that can be one.
  explicit CabledHosts(const Scenario& system, const Hosts& hosts = {});

  /// The system's graph, with the nodes' cables and the trunks as they were ordered.
  [[nodiscard]] const std::shared_ptr<const SwitchGraph>& designed_graph() const { return design_.graph; }

  [[nodiscard]] bool has_spare_uplinks() const { return design_.has_spare_uplinks; }

  /// The switches that any of them is cabled to, in natural order.
  [[nodiscard]] std::vector<std::string> leaves(const Hosts& hosts) const;
  /// Those of them whose uplinks fall short of the design.
  [[nodiscard]] std::vector<std::string> thin_leaves(const Hosts& hosts) const;
  /// How the cables of any host of the fabric fall short of the system's NICs.
  [[nodiscard]] std::optional<CableFlaw> flaw(const std::string& host) const;
  /// Whether its cables lack rate, and no other node of one of its leaves is better off. The switch, or the
  /// order, is then the likelier cause.
  [[nodiscard]] bool shares_flaw(const std::string& host) const;
  /// A clause for each kind of flaw of these hosts, of their leaves and of the switches above those.
  [[nodiscard]] std::vector<std::string> flaws_in_words(const Hosts& hosts) const;

  /// Equal for lists of hosts that the design cables alike, so that one simulation serves both.
  [[nodiscard]] std::string cabling_key(const Hosts& hosts) const;

 private:
  [[nodiscard]] const SwitchGraph::Host& find(const SwitchGraph& graph, const std::string& host) const;
  [[nodiscard]] std::vector<int> leaves_of_hosts(const Hosts& hosts) const;
  [[nodiscard]] std::vector<std::string> names_of(const std::vector<int>& switches) const;

  std::shared_ptr<const SwitchGraph> found_;
  HostIndex index_;
  FabricDesign design_;
  /// The hosts that the system's faults name.
  HostIndex faulty_;
  /// The port that a cable takes matters.
  bool by_port_ = false;
  /// Per switch, a number that is equal for those with the same neighbours, at the same rates.
  std::vector<std::size_t> switch_kinds_;
  /// Per switch, the CableFlaw::share of each of its nodes, the best first.
  std::vector<std::vector<double>> shares_below_;
};

}  // namespace collsim::detail
