#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "input/node/nccl_xml/listing.hpp"

namespace collsim::detail {

/// The bundles that the <nvlink> elements describe. `numbers` gives each GPU's number by bus id.
std::vector<NvlinkBundle> xml_nvlink_bundles(const XmlListing& listing,
                                             const std::map<std::int64_t, int>& numbers, Notes& notes);

}  // namespace collsim::detail
