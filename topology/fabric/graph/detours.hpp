// What a dragonfly's adaptive routing pays for leaving the shortest path.
//
// Every two groups are joined, and so are every two switches of a group. Let one of them have cables of rate
// C to all its peers, and of rate c to a set of those. It can send c to that set directly. Each further byte
// goes through a third peer and so takes two cables. In a collective all do alike, so each also forwards as
// much as it detours: sending d takes c + 2 (d - c) of its C, which bounds d by (C + c) / 2.
//
// Each such bound is a link. It costs traffic to all peers nothing, and nearly halves traffic to one. There
// are too many sets, so the peers are ordered by distance and taken in runs of 1, 2, 4 and so on.
#pragma once

#include <map>
#include <unordered_map>

#include "topology/fabric/graph/switch_paths.hpp"

namespace collsim::detail {

class DetourLinks {
 public:
  DetourLinks() = default;
  /// `groups` is by switch.
  DetourLinks(const SwitchNetwork& network, const std::vector<int>& groups);

  /// The links of a connection between two switches.
  [[nodiscard]] std::vector<int> between(int source, int target) const;
  /// Those that every path between the two switches has, because no cable joins them or their groups.
  [[nodiscard]] int extra_switches(int source, int target) const;

  [[nodiscard]] int count() const { return static_cast<int>(bounds_.size()); }
  [[nodiscard]] Bandwidth line_rate(int link) const { return bounds_[link].rate; }
  [[nodiscard]] std::string link_name(int link) const;

 private:
  /// A switch or a group.
  struct Member {
    std::string name;
    /// Its peers and itself, as an index into `cliques_`, and its place among them.
    int clique = 0;
    int place = 0;
    Bandwidth hosts;
    /// To each peer that it has cables to.
    std::map<int, Bandwidth> cables;
  };
  struct Bound {
    int from = 0;
    /// One of the set.
    int to = 0;
    int peers = 0;
    Bandwidth rate;
  };

  int add_member(std::string name, int clique);
  void add_bounds(int from);
  /// The two switches, or if they are in different groups, those.
  [[nodiscard]] std::pair<int, int> peers_of(int source, int target) const;
  /// Counts the peers of `from`: the next one, the one before, the next but one, and so on.
  [[nodiscard]] int order_of(int from, int to) const;

  /// The switches come first.
  std::vector<Member> members_;
  std::vector<int> group_of_switch_;
  std::vector<std::vector<int>> cliques_;
  std::vector<Bound> bounds_;
  /// By the member, and the length and start of the run. Bounds that the hosts cannot reach are left out.
  std::unordered_map<std::uint64_t, int> links_;
};

}  // namespace collsim::detail
