#include "input/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/node/machine/local.hpp"
#include "input/parts/catalogue.hpp"
#include "input/scenario/load.hpp"
#include "input/scenario/reader.hpp"
#include "input/text/json/inline.hpp"
#include "input/text/json/lists.hpp"
#include "input/workloads/training.hpp"
#include "spec/experts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMaxStudyAxes = 32;
constexpr std::size_t kMaxStudyMeasures = 32;
constexpr std::size_t kMaxMeasurePoints = 64;
constexpr double kMaxStudyNumber = 1e12;
constexpr std::string_view kWorkloadPointer = "/workload/";

/// The list under `key`, if there is one, which must have an item for each of `count` values.
std::vector<JsonValue> one_per_value(const JsonValue& axis, std::string_view key, std::size_t count) {
  const auto list = axis.find(key);
  if (!list) return {};
  std::vector<JsonValue> items = list->items();
  if (items.size() != count)
    list->fail(fmt::format("expected {}, one per value, found {}", count, items.size()));
  return items;
}

SetAxis::Value value_shown_as(const std::string& name, const JsonValue& shown) {
  return {.setting = {name, shown.dump(), shown.is_string() ? shown.as_string() : shown.dump()}};
}

void add_changes(const std::vector<JsonValue>& pointers, const JsonValue& value, SetAxis::Value& variant) {
  const std::vector<JsonValue> parts = pointers.size() == 1 ? std::vector{value} : value.items();
  if (parts.size() != pointers.size()) {
    value.fail(fmt::format("expected {} items, one per pointer, found {}", pointers.size(), parts.size()));
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string pointer = pointers[i].as_string();
    if (!pointer.starts_with('/')) pointers[i].fail("expected a JSON pointer such as /fabric/routing");
    if (pointer == "/fabric/sharp" || pointer == "/job/env/NCCL_COLLNET_ENABLE")
      variant.setting.switches_sharp = true;
    if (parts.size() == 1) {
      variant.setting.pointer = pointer;
      variant.setting.value = value.is_string() ? value.as_string() : value.dump();
    }
    const bool of_workload = pointer.starts_with(kWorkloadPointer);
    (of_workload ? variant.workload_changes : variant.changes)
        .push_back({pointer.substr(of_workload ? kWorkloadPointer.size() - 1 : 0), parts[i].dump(),
                    fmt::format("{} (for {})", parts[i].place(), pointer)});
  }
}

SetAxis read_set_axis(const std::string& name, const JsonValue& json) {
  json.allow_keys({"set", "values", "costs", "labels"});
  const std::vector<JsonValue> pointers = one_or_more(json.at("set"), kMaxStudyAxes);
  const std::vector<JsonValue> values = one_or_more(json.at("values"), kMaxStudyVariants);
  const std::vector<JsonValue> costs = one_per_value(json, "costs", values.size());
  const std::vector<JsonValue> labels = one_per_value(json, "labels", values.size());
  SetAxis axis;
  for (std::size_t i = 0; i < values.size(); ++i) {
    SetAxis::Value& variant =
        axis.values.emplace_back(value_shown_as(name, labels.empty() ? values[i] : labels[i]));
    add_changes(pointers, values[i], variant);
    variant.cost = costs.empty() ? 0 : costs[i].as_number(0, kMaxStudyNumber);
  }
  return axis;
}

/// Each key is an axis of its own. Unless dp is one of them, it takes the GPUs that the others leave.
void read_layout_axes(const JsonValue& layout, Study& study) {
  layout.allow_keys({"tp", "cp", "ep", "dp", "pp", "expert_tp", "shard", "micro_batch", "virtual_stages",
                     "recompute", "sharding", "sequence_parallel", "overlap_tensor", "overlap_experts",
                     "dispatcher"});
  for (const auto& [index, workload] : study.workloads) {
    if (!workload.find("model")) layout.fail("a layout can vary only in workloads that have a \"model\"");
  }
  for (const auto& [key, values] : named_entries(layout, 1, kMaxStudyAxes)) {
    const std::string name = to_lower(key);
    const bool is_axis = std::ranges::count(kModelAxes, name) > 0;
    const bool is_parallel = is_axis || name == "expert_tp" || name == "shard";
    study.setting_names.push_back(name);
    SetAxis& axis = study.set_axes.emplace_back();
    for (const JsonValue& value : one_or_more(values, kMaxStudyVariants)) {
      SetAxis::Value& added = axis.values.emplace_back(value_shown_as(name, value));
      auto& changes = added.workload_changes;
      changes.push_back({(is_parallel ? "/parallel/" : "/training/") + name, value.dump(), value.place()});
      added.setting.pointer = "/workload" + changes.back().pointer;
      added.setting.value = added.setting.text;
      if (is_axis && !layout.find("dp")) changes.push_back({"/parallel/dp", "null", layout.place()});
    }
  }
}

