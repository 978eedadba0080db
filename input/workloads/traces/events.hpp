// The events of a trace in Chrome's format, one at a time, with the few members that a step needs.
#pragma once

#include <functional>
#include <istream>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace collsim::detail {

struct TraceEvent {
  std::string category;
  std::string name;
  std::string thread;
  /// In microseconds.
  std::optional<double> start;
  double duration = 0;
  // The rest is in "args".
  std::optional<double> correlation;
  std::optional<double> stream;
  double device = 0;
  std::string collective;
  std::string dtype;
  std::string group_description;
  std::string group_name;
  /// As text: "[0, 1, ..., 63]".
  std::string group_ranks;
  double group_size = 0;
  double elements_in = 0;
  double elements_out = 0;
  /// Of an alltoall, as text: "[3072, 1024]".
  std::string split_in;
  std::string split_out;
  /// Of a send or a receive.
  std::optional<double> peer;
  /// Of the first argument, from "Input Dims" and "Input type".
  double first_input_elements = 0;
  std::string first_input_type;
};

/// What stands beside the events.
struct TraceHeader {
  bool has_events = false;
  double rank = 0;
  std::optional<double> world_size;
  /// Of the first GPU.
  std::string device_name;
  /// By the name of a process group.
  std::map<std::string, std::vector<double>> group_ranks;
};

/// Holds one event at a time. Text after the JSON is passed over. Throws Error, naming `origin`, for a trace
/// that is cut off or malformed.
TraceHeader read_trace_events(std::istream& text, const std::string& origin,
                              const std::function<void(const TraceEvent&)>& take);

}  // namespace collsim::detail
