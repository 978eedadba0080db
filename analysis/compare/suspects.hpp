// What the slow runs of a campaign have in common: a host, a group, a path, or nothing.
#pragma once

#include <set>
#include "analysis/compare/compare.hpp"
#include "analysis/faults/cabled_hosts.hpp"

namespace collsim::detail {

/// Slow runs that one fault would explain.
struct SlowRuns {
  /// A suspect host, or several that never ran apart. Empty if no host stands out.
  std::vector<std::string> hosts;
  std::vector<std::size_t> runs;
  /// The hosts are all those below their leaves, so the leaves are the suspects.
  bool of_leaves = false;
};

struct Suspects {
  /// Those of hosts first, from the slowest on.
  std::vector<SlowRuns> sets;
  /// The hosts that account for runs with wrong values.
  std::vector<SlowRuns> corrupting;
  /// Runs between `Comparison::host_groups`, runs of its `slow_pairs`, and runs whose repeats were fast.
  std::vector<std::size_t> crossing;
  std::vector<std::size_t> stray;
  std::vector<std::size_t> sporadic;
  /// Hosts that are only as slow as pairs of sound hosts, and are in no group.
  std::set<std::string> unplaced;
};

/// Sets the peer sets, host groups and slow pairs of `result`, and degrades the runs behind their peers.
Suspects find_suspects(Comparison& result, const CabledHosts& cabled, double peer_tolerance);

}  // namespace collsim::detail
