// A what-if study as plain values: what to vary, what to measure and what is wanted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "core/vocabulary.hpp"
#include "spec/override.hpp"

namespace collsim::detail {

/// Before placements that are the same up to symmetry are merged, and after.
inline constexpr int kMaxStudyCombinations = 1'000'000;
inline constexpr int kMaxStudyVariants = 20'000;

/// What one variant takes on one axis.
struct StudySetting {
  std::string name;
  std::string json;
  /// For tables.
  std::string text;
  bool switches_sharp = false;
  /// The one key that it sets, and its value there; empty if it sets several. For a place axis, the value is
  /// the number of NICs.
  std::string pointer = {};
  std::string value = {};
};

/// Tries values for keys of the scenario, or of the workloads.
struct SetAxis {
  struct Value {
    std::vector<Override> changes;
    StudySetting setting;
    double cost = 0;
    std::vector<Override> workload_changes;
  };
  std::vector<Value> values;
};

/// Tries every way to put some number of equal NICs into slots.
struct PlaceAxis {
  struct Card {
    /// Absent: that of the NIC which it replaces, or else the node's `nic_speed`.
    std::optional<Bandwidth> speed;
    double cost = 0;
  };
  std::string name;
  /// Where it stands in the file, for errors.
  std::string place;
  std::vector<Card> cards;
  std::vector<int> counts;
  /// Names, with a shell's wildcards.
  std::vector<std::string> slots;

  [[nodiscard]] std::string speed_name() const { return name + ".speed"; }
};

struct Measure {
  std::string name;
  /// Absent: the scenario's.
  std::optional<Collective> collective;
  /// Its figure is the geometric mean over these sizes, in rising order, on each of these numbers of nodes.
  std::vector<Bytes> sizes = {kGiB};
  /// Empty: the scenario's.
  std::vector<int> nodes = {};
  std::optional<Bandwidth> min_busbw;
  std::optional<Duration> max_time;
  /// A workload's step, in place of the collective.
  bool is_step = false;
  /// Of dispatch and combine, in place of `sizes`. Empty: the scenario's.
  std::vector<int> tokens = {};
};

/// Of one part.
struct PartPrice {
  std::optional<double> at_any_rate;
  /// By the rate of a NIC, a cable or a switch's ports.
  std::map<Bandwidth, double> by_rate;
  /// Where it stands in the file, for errors.
  std::string place;

  [[nodiscard]] bool is_given() const { return at_any_rate || !by_rate.empty(); }
};

struct PartPrices {
  PartPrice nic;
  PartPrice network_switch;
  PartPrice cable;

  [[nodiscard]] bool any() const { return nic.is_given() || network_switch.is_given() || cable.is_given(); }
};

struct StudyDesign {
  /// Where "vary" stands in the file, for errors.
  std::string place;
  std::vector<SetAxis> set_axes;
  std::vector<PlaceAxis> place_axes;
  /// The keys of "vary" in the file's order, and the `speed_name` of each axis with several cards.
  std::vector<std::string> setting_names;
  std::vector<Measure> measures;
  /// The index of the measure whose speed ranks the variants.
  std::size_t objective = 0;
  /// Rank by cost, and by the objective only among equal costs.
  bool cheapest_first = false;
  std::optional<double> max_cost;
  /// Variants within this fraction of each other tie. Absent: a gain that is too small to pay for.
  std::optional<double> tolerance;
  /// Rank each variant at the best of the variables that a site would set for it.
  bool tune = true;
  /// It has more than one variant.
  bool has_rivals = true;
  /// How many leaders are examined more closely after screening.
  int confirm = 10;
  bool merge_symmetric = true;
  PartPrices prices;
};

}  // namespace collsim::detail
