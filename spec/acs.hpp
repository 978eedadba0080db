// Access Control Services, which a node has on at all of its PCIe switches' ports or at some.
#pragma once

#include "spec/node.hpp"

namespace collsim::detail {

/// Whether ACS is on, and only above the items that say so.
bool has_acs_by_port(const NodeSpec& node);

/// Turns ACS on or off at every port.
void set_acs(NodeSpec& node, bool on);

}  // namespace collsim::detail
