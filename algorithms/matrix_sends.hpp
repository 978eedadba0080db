// An alltoallv, as NCCL runs a group of ncclSend and ncclRecv calls.
#pragma once

#include <functional>

#include "algorithms/uneven_traffic.hpp"
#include "planner/choice.hpp"
#include "spec/traffic_matrix.hpp"

namespace collsim::detail {

/// An entry is cut into a part for each of its channels.
inline constexpr std::int64_t kMaxMatrixParts = 1 << 23;

/// An entry of 0 is not sent. `shape_for` gives the shape of an alltoall whose transfers are sent like that.
/// The plan must outlive the result. Throws Error above kMaxMatrixParts.
UnevenTraffic matrix_sends(const Plan& plan, const TrafficMatrix& matrix,
                           const std::function<Shape(const Choice&)>& shape_for);

}  // namespace collsim::detail
