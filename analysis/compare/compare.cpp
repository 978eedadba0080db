#include "analysis/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/compare/blind_spots.hpp"
#include "analysis/compare/causes.hpp"
#include "analysis/compare/findings.hpp"
#include "analysis/compare/runs.hpp"
#include "analysis/compare/spreading.hpp"
#include "core/error.hpp"
#include "input/scenario/job_reader.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {
namespace {

/// Each costs some dozen simulations.
constexpr std::ptrdiff_t kMostSuspectsDiagnosed = 24;

std::vector<std::string> hosts_of_runs(const std::vector<MeasuredRun>& runs) {
  std::set<std::string> hosts;
  for (const MeasuredRun& run : runs) std::ranges::copy(run.hosts(), std::inserter(hosts, hosts.end()));
  return {hosts.begin(), hosts.end()};
}

/// It comes after the runs were held against their peers, which may fail one that is in doubt by itself.
void settle_doubts(std::vector<ComparedRun>& runs) {
  for (ComparedRun& run : runs) {
    if (run.verdict != Verdict::Healthy || run.doubt.empty()) continue;
    run.verdict = Verdict::Inconclusive;
    run.reason += ", but " + run.doubt;
  }
}

Verdict overall_verdict(const std::vector<ComparedRun>& runs) {
  const auto any = [&](Verdict verdict) {
    return std::ranges::count(runs, verdict, &ComparedRun::verdict) > 0;
  };
  if (any(Verdict::Degraded)) return Verdict::Degraded;
  return runs.empty() || any(Verdict::Inconclusive) ? Verdict::Inconclusive : Verdict::Healthy;
}

bool ran_with_peers(const SlowRuns& slow_runs, const Comparison& result) {
  return std::ranges::any_of(result.runs,
                             [&](const ComparedRun& run) { return run.hosts != slow_runs.hosts; });
}

void explain_slow_runs(const SlowRuns& slow_runs, const Suspects& suspects, const LoggedSigns& logged,
                       const CabledHosts& cabled, const CompareRequest& request, Predictor& predictor,
                       Comparison& result) {
  Diagnosis diagnosis;
  const bool diagnosed =
      slow_runs.hosts.empty() || &slow_runs - suspects.sets.data() < kMostSuspectsDiagnosed;
  if (diagnosed) {
    diagnosis = diagnose(slow_runs, evidence_for(slow_runs, suspects, result, request.peer_tolerance),
                         logged.signs, predictor);
  } else {
    result.notes.warn("too-many-suspects", fmt::format("causes are weighed for the first {} suspects only",
                                                       kMostSuspectsDiagnosed));
  }
  for (Cause& cause : diagnosis.causes) {
    for (std::size_t& position : cause.look_alikes) position += result.causes.size();
  }
  result.causes.insert(result.causes.end(), diagnosis.causes.begin(), diagnosis.causes.end());
  if (slow_runs.hosts.empty()) {
    describe_common_runs(slow_runs, suspects, result);
  } else if (slow_runs.of_leaves || diagnosis.in_fabric) {
    describe_leaf(slow_runs, cabled, result);
  } else if (!diagnosis.in_launch || ran_with_peers(slow_runs, result)) {
    describe_suspect(slow_runs, result);
    result.suspect_hosts.insert(result.suspect_hosts.end(), slow_runs.hosts.begin(), slow_runs.hosts.end());
  }
  if (!diagnosed || diagnosis.fits) return;
  if (suspects.sets.size() > 1) {
    result.notes.warn("no-fault-fits", fmt::format("no single modelled fault fits {} and the runs like it",
                                                   result.runs[slow_runs.runs[0]].file));
  } else {
    result.notes.conclude(
        "no-fault-fits",
        "No single modelled fault fits. Check that the system describes this machine, and that nothing else "
        "ran on it.");
  }
}

void name_other_hosts(const LoggedSigns& logged, const Suspects& suspects,
                      const std::vector<FailedHost>& failed, Comparison& result) {
  for (const auto& [host, reason] : logged.lacking) {
    pull_host(host, reason, result);
    result.suspect_hosts.push_back(host);
  }
  for (const SlowRuns& slow_runs : suspects.corrupting)
    result.suspect_hosts.insert(result.suspect_hosts.end(), slow_runs.hosts.begin(), slow_runs.hosts.end());
  const std::set<std::string> each_once(result.suspect_hosts.begin(), result.suspect_hosts.end());
  result.suspect_hosts.assign(each_once.begin(), each_once.end());
  for (const FailedHost& each : failed) result.failed_hosts.push_back(each.host);
}

void note_worst_run(bool with_load, Predictor& predictor, Comparison& result) {
  const auto worst = std::ranges::min_element(result.runs, {}, [](const ComparedRun& run) {
    return std::tuple(run.rows.empty(), !run.ratio, run.ratio);
  });
  result.worst_run = worst - result.runs.begin();
  if (!with_load || worst == result.runs.end() || !worst->scenario) return;
  const Operation largest{worst->scenario->job.collective,
                          std::ranges::max(worst->rows, {}, &ComparedRow::size).size};
  result.load.emplace(predictor.simulator(*worst->scenario), largest);
}

}  // namespace

Comparison compare(const Scenario& system, const JobLogs& logs, const CompareRequest& request,
                   const Options& options) {
  refuse_tokens(system.job.collective,
                "nccl-tests has no log of it; `accuracy` and `calibrate` take your own times");
  const Design design(system, hosts_of_runs(logs.runs));
  const CabledHosts& cabled = design.cabled;
  Comparison result{.tolerance = request.tolerance,
                    .pass_marks = request.pass_marks,
                    .observed = observe(logs.info),
                    .notes = design.system.notes};
  if (logs.runs.empty() && !result.observed.has_info_lines) throw Error("there is no run to compare");
  for (const double tolerance : {request.tolerance, request.peer_tolerance}) {
    if (!(tolerance >= 0 && tolerance < 1)) throw Error("a tolerance must be from 0 to below 1");
  }
  forget_default_release(result.notes);
  result.notes.merge(logs.notes);
  Predictor predictor(options);
  const Notes of_runs = judge_runs(design, logs.runs, predictor, result);
  note_failures(design.system, logs, result);
  const Suspects suspects = find_suspects(result, cabled, request.peer_tolerance);
  LoggedSigns logged = read_signs(design.system, result, logs.troubles, predictor);
  add_design_signs(design, result, logged);
  add_run_signs(design, logs, result, predictor, logged);
  check_sharp(design.system, logs, predictor, result, logged);
  settle_doubts(result.runs);
  const std::vector<FailedHost> failed = find_failed_hosts(logs, result.runs);
  const bool short_of_design = logged.short_of_design || !logged.lacking.empty();
  result.verdict = short_of_design ? Verdict::Degraded : overall_verdict(result.runs);

  describe_runs(short_of_design, result);
  result.notes.merge(logged.notes);
  result.notes.merge(of_runs);
  describe_paths(cabled, suspects, result);
  for (const SlowRuns& slow_runs : suspects.sets) {
    if (request.with_causes)
      explain_slow_runs(slow_runs, suspects, logged, cabled, request, predictor, result);
  }
  weigh_spreading(design.system.fabric, cabled, suspects, result);
  describe_failures(failed, suspects, result);
  describe_release_defects(result, predictor);
  name_other_hosts(logged, suspects, failed, result);
  result.undetected = blind_spots(design.system, result, request.peer_tolerance, predictor);
  std::ranges::copy(design.unseen, std::back_inserter(result.undetected));
  note_worst_run(request.with_load, predictor, result);
  return result;
}

}  // namespace collsim::detail
