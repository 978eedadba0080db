#include "input/text/json/lists.hpp"

#include <fmt/format.h>

#include <set>

#include "core/text.hpp"

namespace collsim::detail {

std::vector<JsonValue> one_or_more(const JsonValue& value, std::size_t most) {
  if (!value.is_array()) return {value};
  std::vector<JsonValue> items = value.items();
  if (items.empty() || items.size() > most) {
    value.fail(fmt::format("expected a list of 1 to {} items, found {}", most, items.size()));
  }
  return items;
}

std::vector<std::pair<std::string, JsonValue>> named_entries(const JsonValue& object, std::size_t least,
                                                             std::size_t most) {
  auto entries = object.members();
  std::erase_if(entries, [](const auto& entry) { return to_lower(entry.first) == "comment"; });
  if (entries.size() < least || entries.size() > most) {
    object.fail(fmt::format("expected {} to {} entries, found {}", least, most, entries.size()));
  }
  std::set<std::string> taken;
  for (const auto& [name, value] : entries) {
    if (!taken.insert(fold_name(name)).second) {
      value.fail("this name differs from an earlier one only by letter case, \"_\", \"-\" or spaces");
    }
  }
  return entries;
}

}  // namespace collsim::detail
