#include "core/notes.hpp"

#include <algorithm>
#include <array>
#include <ostream>

namespace collsim {
namespace {

/// Notes that confirm what the input says, or tell how a result was got.
constexpr auto kMinorCodes = std::to_array<std::string_view>({"advertised-devices-missing",
                                                              "blocks-unused",
                                                              "fabric-shape",
                                                              "gpu-model",
                                                              "logged-tree",
                                                              "more-notes",
                                                              "nic-names",
                                                              "not-a-log",
                                                              "nvswitch",
                                                              "p2p-table-unread",
                                                              "plan-as-logged",
                                                              "ports-in-order",
                                                              "processes-per-node",
                                                              "profile",
                                                              "proxy-cores",
                                                              "size-factor",
                                                              "sweep-joined",
                                                              "symmetry",
                                                              "unnamed-adapters",
                                                              "visible-devices"});

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Note& note) { return stream << note.text; }

void Notes::add(Note note) {
  if (!said_.emplace(note.kind, note.text).second) return;
  note.minor = note.minor || std::ranges::count(kMinorCodes, note.code) > 0;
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
