// A step's calls on one system: how long each takes by itself, and which links it keeps busy.
#pragma once

#include <optional>
#include <vector>

#include "workloads/link_shares.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

class CallTimes {
 public:
  /// Whether to simulate every communicator of a group, or only one of the sets that are alike and share
  /// no link.
  enum class Scope { Every, Distinct };

  /// `calls` must outlive it.
  CallTimes(const Scenario& scenario, const StepCalls& calls, const Options& options, Scope scope);

  /// One per operation, with `slowest`, `sharp_communicators` and `total`.
  [[nodiscard]] const std::vector<StepTiming::Op>& ops() const { return ops_; }
  /// For calls that slow each other, and compute on such a GPU.
  [[nodiscard]] CallCosts costs(sim::BlockPool gpu) const;
  [[nodiscard]] Notes notes() const;

  /// With Scope::Every. `caller` counts through the operation's senders, or else its group's communicators.
  [[nodiscard]] Duration time_on(std::size_t op, std::size_t caller) const { return times_[op][caller]; }
  /// The same, with the links of all that call at once.
  [[nodiscard]] const CallOnLinks& on_links(std::size_t op, std::size_t caller) const {
    return by_sender_[op].empty() ? alone_[op] : by_sender_[op][caller];
  }
  [[nodiscard]] const ClusterLinks& links() const { return system_->links(system_->cluster().fabric.kind); }

 private:
  struct PlannedGroup {
    /// Absent for a group that sends nothing.
    std::optional<Simulator> simulator;
    /// Per simulated communicator, how many it stands for.
    std::vector<int> copies;
  };

  void plan_group(std::size_t group, const Options& options, Scope scope);
  void time_op(std::size_t op, const Simulator& simulator);
  void time_matrix(std::size_t op, const Simulator& simulator);
  [[nodiscard]] Notes notes_of_group(std::size_t group, const Simulator& simulator) const;

  std::shared_ptr<const System> system_;
  const StepCalls& calls_;
  std::vector<PlannedGroup> groups_;
  std::vector<StepTiming::Op> ops_;
  std::vector<CallOnLinks> alone_;
  std::vector<std::vector<Duration>> times_;
  std::vector<std::vector<CallOnLinks>> by_sender_;
};

}  // namespace collsim::detail
