// One line of an NCCL_DEBUG=INFO log: `host:pid:tid [device] NCCL INFO text`.
#pragma once

#include <optional>
#include <string_view>

#include "input/text/scan.hpp"

namespace collsim::detail::info {

using namespace scan;

/// Views of the line. The sender's parts are empty where the line has lost them.
struct Message {
  std::string_view host;
  std::string_view pid;
  std::string_view tid;
  /// With its indentation.
  std::string_view text;
};

/// The line's last message: one that another follows on its line was cut short by it.
std::optional<Message> message_in(std::string_view line, std::string_view level = "NCCL INFO ");

}  // namespace collsim::detail::info
