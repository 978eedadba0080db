#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "input/nccl_log/variables.hpp"
#include "input/nccl_tests/header_lines.hpp"
#include "input/text/output_prefix.hpp"

namespace collsim::detail::logs {
namespace {

/// Blanks what a pasted table gains: cell borders and no-break spaces. Also "#", which may touch a word.
void blank_decoration(std::string& line) {
  replace_no_break_spaces(line);
  std::ranges::replace_if(
      line, [](char letter) { return letter == '|' || letter == '#'; }, ' ');
}

class LogTextReader {
 public:
  explicit LogTextReader(std::string origin) : origin_(std::move(origin)) { begin_test(); }

  void read_line(std::string line) {
    ++line_;
    remove_prefix(line);
    const bool torn = remove_mpirun_tags(line);
    blank_decoration(line);
    const auto all_words = words(line);
    const Words cells(all_words);
    if (cells.empty() || read_row(cells)) return;
    const auto has = [&](std::string_view part) { return line.find(part) != std::string::npos; };

    if (has("NCCL INFO") || has("NCCL WARN") || has("NCCL version")) {
      read_nccl_message(line, cells, test().run);
    } else if (has("nccl-library=")) {
      const auto code = words(std::string_view(line).substr(line.find("nccl-library=") + 13));
      opening().run.launch.nccl = version_from_code(code.empty() ? 0 : parse_integer(code[0]).value_or(0));
    } else if (has("Collective test starting:")) {
      opening().run.program = program_in(cells);
    } else if (has("Simulated by collsim")) {
      opening().run.notes.assume("simulated-log",
                                 origin_ + ": its times are simulated, and are taken as measured");
    } else if (has("nThread")) {
      LoggedTest& opened = opening();
      opened.started = read_settings(cells, opened.run);
    } else if (has("Blocking Enabled") && !test().run.launch.blocking) {
      test().run.launch.blocking = true;
      note_timed_barrier(!has("no barrier") && !has("excludes barrier"), test().run.notes);
    } else if (has("Out of bounds values") || has("Avg bus bandwidth")) {
      close_row();
      test().finished = true;
      if (has("Avg bus bandwidth")) ++test().closings;
      if (has("Out of bounds values") && has("FAILED")) test().run.wrong_values = true;
    } else if (!has("Collective test concluded")) {
      read_other(line, cells, torn);
    }
  }

  std::vector<LoggedTest> finish() {
    close_row();
    if (!has_content()) tests_.pop_back();
    return with_copies_joined(std::move(tests_));
  }

 private:
  LoggedTest& test() { return tests_.back(); }
  bool has_table() { return columns_ || row_ || !test().rows.empty(); }
  bool has_content() { return has_table() || test().started; }

  void remove_prefix(std::string& line) {
    remove_colours(line);
    const auto heading = start_of_heading(line);
    if (const auto start = heading ? heading : start_of_row(line)) {
      // One of NCCL's messages may have been cut off there instead.
      const auto before = std::string_view(line).substr(0, *start);
      if (before.find("NCCL ") == std::string_view::npos) prefix_.learn(before);
    }
    // mpirun's tags are known wherever they stand, and their places show which names are torn.
    const auto tag = line.find("]<stdout>:");
    if (tag != std::string::npos && line.rfind('[', tag) == 0) return;
    if (heading) return prefix_.remove_everywhere(line);
    prefix_.remove_between_columns(line);
  }

  void begin_test() {
    close_row();
    tests_.push_back({.run = {.file = origin_}});
    columns_.reset();
  }

  /// The test that a line from before the table belongs to.
  LoggedTest& opening() {
    if (has_content()) begin_test();
    take_command();
    return test();
  }

  /// A command line describes the test that starts next, and never the one that it interrupts.
  void take_command() {
    MeasuredRun& run = test().run;
    if (run.line != 0) return;
    run.line = line_;
    run.program = std::exchange(command_program_, {});
    for (const auto& [name, value] : command_launch_.env) run.decisions.inherited_variables.erase(name);
    run.launch.env.merge(command_launch_.env);
    run.launch.registration = command_launch_.registration;
    test().launched_processes = std::exchange(command_processes_, 0);
    command_launch_ = {};
  }

  bool read_row(Words cells) {
    auto found = RowText::find(cells, line_, test().run.ranks);
    if (!found) return row_ && row_->resume(cells, columns_, test().run.ranks);
    close_row();
    if (test().finished) begin_test();
    take_command();
    row_ = std::move(found);
    return true;
  }

  void read_other(std::string_view line, Words cells, bool torn) {
    if (auto rank = read_rank(cells)) {
      if (has_table()) begin_test();
      take_command();
      if (torn) rank->host = rank->gpu = "";
      test().run.ranks.push_back(*std::move(rank));
    } else if (const auto columns = header_columns(cells)) {
      if (has_table()) begin_test();
      take_command();
      columns_ = columns;
      test().has_redop_column = std::ranges::find(cells, "redop") != cells.end();
    } else if (const auto program = program_in(cells); !program.empty()) {
      command_program_ = program;
      command_launch_.registration = registration_in(cells);
      note_command_variables(cells);
      command_processes_ = read_launcher(line, command_launch_);
    } else if (has_table() && !test().finished && resembles_row(cells)) {
      leave_out(line_, "it looks like a row, but does not start with a size, a count and a data type");
    }
  }

  /// A value in quotes may have two words, as in NCCL_TESTS_SPLIT="MOD 8".
  void note_command_variables(Words cells) {
    for (std::size_t at = 0; at < cells.size(); ++at) {
      std::string assignment(cells[at]);
      if (at + 1 < cells.size()) {
        const char last = cells[at + 1].back();
        const bool opened = assignment.find(std::string{'=', last}) != std::string::npos;
        if ((last == '"' || last == '\'') && opened && !assignment.ends_with(last))
          assignment.append(" ").append(cells[at + 1]);
      }
      note_variable(assignment, command_launch_.env);
    }
  }

  void close_row() {
    if (!row_) return;
    if (const auto row = row_->parse(columns_)) {
      test().rows.push_back(*row);
    } else {
      leave_out(row_->line(), "the row is cut off or garbled before its time and algbw");
    }
    row_.reset();
  }

  void leave_out(int line, std::string_view why) {
    // Each line is named once, so Notes::warn's search for repeats would only cost time.
    test().run.notes.warn("unreadable-row", fmt::format("{}:{}: left out: {}", origin_, line, why));
  }

  std::string origin_;
  int line_ = 0;
  std::vector<LoggedTest> tests_;
  std::optional<Columns> columns_;
  std::optional<RowText> row_;
  std::string command_program_;
  LoggedLaunch command_launch_;
  int command_processes_ = 0;
  OutputPrefix prefix_;
};

}  // namespace

std::vector<LoggedTest> read_text(std::string_view text, const std::string& origin) {
  LogTextReader reader(origin);
  for (const auto line : split(text, '\n')) reader.read_line(std::string(line));
  return reader.finish();
}

}  // namespace collsim::detail::logs
