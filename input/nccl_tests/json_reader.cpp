#include <fmt/format.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/nccl_log/variables.hpp"
#include "input/nccl_tests/header_lines.hpp"
#include "input/text/json/logged.hpp"

namespace collsim::detail::logs {
namespace {

/// The members and results that are whole. A run that was killed leaves its file unclosed.
LogJson whole_members(std::string_view text, const std::string& origin, Notes& notes) {
  constexpr int kDeepest = 16;
  LogJson kept = LogJson::object();
  std::string key;
  using Event = LogJson::parse_event_t;
  const auto keep = [&](int depth, Event event, const LogJson& value) {
    if (depth > kDeepest) throw Error(origin, "nested more deeply than nccl-tests' JSON");
    if (depth == 1 && event == Event::key) key = value.get<std::string>();
    if (event != Event::object_end && event != Event::array_end && event != Event::value) return true;
    if (key == "results" && depth == 2) kept[key].push_back(value);
    if (key != "results" && depth == 1) kept[key] = value;
    return true;
  };
  try {
    std::ignore = LogJson::parse(text, keep);
  } catch (const LogJson::exception& error) {
    notes.warn("log-cut", fmt::format("{}: left out: all that follows the last whole result ({})", origin,
                                      error.what()));
  }
  return kept;
}

std::optional<int> logged_count(const LogJson& object, const char* key, int least, int most = kMaxGpus) {
  const auto value = logged_real(object, key);
  return value && *value >= least && *value <= most ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

void read_config(const LogJson& config, MeasuredRun& run) {
  LoggedLaunch& launch = run.launch;
  launch.threads_per_process = logged_count(config, "nthreads", 1, kMaxGpusPerNode);
  launch.gpus_per_thread = logged_count(config, "ngpus", 1, kMaxGpusPerNode);
  launch.iterations = logged_count(config, "iterations", 1);
  if (const auto check = logged_count(config, "validation", 0)) launch.check = *check > 0;
  if (const auto graph = logged_count(config, "graph", 0)) launch.cuda_graph = *graph > 0;
  if (const LogJson& blocking = logged_member(config, "blocking_collectives"); !blocking.is_null()) {
    launch.blocking = blocking == "true" || blocking == true;
  }
  if (logged_count(config, "aggregated_iterations", 2))
    run.notes.warn("aggregation-not-modelled", std::string(kAggregationWarning));

  // Only the first GPU of each process is listed; its other GPUs follow it.
  const int per_process = launch.threads_per_process.value_or(1) * launch.gpus_per_thread.value_or(1);
  for (const LogJson& entry : logged_member(config, "devices")) {
    const auto rank = logged_count(entry, "rank", 0, kMaxGpus - per_process);
    const auto device = logged_count(entry, "device", 0, kMaxGpusPerNode);
    if (!rank || !device || *rank % per_process != 0 || std::ssize(run.ranks) >= kMaxGpus) continue;
    for (int offset = 0; offset < per_process; ++offset) {
      run.ranks.push_back({.rank = *rank + offset,
                           .group = logged_count(entry, "group", 0).value_or(0),
                           .host = logged_text(logged_member(entry, "hostname")),
                           .device = *device + offset,
                           .bus_id = offset == 0 ? logged_text(logged_member(entry, "device_hex")) : "",
                           .gpu = logged_text(logged_member(entry, "device_info"))});
    }
  }
}

std::optional<LoggedRow> read_result(const LogJson& result) {
  const LogJson& in_place = logged_member(result, "in_place");
  const LogJson& out_of_place = logged_member(result, "out_of_place");
  const LogJson& half = out_of_place.is_object() ? out_of_place : in_place;
  const LogJson& size = logged_member(result, "size");
  const LogJson& count = logged_member(result, "count");
  const bool cpu_time = half.contains("cpu_time");
  const auto time = logged_real(half, cpu_time ? "cpu_time" : "time");
  const auto algbw = logged_real(half, "alg_bw");
  const std::string type = logged_text(logged_member(result, "type"));
  if (!size.is_number_unsigned() || !count.is_number_unsigned() || !time || !algbw || !element_size(type)) {
    return std::nullopt;
  }
  LoggedRow row{.size = Bytes(size.get<std::int64_t>()),
                .count = count.get<std::int64_t>(),
                .type = type,
                .redop = logged_text(logged_member(result, "redop")),
                .root = logged_count(result, "root", -1),
                .time = Duration::from_us(*time),
                .algbw = Bandwidth::from_gbytes(*algbw),
                .rounding = Bandwidth::from_gbytes(0.005),
                .cpu_time = cpu_time,
                .checked = logged_real(half, "nwrong").has_value(),
                .wrong_values = logged_real(half, "nwrong").value_or(0) > 0};
  if (const auto busbw = logged_real(half, "bus_bw")) row.busbw = Bandwidth::from_gbytes(*busbw);
  if (in_place.is_object()) row.checked_in_place = logged_real(in_place, "nwrong").has_value();
  row.wrong_values = row.wrong_values || logged_real(in_place, "nwrong") > 0;
  return row;
}

}  // namespace

LoggedTest read_json(std::string_view text, const std::string& origin) {
  LoggedTest test{.run = {.file = origin}};
  MeasuredRun& run = test.run;
  const LogJson root = whole_members(text, origin, run.notes);
  test.started = root.contains("config");
  test.finished = root.contains("out_of_bounds");
  run.wrong_values = logged_real(logged_member(root, "out_of_bounds"), "count").value_or(0) > 0;
  run.launch.nccl = version_from_code(logged_count(root, "nccl_version", 0).value_or(0));
  std::vector<std::string> arguments;
  for (const LogJson& argument : logged_member(root, "args")) arguments.emplace_back(logged_text(argument));
  const std::vector<std::string_view> command(arguments.begin(), arguments.end());
  run.program = program_in(command);
  run.launch.registration = registration_in(command);
  for (const LogJson& variable : logged_member(root, "env"))
    note_variable(logged_text(variable), run.launch.env);
  read_config(logged_member(root, "config"), run);
  note_timed_barrier(run.launch.blocking == true && mode_in(command, "-z", "--blocking").value_or(1) == 1,
                     run.notes);

  int index = 0;
  for (const LogJson& result : logged_member(root, "results")) {
    if (const auto row = read_result(result)) {
      test.rows.push_back(*row);
    } else {
      run.notes.warn("unreadable-row",
                     fmt::format("{}: /results/{}: left out: it lacks a size, count, type, time or alg_bw",
                                 origin, index));
    }
    ++index;
  }
  return test;
}

}  // namespace collsim::detail::logs
