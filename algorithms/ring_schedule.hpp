// What the algorithms on NCCL's rings have in common, whether the ring is closed or cut open.
#pragma once

#include "algorithms/schedule.hpp"

namespace collsim::detail {

class RingSchedule : public Schedule {
 public:
  using Schedule::Schedule;

  [[nodiscard]] double flows_per_rank() const override { return 1; }
  void add_edges(int channel, int domain, std::vector<DomainEdge>& edges) const override;

 protected:
  /// A rank with its neighbours in the whole ring.
  struct RingPlace {
    Rank previous = kNoRank;
    Rank rank = kNoRank;
    Rank next = kNoRank;
  };

  /// Of the domains that have streams, in the ring's order.
  [[nodiscard]] std::vector<RingPlace> places(int channel) const;

 private:
  /// `domain` counts round the ring in either direction.
  [[nodiscard]] std::vector<Rank> stretch(int channel, int domain) const;
};

}  // namespace collsim::detail
