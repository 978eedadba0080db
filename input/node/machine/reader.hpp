// From what a server says of itself to the node that NCCL would find there.
#pragma once

#include "input/node/draft.hpp"
#include "input/node/machine/machine.hpp"

namespace collsim::detail {

NodeDraft draft_of_machine(const Machine& machine);

/// A view of the device's texts.
lspci::Function function_of(const Machine::Device& device);

/// The network that the port serves. Empty for one that NCCL cannot use, whatever its state.
std::optional<FabricSpec::Kind> fabric_of_port(const Machine& machine, const Machine::Port& port);

}  // namespace collsim::detail
