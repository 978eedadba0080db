#include "input/profile.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "core/error_sources.hpp"
#include "core/text.hpp"
#include "input/parts/catalogue.hpp"
#include "input/text/json/lists.hpp"
#include "input/text/json/value.hpp"

namespace collsim {
using namespace detail;

namespace {

/// Far beyond any real latency or rate, and safe to compute with.
constexpr double kLeastProfileValue = 1e-6;
constexpr double kMostProfileValue = 1e6;

/// Parameters that saved profiles may name and no model reads. The names are shell patterns.
struct Retired {
  std::vector<const char*> names;
  std::string_view fate;
};

const std::vector<Retired>& retired_parameters() {
  static const std::vector<Retired> retired = {
      {{"gpu.*.ll_block_rate", "gpu.*.ll128_block_rate", "gpu.*.simple_block_rate"},
       "a block's rate now follows from gpu.*.store_rate and gpu.*.round_trip, so calibrate again"},
      {{"block.reduce_share", "block.tree_share", "block.peer_cost", "block.chain_share",
        "block.nvls_copy_share", "block.nvls_switch_share", "block.direct_scatter_share",
        "block.direct_reduce_share", "block.direct_fan_out_share", "block.send_recv_share",
        "nvlink.rack_multimem_share"},
       "a step's cost now follows from its loads, stores and threads"},
      {{"block.ll_gap_share", "block.ll128_gap_share", "block.simple_gap_share"},
       "the time between two steps is now block.*_gap"},
      {{"cpu.numa_rate"},
       "cpu.*.quadrant_rate now holds it for each design of EPYC, and a Xeon has no such limit"},
      {{"block.local_gain"}, "gpu.*.peer_store_rate now says how fast a block stores to a peer"},
      {{"block.lockstep_loops"},
       "a ring's closing steps are now simulated, and blocks drift apart by block.speed_spread"},
      {{"*.ll_message_cost"}, "*.message_cost now applies to every protocol"}};
  return retired;
}

std::optional<std::string_view> fate_of(const std::string& name) {
  const auto matches = [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; };
  for (const auto& [names, fate] : retired_parameters()) {
    if (std::ranges::any_of(names, matches)) return fate;
  }
  return std::nullopt;
}

const Parameter& profile_parameter(const std::string& name, const JsonValue& entry,
                                   const std::vector<Parameter>& table) {
  if (const auto row = std::ranges::find(table, to_lower(name), &Parameter::name); row != table.end())
    return *row;
  entry.fail(fmt::format("there is no parameter {} (`collsim calibrate --list` shows them all){}",
                         quote(name), suggestion(name, names_of(table))));
}

double profile_value(const JsonValue& entry, const Parameter& parameter) {
  const double most = std::min(parameter.maximum, kMostProfileValue);
  if (!entry.is_object()) return entry.as_number(kLeastProfileValue, most);
  entry.allow_keys({"value", "unit", "uncertainty"});
  if (const auto unit = entry.find("unit"); unit && unit->as_string() != parameter.unit) {
    unit->fail(fmt::format("{} is given in {}, not in {}", parameter.name, parameter.unit,
                           quote(unit->as_string())));
  }
  return entry.at("value").as_number(kLeastProfileValue, most);
}

std::vector<std::string> measured_gpus(const JsonValue& profile) {
  std::vector<std::string> names;
  const auto machines = profile.find("measured_on");
  if (!machines || !machines->is_array()) return names;
  for (const JsonValue& machine : machines->items()) {
    if (const auto gpu = machine.follow("/gpu"); gpu && gpu->is_string()) names.push_back(gpu->as_string());
  }
  return names;
}

void read_narrowed_paths(const JsonValue& paths, Parameters& parameters) {
  for (const auto& [path, share] : paths.members()) {
    if (source_of_path(path) == kErrorSources.size()) {
      share.fail(fmt::format("expected SOURCE/HARDWARE, such as nvlink/hopper; the sources are {}",
                             join(names_of(kErrorSources))));
    }
    parameters.narrow(path, share.as_number(0, 1));
  }
}

}  // namespace

void apply_profile(const std::filesystem::path& path, Parameters& parameters, Notes& notes) {
  const JsonValue profile = JsonValue::read_file(path);
  if (!profile.find("parameters")) {
    profile.fail("this is not a profile, for it has no \"parameters\"; `collsim calibrate` writes one");
  }
  profile.check_version();
  profile.allow_keys({"version", "measured_on", "fitted_from", "error", "parameters", "narrows"});
  const auto table = parameters.all();
  const auto entries = profile.at("parameters").members();
  const std::vector<std::string> gpus = measured_gpus(profile);
  Parameters changed = parameters;
  std::map<std::string_view, std::vector<std::string>> retired_by_fate;
  std::size_t in_effect = entries.size();
  for (const auto& [name, entry] : entries) {
    if (const auto fate = fate_of(to_lower(name))) {
      retired_by_fate[*fate].push_back(to_lower(name));
      --in_effect;
      continue;
    }
    const Parameter& parameter = profile_parameter(name, entry, table);
    changed.set(parameter.name, profile_value(entry, parameter) / profile_scale(parameter.name, gpus));
  }
  if (const auto paths = profile.find("narrows")) read_narrowed_paths(*paths, changed);
  parameters = changed;
  for (const auto& [fate, names] : retired_by_fate)
    notes.warn("parameter-retired", fmt::format("retired, and without effect: {}; {}", join(names), fate));
  notes.assume("profile", fmt::format("the profile {} sets {} of the parameters", path.string(), in_effect));
}

}  // namespace collsim
