// A printed tree, turned back into the topology that NCCL printed it from.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "input/nccl_log/info_log.hpp"
#include "input/node/nccl_xml/listing.hpp"

namespace collsim::detail::info {

/// Of one host, also where the tree spans an NVLink domain.
struct TreeListing {
  /// Its GPUs have no numbers yet.
  XmlListing listing;
  /// By bus id; 2.30 prints none.
  std::map<std::int64_t, int> ranks;
  int ranks_per_gpu = 1;
  /// What NCCL's figure for one NVLink, their number and the PCIe links suggest.
  int likely_sm = 0;
};

/// The tree must have a GPU. `sm` is 0 if its model is not known. Throws Error, naming `origin` and the line.
TreeListing list_printed_tree(const PrintedTree& tree, const Process& process, int sm,
                              const std::string& origin);

}  // namespace collsim::detail::info
