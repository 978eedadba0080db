#include "cli/output_file.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "input/text/json/document.hpp"
#include "report/export/tuner_file.hpp"

namespace collsim::detail::cli {
namespace {

constexpr std::array<std::string_view, 11> kFileKindNames = {
    "a report",           "a trace",      "a scenario",        "an NCCL topology",
    "a Graphviz picture", "a profile",    "a file of samples", "an accuracy baseline",
    "an SVG picture",     "a tuner file", "a saved machine"};

constexpr std::string_view kStartOfReport = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

/// People write scenarios too, but not with every default spelt out and in collsim's layout to the byte.
bool is_exported_scenario(std::string_view text) {
  if (!text.starts_with("{\n  \"version\": 1,\n  \"node\": {")) return false;
  try {
    const Json scenario = parse_json(text, "output");
    const auto has = [&](const char* pointer) { return scenario.contains(Json::json_pointer(pointer)); };
    return tidy_json(scenario) == text &&
           std::ranges::all_of(std::array{"/node/sockets", "/nodes", "/fabric/layout", "/fabric/routing",
                                          "/fabric/sharp", "/job/collective", "/job/sizes", "/job/nccl"},
                               has);
  } catch (const Error&) {
    return false;
  }
}

/// Goes by what every release has written, and no other program does.
bool is_own_output(std::string_view text, FileKind kind) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  switch (kind) {
    case FileKind::Report: return text.starts_with(kStartOfReport) && has("\nh1.healthy {");
    case FileKind::Trace:
      return text.starts_with(R"({"displayTimeUnit":"ns","otherData":{"version":1,"truncated":)");
    case FileKind::Scenario: return is_exported_scenario(text);
    // NCCL's dump of a run with such a file keeps its attributes, but has no space before "/>".
    case FileKind::NcclXml: return text.starts_with(R"(<system version="1" collsim_gpu=)") && !has("\"/>");
    case FileKind::Dot:
      return text.starts_with("graph collsim {\n  graph [label=") ||
             text.starts_with("graph fabric {\n  graph [label=<<table border=\"0\" cellspacing=\"6\"");
    case FileKind::Profile:
      return text.starts_with("{\n  \"version\": 1,\n") && has("\n  \"fitted_from\": [") &&
             has("\n  \"error\": {");
    case FileKind::Samples: return text.starts_with(R"({"version": 1, "tool": "collsim-probe")");
    case FileKind::Baseline: return text.starts_with("{\n  \"version\": 1,\n  \"bands\": {");
    case FileKind::Svg: return text.starts_with("<svg") && has("<title>fabric</title>") && has("#7b8aa0");
    case FileKind::Machine: return text.starts_with("{\n  \"version\": 1,\n  \"tool\": \"collsim-doctor\"");
    case FileKind::Tuner: return text.starts_with(kTunerFileStart);
  }
  return false;
}

constexpr std::string_view kSealStart = "collsim replaces this file only while it is unedited; checksum ";

std::string without_seal(std::string text) {
  const std::size_t seal = text.find(kSealStart);
  if (seal == std::string::npos) return text;
  const std::size_t start = text.rfind('\n', seal) + 1;
  return text.erase(start, text.find('\n', seal) - start + 1);
}

}  // namespace

std::string sealed(std::string text, FileKind kind) {
  const auto insert = [&](std::size_t after, std::string_view open, std::string_view close) {
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
    text.insert(text.find('\n', after) + 1, fmt::format("{}{}{:08x}{}\n", open, kSealStart, checksum, close));
  };
  if (kind == FileKind::Scenario || kind == FileKind::Profile || kind == FileKind::Machine)
    insert(text.find("version"), R"(  "comment": ")", "\",");
  if (kind == FileKind::NcclXml) insert(0, "  <!-- ", " -->");
  if (kind == FileKind::Dot) insert(text.size() - 1, "// ", "");
  if (kind == FileKind::Tuner) insert(text.size() - 1, "# ", "");
  return text;
}

void OutputFiles::declare(Flags& flags) {
  flags.toggle("--force", "Also replace a file that was edited or is not collsim's, unless it is an input",
               [this] { force_ = true; });
}

void OutputFiles::check(const std::string& path, FileKind kind) const {
  if (path.empty()) return;
  const std::string old = content_to_replace(path);
  if (force_ || trim(old).empty()) return;
  // Files of 0.1 have no seal.
  const std::string bare = without_seal(old);
  if (is_own_output(bare, kind) && (bare == old || sealed(bare, kind) == old)) return;
  throw Error(path,
              fmt::format("exists and is not {} as collsim wrote it; name another file, or give --force",
                          kFileKindNames.at(static_cast<std::size_t>(kind))));
}

void OutputFiles::write(const std::string& path, FileKind kind, std::string_view content) const {
  check(path, kind);
  write_file(path, content);
}

}  // namespace collsim::detail::cli
