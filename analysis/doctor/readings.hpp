// The checks that need no simulation.
#pragma once

#include "analysis/doctor/doctor.hpp"

namespace collsim::detail {

/// "8 x NVIDIA H200 on NVSwitch, 8 x 400 Gb/s infiniband".
std::string gpus_and_ports(const Scenario& system, const std::string& gpu_name);
std::string describe_hardware(const Machine& machine, const Scenario& system);

/// Whether the GPU's part is a module on an NVLink board, and not a card.
bool is_on_board(const NodeSpec& node);
/// Those of the commonest model, since a card of another may drive a screen.
std::ptrdiff_t gpus_on_bus(const Machine& machine);
/// Whether the tree that was read is the one that the bytes cross.
inline bool shows_wiring(const Machine& machine) { return machine.shows_tree && !machine.is_virtual; }

/// What each source showed, or why it showed nothing. A repair of the same code replaces it.
/// `system` was read from `machine`.
std::vector<Check> take_readings(const Machine& machine, const Scenario& system,
                                 const Parameters& parameters);

}  // namespace collsim::detail
