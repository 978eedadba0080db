#include "report/commands/checkup.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

Cell text_or_null(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

Table check_table(const std::vector<Check>& checks) {
  return TableBuilder(checks)
      .add({"code"}, &Check::code)
      .add({"status"}, &Check::status)
      .add({"text"}, &Check::text)
      .add({"cost"}, &Check::cost)
      .add({"cost_in"}, [](const Check& check) { return text_or_null(check.cost_in); })
      .add({"fix"}, [](const Check& check) { return text_or_null(check.fix); })
      .finish();
}

Table checkup_test_table(const Checkup& checkup) {
  using Test = CheckupTest;
  const auto rate = [](std::optional<Bandwidth> Test::*member) {
    return [=](const Test& test) { return test.*member ? Cell((test.*member)->gbytes()) : Cell(); };
  };
  const auto heading = [&](const std::string& title, std::optional<Bandwidth> Test::*member) {
    const bool is_used =
        std::ranges::any_of(checkup.tests, [&](const Test& test) { return (test.*member).has_value(); });
    return is_used ? std::optional(Heading::right(title, "{:.1f}")) : std::nullopt;
  };
  return TableBuilder(checkup.tests)
      .add({"name"}, Heading::left("busbw in GB/s"), &Test::name)
      .add({"collective"}, &Test::collective)
      .add({"nodes"}, &Test::nodes)
      .add({"bytes"}, &Test::size)
      .add(Heading::right("size"), [](const Test& test) { return format_size(test.size); })
      .add({"expected_busbw", "GBps"}, Heading::right("should give", "{:.1f}"),
           [](const Test& test) { return test.expected ? Cell(test.expected->busbw.gbytes()) : Cell(); })
      .add({"expected_interval", "GBps"}, Heading::right("80% interval"),
           [](const Test& test) -> std::optional<CellRange> {
             if (!test.expected) return std::nullopt;
             const Row& row = *test.expected;
             return CellRange{row.busbw_at(row.interval.upper).gbytes(),
                              row.busbw_at(row.interval.lower).gbytes()};
           })
      .add({"predicted_busbw", "GBps"}, heading("as it is", &Test::predicted), rate(&Test::predicted))
      .add({"measured_busbw", "GBps"}, heading("measured", &Test::measured), rate(&Test::measured))
      .add({"preset_busbw", "GBps"}, heading(checkup.preset, &Test::of_preset), rate(&Test::of_preset))
      .finish();
}

std::string checkup_json(const Checkup& checkup) {
  const ResultJson tests = rows_json(checkup_test_table(checkup));
  ResultJson body = {{"hardware", valid_utf8(checkup.hardware)},
                     {"preset", cell_json(text_or_null(checkup.preset))}};
  const bool tests_inside = !checkup.tests.empty() && checkup.tests.front().nodes == 1;
  for (const char* key : {"expected_busbw_GBps", "predicted_busbw_GBps", "measured_busbw_GBps"})
    body[key] = tests_inside ? tests.front().at(key) : ResultJson();
  body["tests"] = tests;
  body["checks"] = rows_json(check_table(checkup.checks));
  return json_result("doctor", body, checkup.notes);
}

std::string cost_words(const Check& check) {
  if (!check.cost) return "";
  return *check.cost < 0.005 ? " (no cost in these tests)"
                             : fmt::format(" (costs {:.0f}% of {})", 100 * *check.cost, check.cost_in);
}

std::string checkup_text(const Checkup& checkup) {
  using enum Check::Status;
  constexpr int kMostFaults = 6;
  std::string text = wrapped(checkup.hardware) + "\n";
  text += checkup.tests.empty() ? "There is no collective to predict: that takes a second GPU or a network.\n"
                                : aligned_text(checkup_test_table(checkup));
  text += checkup.has_fault() ? "\n" : "\nNo fault was found.\n";
  int faults = 0;
  std::vector<std::string> sound;
  // By their fix, in order.
  std::vector<std::pair<std::string, std::string>> unknown;
  for (const Check& check : checkup.checks) {
    if (check.status == Ok) {
      sound.push_back(check.text);
    } else if (check.status == Unknown) {
      auto same = std::ranges::find(unknown, check.fix, [](const auto& each) { return each.first; });
      if (same == unknown.end()) same = unknown.insert(same, {check.fix, ""});
      same->second += (same->second.empty() ? "" : "; ") + check.text + cost_words(check);
    } else if (++faults <= kMostFaults || verbose_text()) {
      // A command must stay on one line, to be pasted.
      text += wrapped("FAULT: " + check.text + cost_words(check)) + "  Fix: " + printable(check.fix) + "\n";
    }
  }
  if (faults > kMostFaults && !verbose_text())
    text += fmt::format("{} more; --verbose lists them.\n", count_of(faults - kMostFaults, "fault"));
  for (const auto& [fix, what] : unknown) text += wrapped(fmt::format("Unknown: {}. To know: {}", what, fix));
  return text + wrapped("OK: " + join(sound, "; ")) + assumption_lines(checkup.notes);
}

}  // namespace

std::string write_checkup(const Checkup& checkup, Format format) {
  return write_report(format, {.text = [&] { return checkup_text(checkup); },
                               .json = [&] { return checkup_json(checkup); },
                               .table = [&] { return check_table(checkup.checks); }});
}

}  // namespace collsim::detail
