#pragma once

#include <iosfwd>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace collsim {

/// One thing that a result tells its reader. It reads and prints as its text.
struct Note {
  /// A warning says what is not modelled, an assumption what was taken for granted, and a finding what an
  /// analysis concluded.
  enum class Kind { Warning, Assumption, Finding };

  Kind kind = Kind::Warning;
  /// For programs, such as "sharp-unused". It stays, while the text is for people and may be reworded.
  std::string code;
  std::string text;
  /// It is unlikely to change the answer, so a terminal shows it only on request.
  bool minor = false;

  operator const std::string&() const { return text; }
  bool operator==(const Note&) const = default;
  friend std::ostream& operator<<(std::ostream& stream, const Note& note);
};

/// Notes in the order in which they were raised, each text once. They report decisions and never make them.
class Notes {
 public:
  std::vector<Note> warnings;
  std::vector<Note> assumptions;
  std::vector<Note> findings;

  void add(Note note);
  void warn(std::string_view code, std::string text);
  void assume(std::string_view code, std::string text);
  void conclude(std::string_view code, std::string text);
  void merge(const Notes& other);
  /// Takes back the notes of a code, which no longer hold.
  void withdraw(std::string_view code);
  /// Makes the notes of a code minor, for a result that does not depend on their subject.
  void set_aside(std::string_view code);

  /// The warnings, then the assumptions, then the findings.
  [[nodiscard]] std::vector<Note> all() const;
  [[nodiscard]] bool has(std::string_view code) const;

 private:
  /// A log can raise a note per line, so the lists are too long to search.
  std::set<std::pair<Note::Kind, std::string>> said_;
};

std::vector<std::string> texts_of(std::span<const Note> notes);

}  // namespace collsim
