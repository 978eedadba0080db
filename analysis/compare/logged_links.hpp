// Holds the links of NCCL's printed tree against those that were ordered.
#pragma once

#include "input/nccl_log/observed.hpp"

namespace collsim::detail {

struct ShortLink {
  std::string host;
  /// As in the fault catalogue.
  std::string_view code;
  /// "had 24 GB/s of PCIe at the NIC 0000:30:00.0, where 48 are due".
  std::string text;
};

std::vector<ShortLink> short_links(const Scenario& design, const std::map<std::string, Observed>& hosts,
                                   const Observed& job);

}  // namespace collsim::detail
