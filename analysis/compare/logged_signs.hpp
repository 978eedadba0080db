// What NCCL's INFO and WARN lines and the fabric's file give away, whatever the times were.
#pragma once

#include "analysis/compare/compare.hpp"
#include "analysis/faults/cabled_hosts.hpp"

namespace collsim::detail {

/// A fault that the logs show or rule out.
struct LoggedSign {
  /// As in the fault catalogue.
  std::string_view code;
  /// Empty for the whole job.
  std::string host;
  bool present = true;
};

struct LoggedSigns {
  std::vector<LoggedSign> signs;
  /// Hosts that lack what the rest have.
  std::vector<HostToPull> lacking;
  Notes notes;
  /// The system has SHARP, and a job could not get it.
  bool lost_sharp = false;
};

LoggedSigns read_signs(const Scenario& system, const Observations& observed,
                       const std::vector<LogTrouble>& troubles);

/// Adds the flaws of these hosts' cables. They tell causes apart; with `must_be_sound` the hosts are lacking
/// too.
void add_cable_signs(const CabledHosts& cabled, const std::vector<std::string>& hosts, bool must_be_sound,
                     LoggedSigns& logged);

}  // namespace collsim::detail
