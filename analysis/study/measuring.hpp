// Times one design in the study's measures.
#pragma once

#include <map>
#include <set>

#include "analysis/study/study.hpp"
#include "predict/interval/gain.hpp"

namespace collsim::detail {

struct DesignTimes {
  std::vector<StudyRow::Result> results;
  Notes notes;
  /// What could change them, and by name the measures that each could.
  std::vector<SiteVariable> variables;
  std::map<std::string, std::set<std::size_t>> concerns;
};

class DesignTimer {
 public:
  /// Finding the bottlenecks and the variables costs as much again as the times.
  enum class Detail { Times, Loads };

  DesignTimer(const Study& study, const Scenario& scenario, const std::vector<Override>& workload_changes,
              const Options& options, Detail detail)
      : study_(study),
        scenario_(scenario),
        workload_changes_(workload_changes),
        options_(options),
        detail_(detail) {}

  /// These time each measure once, and throw Error if the design cannot run.
  const StudyRow::Result& time(std::size_t measure);
  DesignTimes time_all() &&;

 private:
  const Simulator& simulator_on(int nodes, Collective collective);
  [[nodiscard]] StudyRow::Result typical_draw(StudyRow::Result first) const;
  StudyRow::Result time_collective(const Measure& measure);
  StudyRow::Result time_step(const Workload& workload);
  void add_step_variables(const Workload& workload, const StepResult& step);
  void add_variable(const SiteVariable& variable);

  const Study& study_;
  const Scenario& scenario_;
  const std::vector<Override>& workload_changes_;
  const Options& options_;
  Detail detail_;
  /// By nodes, and by whether they are for tokens, which have other notes than NCCL's collectives.
  std::map<std::pair<int, bool>, Simulator> simulators_;
  /// The one that is being timed.
  std::size_t measure_ = 0;
  std::map<std::size_t, StudyRow::Result> results_;
  DesignTimes times_;
};

/// Of one measure, from one design to another.
Gain gain_between(const StudyRow::Result& before, const StudyRow::Result& after);

/// The logarithm of the product of all speeds.
double standing_of(const std::vector<StudyRow::Result>& results);

/// The requirements on the measures that these results miss by more than the fraction `slack`.
std::vector<std::string> missed_requirements(const Study& study, const std::vector<StudyRow::Result>& results,
                                             double slack = 0);

/// In rising order.
std::vector<Bytes> sizes_of_measure(const Measure& measure, const Job& job);

}  // namespace collsim::detail
