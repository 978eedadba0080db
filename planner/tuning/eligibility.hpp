// Which algorithms and protocols NCCL considers, and why it leaves out the others.
#pragma once

#include <string>

#include "planner/plan_detail.hpp"

namespace collsim::detail {

/// Whether the algorithm computes this collective in any communicator, with NCCL's ordinary kernels.
bool serves(Algorithm algorithm, Collective collective);

/// Why the communicator has no SHARP; empty if it has.
std::string collnet_hindrance(const PlanDetail& detail);
/// The same for one operation, whose reduction or type the switches may refuse.
std::string sharp_hindrance(const PlanDetail& detail, Collective collective, const DataType& dtype);

/// Why an algorithm that serves the collective cannot be used with any protocol; empty if it can.
std::string hindrance(const PlanDetail& detail, Algorithm algorithm, Collective collective,
                      const DataType& dtype);

/// LL128 needs 128-byte stores to arrive whole, which NCCL trusts only on some paths.
bool ll128_is_safe(const PlanDetail& detail, Algorithm algorithm);
bool protocol_allowed(const PlanDetail& detail, Algorithm algorithm, Protocol protocol,
                      Collective collective);

/// Whether NCCL_ALGO leaves nothing, in a release that then uses Ring.
bool falls_back_to_ring(const PlanDetail& detail, Collective collective, const DataType& dtype);

inline constexpr std::array<Protocol, 3> kRatedProtocols = {Protocol::LL, Protocol::LL128, Protocol::Simple};

}  // namespace collsim::detail
