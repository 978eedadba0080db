// Which of the free hosts should a job get, and in which order?
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/fabric/flawed_hosts.hpp"
#include "analysis/share/share.hpp"

namespace collsim::detail {

struct PlacementRequest {
  int nodes = 1;
  /// Empty for all the system's hosts.
  std::vector<std::string> free;
  /// The jobs that are running. Their hosts are not free.
  std::vector<SharingJob> beside;
};

/// A running job, without and with the one that is placed.
struct NeighbourTimes {
  std::string name;
  Duration before;
  Duration after;
};

/// Its rows are beside the running jobs, unless they say otherwise.
struct HostPlacement {
  Job job;
  /// In rank order.
  std::vector<std::string> hosts;
  Row row;
  /// Set if other jobs are running.
  std::optional<Row> alone;
  std::vector<NeighbourTimes> neighbours;
  /// The same hosts sorted by name, as Slurm gives them to a job. Empty if that is their order.
  std::optional<Row> sorted;
  /// The first free hosts by name. Empty if the job cannot run there.
  std::optional<Row> first_free;
  /// As many sound hosts on one leaf per rail, alone. Empty where NVLink domains would be split unevenly.
  std::optional<Row> ideal;
  /// Flawed hosts that are left out, and those that the job gets all the same. The costliest come first.
  std::vector<FlawedHost> avoided;
  std::vector<FlawedHost> flawed;
  int free_hosts = 0;
  int trials = 0;
  /// Every distinct set was tried, or these hosts reach `ideal`.
  bool complete = false;
  Notes notes;
};

/// For the system's job, at one size.
HostPlacement place(const Scenario& system, const PlacementRequest& request, const Options& options);

}  // namespace collsim::detail
