// The library's entry to calibration.
#pragma once

#include <optional>
#include <vector>

#include "calib/accuracy.hpp"
#include "calib/evidence/evidence.hpp"
#include "calib/fit/fit.hpp"
#include "predict/interval/error_model.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

struct CalibrationSettings {
  /// Takes the table's published figures as the prior, instead of the values in use. The built-in values
  /// were fitted to measurements/, so a fit to those must not take them as a prior as well. Such a
  /// fit is for all hardware.
  bool from_scratch = false;
  int most_rounds = FitSettings().most_rounds;
  /// Also predicts each site from a linearised fit without it.
  bool hold_out = false;
  /// From 2 up: instead deals the sites into so many groups, and predicts each from a whole fit without it.
  int folds = 0;
};

struct CalibratedParameter {
  /// With the new value.
  Parameter parameter;
  double old_value = 0;
  /// One standard deviation, in the parameter's unit.
  double uncertainty = 0;
  FitStatus status = FitStatus::Unused;
  /// Those whose measurements feel it.
  std::vector<std::string> sites;
};

struct Calibration {
  Evidence evidence;
  /// The values in use, with the fitted ones replaced, and the measured paths narrowed.
  Parameters parameters;
  std::vector<CalibratedParameter> table;
  Score before;
  Score after;
  std::vector<Worsening> made_worse;
  std::optional<Score> held_out;
  /// The part of it on PCIe servers.
  std::optional<Score> held_out_on_pcie;
  /// From the errors of `held_out`.
  std::optional<ErrorModel> error_model;
  int rounds = 0;
  Notes notes;
};

/// Starts from `options.parameters`.
Calibration calibrate(Evidence evidence, const CalibrationSettings& settings = {},
                      const Options& options = {});

}  // namespace collsim::detail
