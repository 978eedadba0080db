#include "input/text/json/value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/text/json/document.hpp"
#include "input/text/json/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {

struct JsonDocument {
  Json root;
  /// The origin of the override that set a value, by the value's pointer.
  std::map<std::string, std::string> origins;
};

namespace {

Json override_value(const Override& change) {
  const std::string_view text = trim(change.value);
  try {
    return parse_json(text, change.origin);
  } catch (const Error&) {
    if (text.starts_with('{') || text.starts_with('[')) throw;
    return valid_utf8(change.value);
  }
}

/// Unlike nlohmann's json_pointer, this takes a lone "~" as itself.
std::string unescape_pointer_step(std::string_view step) {
  std::string key;
  for (std::size_t i = 0; i < step.size(); ++i) {
    const std::string_view pair = step.substr(i, 2);
    key += pair == "~1" ? '/' : step[i];
    if (pair == "~0" || pair == "~1") ++i;
  }
  return key;
}

/// The key or index of the child that one step of a pointer names. A new one is added as null.
std::pair<std::string, Json*> step_into(Json& json, const std::string& key, const Override& change) {
  // "/faults/0/device" may start a list.
  if (json.is_null()) json = key == "-" || key == "0" ? Json::array() : Json::object();
  if (json.is_object()) {
    for (auto& [name, member] : json.get_ref<Json::object_t&>()) {
      if (to_lower(name) == to_lower(key)) return {name, &member};
    }
    return {key, &json[key]};
  }
  if (!json.is_array()) {
    throw Error(change.origin, fmt::format("{} leads into {}, which has no parts", quote(change.pointer),
                                           quote(scalar_text(json))));
  }
  const std::int64_t index = key == "-" ? std::ssize(json) : parse_integer(key).value_or(-1);
  if (index < 0 || index > std::ssize(json)) {
    throw Error(change.origin,
                fmt::format("{} in {} is not a place in a list of {}; count from 0, or append with -",
                            quote(key), quote(change.pointer), json.size()));
  }
  return {std::to_string(index), &json[index]};
}

/// `path` is the pointer of the document's root.
void apply_override(JsonDocument& document, std::string path, const Override& change) {
  const std::vector<std::string_view> steps = split(change.pointer, '/');
  if (!change.pointer.starts_with('/') || steps.size() > kMaxJsonDepth) {
    throw Error(change.origin, quote(change.pointer) + " is not a JSON pointer such as /fabric/sharp");
  }
  Json* json = &document.root;
  for (std::size_t i = 1; i < steps.size(); ++i) {
    const auto [key, child] = step_into(*json, unescape_pointer_step(steps[i]), change);
    path += pointer_step(key);
    json = child;
  }
  *json = override_value(change);
  std::erase_if(document.origins,
                [below = path + "/"](const auto& set) { return set.first.starts_with(below); });
  document.origins[path] = change.origin;
}

}  // namespace

struct JsonValue::Node {
  const Json& json;
  std::shared_ptr<const JsonDocument> document;
  /// The value's pointer, as `origins` has it.
  std::string path;
};

JsonValue::JsonValue(Node node, std::string origin, std::string pointer)
    : node_(std::make_shared<Node>(std::move(node))),
      origin_(std::move(origin)),
      pointer_(std::move(pointer)) {}

JsonValue JsonValue::parse(std::string_view text, const std::string& origin,
                           const std::vector<Override>& overrides) {
  const auto document = std::make_shared<JsonDocument>(JsonDocument{parse_json(text, origin)});
  for (const auto& change : overrides) apply_override(*document, "", change);
  return {{document->root, document}, origin, ""};
}

JsonValue JsonValue::read_file(const std::filesystem::path& path) {
  return parse(read_text_file(path), path.string());
}

JsonValue JsonValue::with(const std::vector<Override>& overrides) const {
  const auto document = std::make_shared<JsonDocument>(JsonDocument{node_->json, node_->document->origins});
  for (const auto& change : overrides) apply_override(*document, node_->path, change);
  return {{document->root, document, node_->path}, origin_, pointer_};
}

JsonValue JsonValue::child(Node node, const std::string& key) const {
  const std::string step = pointer_step(key);
  node.document = node_->document;
  node.path = node_->path + step;
  const auto& origins = node.document->origins;
  const auto set = origins.find(node.path);
  const bool was_set = set != origins.end() && !set->second.empty();
  JsonValue value(std::move(node), was_set ? set->second : origin_, was_set ? "" : pointer_ + step);
  value.is_override_ = is_override_ || was_set;
  return value;
}

std::string JsonValue::text() const { return scalar_text(node_->json); }

std::string JsonValue::place() const { return pointer_.empty() ? origin_ : origin_ + ": " + pointer_; }

void JsonValue::fail(const std::string& cause) const { throw Error(place(), cause); }

