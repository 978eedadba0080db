// Transfers between ranks that each have their own size.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "algorithms/schedule.hpp"

namespace collsim::detail {

/// A gate opens once all the transfers before it have arrived.
using GateId = std::int32_t;
inline constexpr GateId kNoGate = -1;

struct UnevenTransfer {
  Rank from = 0;
  Rank to = 0;
  Bytes bytes;
  /// Of a full step.
  Bytes chunk;
  /// The gates that it waits for, and those that wait for it.
  std::array<GateId, 2> after{kNoGate, kNoGate};
  std::array<GateId, 2> before{kNoGate, kNoGate};
};

/// A schedule has a task for each of its transfers, whose streams each wait for the one before.
struct UnevenTraffic {
  std::vector<std::unique_ptr<Schedule>> schedules;
  /// In the order of the schedules and their tasks.
  std::vector<UnevenTransfer> transfers;
  GateId gates = 0;
};

}  // namespace collsim::detail
