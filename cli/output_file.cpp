#include "cli/output_file.hpp"

#include <fmt/format.h>

#include <array>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "input/text/json/value.hpp"
#include "report/export/tuner_file.hpp"

namespace collsim::detail::cli {
namespace {

constexpr std::array<std::string_view, 10> kFileKindNames = {
    "an HTML page",        "a trace of collsim's",
    "a scenario",          "an NCCL topology",
    "a Graphviz picture",  "a profile",
    "the probe's samples", "an accuracy baseline",
    "an SVG picture",      "a tuner file of collsim's"};

/// A command's own result may have the same key.
bool is_json_with(std::string_view text, std::string_view key) {
  try {
    const JsonValue root = JsonValue::parse(text, "output");
    return root.is_object() && root.find(key) && !root.find("command");
  } catch (const Error&) {
    return false;
  }
}

bool is_of_kind(std::string_view text, FileKind kind) {
  const std::string start = to_lower(text.substr(0, 64));
  switch (kind) {
    case FileKind::Report: return start.starts_with("<!doctype html") || start.starts_with("<html");
    // A profiler's trace has the same format, and is a measurement.
    case FileKind::Trace: return text.starts_with(R"({"displayTimeUnit":"ns","otherData":)");
    case FileKind::Scenario: return is_json_with(text, "node");
    case FileKind::NcclXml: return start.starts_with('<') && text.find("<system") != std::string_view::npos;
    case FileKind::Dot: return start.starts_with("graph ") || start.starts_with("digraph ");
    case FileKind::Profile: return is_json_with(text, "parameters");
    case FileKind::Samples: return is_json_with(text, "series");
    case FileKind::Baseline: return is_json_with(text, "bands");
    case FileKind::Tuner: return text.starts_with(kTunerFileStart);
    case FileKind::Svg: return start.starts_with("<svg");
  }
  return false;
}

}  // namespace

void check_output(const std::string& path, FileKind kind) {
  if (path.empty()) return;
  const std::string old = content_to_replace(path);
  if (trim(old).empty() || is_of_kind(trim(old), kind)) return;
  throw Error(path, fmt::format("exists and is not {}; name another file to write, or remove this one",
                                kFileKindNames.at(static_cast<std::size_t>(kind))));
}

void write_output(const std::string& path, FileKind kind, std::string_view content) {
  check_output(path, kind);
  write_file(path, content);
}

}  // namespace collsim::detail::cli
