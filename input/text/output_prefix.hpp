// What launchers and loggers put before each line of a program's output, and often before each write.
#pragma once

#include <string>
#include <string_view>

namespace collsim::detail {

/// Removes mpirun's "[1,0]<stdout>:", which it puts wherever a buffer ended. True if one was inside the line.
bool remove_mpirun_tags(std::string& line);

/// Removes the escapes that colour a terminal's text.
void remove_colours(std::string& line);

/// Text pasted from a page has them. Each becomes one blank.
void replace_no_break_spaces(std::string& line);

/// A label such as "[0]", "3:" or a time stamp. Its digits may differ each time that it is printed.
class OutputPrefix {
 public:
  /// `text` came before what the program printed. It is ignored if it cannot be told from that.
  void learn(std::string_view text);

  /// Removes the label from the start of the line, and from between its columns.
  void remove_between_columns(std::string& line) const;
  /// Also from inside words, for text that the program wrote in one piece.
  void remove_everywhere(std::string& line) const;

 private:
  [[nodiscard]] bool starts(std::string_view text) const;
  void remove(std::string& line, bool inside_words) const;

  std::string label_;
  bool blank_follows_ = false;
};

}  // namespace collsim::detail
