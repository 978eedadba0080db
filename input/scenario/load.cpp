#include "input/scenario/load.hpp"

#include <fmt/format.h>

#include "core/files.hpp"
#include "core/text.hpp"
#include "input/node/machine/local.hpp"
#include "input/node/machine/saved.hpp"
#include "input/scenario/node_reader.hpp"
#include "input/scenario/reader.hpp"
#include "input/scenario/writer.hpp"
#include "input/text/json/inline.hpp"
#include "spec/validate.hpp"

namespace collsim {
using namespace detail;

Scenario detail::load_system(const std::string& system, const std::vector<Override>& overrides,
                             CrossCheck check, LoggedPlan* logged) {
  if (is_inline_json(system))
    return read_scenario(JsonValue::parse(system, "scenario"), ".", overrides, check, logged);
  const std::filesystem::path path(system);
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored) || std::filesystem::is_directory(path, ignored)) {
    if (const auto preset = find_preset(system)) return read_scenario(*preset, ".", overrides, check);
    if (system == kLocalSystem)
      return read_topology_file(system, write_machine(read_local_machine()), overrides, check, logged);
    if (!path.has_parent_path() && !path.has_extension()) {
      throw Error(system, fmt::format("is neither a file nor a preset ({}){}", join(preset_names()),
                                      suggestion(system, preset_names())));
    }
  }
  std::string text = read_text_file(path);
  if (format_of(path, text) == SystemFormat::Scenario) {
    return read_scenario(JsonValue::parse(text, system), path.parent_path(), overrides, check, logged);
  }
  return read_topology_file(system, std::move(text), overrides, check, logged);
}

Scenario load_scenario(const std::string& system, const std::vector<Override>& overrides, CrossCheck check) {
  return load_system(system, overrides, check, nullptr);
}

Scenario parse_scenario(std::string_view json, const std::vector<Override>& overrides,
                        const std::string& origin, const std::filesystem::path& folder) {
  return read_scenario(JsonValue::parse(json, origin), folder, overrides);
}

std::string scenario_to_json(const Scenario& scenario) {
  validate(scenario, RankLayout::ByCaller);
  return write_scenario(scenario);
}

}  // namespace collsim
