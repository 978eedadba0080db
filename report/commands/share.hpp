#pragma once

#include <string>

#include "analysis/share/share.hpp"
#include "report/format.hpp"

namespace collsim::detail {

std::string write_share(const ShareResult& result, Format format);

/// One self-contained page. Without Graphviz it lacks its drawing, and `notes` gets a warning.
std::string share_page(const ShareResult& result, Notes& notes);

}  // namespace collsim::detail
