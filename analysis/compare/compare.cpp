#include "analysis/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/compare/blind_spots.hpp"
#include "analysis/compare/causes.hpp"
#include "analysis/compare/findings.hpp"
#include "analysis/compare/runs.hpp"
#include "core/error.hpp"
#include "input/scenario/job_reader.hpp"

namespace collsim::detail {
namespace {

/// Each costs some dozen simulations.
constexpr std::ptrdiff_t kMostIncidentsDiagnosed = 24;

std::vector<std::string> hosts_of_runs(const std::vector<MeasuredRun>& runs) {
  std::set<std::string> hosts;
  for (const MeasuredRun& run : runs) std::ranges::copy(run.hosts(), std::inserter(hosts, hosts.end()));
  return {hosts.begin(), hosts.end()};
}

Verdict overall_verdict(const std::vector<ComparedRun>& runs) {
  const auto any = [&](Verdict verdict) {
    return std::ranges::count(runs, verdict, &ComparedRun::verdict) > 0;
  };
  if (any(Verdict::Degraded)) return Verdict::Degraded;
  return runs.empty() || any(Verdict::Inconclusive) ? Verdict::Inconclusive : Verdict::Healthy;
}

void explain_incident(const Incident& incident, const Suspicion& suspicion, const LoggedSigns& logged,
                      const CabledHosts& cabled, const CompareRequest& request, Predictor& predictor,
                      Comparison& result) {
  Diagnosis diagnosis;
  const bool diagnosed =
      incident.hosts.empty() || &incident - suspicion.incidents.data() < kMostIncidentsDiagnosed;
  if (diagnosed) {
    diagnosis = diagnose(incident, evidence_for(incident, suspicion, result, request.peer_tolerance),
                         logged.signs, predictor);
  } else {
    result.notes.warn("too-many-suspects", fmt::format("causes are weighed for the first {} suspects only",
                                                       kMostIncidentsDiagnosed));
  }
  for (Cause& cause : diagnosis.causes) {
    for (std::size_t& position : cause.look_alikes) position += result.causes.size();
  }
  result.causes.insert(result.causes.end(), diagnosis.causes.begin(), diagnosis.causes.end());
  if (incident.hosts.empty()) {
    describe_common_incident(incident, suspicion, result);
  } else if (diagnosis.in_fabric) {
    describe_leaf(incident, cabled, result);
  } else {
    describe_suspect(incident, result);
    result.suspect_hosts.insert(result.suspect_hosts.end(), incident.hosts.begin(), incident.hosts.end());
  }
  if (!diagnosed || !diagnosis.causes.empty()) return;
  if (suspicion.incidents.size() > 1) {
    result.notes.warn("no-fault-fits", fmt::format("no single modelled fault fits {} and the runs like it",
                                                   result.runs[incident.runs[0]].file));
  } else {
    result.notes.conclude(
        "no-fault-fits",
        "No single modelled fault fits. Check that the system describes this machine, and that nothing else "
        "ran on it.");
  }
}

void name_other_hosts(const LoggedSigns& logged, const Suspicion& suspicion,
                      const std::vector<FailedHost>& failed, Comparison& result) {
  for (const auto& [host, reason] : logged.lacking) {
    pull_host(host, reason, result);
    result.suspect_hosts.push_back(host);
  }
  for (const Incident& incident : suspicion.corrupting)
    result.suspect_hosts.insert(result.suspect_hosts.end(), incident.hosts.begin(), incident.hosts.end());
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
  Comparison result{.tolerance = request.tolerance,
                    .pass_marks = request.pass_marks,
                    .observed = observe(logs.info),
                    .notes = system.notes};
  if (logs.runs.empty() && !result.observed.has_info_lines) throw Error("there is no run to compare");
  for (const double tolerance : {request.tolerance, request.peer_tolerance}) {
    if (!(tolerance >= 0 && tolerance < 1)) throw Error("a tolerance must be from 0 to below 1");
  }
  forget_default_release(result.notes);
  result.notes.merge(logs.notes);
  Predictor predictor(options);
  const std::vector<std::string> hosts = hosts_of_runs(logs.runs);
  const CabledHosts cabled(system, hosts);
  judge_runs(system, logs.runs, cabled, predictor, result);
  note_failures(system, logs, result);
  const Suspicion suspicion = find_suspects(result, cabled, request.peer_tolerance);
  LoggedSigns logged = read_signs(system, result.observed, logs.troubles);
  add_cable_signs(cabled, hosts, request.pass_marks, logged);
  const std::vector<FailedHost> failed = find_failed_hosts(logs, result.runs);
  result.verdict =
      logged.lacking.empty() && !logged.lost_sharp ? overall_verdict(result.runs) : Verdict::Degraded;

  describe_runs(result);
  describe_paths(cabled, suspicion, result);
  for (const Incident& incident : suspicion.incidents)
    explain_incident(incident, suspicion, logged, cabled, request, predictor, result);
  describe_failures(failed, suspicion, result);
  result.notes.merge(logged.notes);
  describe_release_defects(result, predictor);
  name_other_hosts(logged, suspicion, failed, result);
  result.undetected = blind_spots(system, result, request.peer_tolerance, predictor);
  note_worst_run(request.with_load, predictor, result);
  return result;
}

}  // namespace collsim::detail
