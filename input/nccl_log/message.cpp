#include "input/nccl_log/message.hpp"

#include <cctype>

namespace collsim::detail::info {
namespace {

/// Removes and returns the characters at the end of `text` that `belongs` accepts.
template <typename Test>
std::string_view take_last(std::string_view& text, const Test& belongs) {
  std::size_t start = text.size();
  while (start > 0 && belongs(static_cast<unsigned char>(text[start - 1]))) --start;
  const std::string_view taken = text.substr(start);
  text.remove_suffix(taken.size());
  return taken;
}

/// Whether `head` ends in "host:pid:tid". Launchers put their own words before it.
bool read_sender(std::string_view head, Message& message) {
  Message sent = message;
  for (std::string_view* number : {&sent.tid, &sent.pid}) {
    *number = take_last(head, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    if (number->empty() || !head.ends_with(':')) return false;
    head.remove_suffix(1);
  }
  sent.host = take_last(head, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  });
  message = sent;
  return true;
}

}  // namespace

std::optional<Message> message_in(std::string_view line, std::string_view level) {
  const auto mark = line.rfind(level);
  if (mark == std::string_view::npos) return std::nullopt;
  Message message{.text = line.substr(mark + level.size())};
  // Some builds put a function's name between the device and the mark.
  std::string_view head = line.substr(0, mark);
  for (auto device = head.rfind(" ["); device != std::string_view::npos; device = head.rfind(" [")) {
    head = head.substr(0, device);
    if (read_sender(head, message)) break;
  }
  return message;
}

}  // namespace collsim::detail::info
