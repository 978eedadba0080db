// Text that users bring in place of what is read, from tools that we know.
#pragma once

#include <string>
#include <string_view>

namespace collsim::detail {

/// For text that a reader found nothing in. Throws Error, with what it is and what to give instead, if it is
/// known.
void refuse_unread_format(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