void JsonValue::fail_expecting(const std::string& expected) const {
  std::string found = is_string() ? quote(text()) : text().substr(0, 40);
  if (is_object()) found = "an object";
  if (is_array()) found = "a list";
  fail(fmt::format("expected {}, found {}", expected, found));
}

bool JsonValue::is_object() const { return node_->json.is_object(); }
bool JsonValue::is_array() const { return node_->json.is_array(); }
bool JsonValue::is_string() const { return node_->json.is_string(); }
bool JsonValue::is_number() const { return node_->json.is_number() || node_->json.is_binary(); }

std::string JsonValue::dump() const { return one_line_json(node_->json); }

void JsonValue::allow_keys(const std::vector<std::string>& keys) const {
  if (!is_object()) fail_expecting("an object with the keys " + join(keys));
  for (const auto& [name, member] : node_->json.get_ref<const Json::object_t&>()) {
    const std::string key = to_lower(name);
    const auto matches = [&](const std::string& known) { return to_lower(known) == key; };
    if (key == "comment" || key == "$schema" || std::any_of(keys.begin(), keys.end(), matches)) continue;
    child({member}, name).fail(unknown_name("key", name, keys));
  }
}

void JsonValue::check_version(int newest) const {
  const auto version = find("version");
  if (version && version->as_int(1, 1000000) > newest) {
    version->fail(fmt::format("format version {} needs a newer collsim; this one reads up to version {}",
                              version->as_text(), newest));
  }
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  if (!is_object()) fail_expecting("an object");
  for (const auto& [name, member] : node_->json.get_ref<const Json::object_t&>()) {
    const bool matches = name.size() == key.size() && to_lower(name) == to_lower(key);
    if (matches && !member.is_null()) return child({member}, name);
  }
  return std::nullopt;
}

std::optional<JsonValue> JsonValue::follow(std::string_view pointer) const {
  if (pointer.empty()) return *this;
  const auto end = std::min(pointer.find('/', 1), pointer.size());
  const std::string step(pointer.substr(1, end - 1));
  std::optional<JsonValue> next;
  if (is_object()) next = find(step);
  if (const auto index = parse_integer(step).value_or(-1); is_array() && index >= 0) {
    if (index < std::ssize(node_->json)) next = child({node_->json[index]}, step);
  }
  return next ? next->follow(pointer.substr(end)) : std::nullopt;
}

JsonValue JsonValue::at(std::string_view key) const {
  auto member = find(key);
  if (!member) fail(fmt::format("the key \"{}\" is required", key));
  return *std::move(member);
}

std::vector<std::pair<std::string, JsonValue>> JsonValue::members() const {
  if (!is_object()) fail_expecting("an object");
  std::vector<std::pair<std::string, JsonValue>> result;
  for (const auto& [name, member] : node_->json.get_ref<const Json::object_t&>()) {
    if (!member.is_null()) result.emplace_back(name, child({member}, name));
  }
  return result;
}

std::vector<JsonValue> JsonValue::items() const {
  if (!is_array()) fail_expecting("a list");
  std::vector<JsonValue> result;
  result.reserve(node_->json.size());
  for (const Json& item : node_->json) result.push_back(child({item}, std::to_string(result.size())));
  return result;
}

std::string JsonValue::as_string() const {
  if (!is_string()) fail_expecting("a string");
  return text();
}

std::string JsonValue::as_text() const {
  if (node_->json.is_boolean()) return as_bool() ? "1" : "0";
  if (!is_string() && !is_number()) fail_expecting("a string or a number");
  return text();
}

bool JsonValue::as_bool() const {
  const std::string word = to_lower(trim(text()));
  if (word != "true" && word != "false" && word != "1" && word != "0") fail_expecting("true or false");
  return word == "true" || word == "1";
}

std::int64_t JsonValue::as_int64(std::int64_t min, std::int64_t max) const {
  auto value = parse_integer(text());
  if (const auto real = parse_number(text()); !value && real) {
    if (std::abs(*real) < 0x1p53 && *real == std::floor(*real)) value = static_cast<std::int64_t>(*real);
  }
  if (!value || *value < min || *value > max) {
    fail_expecting(fmt::format("a whole number from {} to {}", min, max));
  }
  return *value;
}

double JsonValue::as_number(double min, double max) const {
  const auto value = parse_number(text());
  if (!value || *value < min || *value > max) fail_expecting(fmt::format("a number from {} to {}", min, max));
  return *value;
}

Bytes JsonValue::as_size() const {
  const Bytes size = parsed_by(parse_size);
  if (size < Bytes(1) || node_->json.is_boolean()) fail_expecting("a size of at least one byte");
  return size;
}

Bandwidth JsonValue::as_bandwidth() const { return parsed_by(parse_bandwidth); }

std::size_t JsonValue::as_choice(const std::vector<std::string>& names) const {
  if (!is_string()) fail_expecting("one of " + join(names));
  const std::string folded = fold_name(text());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (fold_name(names[i]) == folded) return i;
  }
  fail(unknown_name("value", text(), names));
}

}  // namespace collsim::detail
