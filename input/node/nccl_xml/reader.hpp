#pragma once

#include <string>
#include <string_view>

#include "input/node/nccl_xml/listing.hpp"

namespace collsim::detail {

/// An NCCL topology XML: a full dump, or a cloud provider's skeleton. Errors name `origin` and the line.
NodeDraft read_nccl_xml(std::string_view text, const std::string& origin);

/// Also serves the readers of other files that show the same tree.
NodeDraft draft_of_listing(XmlListing listing, const std::string& origin);

}  // namespace collsim::detail
