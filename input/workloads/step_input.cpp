#include "input/workloads/step_input.hpp"

#include <algorithm>
#include <array>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "core/unread_formats.hpp"
#include "input/text/json/inline.hpp"
#include "input/workloads/traces/chakra/files.hpp"
#include "input/workloads/traces/gzip_file.hpp"
#include "input/workloads/traces/reader.hpp"
#include "input/workloads/workload.hpp"

namespace collsim::detail {
namespace {

constexpr Bytes kLargestWorkload = kMiB * 64;

/// A Chakra file can begin with a brace too, as the length of its first message, but has control bytes.
bool begins_as_json(std::string_view text) {
  return trim(text).starts_with('{') &&
         std::ranges::none_of(text, [](unsigned char byte) { return byte < '\t'; });
}

bool begins_as_trace(std::string_view text) {
  constexpr std::array kKeys = {R"("traceEvents")", R"("schemaVersion")", R"("deviceProperties")",
                                R"("distributedInfo")"};
  const auto has = [&](const char* key) { return text.find(key) != std::string_view::npos; };
  return std::ranges::any_of(kKeys, has) || (trim(text).starts_with('[') && has(R"("ph")"));
}

Workload read_changed_workload(const JsonValue& document, const std::filesystem::path& folder,
                               const std::vector<Override>& changes) {
  // `step` refuses the changes for a workload that has no model.
  return read_workload(changes.empty() || !document.find("model") ? document : document.with(changes),
                       folder);
}

}  // namespace

StepInput load_step_input(const std::filesystem::path& path, const std::vector<Override>& changes,
                          const std::function<void(double)>& progress) {
  if (is_inline_json(path.native()))
    return read_changed_workload(JsonValue::parse(path.native(), "workload"), ".", changes);
  const auto from_file = [&] {
    return read_changed_workload(JsonValue::read_file(path), path.parent_path(), changes);
  };
  GzipFile file(path, progress);
  if (is_named_as_chakra(path) && !begins_as_json(file.peek())) return load_chakra_trace(path, progress);
  if (has_utf16_mark(file.peek()) && std::filesystem::is_regular_file(path)) return from_file();
  refuse_binary(file.peek(), path);
  if (begins_as_trace(file.peek())) {
    std::istream text(&file);
    return read_profiler_trace(text, path.string());
  }
  if (std::filesystem::is_regular_file(path)) {
    try {
      return from_file();
    } catch (const Error&) {
      refuse_unread_format(file.peek(), path.string());
      throw;
    }
  }
  // A pipe cannot be opened again.
  const std::string text = file.read_rest(kLargestWorkload);
  if (std::ssize(text) > kLargestWorkload.count())
    throw Error(path.string(), "is no trace, and a workload has at most " + format_size(kLargestWorkload));
  return read_changed_workload(JsonValue::parse(text, path.string()), path.parent_path(), changes);
}

}  // namespace collsim::detail
