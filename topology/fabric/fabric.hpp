// The switches between the nodes, whatever their shape.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "topology/cluster.hpp"

namespace collsim::detail {

/// `nicN` of a node.
struct PortRef {
  int node = 0;
  int number = 0;
};

/// A link, and the share of a connection's bytes that crosses it.
struct FabricUse {
  int link = 0;
  float share = 1;
  bool operator==(const FabricUse&) const = default;
};

/// The switches that a link leaves and enters, numbered as by Fabric::leaf. Negative for none.
struct LinkEnds {
  int from = -1;
  int to = -2;
};

/// By port number.
using PortRates = std::map<int, Bandwidth>;

PortRates port_rates(const std::vector<NetPort>& ports);
/// A slow or missing port on one node does not change the switches.
PortRates fastest_ports(const Cluster& cluster);

/// A rail is the ports of one number on all nodes. Links between switches are numbered from 0, each direction
/// on its own; a shape may leave out those that cannot hold anything back, unless a jam can pause them.
class Fabric {
 public:
  explicit Fabric(const PortRates& ports);
  virtual ~Fabric() = default;

  [[nodiscard]] int rails() const { return static_cast<int>(rail_rates_.size()); }
  [[nodiscard]] int rail(int port_number) const { return rail_of_port_[port_number]; }
  [[nodiscard]] Bandwidth rail_rate(int rail) const { return rail_rates_[rail]; }

  /// The switch that a port is cabled to.
  [[nodiscard]] virtual int leaf(PortRef port) const = 0;
  [[nodiscard]] virtual std::string leaf_name(int leaf) const = 0;
  /// The height of the lowest tree of switches above both ports; 1 on one leaf.
  [[nodiscard]] virtual int meeting_level(PortRef a, PortRef b) const = 0;
  [[nodiscard]] virtual int switches_between(PortRef a, PortRef b) const {
    return 2 * meeting_level(a, b) - 1;
  }
  /// Whether two connections between the same ports can take different paths.
  [[nodiscard]] virtual bool hashes() const = 0;

  struct Repeats {
    /// Each block of so many consecutive nodes hangs on links like those of the others. 0 if that is not
    /// known.
    int nodes = 0;
    /// A connection's load on a block's links does not depend on which other block it reaches.
    bool with_paths = false;
  };
  [[nodiscard]] virtual Repeats repeats() const { return {}; }

  /// Appends the links of a connection, from its source on. `queue_pair` tells connections apart. Throws
  /// Error if no path joins the ports.
  virtual void add_path(PortRef from, PortRef to, std::uint64_t queue_pair,
                        std::vector<FabricUse>& links) const = 0;
  /// The same links, with the shares of the bytes that wait in queues. Adaptive routing keeps those equally
  /// long, so a slow cable holds as many as a fast one.
  virtual void add_queued_path(PortRef from, PortRef to, std::uint64_t queue_pair,
                               std::vector<FabricUse>& links) const {
    add_path(from, to, queue_pair, links);
  }
  /// Appends both directions of each link of the aggregation tree over `members`, and returns its height.
  virtual int add_aggregation_tree(std::span<const PortRef> members, std::vector<FabricUse>& links) const = 0;

  [[nodiscard]] virtual int link_count() const = 0;
  [[nodiscard]] virtual Bandwidth line_rate(int link) const = 0;
  [[nodiscard]] virtual std::string link_name(int link) const = 0;
  [[nodiscard]] virtual LinkEnds ends(int link) const = 0;
  /// One line on its shape.
  [[nodiscard]] virtual std::string describe() const = 0;

 protected:
  [[nodiscard]] const std::vector<Bandwidth>& rail_rates() const { return rail_rates_; }

 private:
  std::vector<int> rail_of_port_;
  std::vector<Bandwidth> rail_rates_;
};

/// The shape that the cluster's FabricSpec asks for.
std::shared_ptr<const Fabric> make_fabric(const Cluster& cluster);

}  // namespace collsim::detail
