// Checked reading of the JSON that users write. Comments and a byte-order mark are accepted; keys and names
// match in any letter case. Every failure throws Error naming the file and the JSON pointer.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/units.hpp"
#include "spec/override.hpp"

namespace collsim::detail {

/// A value in a document, which it keeps alive. Cheap to copy.
class JsonValue {
 public:
  /// Refuses duplicate keys, and nesting and sizes beyond spec/limits.hpp. Errors name `origin`.
  static JsonValue parse(std::string_view text, const std::string& origin,
                         const std::vector<Override>& overrides = {});
  static JsonValue read_file(const std::filesystem::path& path);

  /// This value as a document of its own, changed. Errors still name the original places.
  [[nodiscard]] JsonValue with(const std::vector<Override>& overrides) const;

  /// "file.json: /job/sizes", or the origin of the override that set the value.
  [[nodiscard]] std::string place() const;
  [[noreturn]] void fail(const std::string& cause) const;

  /// Whether an override set this value or one that holds it.
  [[nodiscard]] bool is_override() const { return is_override_; }
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool is_number() const;
  /// JSON on one line.
  [[nodiscard]] std::string dump() const;

  /// Requires an object with no other keys than these, "comment" and "$schema".
  void allow_keys(const std::vector<std::string>& keys) const;
  /// Requires that "version", if present, is from 1 to `newest`.
  void check_version(int newest = 1) const;
  /// Empty if the key is absent or null.
  [[nodiscard]] std::optional<JsonValue> find(std::string_view key) const;
  /// The value that a JSON pointer names; empty if there is none.
  [[nodiscard]] std::optional<JsonValue> follow(std::string_view pointer) const;
  [[nodiscard]] JsonValue at(std::string_view key) const;
  /// In the file's order, with keys as spelt there.
  [[nodiscard]] std::vector<std::pair<std::string, JsonValue>> members() const;
  [[nodiscard]] std::vector<JsonValue> items() const;

  [[nodiscard]] std::string as_string() const;
  /// A string, a number as it was spelt, or a truth value as "1" or "0".
  [[nodiscard]] std::string as_text() const;
  [[nodiscard]] bool as_bool() const;
  /// Bounds are inclusive. A number may stand in quotes.
  [[nodiscard]] std::int64_t as_int64(std::int64_t min, std::int64_t max) const;
  [[nodiscard]] int as_int(int min, int max) const { return static_cast<int>(as_int64(min, max)); }
  [[nodiscard]] int as_int(ValueRange<int> range) const { return as_int(range.min, range.max); }
  [[nodiscard]] double as_number(double min, double max) const;
  [[nodiscard]] double as_number(ValueRange<double> range) const { return as_number(range.min, range.max); }
  /// At least one byte: 1024 or "1K".
  [[nodiscard]] Bytes as_size() const;
  [[nodiscard]] Bandwidth as_bandwidth() const;
  /// The index of this string among `names`.
  [[nodiscard]] std::size_t as_choice(const std::vector<std::string>& names) const;
  /// `names` lists the enumerators in order.
  template <typename Enum>
  [[nodiscard]] Enum as_enum(const std::vector<std::string>& names) const {
    return static_cast<Enum>(as_choice(names));
  }
  /// `rule()`, adding this place to its Error.
  template <typename Rule>
  auto obey(const Rule& rule) const {
    try {
      return rule();
    } catch (const Error& error) {
      fail(error.what());
    }
  }
  /// `parser(as_text())`, adding this place to its Error: `value.parsed_by(parse_collective)`.
  template <typename Parser>
  [[nodiscard]] auto parsed_by(const Parser& parser) const {
    return obey([&, text = as_text()] { return parser(text); });
  }

 private:
  /// A value of nlohmann's, whose header stays out of this one.
  struct Node;

  JsonValue(Node node, std::string origin, std::string pointer);
  [[nodiscard]] JsonValue child(Node node, const std::string& key) const;
  [[nodiscard]] std::string text() const;
  [[noreturn]] void fail_expecting(const std::string& expected) const;

  std::shared_ptr<const Node> node_;
  std::string origin_;
  std::string pointer_;
  bool is_override_ = false;
};

}  // namespace collsim::detail
