// How a node's sockets are split into NUMA domains: AMD's NPS and Intel's sub-NUMA clustering.
#pragma once

#include <vector>

#include "spec/parts.hpp"

namespace collsim::detail {

/// An EPYC's I/O die has four quadrants, each with its own root ports and memory channels.
inline constexpr int kQuadrants = 4;

inline bool is_epyc(const CpuPart& cpu) { return design_of(cpu).has_quadrants; }

/// Throws Error if the CPU has no such setting.
void check_numa_per_socket(int domains, const CpuPart& cpu);

/// As the BIOS setting states it, or else as the listed domains and their ids show it.
int numa_per_socket(const NodeSpec& node);

/// Which of `parts` parts of a socket each root port belongs to, where nothing says. Boards spread the ports
/// with GPUs evenly, in order; any other port stays with the one before it.
std::vector<int> deal_root_ports(const std::vector<bool>& has_gpu, int parts);

/// The node with its domains split or merged, if the BIOS setting differs from what they show.
NodeSpec with_stated_numa(NodeSpec node);

}  // namespace collsim::detail
