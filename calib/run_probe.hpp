// Starts collsim-probe, from beside this program or from the PATH.
#pragma once

#include "calib/evidence/evidence.hpp"
#include "input/node/machine/machine.hpp"

namespace collsim::detail {

/// Returns its samples. `libnccl`, unless empty, is its `--nccl`. Throws Error, of kind MissingHardware
/// without the probe or a GPU.
EvidenceFile run_probe(const std::string& libnccl = {});

/// Takes a minute at most, and adds to `machine` the rates that it measured, or why it did not. `program`,
/// unless empty, is the probe, and it is an Error if that does not start.
void measure_briefly(const std::string& program, Machine& machine);

}  // namespace collsim::detail
