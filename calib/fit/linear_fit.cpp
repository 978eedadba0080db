#include "calib/fit/linear_fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <tuple>
#include <unsupported/Eigen/LevenbergMarquardt>

namespace collsim::detail {
namespace {

/// The misfit, in tolerances, at which the pseudo-Huber loss turns from quadratic to linear.
constexpr double kLossKnee = 0.5;
/// The same for the prior, in its deviations: a direct measurement of an odd machine must be able to win.
constexpr double kPriorKnee = 2.5;
/// Bounds are springs far stiffer than any data.
constexpr double kBoundStiffness = 1000;
/// An unknown is determined if the data cut its deviation to this share of the prior's, or moved it by this
/// many of the prior's deviations.
constexpr double kDeterminedShare = 0.9;
constexpr double kDeterminedShift = 0.5;
/// In the posterior's deviations. Smaller moves predict left-out curves no better than none.
constexpr double kSignificantShift = 0.25;

/// A residual whose half square is the loss, and its derivative by the error.
struct RobustResidual {
  double value;
  double slope;
};

RobustResidual pseudo_huber(double error, double scale, double weight, double knee) {
  const double smooth = std::hypot(error / scale, knee);
  const double gain = std::sqrt(2 * weight / (smooth + knee));
  return {error / scale * gain, weight / (smooth * gain * scale)};
}

RobustResidual robust_residual(const Misfit& misfit, double error) {
  return pseudo_huber(error, misfit.tolerance, misfit.weight, kLossKnee);
}

RobustResidual prior_residual(const Unknown& unknown, double value) {
  return pseudo_huber(value - unknown.centre, unknown.spread, kPriorKnee, kPriorKnee);
}

/// The problem as Eigen's solver takes it: a row per misfit, then a prior and a bound per free unknown.
class LinearFitFunctor : public Eigen::DenseFunctor<double> {
 public:
  LinearFitFunctor(const LinearFit& fit, std::vector<std::size_t> free, std::vector<double> values)
      : DenseFunctor(static_cast<int>(free.size()), static_cast<int>(fit.misfits.size() + 2 * free.size())),
        fit_(fit),
        free_(std::move(free)),
        values_(std::move(values)),
        column_(fit.unknowns.size(), -1) {
    for (Eigen::Index j = 0; j < inputs(); ++j) column_[free_[j]] = j;
  }

  int operator()(const InputType& x, ValueType& residuals) const {
    Eigen::Index row = 0;
    for (const Misfit& misfit : fit_.misfits)
      residuals[row++] = robust_residual(misfit, error(misfit, x)).value;
    for (Eigen::Index j = 0; j < inputs(); ++j) {
      const Unknown& unknown = fit_.unknowns[free_[j]];
      residuals[row++] = prior_residual(unknown, x[j]).value;
      residuals[row++] = kBoundStiffness * (x[j] - std::clamp(x[j], unknown.lowest, unknown.highest));
    }
    return 0;
  }

  int df(const InputType& x, JacobianType& jacobian) const {
    jacobian.setZero();
    Eigen::Index row = 0;
    for (const Misfit& misfit : fit_.misfits) {
      const double outer = robust_residual(misfit, error(misfit, x)).slope;
      for (const Slope& slope : misfit.slopes) {
        if (column_[slope.unknown] >= 0) jacobian(row, column_[slope.unknown]) = outer * slope.value;
      }
      ++row;
    }
    for (Eigen::Index j = 0; j < inputs(); ++j) {
      const Unknown& unknown = fit_.unknowns[free_[j]];
      jacobian(row++, j) = prior_residual(unknown, x[j]).slope;
      jacobian(row++, j) = x[j] < unknown.lowest || x[j] > unknown.highest ? kBoundStiffness : 0;
    }
    return 0;
  }

 private:
  [[nodiscard]] double error(const Misfit& misfit, const InputType& x) const {
    double sum = misfit.error;
    for (const Slope& slope : misfit.slopes) {
      const Eigen::Index column = column_[slope.unknown];
      const double value = column >= 0 ? x[column] : values_[slope.unknown];
      sum += slope.value * (value - fit_.unknowns[slope.unknown].value);
    }
    return sum;
  }

