// What NCCL's INFO and WARN lines and the fabric's file give away, whatever the times were.
#pragma once

#include "analysis/compare/compare.hpp"
#include "analysis/faults/design.hpp"

namespace collsim::detail {

/// A fault that the logs show or rule out.
struct LoggedSign {
  /// As in the fault catalogue.
  std::string_view code;
  /// Empty for the whole job.
  std::string host;
  bool present = true;
  /// Only for a fault that the catalogue lacks: what it is, and how to confirm it.
  std::string cause = {};
  std::string confirm = {};
};

struct LoggedSigns {
  std::vector<LoggedSign> signs;
  /// Hosts that fall short of the design, or of the rest, by themselves.
  std::vector<HostToPull> lacking;
  Notes notes;
  /// A log or a file shows less than was ordered, which fails the verdict.
  bool short_of_design = false;

  void add_shortfall(std::string_view code, std::string text) {
    notes.conclude(code, std::move(text));
    short_of_design = true;
  }
};

/// From NCCL's messages: what a host lacks that the rest have, and what all lack that the design has.
LoggedSigns read_signs(const Scenario& design, const Comparison& result,
                       const std::vector<LogTrouble>& troubles, Predictor& predictor);

/// From the fabric's file, for the hosts of the campaign, and from an imported node.
void add_design_signs(const Design& design, const Comparison& result, LoggedSigns& logged);

/// From what NCCL decided: no ring, no NVLS, and costly variables.
void add_run_signs(const Design& design, const JobLogs& logs, const Comparison& result, Predictor& predictor,
                   LoggedSigns& logged);

/// Where the design has SHARP and a run expects it, finds whether the logs prove it or refute it. Without
/// either, those runs are in doubt under the pass marks.
void check_sharp(const Scenario& design, const JobLogs& logs, Predictor& predictor, Comparison& result,
                 LoggedSigns& logged);

}  // namespace collsim::detail
