#include "input/workloads/traces/events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostListedGroups = 4096;

/// What an object or a list is, by where it stands.
enum class TracePart {
  Root,
  Events,
  Event,
  Args,
  InputDims,
  FirstInput,
  InputTypes,
  Devices,
  FirstDevice,
  Distributed,
  Groups,
  Group,
  GroupRanks,
  Other
};

class TraceParser {
 public:
  using Json = nlohmann::json;

  TraceParser(const std::string& origin, const std::function<void(const TraceEvent&)>& take)
      : origin_(origin), take_(take) {}

  TraceHeader finish() && { return std::move(header_); }

  // The members that nlohmann's SAX interface calls.
  bool null() { return next(); }
  bool boolean(bool /*value*/) { return next(); }
  bool binary(Json::binary_t& /*value*/) { return next(); }
  bool number_integer(std::int64_t value) { return number(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*spelling*/) { return number(value); }
  bool string(std::string& value) {
    if (std::string* target = text_target()) *target = value;
    // Some exporters quote their times.
    if (part() == TracePart::Event && (at("ts") || at("dur"))) {
      if (const auto parsed = parse_number(value)) return number(*parsed);
    }
    return next();
  }
  bool key(std::string& name) {
    key_ = name;
    return true;
  }
  bool start_object(std::size_t /*size*/) { return enter(object_part()); }
  bool start_array(std::size_t /*size*/) { return enter(list_part()); }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }
  bool parse_error(std::size_t byte, const std::string& /*token*/, const Json::exception& /*error*/) {
    failed_at = byte;
    return false;
  }

  std::size_t failed_at = 0;

 private:
  struct Level {
    TracePart part = TracePart::Other;
    /// How many values it has had.
    std::size_t values = 0;
    /// In FirstInput: the product of its numbers.
    double product = 1;
  };

  [[nodiscard]] TracePart part() const { return levels_.empty() ? TracePart::Other : levels_.back().part; }
  [[nodiscard]] bool at(std::string_view key) const { return key_ == key; }
  [[nodiscard]] bool at_first() const { return levels_.back().values == 0; }
  bool next() {
    if (!levels_.empty()) ++levels_.back().values;
    return true;
  }

  [[nodiscard]] TracePart object_part() const {
    using enum TracePart;
    if (levels_.empty()) return Root;
    if (part() == Events) return Event;
    if (part() == Event && at("args")) return Args;
    if (part() == Root && at("distributedInfo")) return Distributed;
    if (part() == Devices && at_first()) return FirstDevice;
    return part() == Groups ? Group : Other;
  }

  [[nodiscard]] TracePart list_part() const {
    using enum TracePart;
    if (levels_.empty() || (part() == Root && at("traceEvents"))) return Events;
    if (part() == Args && (at("Input Dims") || at("Input dims"))) return InputDims;
    if ((part() == InputDims && at_first()) || part() == FirstInput) return FirstInput;
    if (part() == Args && at("Input type")) return InputTypes;
    if (part() == Root && at("deviceProperties")) return Devices;
    if (part() == Distributed && at("pg_config")) return Groups;
    return part() == Group && at("ranks") ? GroupRanks : Other;
  }

  bool enter(TracePart entered) {
    if (levels_.size() == kMaxJsonDepth)
      throw Error(origin_, fmt::format("is nested more than {} deep", kMaxJsonDepth));
    if (entered == TracePart::Events) header_.has_events = true;
    if (entered == TracePart::Event) event_ = {};
    // A list of tensors has no elements of its own.
    if (entered == TracePart::FirstInput && part() == TracePart::FirstInput) levels_.back().product = 0;
    levels_.push_back({entered});
    return true;
  }

  bool leave() {
    const Level left = levels_.back();
    levels_.pop_back();
    if (left.part == TracePart::Event) take_(event_);
    if (left.part == TracePart::FirstInput && left.values > 0) event_.first_input_elements += left.product;
    if (left.part == TracePart::Group) {
      if (header_.group_ranks.size() < kMostListedGroups) header_.group_ranks[group_name_] = group_ranks_;
      group_ranks_.clear();
    }
    return next();
  }

  std::string* text_target() {
    switch (part()) {
      case TracePart::Event:
        if (at("cat")) return &event_.category;
        if (at("name")) return &event_.name;
        return at("tid") ? &event_.thread : nullptr;
      case TracePart::Args:
        if (at("Collective name")) return &event_.collective;
        if (at("dtype")) return &event_.dtype;
        if (at("Process Group Description")) return &event_.group_description;
        if (at("Process Group Name")) return &event_.group_name;
        if (at("In split size")) return &event_.split_in;
        if (at("Out split size")) return &event_.split_out;
        return at("Process Group Ranks") ? &event_.group_ranks : nullptr;
      case TracePart::InputTypes: return at_first() ? &event_.first_input_type : nullptr;
      case TracePart::FirstDevice: return at("name") ? &header_.device_name : nullptr;
      case TracePart::Group: return at("pg_name") ? &group_name_ : nullptr;
      default: return nullptr;
    }
  }

  void argument(double value) {
    if (at("correlation")) event_.correlation = value;
    if (at("stream")) event_.stream = value;
    if (at("device")) event_.device = value;
    if (at("Group size")) event_.group_size = value;
    if (at("In msg nelems")) event_.elements_in = value;
    if (at("Out msg nelems")) event_.elements_out = value;
    if (at("Dst Rank") || at("Src Rank")) event_.peer = value;
  }

  bool number(double value) {
    switch (part()) {
      case TracePart::Event:
        if (at("ts")) event_.start = value;
        if (at("dur")) event_.duration = value;
        if (at("tid"))
          event_.thread = std::to_string(static_cast<std::int64_t>(std::clamp(value, -1e18, 1e18)));
        break;
      case TracePart::Args: argument(value); break;
      case TracePart::FirstInput: levels_.back().product *= value; break;
      case TracePart::Distributed:
        if (at("rank")) header_.rank = value;
        if (at("world_size")) header_.world_size = value;
        break;
      case TracePart::GroupRanks:
        if (listed_ranks_++ < 8 * kMaxGpus) group_ranks_.push_back(value);
        break;
      default: break;
    }
    return next();
  }

  const std::string& origin_;
  const std::function<void(const TraceEvent&)>& take_;
  std::vector<Level> levels_;
  std::string key_;
  TraceEvent event_;
  TraceHeader header_;
  std::string group_name_;
  std::vector<double> group_ranks_;
  std::int64_t listed_ranks_ = 0;
};

}  // namespace

TraceHeader read_trace_events(std::istream& text, const std::string& origin,
                              const std::function<void(const TraceEvent&)>& take) {
  TraceParser parser(origin, take);
  if (nlohmann::json::sax_parse(text, &parser, nlohmann::json::input_format_t::json, false))
    return std::move(parser).finish();
  if (text.eof())
    throw Error(origin,
                fmt::format("the trace is cut off: its JSON ends early, at byte {}", parser.failed_at - 1));
  throw Error(origin, fmt::format("the trace is not valid JSON at byte {}", parser.failed_at));
}

}  // namespace collsim::detail
