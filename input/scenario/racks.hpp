// A superchip's NVSwitches are in the rack, so the file of one tray does not show its NVLink domain.
#pragma once

#include "input/node/draft.hpp"

namespace collsim::detail {

bool is_rack_tray(const NodeSpec& node);

/// Gives a tray the domain of Slurm's blocks or of an NVL72 rack, unless `draft` states one.
void place_in_rack(const NodeDraft& draft, Scenario& scenario);

}  // namespace collsim::detail
