#include "analysis/study/choices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/study/designs.hpp"
#include "analysis/study/hardware.hpp"
#include "analysis/study/measuring.hpp"
#include "core/text.hpp"
#include "input/node/draft.hpp"

namespace collsim::detail {
namespace {

std::vector<Item> nics_of(const StudyRow& row) {
  std::vector<Item> nics;
  for_each_item(row.scenario->node, [&](const Item& item) {
    if (item.kind == Item::Kind::Nic) nics.push_back(item);
  });
  return nics;
}

/// Empty unless the row's NICs are faster than the other's, and than their slots.
std::string slot_remark(const StudyRow& row, const StudyRow& other) {
  const std::vector<Item> nics = nics_of(row);
  const std::vector<Item> others = nics_of(other);
  if (nics.empty() || others.empty()) return "";
  const Item nic = std::ranges::max(nics, {}, &card_rate);
  const double share = nic_speed_for(nic.link) / card_rate(nic);
  if (share >= 1 || nic.is_virtual || card_rate(nic) <= card_rate(std::ranges::max(others, {}, &card_rate)))
    return "";
  return fmt::format("a gen{} x{} slot carries {} of this NIC", nic.link.generation, nic.link.lanes,
                     share == 0.5 ? "half" : fmt::format("{:.0f}%", 100 * share));
}

/// Empty unless the two differ between their leaves.
std::string spine_remark(const StudyRow& row, const StudyRow& other) {
  const auto shape_of = [](const FabricSpec& fabric) {
    return std::tie(fabric.oversubscription, fabric.routing, fabric.layout, fabric.nodes_per_leaf,
                    fabric.radix);
  };
  if (shape_of(row.scenario->fabric) == shape_of(other.scenario->fabric)) return "";
  double busiest = 0;
  bool could_hold_back = false;
  for (const StudyRow* each : {&row, &other}) {
    const FabricSpec& fabric = each->scenario->fabric;
    could_hold_back = could_hold_back || fabric.oversubscription > 1 || !fabric.spreads();
    for (const StudyRow::Result& result : each->results) {
      if (result.step) return "";
      busiest = std::max(busiest, result.spine_utilization);
    }
  }
  if (busiest == 0)
    return could_hold_back ? "these measures never cross the spine"
                           : "a full spine with adaptive routing holds nothing back";
  constexpr double kRoomToSpare = 0.9;
  return busiest < kRoomToSpare ? fmt::format("the spine is at most {:.0f}% busy either way", 100 * busiest)
                                : "";
}

std::string why_nothing(const Study& study, const StudyRow& row, const StudyRow& other) {
  if (leaves_sharp_unused(row) && !other.scenario->fabric.sharp)
    return "NCCL uses SHARP in none of these measures";
  if (std::string remark = spine_remark(row, other); !remark.empty()) return remark;
  const StudyRow::Result& result = row.results[study.objective];
  if (result.step) {
    const StepTiming& timing = result.step->timing;
    return fmt::format("the step waits for its calls for {:.0f}% of its time",
                       100 * (timing.exposed / timing.step));
  }
  if (nics_of(row).size() > nics_of(other).size() && result.idle_nics > 0)
    return fmt::format("NCCL leaves {} of these NICs idle", result.idle_nics);
  return "the limit is the " + result.bottleneck.where;
}

std::string choice_remark(const Study& study, const StudyResult& result, const StudyRow& row,
                          const StudyRow& other) {
  if (std::string remark = slot_remark(row, other); !remark.empty()) return remark;
  std::vector<std::string> gains;
  for (std::size_t at = 0; at < study.measures.size(); ++at) {
    const double gain = gain_between(other.results[at], row.results[at]).expected;
    if (gain <= result.tolerance) continue;
    if (at == study.objective) return "";
    gains.push_back(fmt::format("{:.0f}% in {}", 100 * gain, study.measures[at].name));
  }
  return gains.empty() ? why_nothing(study, row, other) : "gains " + in_words(gains);
}

/// By axis. That of a place axis is its number of NICs.
std::map<std::string, std::string> choices_of(const Study& study, const StudyRow& row) {
  std::map<std::string, std::string> choices;
  for (const StudySetting& setting : row.settings) {
    const bool counts_nics = std::ranges::count(study.place_axes, setting.name, &PlaceAxis::name) > 0;
    choices[setting.name] = counts_nics ? setting.value : setting.text;
  }
  return choices;
}

/// The reason comes from a design that differs on this axis alone, and the other axes that change with it are
/// named.
std::string remark_on_choice(const Study& study, const StudyResult& result, const std::string& axis,
                             const StudyRow& row, const StudyRow& other) {
  const auto others = choices_of(study, other);
  auto twins = choices_of(study, row);
  twins[axis] = others.at(axis);
  const auto twin = std::ranges::find_if(result.rows, [&](const StudyRow& each) {
    return !each.results.empty() && choices_of(study, each) == twins;
  });
  std::vector<std::string> remarks = {
      choice_remark(study, result, row, twin != result.rows.end() ? *twin : other)};
  std::vector<std::string> also;
  for (const auto& [name, choice] : twins) {
    if (others.at(name) != choice) also.push_back(fmt::format("{} at {}", name, choice));
  }
  if (!also.empty()) remarks.push_back("with " + in_words(also));
  std::erase(remarks, "");
  return join(remarks, "; ");
}

std::vector<AxisChoice> best_of_each_choice(const Study& study, const StudyResult& result,
                                            const std::string& axis) {
  const auto speed = [&](const StudyRow& row) {
    return row.results.empty() ? 0 : row.results[study.objective].speed();
  };
  std::map<std::string, const StudyRow*> first;
  std::map<std::string, const StudyRow*> best;
  for (const StudyRow& row : result.rows) {
    const std::string choice = choices_of(study, row)[axis];
    if (choice.empty()) continue;
    const StudyRow& leader = *first.try_emplace(choice, &row).first->second;
    const StudyRow*& cheapest = best.try_emplace(choice, &row).first->second;
    // The ranking puts a design back for one with another choice on this axis, which does not count here.
    if (row.status == leader.status && row.cost < cheapest->cost &&
        speed(row) >= speed(leader) * (1 - result.tolerance))
      cheapest = &row;
  }
  std::vector<AxisChoice> choices;
  choices.reserve(best.size());
  for (const auto& [choice, row] : best)
    choices.push_back({.choice = choice, .best = row, .remark = row->reason});
  std::ranges::stable_sort(choices, {}, [&](const AxisChoice& each) {
    const StudyRow& row = *each.best;
    if (row.results.empty()) return std::tuple(true, 0.0, 0.0, 0.0);
    return std::tuple(false, row.cost, DesignHardware(*row.scenario).amount(), standing_of(row.results));
  });
  return choices;
}

}  // namespace

std::vector<AxisChoices> choices_by_axis(const Study& study, const StudyResult& result) {
  std::vector<AxisChoices> axes;
  const auto speed = [&](const AxisChoice& each) { return each.best->results[study.objective].speed(); };
  for (const std::string& axis : study.setting_names) {
    std::vector<AxisChoice> choices = best_of_each_choice(study, result, axis);
    if (choices.size() < 2) continue;
    const AxisChoice* fastest = &choices.front();
    for (auto each = choices.begin() + 1; each != choices.end() && !each->best->results.empty(); ++each) {
      const StudyRow& other = *fastest->best;
      each->against = fastest->choice;
      each->gain =
          gain_between(other.results[study.objective], each->best->results[study.objective]).expected;
      each->added_cost = each->best->cost - other.cost;
      if (each->remark.empty()) each->remark = remark_on_choice(study, result, axis, *each->best, other);
      if (speed(*each) >= speed(*fastest) * (1 - kEqualSpeeds)) fastest = &*each;
    }
    axes.push_back({axis, std::move(choices)});
  }
  return axes;
}

}  // namespace collsim::detail