PlaceAxis::Card read_study_card(const JsonValue& json) {
  json.allow_keys({"speed", "cost"});
  PlaceAxis::Card card;
  if (const auto speed = json.find("speed")) {
    if (speed->is_array())
      speed->fail("expected one speed; to compare several, make \"place\" a list of cards");
    card.speed = speed->as_bandwidth();
  }
  if (const auto cost = json.find("cost")) card.cost = cost->as_number(0, kMaxStudyNumber);
  return card;
}

PlaceAxis read_place_axis(const std::string& name, const JsonValue& json) {
  json.allow_keys({"place", "count", "slots"});
  PlaceAxis axis{.name = name, .place = json.place()};
  for (const JsonValue& card : one_or_more(json.at("place"), kMaxStudyVariants)) {
    axis.cards.push_back(read_study_card(card));
  }
  for (const JsonValue& item : one_or_more(json.at("count"), kMaxPortsPerNode + 1)) {
    const int count = item.as_int(0, kMaxPortsPerNode);
    if (std::ranges::count(axis.counts, count) > 0) item.fail(fmt::format("{} is listed twice", count));
    axis.counts.push_back(count);
  }
  const auto slots = json.find("slots");
  if (!slots) axis.slots = {"*"};
  for (const JsonValue& pattern : slots ? one_or_more(*slots, kMaxItemsPerNode) : std::vector<JsonValue>()) {
    axis.slots.push_back(pattern.as_text());
  }
  return axis;
}

void read_study_axes(const JsonValue& vary, Study& study) {
  study.place = vary.place();
  for (const auto& [name, axis] : named_entries(vary, 1, kMaxStudyAxes)) {
    axis.allow_keys({"place", "count", "slots", "set", "values", "costs", "labels", "layout"});
    if (const auto layout = axis.find("layout")) {
      axis.allow_keys({"layout"});
      read_layout_axes(*layout, study);
      continue;
    }
    study.setting_names.push_back(name);
    if (axis.find("place")) {
      const PlaceAxis& added = study.place_axes.emplace_back(read_place_axis(name, axis));
      if (added.cards.size() > 1) study.setting_names.push_back(added.speed_name());
    } else if (axis.find("set")) {
      study.set_axes.push_back(read_set_axis(name, axis));
    } else {
      axis.fail(R"(an axis needs "place" (NICs into slots), "set" (a key of the scenario) or "layout")");
    }
  }
  for (const std::string& name : study.setting_names) {
    if (std::ranges::count(study.setting_names, name) > 1) vary.fail(quote(name) + " is varied twice");
  }
  const auto changes_workload = [](const SetAxis& axis) {
    return !axis.values.front().workload_changes.empty();
  };
  if (study.workloads.empty() && std::ranges::any_of(study.set_axes, changes_workload))
    vary.fail("a workload is varied, but no measure has a \"workload\"");
}

/// With its model inline, so that each variant is whole by itself.
JsonValue read_study_workload(const JsonValue& value, const std::filesystem::path& study_folder) {
  const std::filesystem::path path = study_folder / (value.is_object() ? "inline" : value.as_string());
  JsonValue workload = value.is_object() ? value : value.obey([&] { return JsonValue::read_file(path); });
  const auto model = workload.find("model");
  if (!model || model->is_object()) return workload;
  return workload.with({{"/model", model_config_of(*model, path.parent_path()).dump(), model->place()}});
}

/// A size, a list of them, or a range from "min" to "max" that grows by "factor".
std::vector<Bytes> read_measure_sizes(const JsonValue& json) {
  std::set<Bytes> sizes;
  if (!json.is_object()) {
    for (const JsonValue& size : one_or_more(json, kMaxMeasurePoints)) sizes.insert(size.as_size());
    return {sizes.begin(), sizes.end()};
  }
  json.allow_keys({"min", "max", "factor"});
  const Bytes most = json.at("max").as_size();
  const auto factor = json.find("factor");
  const int step = factor ? factor->as_int(2, 1024) : 2;
  for (Bytes size = json.at("min").as_size(); size <= most; size = size * step) sizes.insert(size);
  if (sizes.empty()) json.fail("\"min\" is above \"max\"");
  return {sizes.begin(), sizes.end()};
}

void read_study_measures(const JsonValue& json, Study& study) {
  for (const auto& [name, value] : named_entries(json, 1, kMaxStudyMeasures)) {
    value.allow_keys({"collective", "size", "tokens", "nodes", "workload"});
    Measure& measure = study.measures.emplace_back(Measure{.name = name});
    if (const auto workload = value.find("workload")) {
      value.allow_keys({"workload"});
      measure.is_step = true;
      study.workloads.emplace(study.measures.size() - 1, read_study_workload(*workload, study.folder));
    }
    if (const auto collective = value.find("collective"))
      measure.collective = collective->parsed_by(parse_collective);
    if (const auto size = value.find("size")) measure.sizes = read_measure_sizes(*size);
    if (const auto tokens = value.find("tokens")) {
      if (measure.collective && !moves_tokens(*measure.collective))
        tokens->fail("only dispatch and combine have tokens");
      for (const JsonValue& count : one_or_more(*tokens, kMaxMeasurePoints))
        measure.tokens.push_back(count.as_int(kTokensRange));
    }
    if (const auto nodes = value.find("nodes")) {
      std::set<int> counts;
      for (const JsonValue& count : one_or_more(*nodes, kMaxMeasurePoints))
        counts.insert(count.as_int(kNodesRange));
      measure.nodes = {counts.begin(), counts.end()};
    }
  }
}

