// The logarithm of measured over predicted is taken to follow Student's t, whose scale is the combined spread
// of the row's terms. The spreads are the most likely ones; the interval's ends are then read off the errors
// themselves, so they hold whatever the true distribution.
#include "calib/interval/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "core/mapped.hpp"
#include "predict/interval/gain.hpp"

namespace collsim::detail {
namespace {

constexpr double kDegreesOfFreedom = 4;
constexpr int kSpreadIterations = 200;
/// Each prior counts as much as this many bands of curves.
constexpr double kPriorWeight = 1;
constexpr double kPriorUnmeasured = 2;
constexpr double kPriorShared = 0.8;
constexpr int kSharedSteps = 20;

struct UnseenRow {
  struct Term {
    std::size_t source = 0;
    double share = 0;
    /// That measured the path, and that the fit saw.
    int sites = 0;
  };
  std::size_t observation = 0;
  std::size_t point = 0;
  std::string_view site;
  int group = 0;
  /// The logarithm of measured over predicted.
  double error = 0;
  double weight = 0;
  std::vector<Term> terms;

  [[nodiscard]] double spread(const ErrorModel& model) const {
    double variance = 0;
    for (const Term& term : terms)
      variance += std::pow(term.share * model.spread(term.source, term.sites), 2);
    return std::sqrt(variance);
  }
};

using SitesByPath = std::map<std::string, std::set<std::string>>;

SitesByPath measuring_sites(const std::vector<Observation>& observations, const Predictions& predictions) {
  SitesByPath sites;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    if (!observations[i].is_machines_curve()) continue;
    for (const Prediction& prediction : predictions[i]) {
      for (const ErrorTerm& term : prediction.errors) {
        if (term.share >= kTellingShare) sites[term.path].insert(observations[i].site);
      }
    }
  }
  return sites;
}

/// Weighted as in the fit.
std::vector<UnseenRow> unseen_rows(const std::vector<Observation>& observations,
                                   const UnseenPredictions& unseen) {
  SitesByPath sites = measuring_sites(observations, unseen.predictions);
  std::map<std::string, int> curves;
  for (const Observation& each : observations) curves[each.site] += each.is_machines_curve() ? 1 : 0;
  std::vector<UnseenRow> rows;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    const Observation& curve = observations[i];
    if (!curve.is_machines_curve()) continue;
    const int group = unseen.groups.at(curve.site);
    for (std::size_t k = 0; k < curve.points.size(); ++k) {
      const Prediction& prediction = unseen.predictions[i][k];
      UnseenRow row{i,
                    k,
                    curve.site,
                    group,
                    std::log(curve.points[k].measured / prediction.time),
                    curve.points[k].weight / std::sqrt(curves.at(curve.site))};
      for (const ErrorTerm& term : prediction.errors) {
        const auto seen = std::ranges::count_if(
            sites[term.path], [&](const std::string& site) { return unseen.groups.at(site) != group; });
        row.terms.push_back({source_of_path(term.path), term.share, static_cast<int>(seen)});
      }
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

/// How much too small one variance is, from the rows in proportion to its part in theirs.
class VarianceVote {
 public:
  void add(double weight, double excess) {
    weight_ += weight;
    excess_ += weight * excess;
  }
  [[nodiscard]] double next(double now, double prior) const {
    return (now * excess_ + prior * kPriorWeight) / (weight_ + kPriorWeight);
  }

 private:
  double weight_ = 0;
  double excess_ = 0;
};

/// One step of the fixed-point iteration for the likelihood's maximum.
void improve_spreads(const std::vector<UnseenRow>& rows, ErrorModel& model) {
  ByErrorSource<VarianceVote> sources{};
  VarianceVote unmeasured;
  for (const UnseenRow& row : rows) {
    const double spread = row.spread(model);
    const double squared = std::pow(row.error / spread, 2);
    const double excess = squared * (kDegreesOfFreedom + 1) / (kDegreesOfFreedom + squared);
    for (const UnseenRow::Term& term : row.terms) {
      const double part =
          row.weight * std::pow(term.share * model.spread(term.source, term.sites) / spread, 2);
      sources[term.source].add(part, excess);
      unmeasured.add(part * model.unmeasured / (model.unmeasured + 1 + term.sites), excess);
    }
  }
  for (std::size_t source = 0; source < sources.size(); ++source) {
    const double prior = kErrorSources.at(source).prior_spread;
    model.spreads[source] =
        std::sqrt(sources[source].next(std::pow(model.spreads[source], 2), prior * prior));
  }
  model.unmeasured = unmeasured.next(model.unmeasured, kPriorUnmeasured);
}

/// In spreads, the error that the share kTailShare of a new site's rows should pass in the direction `sign`.
double interval_end(const std::vector<UnseenRow>& rows, const ErrorModel& model, double sign) {
  std::set<std::string_view> sites;
  for (const UnseenRow& row : rows) sites.insert(row.site);
  // n sites cut the range of errors into n + 1 parts, and the next site is as likely to fall into each.
  const double count = std::max(1.0, static_cast<double>(sites.size()));
  return error_passed_by((kTailShare * (count + 1) - 0.5) / count, mapped(rows, [&](const UnseenRow& row) {
                           return WeightedError{sign * row.error / row.spread(model), row.weight};
                         }));
}

ErrorModel estimate_spreads(const std::vector<UnseenRow>& rows) {
  ErrorModel model{.unmeasured = kPriorUnmeasured};
  std::ranges::transform(kErrorSources, model.spreads.begin(), &ErrorSourceTraits::prior_spread);
  for (int iteration = 0; iteration < kSpreadIterations; ++iteration) improve_spreads(rows, model);
  model.below = interval_end(rows, model, -1);
  model.above = interval_end(rows, model, 1);
  return model;
}

/// Two curves of one site and collective, at one size.
struct VariantPair {
  std::vector<ErrorTerm> first;
  std::vector<ErrorTerm> second;
  /// The logarithm of the predicted gain of the one that was measured faster.
  double gain = 0;
  double weight = 0;
};

std::vector<VariantPair> variant_pairs(const std::vector<Observation>& observations,
                                       const Predictions& predictions, const std::vector<UnseenRow>& rows,
                                       const ErrorModel& model, bool alike) {
  const auto prediction = [&](const UnseenRow* row) -> auto& {
    return predictions[row->observation][row->point];
  };
  const auto terms = [&](const UnseenRow* row) {
    std::vector<ErrorTerm> errors = prediction(row).errors;
    for (std::size_t t = 0; t < errors.size(); ++t)
      errors[t].spread = model.spread(row->terms[t].source, row->terms[t].sites);
    return errors;
  };
  std::map<std::tuple<std::string, Collective, Bytes>, std::vector<const UnseenRow*>> peers;
  for (const UnseenRow& row : rows) {
    const Observation& curve = observations[row.observation];
    peers[{curve.site, curve.collective, curve.points[row.point].size}].push_back(&row);
  }
  std::vector<VariantPair> pairs;
  for (const auto& [key, each] : peers) {
    for (std::size_t a = 0; a < each.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        const Prediction& first = prediction(each[a]);
        const Prediction& second = prediction(each[b]);
        if ((first.regime == second.regime) != alike) continue;
        const double gain = std::log(first.time / second.time);
        const double measured_gain = gain + each[a]->error - each[b]->error;
        pairs.push_back({terms(each[a]), terms(each[b]), measured_gain < 0 ? -gain : gain,
                         (each[a]->weight + each[b]->weight) / static_cast<double>(each.size())});
      }
    }
  }
  return pairs;
}

/// The chance that an error stays below so many spreads: Student's t with four degrees of freedom.
double chance_below(double spreads) {
  const double sine = spreads / std::sqrt(kDegreesOfFreedom + spreads * spreads);
  return 0.5 + sine * (3 - sine * sine) / 4;
}

/// The share that best foretells which of each pair was measured faster. That is all that it decides.
double estimate_shared(const std::vector<VariantPair>& pairs) {
  std::vector<std::pair<double, double>> tries;
  for (int step = 1; step < kSharedSteps; ++step) {
    const double shared = static_cast<double>(step) / kSharedSteps;
    double cost = -kPriorWeight * std::lerp(std::log(1 - shared), std::log(shared), kPriorShared);
    for (const VariantPair& pair : pairs)
      cost -= pair.weight *
              std::log(chance_below(pair.gain / spread_of_difference(pair.first, pair.second, shared)));
    tries.emplace_back(cost, shared);
  }
  return std::ranges::min(tries).second;
}

}  // namespace

double error_passed_by(double share, std::vector<WeightedError> errors) {
  double allowed = 0;
  for (const WeightedError& each : errors) allowed += each.weight * share;
  std::ranges::sort(errors, std::greater<>(), &WeightedError::error);
  for (const auto& [error, weight] : errors) {
    allowed -= weight;
    if (allowed < 0) return std::max(error, 0.0);
  }
  return 0;
}

ErrorModel estimate_error_model(const std::vector<Observation>& observations,
                                const UnseenPredictions& unseen) {
  const std::vector<UnseenRow> rows = unseen_rows(observations, unseen);
  ErrorModel model = estimate_spreads(rows);
  model.shared_if_alike = estimate_shared(variant_pairs(observations, unseen.predictions, rows, model, true));
  model.shared_otherwise =
      estimate_shared(variant_pairs(observations, unseen.predictions, rows, model, false));
  for (const auto& [path, sites] : measuring_sites(observations, unseen.predictions))
    model.sites[path] = static_cast<int>(sites.size());
  return model;
}

void set_unseen_intervals(const std::vector<Observation>& observations, UnseenPredictions& unseen) {
  const std::vector<UnseenRow> rows = unseen_rows(observations, unseen);
  std::map<int, ErrorModel> models;
  for (const UnseenRow& row : rows) {
    if (!models.contains(row.group)) {
      std::vector<UnseenRow> others = rows;
      std::erase_if(others, [&](const UnseenRow& other) { return other.group == row.group; });
      models[row.group] = estimate_spreads(others);
    }
    const ErrorModel& model = models.at(row.group);
    Prediction& prediction = unseen.predictions[row.observation][row.point];
    prediction.interval = model.interval(prediction.time, row.spread(model));
  }
}

}  // namespace collsim::detail
