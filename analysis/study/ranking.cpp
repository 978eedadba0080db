#include "analysis/study/ranking.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <tuple>

#include "analysis/study/designs.hpp"
#include "analysis/study/hardware.hpp"
#include "analysis/study/measuring.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// The engines differ by as much. A step is the cluster's whole work, so less of it is worth paying for.
constexpr double kSmallCallGain = 0.03;
constexpr double kSmallStepGain = 0.01;
constexpr double kClearGain = 1.05;

void check_requirements(const Study& study, double slack, StudyRow& row) {
  std::vector<std::string> missed = missed_requirements(study, row.results, slack);
  if (study.max_cost && row.cost > *study.max_cost)
    missed.push_back(fmt::format("the cost is above the allowed {:.12g}", *study.max_cost));
  row.reason = join(missed, "; ");
  row.status = missed.empty() ? StudyRow::Status::Ok : StudyRow::Status::Unmet;
}

class StudyRanker {
 public:
  StudyRanker(const Study& study, std::vector<StudyRow>& rows)
      : study_(study), rows_(rows), tolerance_(tie_tolerance(study)), depths_(rows.size(), kUnknown) {
    // A design can do what any part of it can, even where no variable that was tried makes NCCL do it.
    for (const StudyRow& row : rows) {
      std::vector<double>& speeds = speeds_.emplace_back(study.measures.size());
      for (std::size_t at = 0; at < row.results.size(); ++at) {
        speeds[at] = row.results[at].speed();
        for (const std::size_t part : row.includes) {
          if (!rows[part].results.empty()) speeds[at] = std::max(speeds[at], rows[part].results[at].speed());
        }
      }
    }
  }

  std::vector<std::size_t> rank() {
    std::vector<std::size_t> order(rows_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return std::tuple(league(i), -speed(i), i); });
    for (auto first = order.begin(); first != order.end();) {
      const auto end = close_tier(first, order.end());
      const std::span tier(first, end);
      std::map<std::size_t, Precedence> keys;
      for (const std::size_t i : tier) keys.emplace(i, precedence(i, tier));
      std::ranges::stable_sort(tier, {}, [&](std::size_t i) { return keys.at(i); });
      while (first != end) {
        const auto last =
            std::find_if(first, end, [&](std::size_t i) { return depths_[i] != depths_[*first]; });
        for (const std::size_t i : std::span(first, last)) {
          const bool is_ranked = rows_[i].status == StudyRow::Status::Ok;
          rows_[i].rank = is_ranked ? static_cast<int>(first - order.begin()) + 1 : 0;
          rows_[i].tied = is_ranked && last - first > 1;
        }
        first = last;
      }
    }
    return order;
  }

 private:
  using Place = std::vector<std::size_t>::iterator;
  using Precedence = std::tuple<int, double, bool, double, double>;
  static constexpr int kUnknown = -1;

  [[nodiscard]] double speed(std::size_t i) const { return speeds_[i][study_.objective]; }
  /// Rows in different leagues never tie.
  [[nodiscard]] std::pair<StudyRow::Status, double> league(std::size_t i) const {
    return {rows_[i].status, study_.cheapest_first ? rows_[i].cost : 0};
  }

  /// It costs no more, is as good in every measure, and clearly better in one that does not lead.
  [[nodiscard]] bool outclasses(std::size_t better, std::size_t worse) const {
    bool gains = false;
    for (std::size_t at = 0; at < study_.measures.size(); ++at) {
      const bool leads = at == study_.objective;
      if (speeds_[better][at] < speeds_[worse][at] * (1 - (leads ? tolerance_ : kSmallCallGain)))
        return false;
      gains = gains || (!leads && speeds_[better][at] > speeds_[worse][at] * kClearGain);
    }
    return gains && rows_[better].cost <= rows_[worse].cost;
  }

  /// A tier is measured from its fastest row, so that a long chain of small steps is not one tie. A row just
  /// behind it joins it if it outclasses a member.
  Place close_tier(Place first, Place last) const {
    const auto league_end =
        std::find_if(first, last, [&](std::size_t i) { return league(i) != league(*first); });
    const auto behind = [&](Place from, Place leader) {
      return std::find_if(from, league_end,
                          [&](std::size_t i) { return speed(i) < speed(*leader) * (1 - tolerance_); });
    };
    auto end = behind(first, first);
    for (auto member = first; member != end && study_.measures.size() > 1; ++member)
      end = std::stable_partition(end, behind(end, member),
                                  [&](std::size_t i) { return outclasses(i, *member); });
    return end;
  }

  /// The length of the longest chain of the tier's rows that outclass this one.
  int depth(std::size_t i, std::span<const std::size_t> tier) {
    if (depths_[i] != kUnknown) return depths_[i];
    depths_[i] = 0;
    if (study_.measures.size() == 1) return 0;
    int deepest = 0;
    for (const std::size_t other : tier) {
      if (outclasses(other, i)) deepest = std::max(deepest, depth(other, tier) + 1);
    }
    return depths_[i] = deepest;
  }

  /// The leading measure hardly tells the rows of a tier apart, so all count alike. Among equals, less will
  /// do.
  Precedence precedence(std::size_t i, std::span<const std::size_t> tier) {
    const StudyRow& row = rows_[i];
    return {depth(i, tier), row.cost, !row.examined, -std::round(standing_of(row.results) / kEqualSpeeds),
            row.scenario ? DesignHardware(*row.scenario).amount() : 0};
  }

  const Study& study_;
  std::vector<StudyRow>& rows_;
  double tolerance_;
  /// Per row and measure.
  std::vector<std::vector<double>> speeds_;
  std::vector<int> depths_;
};

}  // namespace

double tie_tolerance(const Study& study) {
  return study.tolerance.value_or(study.measures[study.objective].is_step ? kSmallStepGain : kSmallCallGain);
}

std::vector<std::size_t> rank_study_rows(const Study& study, std::vector<StudyRow>& rows,
                                         double benefit_of_doubt) {
  for (StudyRow& row : rows) {
    if (row.status != StudyRow::Status::Failed)
      check_requirements(study, row.examined ? 0 : benefit_of_doubt, row);
  }
  return StudyRanker(study, rows).rank();
}

}  // namespace collsim::detail
