// The keys of a Hugging Face config. Those that were asked for are remembered, so that the rest can be
// judged.
#pragma once

#include <initializer_list>
#include <set>

#include "input/workloads/models/architectures.hpp"

namespace collsim::detail {

class ConfigKeys {
 public:
  /// Architectures have their own names for one thing.
  using Names = std::initializer_list<std::string_view>;

  ConfigKeys(const JsonValue& config, Notes& notes);

  [[nodiscard]] const Architecture& architecture() const { return architecture_; }
  /// The object that describes the text model.
  [[nodiscard]] const JsonValue& text() const { return sections_.front(); }

  /// The config's value, or else the architecture's. Throws Error if two of the names disagree.
  std::optional<JsonValue> find(Names names);
  int count(Names names, int most);
  int count_or(Names names, int otherwise, ValueRange<int> range);
  bool is_set(std::string_view name, bool otherwise);
  /// For keys that have no effect, given the others.
  void pass_over(Names names);

  /// Throws Error for a key that was not asked for and speaks of the shape. Warns of other unknown ones.
  void judge_the_rest(Notes& notes) const;

 private:
  /// The text model, and the objects in which MPT describes its parts.
  std::vector<JsonValue> sections_;
  /// What holds "text_config".
  std::optional<JsonValue> wrapper_;
  Architecture architecture_;
  JsonValue defaults_;
  std::set<std::string, std::less<>> asked_;
};

}  // namespace collsim::detail
