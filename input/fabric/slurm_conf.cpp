// Slurm's topology.conf, and what `scontrol show topology` prints.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/fabric/formats.hpp"
#include "input/fabric/slurm_placement.hpp"
#include "input/text/json/text.hpp"
#include "input/text/scan.hpp"

namespace collsim::detail::dump {
namespace {

/// By key in lower case.
using SlurmFields = std::map<std::string, std::string>;

std::string first_slurm_key(std::string_view line) { return to_lower(trim(scan::until(line, "=#"))); }

/// Such a line is meant to define a switch or a block, so passing over it would lose hosts.
bool lists_members(std::string_view line) {
  const std::string lower = to_lower(line);
  return scan::contains(lower, "nodes=") || scan::contains(lower, "switches=");
}

SlurmFields slurm_fields(std::string_view line) {
  SlurmFields fields;
  for (line = trim(line); !line.empty(); line = trim(line)) {
    const std::string_view key = trim(scan::until(line, "="));
    if (key.size() == line.size() || words(key).size() != 1) {
      throw Error(fmt::format("expected KEY=VALUE, not {}; a list has commas and no blanks",
                              quote(scan::until(line, " \t"))));
    }
    line = scan::after(line, "=");
    if (!scan::contains(scan::until(trim(line), " \t"), "=")) line = trim(line);
    const bool in_quotes = line.starts_with('"');
    const std::string_view value = in_quotes ? scan::until(line.substr(1), "\"") : scan::until(line, " \t");
    line.remove_prefix(std::min(line.size(), value.size() + (in_quotes ? 2 : 0)));
    if (!fields.emplace(to_lower(key), value == "(null)" ? "" : valid_utf8(value)).second)
      throw Error(fmt::format("{} appears twice on the line", quote(key)));
  }
  return fields;
}

void add_slurm_line(std::string_view line, int number, SlurmPlacement& placement) {
  if (to_lower(scan::until(line, " \t")) == "include")
    throw Error("Include is not followed; give the output of `scontrol show topology`");
  if (!is_slurm_line(line)) {
    if (!lists_members(line)) return;
    throw Error(unknown_name("key", trim(scan::until(line, "=")), {"SwitchName", "BlockName"}));
  }
  SlurmFields fields = slurm_fields(line);
  const std::string kind = first_slurm_key(line);
  constexpr std::array<std::string_view, 6> kKeys = {"nodes", "switches",   "linkspeed",
                                                     "level", "blockindex", "blocksize"};
  for (const auto& field : fields) {
    if (field.first != kind && std::ranges::count(kKeys, field.first) == 0)
      throw Error(unknown_name("key", field.first, {"Nodes", "Switches", "LinkSpeed"}));
  }
  const std::string& name = fields[kind];
  if (scan::contains(name, "="))
    throw Error(fmt::format("{} is no name; a plain blank must end it", quote(name)));
  if (kind == "switchname") placement.add_switch(name, fields["switches"], fields["nodes"], number);
  if (kind == "blockname") placement.add_block(name, fields["nodes"]);
  if (kind == "aggregatedblock") placement.check_aggregate(fields["nodes"]);
}

}  // namespace

bool is_slurm_line(std::string_view line) {
  const std::string key = first_slurm_key(line);
  return (key == "switchname" || key == "blockname" || key == "aggregatedblock") && scan::contains(line, "=");
}

FabricFile read_slurm_topology(std::string_view text, const std::string& origin, Notes& notes) {
  SlurmPlacement placement(origin);
  for (int number = 1; !text.empty(); ++number) {
    const int first = number;
    std::string line(trim(scan::until(scan::take_line(text), "#")));
    for (; line.ends_with('\\') && !text.empty(); ++number) {
      line.pop_back();
      const std::string_view more = scan::until(scan::take_line(text), "#");
      line.append(line.ends_with(',') || more.starts_with(',') ? "" : " ").append(trim(more));
    }
    try {
      add_slurm_line(line, first, placement);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}", origin, first), error.what());
    }
  }
  return {std::move(placement).finish(notes)};
}

}  // namespace collsim::detail::dump