void read_study_requirements(const JsonValue& json, std::vector<Measure>& measures) {
  for (const auto& [name, value] : named_entries(json, 0, kMaxStudyMeasures)) {
    const auto measure = std::ranges::find(measures, fold_name(name),
                                           [](const Measure& known) { return fold_name(known.name); });
    if (measure == measures.end()) value.fail(unknown_name("measure", name, names_of(measures)));
    if (measure->is_step) {
      value.allow_keys({"max_step_ms"});
      measure->max_time = Duration::from_ms(value.at("max_step_ms").as_number(0, kMaxStudyNumber));
      continue;
    }
    value.allow_keys({"min_busbw_GBps", "max_time_us"});
    if (const auto least = value.find("min_busbw_GBps")) {
      measure->min_busbw = Bandwidth::from_gbytes(least->as_number(0, kMaxStudyNumber));
    }
    if (const auto most = value.find("max_time_us")) {
      measure->max_time = Duration::from_us(most->as_number(0, kMaxStudyNumber));
    }
  }
}

PartPrice read_part_price(const std::optional<JsonValue>& json) {
  if (!json) return {};
  PartPrice price{.place = json->place()};
  if (!json->is_object()) {
    price.at_any_rate = json->as_number(0, kMaxStudyNumber);
    return price;
  }
  for (const auto& [rate, value] : named_entries(*json, 1, kMaxStudyAxes))
    price.by_rate[value.obey([&text = rate] { return parse_bandwidth(text); })] =
        value.as_number(0, kMaxStudyNumber);
  return price;
}

PartPrices read_part_prices(const JsonValue& json) {
  json.allow_keys({"nic", "switch", "cable"});
  return {read_part_price(json.find("nic")), read_part_price(json.find("switch")),
          read_part_price(json.find("cable"))};
}

}  // namespace

Scenario Study::draft(const std::vector<Override>& changes) const {
  std::vector<Override> all = overrides;
  all.insert(all.end(), changes.begin(), changes.end());
  if (base.is_object()) return read_scenario(base, folder, all, CrossCheck::Later);
  const std::string name = base.as_string();
  const std::filesystem::path path = folder / name;
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored))
    return load_scenario(path.string(), all, CrossCheck::Later);
  if (const auto preset = find_preset(name)) return read_scenario(*preset, folder, all, CrossCheck::Later);
  if (name == kLocalSystem) return load_scenario(name, all, CrossCheck::Later);
  base.fail(fmt::format("{} is neither a file nor a preset ({}){}", quote(path.string()),
                        join(preset_names()), suggestion(name, preset_names())));
}

Bandwidth Study::default_nic_speed(std::vector<Override> changes) const {
  changes.push_back({"/node/sockets/0/-", fmt::format("nic{}", kMaxDeviceNumber), place});
  return net_ports(draft(changes).node).back().speed;
}

Study read_study(const JsonValue& document, const std::filesystem::path& folder) {
  document.check_version();
  document.allow_keys({"version", "base", "vary", "measure", "require", "max_cost", "maximize", "minimize",
                       "tolerance", "confirm", "symmetry", "prices", "tune"});
  Study study{StudyDesign(), document.at("base"), folder};
  if (!study.base.is_string() && !study.base.is_object()) {
    study.base.fail("expected a scenario, a path or the name of a preset");
  }
  read_study_measures(document.at("measure"), study);
  read_study_axes(document.at("vary"), study);
  if (const auto value = document.find("require")) read_study_requirements(*value, study.measures);
  if (const auto value = document.find("max_cost")) study.max_cost = value->as_number(0, kMaxStudyNumber);
  if (const auto value = document.find("maximize"))
    study.objective = value->as_choice(names_of(study.measures));
  if (const auto value = document.find("minimize")) study.cheapest_first = value->as_choice({"cost"}) == 0;
  if (const auto value = document.find("tolerance")) study.tolerance = value->as_number(0, 0.5);
  if (const auto value = document.find("confirm")) study.confirm = value->as_int(0, kMaxStudyVariants);
  if (const auto value = document.find("symmetry")) study.merge_symmetric = value->as_bool();
  // A lone design is ranked against nothing, and keeps the figure that every other command gives it.
  const auto has_choice = [](const SetAxis& axis) { return axis.values.size() > 1; };
  study.tune = study.has_rivals =
      !study.place_axes.empty() || std::ranges::any_of(study.set_axes, has_choice);
  if (const auto value = document.find("tune")) study.tune = value->as_bool();
  if (const auto value = document.find("prices")) study.prices = read_part_prices(*value);
  return study;
}

Study load_study(const std::filesystem::path& path) {
  if (is_inline_json(path.native())) return read_study(JsonValue::parse(path.native(), "study"), ".");
  return read_study(JsonValue::read_file(path), path.parent_path());
}

}  // namespace collsim::detail
