// Finds what an imported node has less of than it was built to have.
#pragma once

#include "input/node/draft.hpp"
#include "spec/imported_node.hpp"

namespace collsim::detail {

/// `node` was completed from `draft`. The file does not say what was ordered, so a device is held to its own
/// capabilities and to its peers.
ImportedNode find_flaws(const NodeDraft& draft, const NodeSpec& node);

}  // namespace collsim::detail
