// Sound hosts that are slow because they ran beside one slow receiver, whose pauses spread through the
// fabric.
#pragma once

#include "analysis/compare/suspects.hpp"

namespace collsim::detail {

/// Adds this cause to those of the runs that it could explain. If the fabric has no congestion control, it
/// also clears the suspect hosts that were fast in another run over the network.
void weigh_spreading(const FabricSpec& fabric, const CabledHosts& cabled, const Suspects& suspects,
                     Comparison& result);

}  // namespace collsim::detail
