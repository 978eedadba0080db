// NVLS: loads that the NVSwitch reduces, and stores that it multicasts.
#pragma once

#include "core/parameter_table.hpp"
#include "models/nvlink/routes.hpp"

namespace collsim::detail {

void declare_nvls_parameters(ParameterTable& table);

/// Below the links' plain rate, as the requests take room in the other direction.
Bandwidth nvls_rate(const Parameters& parameters, const NodeSpec& node, int links);
/// A reduction holds its place in the switch until the last member has answered, so a large group gets less.
double nvls_group_cost(const Parameters& parameters, std::size_t members);
/// What the switch's work adds to a hop.
Duration nvls_latency(const Parameters& parameters);

/// One GPU's part of a reduction or multicast, on a node whose links begin at `first`. The links' plain limit
/// matters only when others use them too, so it is left out unless another communicator `shares_gpu`.
void add_nvls_traffic(Segment& segment, sim::LinkId first, const SwitchPort& port,
                      sim::LinkId LinkPair::*direction, float weight, bool shares_gpu);

}  // namespace collsim::detail
