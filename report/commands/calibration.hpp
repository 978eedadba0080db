#pragma once

#include <string>

#include "calib/calibrate.hpp"
#include "report/format.hpp"

namespace collsim::detail {

/// Each parameter that the measurements bear on, and the error before and after.
std::string write_calibration(const Calibration& calibration, Format format);

/// The file for --profile: the fitted values, and any others that differ from the built-in ones.
std::string write_profile(const Calibration& calibration);

/// The whole parameter table, with meanings, sources and the sites that feel each.
std::string write_parameters(const Parameters& parameters, const Notes& notes, Format format);

}  // namespace collsim::detail
