// Runs against each other: their usual speed, and the hosts and groups that fall behind it.
#pragma once

#include <string>
#include <vector>

#include "analysis/compare/compare.hpp"
#include "analysis/faults/cabled_hosts.hpp"

namespace collsim::detail {

/// The runs of one test on one set of hosts.
struct Trial {
  /// Sorted; empty if the log does not name them.
  std::vector<std::string> hosts;
  /// The logarithm of measured over predicted busbw. Of repeats, the upper median, since a fault slows them
  /// all.
  double speed = 0;
  std::vector<std::size_t> runs;
};

/// What a sound trial does.
struct PeerLevel {
  double speed = 0;
  double noise = 0;
  /// The trials that `speed` rests on.
  std::size_t members = 1;
  /// A smaller lag is never a fault.
  double least_lag = 0;

  /// Whether the median of `count` trials, one of `looked_at` such, lags by more than chance would have it.
  [[nodiscard]] bool stands_out(double lag, std::size_t count, std::size_t looked_at) const;
  [[nodiscard]] bool is_fast(const Trial& trial) const { return trial.speed >= speed - edge(); }
  /// The lag beyond which one trial is no longer counted among the fast.
  [[nodiscard]] double edge() const;
};

/// Finds the fast trials even where most are slow, as between groups of hosts. A trial is healthy by the
/// prediction from `passing_speed` on.
PeerLevel peer_level(const std::vector<Trial>& trials, double least_lag, double passing_speed);

struct Laggard {
  /// One host, or several that never ran apart.
  std::vector<std::string> hosts;
  /// All trials of these hosts that no earlier laggard has.
  std::vector<const Trial*> trials;
  double lag = 0;
};

/// The hosts that lag with more than two thirds of their partners, worst first.
std::vector<Laggard> lagging_hosts(const std::vector<const Trial*>& trials, const PeerLevel& level);

struct HostSplit {
  /// Largest first; empty if the trials show no split.
  HostSets groups;
  /// The slow trials that the split accounts for.
  std::vector<const Trial*> crossing;
  /// Hosts that are only as slow as the trials between groups, and may never have met their own.
  std::vector<std::string> unplaced;
};

/// From the trials of two hosts.
HostSplit split_hosts(const std::vector<Trial>& trials, const PeerLevel& level, const CabledHosts& cabled);

/// Whether its trials may all have crossed a weak part of the fabric: pairs of sound hosts are as slow, and
/// often enough that it could have drawn only such partners by chance.
bool fabric_may_explain(const Laggard& laggard, const std::vector<Laggard>& all,
                        const std::vector<Trial>& trials, const PeerLevel& level, const CabledHosts& cabled);

}  // namespace collsim::detail
