// The changes that `explain` tries. Proposing one claims nothing: only its simulated gain does.
#pragma once

#include <functional>

#include "analysis/explain/explain.hpp"

namespace collsim::detail {

using ScenarioEdit = std::function<void(Scenario&)>;

inline ScenarioEdit both_edits(const ScenarioEdit& first, const ScenarioEdit& second) {
  return [=](Scenario& scenario) {
    first(scenario);
    second(scenario);
  };
}

struct Change {
  std::string text;
  /// Of the changes with one purpose, only the best is offered; the earlier one wins a near tie.
  std::string purpose;
  /// It owns what it needs, so that it can be applied again on top of another change.
  ScenarioEdit edit;
  Scenario scenario;
  /// The purpose of a smaller change that this one includes, and so must beat.
  std::string includes;
  /// Tried on the off chance, and not worth a mention if it gains nothing.
  bool long_shot = false;
  /// It takes new hardware.
  bool purchase = false;
};

class ChangeList {
 public:
  explicit ChangeList(const Scenario& base) : base_(base) {}

  [[nodiscard]] const Scenario& base() const { return base_; }
  Change& add(const std::string& purpose, const std::string& text, const ScenarioEdit& edit) {
    changes.push_back({text, purpose, edit, base_});
    edit(changes.back().scenario);
    return changes.back();
  }
  /// The last change, and then `further`.
  Change& extend_last(const std::string& text, const ScenarioEdit& further) {
    const Change last = changes.back();
    return add(last.purpose, last.text + text, both_edits(last.edit, further));
  }

  std::vector<Change> changes;

 private:
  const Scenario& base_;
};

inline constexpr const char* kForcePurpose = "force";
inline constexpr const char* kFasterPortsPurpose = "speed";
inline constexpr const char* kPairPurpose = "pair";
inline constexpr const char* kTopologyFilePurpose = "topology file";

/// The scenario with NCCL_ALGO and NCCL_PROTO set to this choice.
Scenario forcing(Scenario scenario, const Choice& choice);

/// Variables, launch style, and which GPUs the job uses.
void propose_settings(const Simulator& simulator, const NodeLoad& load, ChangeList& list);
/// Other hosts in place of those that are cabled worse than the rest.
void propose_other_hosts(ChangeList& list);
/// Repairs, PCIe settings and links, NICs and the fabric.
void propose_hardware(const NodeLoad& load, ChangeList& list);

}  // namespace collsim::detail
