#pragma once

#include "core/notes.hpp"
#include "input/node/draft.hpp"

namespace collsim::detail {

/// The node that NCCL is shown. What `shown` leaves open is as in `wired`. With `adds_missing`, devices that
/// it leaves out stay where they are wired, since NCCL finds them beside an NCCL_TOPO_FILE.
NodeSpec complete_advertised(NodeDraft shown, const NodeDraft& wired_draft, const NodeSpec& wired,
                             bool adds_missing, Notes& notes);

}  // namespace collsim::detail
