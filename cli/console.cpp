#include "cli/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <system_error>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
std::atomic<bool> progress_shown{false};
thread_local std::optional<KeptResult::Content>* kept_result = nullptr;

void write_to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void erase_progress() {
  if (progress_shown.exchange(false)) write_to_stderr(kEraseLine);
}

void print_message(std::string_view label, std::string_view text) {
  erase_progress();
  write_to_stderr(fmt::format("collsim: {}{}\n", label, printable(text)));
}

std::string rough_time(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  if (seconds < 6000) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

class ProgressMeter {
 public:
  void operator()(double done) {
    const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
    if (elapsed < next_update_ || done <= 0) return;
    next_update_ = elapsed + kSecondsBetweenUpdates;
    progress_shown = true;
    write_to_stderr(fmt::format("{}{:3.0f}% done, about {} left", kEraseLine, 100 * done,
                                rough_time(elapsed * (1 - done) / done)));
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr double kQuietSeconds = 0.5;
  static constexpr double kSecondsBetweenUpdates = 0.2;
  Clock::time_point start_ = Clock::now();
  double next_update_ = kQuietSeconds;
};

}  // namespace

KeptResult::KeptResult(std::optional<Content>& content) { kept_result = &content; }

KeptResult::~KeptResult() {
  erase_progress();
  kept_result = nullptr;
}

void print_result(Format format, const std::function<std::string(Format)>& write, const Notes& notes) {
  // Only a table has the line that stands for the folded warnings.
  Notes shown = notes;
  if (format == Format::Table && kept_result == nullptr && !notes.assumptions.empty())
    std::erase_if(shown.warnings, [&](const Note& note) { return is_folded(note, notes); });
  print_text(write(format), shown);
  if (kept_result == nullptr) return;
  for (std::size_t index = 0; index < kFormatNames.size(); ++index) {
    const auto each = static_cast<Format>(index);
    (*kept_result)->formats[each] = each == format ? (*kept_result)->text : write(each);
  }
}

void print_text(std::string_view text, const Notes& notes) {
  throw_if_stopped();
  if (kept_result != nullptr) {
    *kept_result = {.text = std::string(text), .notes = notes};
    return;
  }
  erase_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("standard output", std::generic_category().message(errno));
  }
  for (const Note& warning : notes.warnings) print_message("warning: ", warning.text);
}

void print_notice(const std::string& text) { print_message("", text); }

void print_error(const std::string& text) { print_message("error: ", text); }

std::function<void(double)> progress_meter() {
  if (isatty(STDERR_FILENO) == 0) return [](double) {};
  return ProgressMeter();
}

}  // namespace collsim::detail::cli
