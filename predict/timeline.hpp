// One replayed iteration, transfer by transfer.
#pragma once

#include <string>
#include <vector>

#include "core/vocabulary.hpp"
#include "models/link_info.hpp"

namespace collsim {

struct Timeline {
  struct Transfer {
    Rank rank = 0;
    int channel = 0;
    /// Such as "send to rank 3". Transfers of one rank and channel overlap only if these differ.
    std::string activity;
    Duration start;
    Duration end;
    Bytes size;
  };
  struct Sample {
    Duration time;
    Bandwidth rate;
  };
  struct LinkHistory {
    LinkInfo link;
    /// The rate from each sample until the next.
    std::vector<Sample> samples;
  };

  /// Where each rank runs; the ranks of several communicators are numbered one after the other.
  std::vector<GpuRef> ranks;
  std::vector<Transfer> transfers;
  std::vector<LinkHistory> links;
  /// The transfers in the whole operation, which may be more than were kept.
  std::int64_t total_transfers = 0;
};

}  // namespace collsim
