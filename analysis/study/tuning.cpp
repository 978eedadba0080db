#include "analysis/study/tuning.hpp"

#include <algorithm>
#include <set>

#include "analysis/study/designs.hpp"
#include "analysis/study/measuring.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// The least gains that are worth a variable. A step's is of the whole cluster's work.
constexpr double kLeastCallGain = 0.02;
constexpr double kLeastStepGain = 0.005;

class DesignTuner {
 public:
  DesignTuner(const Study& study, const StudyRow& row, const Scenario& scenario, Options options)
      : study_(study), row_(row), scenario_(scenario), options_(std::move(options)) {
    for (const auto& [name, value] : scenario.job.env) fixed_.insert(subject_of_variable(name));
    // An axis may also leave a variable unset.
    for (const SetAxis& axis : study.set_axes) {
      for (const Override& change : axis.values.front().changes) {
        const std::string key = change.pointer.substr(change.pointer.rfind('/') + 1);
        fixed_.insert(subject_of_variable(to_upper(key)));
      }
    }
  }

  struct Trial {
    Variables variables;
    DesignTimes times;
  };

  /// Throws Error if the design cannot run so.
  [[nodiscard]] Trial time(const Variables& variables) const {
    const Scenario scenario = with_variables(scenario_, variables);
    return {variables,
            DesignTimer(study_, scenario, row_.workload_changes, options_, DesignTimer::Detail::Loads)
                .time_all()};
  }

  [[nodiscard]] Trial improve(const Trial& untuned, const TuningSearch& search) const {
    if (const StudyRow* mirror = search.mirror) {
      Trial alike =
          mirror->tuning.empty() ? untuned : best_of({mirror->tuning}, untuned, false).value_or(untuned);
      if (are_equally_fast(alike.times.results, mirror->results)) return alike;
    }
    Trial best = add_variables(untuned, search.reach);
    std::vector<Variables> hints;
    for (const Variables& hint : search.hints) {
      const bool is_free = std::ranges::none_of(hint, [&](const auto& each) { return is_fixed(each.first); });
      if (is_free && !hint.empty() && hint != best.variables && std::ranges::count(hints, hint) == 0)
        hints.push_back(hint);
    }
    const std::optional<Trial> hinted = best_of(hints, best, false);
    return hinted ? add_variables(*hinted, search.reach) : best;
  }

  /// Whether it gains in a measure, and neither loses in the leading one nor misses a further requirement.
  [[nodiscard]] bool improves(const Trial& before, const Trial& after, bool must_hold) const {
    const auto missed = [&](const Trial& trial) {
      return missed_requirements(study_, trial.times.results).size();
    };
    bool any_gains = false;
    for (std::size_t at = 0; at < study_.measures.size(); ++at) {
      const Gain gain = gain_between(before.times.results[at], after.times.results[at]);
      if (at == study_.objective && gain.expected < -least_gain(at) / 4 && missed(after) == missed(before))
        return false;
      any_gains = any_gains || gains(at, gain, must_hold);
    }
    return any_gains && missed(after) <= missed(before);
  }

 private:
  /// Adds the variable that gains most, for as long as one does.
  [[nodiscard]] Trial add_variables(Trial best, TuningSearch::Reach reach) const {
    for (;;) {
      const std::vector<SiteVariable> open = open_variables(best, reach);
      const auto singles =
          mapped(open, [&](const SiteVariable& each) { return adding(best.variables, {each}); });
      std::optional<Trial> better = best_of(singles, best, true);
      if (!better && reach == TuningSearch::Reach::All)
        better = best_of(pairs_of(open, best.variables), best, true);
      if (!better) return best;
      best = std::move(*better);
    }
  }

  [[nodiscard]] double least_gain(std::size_t measure) const {
    return study_.measures[measure].is_step ? kLeastStepGain : kLeastCallGain;
  }

  [[nodiscard]] bool gains(std::size_t measure, const Gain& gain, bool must_hold) const {
    return gain.expected > least_gain(measure) && (gain.holds() || !must_hold);
  }

  static Variables adding(Variables variables, const std::vector<SiteVariable>& more) {
    for (const SiteVariable& each : more) variables[each.name] = each.value;
    return variables;
  }

