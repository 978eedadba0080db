#include "core/notes.hpp"

#include <algorithm>
#include <ostream>

namespace collsim {

std::ostream& operator<<(std::ostream& stream, const Note& note) { return stream << note.text; }

void Notes::add(Note note) {
  if (!said_.emplace(note.kind, note.text).second) return;
  switch (note.kind) {
    case Note::Kind::Warning: warnings.push_back(std::move(note)); break;
    case Note::Kind::Assumption: assumptions.push_back(std::move(note)); break;
    case Note::Kind::Finding: findings.push_back(std::move(note)); break;
  }
}

void Notes::warn(std::string_view code, std::string text) {
  add({Note::Kind::Warning, std::string(code), std::move(text)});
}

void Notes::assume(std::string_view code, std::string text) {
  add({Note::Kind::Assumption, std::string(code), std::move(text)});
}

void Notes::conclude(std::string_view code, std::string text) {
  add({Note::Kind::Finding, std::string(code), std::move(text)});
}

void Notes::merge(const Notes& other) {
  for (Note& note : other.all()) add(std::move(note));
}

void Notes::withdraw(std::string_view code) {
  for (Note& note : std::exchange(*this, {}).all()) {
    if (note.code != code) add(std::move(note));
  }
}

void Notes::set_aside(std::string_view code) {
  for (auto* list : {&warnings, &assumptions}) {
    for (Note& note : *list) note.minor = note.minor || note.code == code;
  }
}

std::vector<Note> Notes::all() const {
  std::vector<Note> notes = warnings;
  notes.insert(notes.end(), assumptions.begin(), assumptions.end());
  notes.insert(notes.end(), findings.begin(), findings.end());
  return notes;
}

bool Notes::has(std::string_view code) const { return std::ranges::count(all(), code, &Note::code) > 0; }

std::vector<std::string> texts_of(std::span<const Note> notes) { return {notes.begin(), notes.end()}; }

}  // namespace collsim
