// A node's "sockets" in a scenario.
#pragma once

#include <vector>

#include "input/text/json/value.hpp"
#include "spec/node.hpp"

namespace collsim::detail {

/// Links and speeds that an item does not state stay open (input/node/draft.hpp).
std::vector<std::vector<Item>> read_sockets(const JsonValue& value);

}  // namespace collsim::detail