  /// Of each variable, only the value that asks most.
  static std::vector<Variables> pairs_of(const std::vector<SiteVariable>& open, const Variables& beside) {
    std::map<std::string, SiteVariable> by_subject;
    for (const SiteVariable& each : open) {
      SiteVariable& chosen = by_subject.try_emplace(subject_of_variable(each.name), each).first->second;
      if (each.likely || !chosen.likely) chosen = each;
    }
    std::vector<Variables> pairs;
    for (auto one = by_subject.begin(); one != by_subject.end(); ++one) {
      for (auto other = std::next(one); other != by_subject.end(); ++other)
        pairs.push_back(adding(beside, {one->second, other->second}));
    }
    return pairs;
  }

  [[nodiscard]] bool is_fixed(const std::string& name) const {
    return fixed_.contains(subject_of_variable(name));
  }

  [[nodiscard]] std::vector<SiteVariable> open_variables(const Trial& trial,
                                                         TuningSearch::Reach reach) const {
    std::vector<SiteVariable> open = trial.times.variables;
    std::erase_if(open, [&](const SiteVariable& each) {
      const auto decides_it = [&](const auto& set) {
        return subject_of_variable(set.first) == subject_of_variable(each.name);
      };
      return reach < (each.likely ? TuningSearch::Reach::Likely : TuningSearch::Reach::All) ||
             is_fixed(each.name) || std::ranges::any_of(trial.variables, decides_it);
    });
    return open;
  }

  /// Empty unless it gains in a measure that asked for one of its variables. Most do not, so those are timed
  /// first.
  [[nodiscard]] std::optional<Trial> attempt(const Variables& candidate, const Trial& now,
                                             DesignTimer::Detail detail, bool must_hold) const {
    std::set<std::size_t> concerned;
    for (const auto& [name, value] : candidate) {
      const auto asking = now.times.concerns.find(name);
      if (asking == now.times.concerns.end())
        concerned.insert(study_.objective);
      else
        concerned.insert(asking->second.begin(), asking->second.end());
    }
    const Scenario scenario = with_variables(scenario_, candidate);
    DesignTimer timer(study_, scenario, row_.workload_changes, options_, detail);
    const auto helps = [&](std::size_t at) {
      return gains(at, gain_between(now.times.results[at], timer.time(at)), must_hold);
    };
    try {
      if (std::ranges::any_of(concerned, helps)) return Trial{candidate, std::move(timer).time_all()};
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::Interrupted) throw;
    }
    return std::nullopt;
  }

  /// The earlier candidate wins a near tie.
  [[nodiscard]] std::optional<Trial> best_of(const std::vector<Variables>& candidates, const Trial& now,
                                             bool must_hold) const {
    using enum DesignTimer::Detail;
    const DesignTimer::Detail detail = candidates.size() == 1 ? Loads : Times;
    std::optional<Trial> best;
    for (const Variables& candidate : candidates) {
      std::optional<Trial> trial = attempt(candidate, now, detail, must_hold);
      if (trial && improves(now, *trial, must_hold) && (!best || improves(*best, *trial, false)))
        best = std::move(trial);
    }
    return best && detail == Times ? time(best->variables) : best;
  }

  const Study& study_;
  const StudyRow& row_;
  const Scenario& scenario_;
  Options options_;
  /// The subjects of the variables that the user has decided on.
  std::set<std::string> fixed_;
};

}  // namespace

void tune_study_row(const Study& study, const Options& options, const TuningSearch& search, StudyRow& row) {
  if (!row.scenario) return;
  const DesignTuner timer(study, row, *row.scenario, options);
  try {
    DesignTuner::Trial untuned = timer.time({});
    DesignTuner::Trial best = untuned;
    if (study.tune) {
      Options quick = options;
      quick.engine = Engine::Fast;
      const DesignTuner searcher(study, row, *row.scenario, quick);
      const bool is_quick = options.engine == Engine::Fast;
      best = searcher.improve(is_quick ? untuned : searcher.time({}), search);
      if (!is_quick && !best.variables.empty()) best = timer.time(best.variables);
      if (best.variables.empty() || !timer.improves(untuned, best, false)) best = untuned;
    }
    row.untuned = std::move(untuned.times.results);
    row.tuning = std::move(best.variables);
    row.results = std::move(best.times.results);
    row.notes = std::move(best.times.notes);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::Interrupted) throw;
    row.status = StudyRow::Status::Failed;
    row.reason = error.what();
    row.results.clear();
    row.untuned.clear();
  }
}

}  // namespace collsim::detail
