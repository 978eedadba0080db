#include "input/text/json/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/unread_formats.hpp"
#include "input/text/json/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

/// Receives the parser's events.
class JsonBuilder {
 public:
  JsonBuilder(std::string_view text, const std::string& origin) : text_(text), origin_(origin) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double /*value*/, const std::string& text) {
    return add(Json::binary(std::vector<std::uint8_t>(text.begin(), text.end())));
  }
  bool string(const std::string& text) { return add(text); }
  static bool binary(const Json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t size) { return start_array(size); }
  bool start_array(std::size_t /*size*/) {
    add(nullptr);
    open_.emplace_back();
    if (open_.size() > kMaxJsonDepth + 1)
      fail(fmt::format("nested deeper than the limit of {}", kMaxJsonDepth));
    return true;
  }
  bool end_array() { return close(std::move(open_.back().values)); }
  /// Members are appended at once: ordered_json searches all keys on each insertion, and copies as it grows.
  bool end_object() {
    Open& open = open_.back();
    Json::object_t members;
    members.reserve(open.keys.size());
    for (std::size_t i = 0; i < open.keys.size(); ++i)
      members.emplace_back(open.keys[i], std::move(open.values[i]));
    return close(std::move(members));
  }

  bool key(const std::string& name) {
    Open& open = open_.back();
    if (!open.lower_keys.insert(to_lower(name)).second)
      fail(fmt::format("the key {} appears twice", quote(name)));
    if (open.keys.size() == kMaxJsonKeys) fail(fmt::format("more than the limit of {} keys", kMaxJsonKeys));
    open.keys.push_back(name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& error) {
    const std::string_view before = text_.substr(0, position == 0 ? 0 : position - 1);
    if (trim(before).empty()) refuse_unread_format(text_, std::string(origin_));
    // nlohmann's messages start with its own error number and position.
    std::string_view cause = error.what();
    const auto dash = cause.find(" - ");
    cause.remove_prefix(dash == std::string_view::npos ? cause.find("] ") + 2 : dash + 3);
    throw Error(fmt::format("{}:{}", origin_, 1 + std::count(before.begin(), before.end(), '\n')),
                fmt::format("not valid JSON: {}", cause.substr(0, 200)));
  }

  Json take() { return std::move(open_.front().values.front()); }

 private:
  /// A list or object that is still being read.
  struct Open {
    Json::array_t values;
    std::vector<std::string> keys;
    std::set<std::string> lower_keys;
  };

  bool add(Json value) {
    if (++values_ > kMaxJsonValues) fail(fmt::format("more than the limit of {} values", kMaxJsonValues));
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool close(Json value) {
    open_.pop_back();
    open_.back().values.back() = std::move(value);
    return true;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    std::string pointer;
    for (std::size_t i = 1; i + 1 < open_.size(); ++i) {
      const Open& open = open_[i];
      pointer += pointer_step(open.keys.empty() ? std::to_string(open.values.size() - 1) : open.keys.back());
    }
    throw Error(pointer.empty() ? origin_ : origin_ + ": " + pointer, cause);
  }

  std::string_view text_;
  const std::string& origin_;
  /// The first holds the document itself.
  std::vector<Open> open_ = std::vector<Open>(1);
  int values_ = 0;
};

/// A list or object. `write(key, child)` gives the text of each child; in a list the key is empty.
template <typename Write>
std::string bracketed(const Json& value, const std::string& first_gap, const std::string& gap,
                      const std::string& last_gap, const Write& write) {
  std::vector<std::string> parts;
  for (auto child = value.begin(); child != value.end(); ++child) {
    parts.push_back(value.is_object() ? json_string(child.key()) + ": " + write(child.key(), *child)
                                      : write("", *child));
  }
  const std::string inside = first_gap + join(parts, "," + gap) + last_gap;
  return value.is_object() ? "{" + inside + "}" : "[" + inside + "]";
}

std::string indented_json(std::string_view key, const Json& value, std::size_t indent) {
  constexpr std::size_t kWidth = 106;
  std::string line = one_line_json(value);
  const bool fits = indent > 0 && indent + key.size() + line.size() <= kWidth;
  if (fits || !value.is_structured() || value.empty()) return line;
  const std::string margin = "\n" + std::string(indent, ' ');
  return bracketed(
      value, margin + "  ", margin + "  ", margin,
      [&](std::string_view name, const Json& child) { return indented_json(name, child, indent + 2); });
}

}  // namespace

Json parse_json(std::string_view text, const std::string& origin) {
  JsonBuilder builder(text, origin);
  Json::sax_parse(text, &builder, Json::input_format_t::json, true, true);
  return builder.take();
}

std::string scalar_text(const Json& value) {
  if (value.is_string()) return value.get_ref<const std::string&>();
  if (value.is_binary()) return {value.get_binary().begin(), value.get_binary().end()};
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_structured() ? "" : value.dump();
}

std::string one_line_json(const Json& value) {
  if (value.is_string()) return json_string(scalar_text(value));
  if (!value.is_structured()) return scalar_text(value);
  return bracketed(value, "", " ", "",
                   [](std::string_view, const Json& child) { return one_line_json(child); });
}

std::string tidy_json(const Json& value) { return indented_json("", value, 0) + "\n"; }

std::string pointer_step(const std::string& key) { return (Json::json_pointer() / key).to_string(); }

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string valid_utf8(std::string_view text) { return scalar_text(parse_json(json_string(text), "text")); }

}  // namespace collsim::detail
