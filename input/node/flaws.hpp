// Finds what an imported node has less of than it was built to have.
#pragma once

#include "input/node/draft.hpp"
#include "spec/imported_node.hpp"

namespace collsim::detail {

/// `node` was completed from `draft`. The file does not say what was ordered, so a device is held to its own
/// capabilities and to its peers.
ImportedNode find_flaws(const NodeDraft& draft, const NodeSpec& node);

/// The node without those flaws of its links and ports that have one of these codes. Its settings stay.
NodeSpec mend_flaws(const NodeDraft& draft, const NodeSpec& node, const std::set<std::string>& codes);

/// "gpu1 and gpu2 have WHAT".
std::string flaw_text(const std::vector<std::string>& devices, std::string_view what);

}  // namespace collsim::detail
