#include "input/workloads/traces/chakra/groups.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "input/text/json/value.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

ChakraRank::ListedGroup& list_chakra_group(const std::string& name, const JsonValue& members,
                                           ChakraRank& rank) {
  ChakraRank::ListedGroup& group = rank.listed_groups[name.substr(0, kLongestChakraName)];
  group.ranks = mapped(members.items(), [](const JsonValue& member) { return member.as_int(kIndexRange); });
  std::ranges::sort(group.ranks);
  if (std::ranges::adjacent_find(group.ranks) != group.ranks.end()) members.fail("names a rank twice");
  if (!group.ranks.empty()) rank.world_size = std::max(rank.world_size, group.ranks.back() + 1);
  return group;
}

}  // namespace

/// The list is JSON, as the one string in a list of Python's.
void list_recorded_groups(std::string_view inputs, const ChakraNode& node, ChakraRank& rank) {
  if (inputs.find("\"pg_name\"") == std::string_view::npos) return;
  const std::size_t first = inputs.find("[{");
  const std::size_t last = inputs.rfind("}]");
  const std::string place = rank.place_of(node);
  if (last == std::string_view::npos || last < first)
    throw Error(place, "its list of process groups is cut off");
  for (const JsonValue& entry : JsonValue::parse(inputs.substr(first, last + 2 - first), place).items()) {
    ChakraRank::ListedGroup& group =
        list_chakra_group(entry.at("pg_name").as_text(), entry.at("ranks"), rank);
    if (const auto text = entry.find("pg_desc"))
      group.description = text->as_text().substr(0, kLongestChakraName);
    if (const auto size = entry.find("group_size"))
      rank.world_size = std::max(rank.world_size, size->as_int(0, kMaxGpus));
  }
}

void list_configured_groups(const std::filesystem::path& path, ChakraRank& rank) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return;
  const JsonValue file = JsonValue::read_file(path);
  if (!file.is_object()) return;
  const auto groups = file.members();
  if (!std::ranges::all_of(groups, [](const auto& group) { return group.second.is_array(); })) return;
  for (const auto& [name, members] : groups) list_chakra_group(name, members, rank);
}

}  // namespace collsim::detail