  const LinearFit& fit_;
  std::vector<std::size_t> free_;
  std::vector<double> values_;
  std::vector<Eigen::Index> column_;
};

/// The posterior's precision, with each unknown in units of its prior deviation. Points count for less the
/// further off they are, so scatter widens the result.
Eigen::MatrixXd scaled_precision(const LinearFit& fit) {
  const auto size = static_cast<Eigen::Index>(fit.unknowns.size());
  Eigen::MatrixXd precision = Eigen::MatrixXd::Identity(size, size);
  for (const Misfit& misfit : fit.misfits) {
    const double weight = misfit.weight / std::hypot(misfit.error / misfit.tolerance, kLossKnee) /
                          (misfit.tolerance * misfit.tolerance);
    for (const Slope& a : misfit.slopes) {
      for (const Slope& b : misfit.slopes) {
        precision(static_cast<Eigen::Index>(a.unknown), static_cast<Eigen::Index>(b.unknown)) +=
            weight * a.value * fit.unknowns[a.unknown].spread * b.value * fit.unknowns[b.unknown].spread;
      }
    }
  }
  return precision;
}

Eigen::MatrixXd scaled_covariance(const LinearFit& fit) {
  const Eigen::MatrixXd precision = scaled_precision(fit);
  return precision.llt().solve(Eigen::MatrixXd::Identity(precision.rows(), precision.cols()));
}

/// In units of each prior's deviation, while one unknown after another goes back to its centre.
class ShrinkingPosterior {
 public:
  explicit ShrinkingPosterior(const LinearFit& fit)
      : covariance_(scaled_covariance(fit)),
        shifts_(covariance_.rows()),
        verdicts_(fit.unknowns.size(), FitVerdict::Differs) {
    std::ranges::transform(fit.unknowns, shifts_.data(), [](const Unknown& each) {
      return each.spread > 0 ? (each.value - each.centre) / each.spread : 0;
    });
  }

  /// Takes back the unknown of the lowest `claim(index, shift, deviation)` for as long as that is below 1.
  void take_back(FitVerdict verdict, const auto& claim) {
    while (true) {
      Eigen::Index weakest = -1;
      double lowest = 1;
      for (Eigen::Index j = 0; j < shifts_.size(); ++j) {
        if (verdicts_[j] != FitVerdict::Differs) continue;
        const double own = claim(j, std::abs(shifts_[j]), std::sqrt(covariance_(j, j)));
        if (own < lowest) std::tie(weakest, lowest) = std::pair(j, own);
      }
      if (weakest < 0) return;
      verdicts_[weakest] = verdict;
      // Those that it was confounded with take over its move, and are then known better.
      const Eigen::VectorXd column = covariance_.col(weakest);
      shifts_ -= column * (shifts_[weakest] / column[weakest]);
      // Most unknowns are confounded with none, and the update is the costly part.
      if (column.count() > 1) covariance_ -= column * column.transpose() / column[weakest];
    }
  }

  [[nodiscard]] const std::vector<FitVerdict>& verdicts() const { return verdicts_; }

 private:
  Eigen::MatrixXd covariance_;
  Eigen::VectorXd shifts_;
  std::vector<FitVerdict> verdicts_;
};

}  // namespace

double LinearFit::cost() const {
  double squares = 0;
  for (const Misfit& misfit : misfits) squares += std::pow(robust_residual(misfit, misfit.error).value, 2);
  for (const Unknown& unknown : unknowns) {
    if (unknown.spread > 0) squares += std::pow(prior_residual(unknown, unknown.value).value, 2);
  }
  return squares / 2;
}

std::vector<double> LinearFit::solve() const {
  std::vector<bool> felt(unknowns.size());
  for (const Misfit& misfit : misfits) {
    for (const Slope& slope : misfit.slopes) felt[slope.unknown] = true;
  }
  std::vector<double> values;
  std::vector<std::size_t> free;
  for (const Unknown& unknown : unknowns) {
    if (felt[values.size()] && unknown.spread > 0 && unknown.lowest < unknown.highest) {
      free.push_back(values.size());
    }
    values.push_back(std::clamp(unknown.centre, unknown.lowest, unknown.highest));
  }
  if (free.empty()) return values;

  LinearFitFunctor functor(*this, free, values);
  Eigen::VectorXd x(functor.inputs());
  for (Eigen::Index j = 0; j < x.size(); ++j) x[j] = unknowns[free[j]].value;
  Eigen::LevenbergMarquardt<LinearFitFunctor> solver(functor);
  solver.setFtol(1e-6);
  solver.minimize(x);
  for (Eigen::Index j = 0; j < x.size(); ++j) {
    values[free[j]] = std::clamp(x[j], unknowns[free[j]].lowest, unknowns[free[j]].highest);
  }
  return values;
}

std::vector<double> LinearFit::deviations() const {
  const Eigen::MatrixXd covariance = scaled_covariance(*this);
  std::vector<double> result;
  for (Eigen::Index j = 0; j < covariance.rows(); ++j) {
    result.push_back(std::sqrt(covariance(j, j)) * unknowns[j].spread);
  }
  return result;
}

std::vector<FitVerdict> LinearFit::verdicts() const {
  ShrinkingPosterior posterior(*this);
  posterior.take_back(FitVerdict::Vague, [&](Eigen::Index j, double shift, double deviation) {
    if (unknowns[j].lowest >= unknowns[j].highest) return 0.0;
    return shift > kDeterminedShift ? 1 : kDeterminedShare / deviation;
  });
  posterior.take_back(FitVerdict::Agrees, [](Eigen::Index, double shift, double deviation) {
    return shift / deviation / kSignificantShift;
  });
  return posterior.verdicts();
}

}  // namespace collsim::detail
