// Which sites' measurements stand behind a parameter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calib/fit/sensitivity.hpp"

namespace collsim::detail {

/// The sites where some prediction clearly answers to the parameter, by name. `parameter` indexes
/// Parameters::all(), and there is a sensitivity per observation.
std::vector<std::string> feeling_sites(std::size_t parameter, const std::vector<Observation>& observations,
                                       const std::vector<Sensitivity>& sensitivities);

/// Whether fitting it would spread the ways of one site to other hardware: it belongs to no one part or kind
/// of network, and of the curves of several sites, those of one at most feel it.
bool generalises_one_site(std::size_t parameter, std::string_view name,
                          const std::vector<Observation>& observations,
                          const std::vector<Sensitivity>& sensitivities);

/// The sites that felt it in the fit of the built-in values.
std::vector<std::string> built_in_feeling_sites(const std::string& name);

}  // namespace collsim::detail
