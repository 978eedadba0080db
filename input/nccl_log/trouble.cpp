#include "input/nccl_log/trouble.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "input/nccl_log/message.hpp"
#include "input/text/json/text.hpp"

namespace collsim::detail {
namespace {

using scan::contains;

void read_warning(const info::Message& message, LogTrouble& trouble) {
  constexpr std::size_t kLongestWarning = 160;
  const std::string text = valid_utf8(trim(message.text).substr(0, kLongestWarning));
  const std::string lower = to_lower(text);
  const bool fails = contains(lower, "error") || contains(lower, "fail") || contains(lower, "cannot");
  const bool of_sharp = contains(lower, "sharp") || contains(lower, "initialize collnet");
  if (fails && of_sharp && trouble.sharp_failure.empty()) trouble.sharp_failure = text;
  if (text.empty() || (trouble.warnings.size() == kMostLoggedWarnings && !trouble.warnings.contains(text)))
    return;
  auto& hosts = trouble.warnings[text];
  if (!message.host.empty()) hosts.emplace(message.host);
}

/// "host02: Test NCCL failure common.cu:1279 'remote process exited or there was a network error / '".
void read_failure(std::string_view line, int number, LogTrouble& trouble) {
  for (const std::string_view mark : {": Test NCCL failure", ": Test CUDA failure"}) {
    const auto at = line.find(mark);
    if (at == std::string_view::npos) continue;
    const std::string_view head = line.substr(0, at);
    return trouble.failures.push_back({.line = number,
                                       .host = valid_utf8(head.substr(head.find_last_of(" \t:]") + 1)),
                                       .remote = contains(line, "remote process exited"),
                                       .refused = contains(line, "'invalid usage")});
  }
  constexpr std::array<std::string_view, 5> kLauncherMarks = {
      "srun: error:", "slurmstepd: error:", "exited on signal", "exited with non-zero status",
      "Test timeout"};
  if (std::ranges::any_of(kLauncherMarks, [&](auto mark) { return contains(line, mark); }))
    trouble.failures.push_back({.line = number});
}

}  // namespace

LogTrouble read_trouble(std::string_view text, const std::string& origin) {
  LogTrouble trouble{.file = origin};
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = scan::take_line(text);
    if (contains(line, "NCCL WARN ")) {
      read_warning(info::message_in(line, "NCCL WARN ").value(), trouble);
    } else if (line.starts_with(kHostsMark) && trouble.hosts.empty()) {
      for (const auto host : words(line.substr(kHostsMark.size()))) trouble.hosts.push_back(valid_utf8(host));
    } else {
      read_failure(line, number, trouble);
    }
  }
  return trouble;
}

}  // namespace collsim::detail
