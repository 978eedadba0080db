// Whether the GPU part can have the links that an imported file shows.
#pragma once

#include "input/node/draft.hpp"

namespace collsim::detail {

/// Warns of each kind of link that `gpu` cannot have. A part that the user named then sets the limit, while
/// one that was only detected may be the mistake, so the file's links stay.
void fit_links_to_part(NodeDraft& draft, const GpuEntry& gpu, Notes& notes);

}  // namespace collsim::detail
