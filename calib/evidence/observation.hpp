// Measurements in the one form that the fit and the accuracy figures work on.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/parameters.hpp"
#include "core/vocabulary.hpp"
#include "predict/interval.hpp"

namespace collsim::detail {

struct Point {
  /// 0 for a latency or a step.
  Bytes size;
  Duration measured;
  /// The relative error that counts as one unit of misfit.
  double tolerance = 1;
  /// Points that tell one fact share a weight of 1.
  double weight = 1;
  std::optional<Duration> nccl_estimate;
  /// Of the probe's kernels; else 0.
  int blocks = 0;
};

struct Prediction {
  Duration time;
  /// Between neighbours of one regime, the prediction changes smoothly with size. A curve's is its algorithm
  /// and protocol.
  int regime = 0;
  /// A quick prediction may lack these.
  std::vector<ErrorTerm> errors = {};
  Interval interval = {};
};

/// Quick predictions use the fast engine.
enum class Fidelity { Quick, Exact };

/// An nccl-tests curve, one test of a link tool, or a training step.
struct Observation {
  enum class Kind { Curve, Link, Step };
  Kind kind = Kind::Curve;
  std::string name;
  std::string site;
  std::string source;
  std::vector<Point> points;
  /// One prediction for each of these indices into `points`. May be called from several threads.
  std::function<std::vector<Prediction>(const Parameters&, Fidelity, const std::vector<std::size_t>&)>
      predict;
  /// A curve of ranks or nodes that share one GPU shows NCCL itself, and is no machine whose error says
  /// anything about the next. It is never left out of a fit.
  bool stays_in_fit = false;
  /// Of a curve.
  Collective collective = Collective::AllReduce;
  /// Of a curve: its site, collective, scale and variables. Curves that have the same repeat each other.
  std::string test = {};
  /// Of a curve whose machine has no NVLink, or only bridges between pairs.
  bool pcie_server = false;
  /// It moves only the parameters whose names start so.
  std::string_view fits = {};

  [[nodiscard]] bool is_machines_curve() const { return kind == Kind::Curve && !stays_in_fit; }
  [[nodiscard]] std::vector<Prediction> predict_all(const Parameters& parameters, Fidelity fidelity) const;
};

/// By observation, then by point.
using Predictions = std::vector<std::vector<Prediction>>;

Predictions predict_all(const std::vector<Observation>& observations, const Parameters& parameters,
                        Fidelity fidelity, int threads);

/// In the order of their first observations.
std::vector<std::string> sites_of(const std::vector<Observation>& observations);
}  // namespace collsim::detail
