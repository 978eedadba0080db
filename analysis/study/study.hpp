// Which NIC placement, NIC count, fabric, setting or layout is best?
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/variables/site_variables.hpp"
#include "input/study.hpp"
#include "predict/simulator.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

/// One variant of the study.
struct StudyRow {
  enum class Status { Ok, Unmet, Failed };
  struct Result {
    Collective collective = Collective::AllReduce;
    /// Of a step, only `time`, `interval` and the `errors` of its calls. Of several points, their geometric
    /// mean, with the size and choice of the last.
    Row row;
    /// Of the last point.
    Bottleneck bottleneck;
    /// Of a step: without its graph, and with one communicator per group.
    std::shared_ptr<const StepResult> step;
    /// The nodes and the row of each point, where the measure has several.
    std::vector<std::pair<int, Row>> points = {};
    /// As in NodeLoad, and the cards that carry nothing. Not of a step.
    double spine_utilization = 0;
    int idle_nics = 0;
    /// Of ECMP's hashes.
    std::uint64_t seed = 0;

    /// Higher is better: the busbw, or a step's tokens per time, or else steps per time.
    [[nodiscard]] double speed() const;
  };

  /// What the axes add to each node.
  struct Purchase {
    std::string item;
    int per_node = 1;
    double price = 0;
    /// An axis places these NICs at this price. Those without one are billed with the node's other NICs.
    std::optional<Bandwidth> nic_rate = {};
  };

  std::vector<StudySetting> settings;
  std::vector<Purchase> purchases;
  /// Of one node, with its share of the parts that the study prices.
  double cost = 0;
  /// The placements that it stands for: those that are the same up to symmetry.
  int placements = 1;
  /// Of a leader: the speed of its slowest mirror image, as a share of its own.
  std::optional<double> slowest_mirror;
  Status status = Status::Ok;
  /// The requirements that it misses, or why it cannot run.
  std::string reason;
  /// From 1; rows that tie share it. 0 unless the status is Ok.
  int rank = 0;
  bool tied = false;
  /// As a leader, it was tried with every variable and in its mirror images.
  bool examined = false;
  /// It was then timed by a more exact engine than the others.
  bool confirmed = false;
  /// The variables at which it is ranked. `scenario` gets them once the study is done.
  Variables tuning;
  /// One per measure, with and without the variables; none if it failed.
  std::vector<Result> results;
  std::vector<Result> untuned;
  /// The other variants whose hardware is a part of this one's, by their index before ranking.
  std::vector<std::size_t> includes;
  /// Its job is the measure that ranks the study. Absent if the variant is not a valid scenario.
  std::optional<Scenario> scenario;
  Notes notes;
  /// For the study's workloads.
  std::vector<Override> workload_changes;

  /// Of all nodes. The row must have a scenario.
  [[nodiscard]] double cluster_cost() const { return cost * scenario->nodes; }
};

inline constexpr std::array<std::string_view, 3> kStudyStatusNames = {"ok", "unmet", "failed"};
constexpr std::string_view name_of(StudyRow::Status value) {
  return kStudyStatusNames.at(static_cast<std::size_t>(value));
}

struct StudyResult {
  /// The recommendation first, and cheaper first among ties; then those that miss a requirement; then those
  /// that failed.
  std::vector<StudyRow> rows;
  /// As `tie_tolerance` gives it.
  double tolerance = 0;
  Notes notes;
};

/// Screens every variant, and examines the leaders. With Engine::Auto the fast engine screens; any other
/// engine is used throughout. Throws Error if the space is above the limits or no variant is a valid
/// scenario.
StudyResult run_study(const Study& study, const Options& options = {});

}  // namespace collsim::detail
