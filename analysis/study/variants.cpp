#include "analysis/study/variants.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/study/bill.hpp"
#include "analysis/study/placements.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "input/text/json/text.hpp"
#include "spec/validate.hpp"

namespace collsim::detail {
namespace {

/// Calls `visit` with every list of one index below each of `sizes`; the last varies fastest.
template <typename Visit>
void for_each_combination(const std::vector<std::size_t>& sizes, const Visit& visit) {
  std::vector<std::size_t> picks(sizes.size());
  for (bool more = true; more;) {
    visit(picks);
    std::size_t axis = sizes.size();
    while (axis > 0 && ++picks[axis - 1] == sizes[axis - 1]) picks[--axis] = 0;
    more = axis > 0;
  }
}

[[noreturn]] void refuse_study_space(const Study& study, const std::string& size, int limit) {
  throw Error(study.place,
              fmt::format("{}, above the limit of {}; try fewer slots, counts or values", size, limit));
}

void fail_study_row(StudyRow& row, const std::string& reason) {
  row.status = StudyRow::Status::Failed;
  row.reason = reason;
  row.scenario.reset();
}

/// The base under one value of every set axis, before any NIC is placed.
struct SettingCombination {
  StudyRow row;
  std::vector<Override> changes;
  std::vector<StudySlot> slots;
  std::vector<SlotPermutation> symmetries;
  /// For cards that state none.
  Bandwidth nic_speed;
};

std::vector<SettingCombination> setting_combinations(const Study& study) {
  std::vector<std::size_t> sizes;
  double count = 1;
  for (const SetAxis& axis : study.set_axes)
    count *= static_cast<double>(sizes.emplace_back(axis.values.size()));
  if (count > kMaxStudyVariants) {
    refuse_study_space(study, fmt::format("the values to set make {:.15g} variants", count),
                       kMaxStudyVariants);
  }
  std::vector<SettingCombination> bases;
  for_each_combination(sizes, [&](const std::vector<std::size_t>& picks) {
    SettingCombination& base = bases.emplace_back();
    for (std::size_t axis = 0; axis < picks.size(); ++axis) {
      const SetAxis::Value& value = study.set_axes[axis].values[picks[axis]];
      base.changes.insert(base.changes.end(), value.changes.begin(), value.changes.end());
      std::ranges::copy(value.workload_changes, std::back_inserter(base.row.workload_changes));
      base.row.settings.push_back(value.setting);
      base.row.cost += value.cost;
      if (value.cost > 0)
        base.row.purchases.push_back({value.setting.name + " " + value.setting.text, 1, value.cost});
    }
  });
  return bases;
}

void read_combination(const Study& study, SettingCombination& base) {
  const auto has_open_speed = [](const PlaceAxis& axis) {
    return std::ranges::any_of(axis.cards, [](const PlaceAxis::Card& card) { return !card.speed; });
  };
  try {
    for (const auto& [measure, workload] : study.workloads)
      read_workload(workload.with(base.row.workload_changes));
    base.slots =
        find_study_slots(base.row.scenario.emplace(study.draft(base.changes)).node, study.place_axes);
    base.symmetries = slot_symmetries(*base.row.scenario, base.slots, study.measures);
    if (std::ranges::any_of(study.place_axes, has_open_speed))
      base.nic_speed = study.default_nic_speed(base.changes);
  } catch (const Error& error) {
    fail_study_row(base.row, error.what());
  }
}

int slots_for_axis(const SettingCombination& base, std::size_t axis) {
  return static_cast<int>(
      std::ranges::count_if(base.slots, [&](const StudySlot& slot) { return slot.serves(axis); }));
}

/// Exact unless two axes compete for a slot.
double count_combinations(const Study& study, const SettingCombination& base) {
  double product = 1;
  for (std::size_t axis = 0; base.row.scenario && axis < study.place_axes.size(); ++axis) {
    double placements = 0;
    for (const int count : study.place_axes[axis].counts) {
      placements += std::max(1.0, count_choices(slots_for_axis(base, axis), count));
    }
    product *= placements * static_cast<double>(study.place_axes[axis].cards.size());
  }
  return product;
}

/// A variant before its scenario is built, so that a space which is too large costs little.
struct VariantRecipe {
  const SettingCombination* base = nullptr;
  /// Per place axis.
  std::vector<int> counts;
  std::vector<std::size_t> cards;
  /// Absent if the NICs do not fit.
  std::optional<Placement> placement;
  int placements = 1;
};

/// The recipe itself comes first.
std::vector<VariantRecipe> mirrored_recipes(const VariantRecipe& recipe, std::size_t most) {
  if (!recipe.placement || most == 1) return {recipe};
  std::vector<VariantRecipe> images;
  for (Placement& image : mirror_images(*recipe.placement, recipe.base->symmetries, most))
    images.emplace_back(recipe).placement = std::move(image);
  return images;
}

void for_each_recipe(const Study& study, const SettingCombination& base,
                     const std::function<void(const VariantRecipe&)>& visit) {
  if (!base.row.scenario) return visit({&base});
  std::vector<std::size_t> count_options;
  std::vector<std::size_t> card_options;
  for (const PlaceAxis& axis : study.place_axes) {
    count_options.push_back(axis.counts.size());
    card_options.push_back(axis.cards.size());
  }
  for_each_combination(count_options, [&](const std::vector<std::size_t>& picks) {
    VariantRecipe recipe{&base};
    for (std::size_t axis = 0; axis < picks.size(); ++axis)
      recipe.counts.push_back(study.place_axes[axis].counts[picks[axis]]);
    const auto visit_each_card = [&] {
      for_each_combination(card_options, [&](const std::vector<std::size_t>& cards) {
        recipe.cards = cards;
        visit(recipe);
      });
    };
    for_each_distinct_placement(base.slots, recipe.counts, base.symmetries,
                                [&](const Placement& placement, int equals) {
                                  recipe.placement = placement;
                                  recipe.placements = equals;
                                  visit_each_card();
                                });
    if (!recipe.placement) visit_each_card();
  });
}

void add_placement_settings(StudyRow& row, const PlaceAxis& axis, const PlaceAxis::Card& card,
                            const std::vector<std::string>& slot_names) {
  std::vector<std::string> quoted;
  quoted.reserve(slot_names.size());
  for (const std::string& name : slot_names) quoted.push_back(json_string(name));
  row.settings.push_back(
      {axis.name, "[" + join(quoted) + "]", slot_names.empty() ? "none" : join(slot_names, " ")});
  row.settings.back().value = count_of(slot_names.size(), "NIC");
  if (axis.cards.size() > 1) {
    const std::string speed = card.speed ? fmt::format("{:g}Gb/s", card.speed->gbits()) : "default";
    row.settings.push_back({axis.speed_name(), json_string(speed), speed});
  }
}

/// Adds the NICs' settings, cost and devices to a copy of the base's row.
void place_recipe_cards(const Study& study, const VariantRecipe& recipe, StudyRow& row, Scenario& scenario) {
  const std::vector<StudySlot>& slots = recipe.base->slots;
  SlotCards cards(slots.size());
  std::vector<std::string> demands;
  for (std::size_t axis = 0; axis < study.place_axes.size(); ++axis) {
    const PlaceAxis& spec = study.place_axes[axis];
    const PlaceAxis::Card& card = spec.cards[recipe.cards[axis]];
    std::vector<std::string> names;
    for (std::size_t slot = 0; recipe.placement && slot < slots.size(); ++slot) {
      if ((*recipe.placement)[slot] != static_cast<char>(axis)) continue;
      cards[slot] = &card;
      names.push_back(slots[slot].name);
    }
    add_placement_settings(row, spec, card, names);
    row.cost += card.cost * recipe.counts[axis];
    const std::string item = card.speed ? fmt::format("NICs of {:g} Gb/s", card.speed->gbits()) : "NICs";
    if (recipe.counts[axis] > 0 && card.cost > 0)
      row.purchases.push_back(
          {item, recipe.counts[axis], card.cost, card.speed.value_or(recipe.base->nic_speed)});
    demands.push_back(fmt::format("{} needs {} of its {} slots", spec.name, recipe.counts[axis],
                                  slots_for_axis(*recipe.base, axis)));
  }
  if (!recipe.placement) throw Error(study.place, "the NICs do not fit: " + join(demands));
  fill_study_slots(scenario, slots, cards, recipe.base->nic_speed);
}

StudyRow build_study_row(const Study& study, const VariantRecipe& recipe) {
  StudyRow row = recipe.base->row;
  row.placements = recipe.placements;
  try {
    if (row.scenario) {
      place_recipe_cards(study, recipe, row, *row.scenario);
      validate(*row.scenario);
      Notes of_parts;
      if (study.prices.any()) row.cost = total_of(bill_of(study, row, of_parts)) / row.scenario->nodes;
    }
  } catch (const Error& error) {
    fail_study_row(row, error.what());
  }
  std::ranges::stable_sort(row.settings, {}, [&](const StudySetting& setting) {
    return std::ranges::find(study.setting_names, setting.name);
  });
  return row;
}

}  // namespace

StudyVariants study_variants(const Study& study, int threads) {
  const auto kept_bases = std::make_shared<std::vector<SettingCombination>>(setting_combinations(study));
  std::vector<SettingCombination>& bases = *kept_bases;
  parallel_for(bases.size(), threads, [&](std::size_t i) { read_combination(study, bases[i]); });
  double combinations = 0;
  for (const SettingCombination& base : bases) combinations += count_combinations(study, base);
  const std::string size = fmt::format("the study has {:.15g} combinations", combinations);
  if (combinations > kMaxStudyCombinations) refuse_study_space(study, size, kMaxStudyCombinations);

  StudyVariants variants;
  std::vector<VariantRecipe> recipes;
  for (const SettingCombination& base : bases) {
    for_each_recipe(study, base, [&](const VariantRecipe& recipe) {
      const std::size_t count = study.merge_symmetric ? 1 : recipe.placements;
      if (recipes.size() + count > kMaxStudyVariants)
        refuse_study_space(study, size + ", and too many differ by more than symmetry", kMaxStudyVariants);
      variants.originals.insert(variants.originals.end(), count, recipes.size());
      for (VariantRecipe& image : mirrored_recipes(recipe, count)) {
        if (!study.merge_symmetric) image.placements = 1;
        recipes.push_back(std::move(image));
      }
    });
  }
  std::vector<StudyRow>& rows = variants.rows;
  rows.resize(recipes.size());
  parallel_for(rows.size(), threads, [&](std::size_t i) { rows[i] = build_study_row(study, recipes[i]); });
  // Then the fault is in the study itself, such as a misspelt pointer or a missing file.
  if (std::ranges::none_of(rows, [](const StudyRow& row) { return row.scenario.has_value(); }))
    throw Error(rows.front().reason);
  variants.mirror_images = [&study, kept_bases, recipes = std::move(recipes)](std::size_t row,
                                                                              std::size_t most) {
    const auto images =
        mirrored_recipes(recipes[row], std::min<std::size_t>(most + 1, recipes[row].placements));
    std::vector<StudyRow> others;
    for (std::size_t at = 1; at < images.size(); ++at) others.push_back(build_study_row(study, images[at]));
    return others;
  };
  return variants;
}

}  // namespace collsim::detail
