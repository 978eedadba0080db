// What a whole group sends, guessed from what one of its members recorded.
#pragma once

#include <vector>

#include "spec/traffic_matrix.hpp"

namespace collsim::detail {

/// What a member sends to and receives from each of its group, in their order.
struct MemberTraffic {
  Rank member = 0;
  std::vector<Bytes> sent;
  std::vector<Bytes> received;

  auto operator<=>(const MemberTraffic&) const = default;
};

/// The member's own row and column are kept. Among the others, who sent it more sends more, and who got more
/// from it gets more.
TrafficMatrix alltoall_matrix(const MemberTraffic& own);

/// The member's messages, and copies of them among as many other ranks as they leave free.
TrafficMatrix sends_matrix(const MemberTraffic& own);

}  // namespace collsim::detail
