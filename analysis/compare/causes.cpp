#include "analysis/compare/causes.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/compare/likelihood.hpp"
#include "core/in_words.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// What a sign in the logs multiplies a fault's likelihood by, or divides it by.
constexpr double kSignWeight = 30;
/// A fault that the logs show stays among the causes, though the model may have its harm all wrong.
constexpr double kShownLooseness = 1;
/// Causes below this share of the likeliest are neither replayed nor listed.
constexpr double kLeastShare = 0.005;
constexpr std::size_t kMostCauses = 8;
/// The assumed chances of one kind of fault: in one device, host or switch, and in a whole site.
constexpr double kPartChance = 0.005;
constexpr double kSiteChance = 0.05;

struct CandidateFault {
  const FaultFamily* family = nullptr;
  bool on_one_host = false;
  double prior = 0;
  std::optional<FaultFit> fit;

  [[nodiscard]] double weight() const { return fit ? prior * fit->likelihood : 0; }
};

/// The more parts are in doubt, the likelier it is that one of them is bad.
double chance_of(const FaultFamily& family, const Incident& incident, const IncidentEvidence& evidence) {
  const double on_any_part = 1 - std::pow(1 - kPartChance, evidence.hosts_in_doubt * family.devices);
  const bool common = incident.hosts.empty();
  switch (family.scope) {
    case FaultScope::Device: return on_any_part;
    case FaultScope::Host: return on_any_part + (common ? kSiteChance : 0);
    case FaultScope::Job:
      if (common) return kSiteChance;
      return evidence.symptoms.front().run->scenario->nodes == 1 ? kPartChance : 0;
    // Many hosts that only ran together may be those of one leaf.
    case FaultScope::Leaf: return evidence.hosts_in_doubt > 2 ? on_any_part : 0;
    case FaultScope::Fabric: return common ? kSiteChance : 0;
  }
  return 0;
}

/// 0 if the worst run's own messages rule the fault out.
double weight_of_signs(const FaultFamily& family, const Incident& incident, const ComparedRun& worst,
                       const std::vector<LoggedSign>& signs) {
  if (family.doubts_release && worst.states_release) return 0;
  if (family.code == kSocketsCode && worst.network.sockets == false) return 0;
  if (worst.fell_back_to_sockets()) return family.code == kSocketsCode ? 1 : 0;
  const std::vector<std::string>& hosts = incident.hosts.empty() ? worst.hosts : incident.hosts;
  std::size_t cleared = 0;
  for (const LoggedSign& sign : signs) {
    if (sign.code != family.code || (!sign.host.empty() && std::ranges::count(hosts, sign.host) == 0))
      continue;
    if (sign.present) return kSignWeight;
    ++cleared;
  }
  if (family.code == kGdrOffCode && worst.network.gdr) return *worst.network.gdr ? 0 : kSignWeight;
  return cleared > 0 && cleared == hosts.size() ? 1 / kSignWeight : 1;
}

/// Fits them, and keeps the likely ones in order.
void rank_candidates(std::vector<CandidateFault>& candidates, const std::vector<Symptom>& symptoms,
                     Engine engine, Predictor& predictor) {
  parallel_for(candidates.size(), predictor.options().threads, [&](std::size_t at) {
    CandidateFault& each = candidates[at];
    each.fit = fit_fault(*each.family, each.on_one_host, symptoms, engine, predictor);
  });
  std::ranges::stable_sort(candidates, std::greater<>(), &CandidateFault::weight);
  const double least = candidates.empty() ? 0 : kLeastShare * candidates.front().weight();
  std::erase_if(candidates, [&](const CandidateFault& each) { return each.weight() <= least; });
  candidates.resize(std::min(candidates.size(), kMostCauses));
}

double error_in_slow_tests(const FaultFit& fit, const std::vector<Symptom>& symptoms) {
  double sum = 0;
  for (std::size_t at = 0; at < symptoms.size(); ++at) {
    if (symptoms[at].slow) sum += std::abs(std::expm1(fit.expected[at].loss - symptoms[at].loss));
  }
  return sum / static_cast<double>(std::ranges::count(symptoms, true, &Symptom::slow));
}

std::string cause_text(const FaultFit& fit, const std::vector<std::string>& hosts) {
  const std::string& text = fit.family->degrees[fit.degree].cause;
  if (hosts.empty()) return text;
  if (fit.family->scope == FaultScope::Leaf) return text + ", above " + in_words(hosts);
  return text + " on " + (hosts.size() > 2 ? "one of " + in_words(hosts) : join(hosts, " or "));
}

}  // namespace

Diagnosis diagnose(const Incident& incident, const IncidentEvidence& evidence,
                   const std::vector<LoggedSign>& signs, Predictor& predictor) {
  const std::vector<Symptom>& symptoms = evidence.symptoms;
  std::vector<FaultFamily> families = fault_catalog(symptoms.front().test(), predictor);
  std::vector<CandidateFault> candidates;
  for (FaultFamily& family : families) {
    const double by_signs = weight_of_signs(family, incident, *symptoms.front().run, signs);
    if (by_signs > 1) family.looseness = kShownLooseness;
    const double prior = family.prior * chance_of(family, incident, evidence) * by_signs;
    const bool on_one_host =
        family.scope == FaultScope::Device || (family.scope == FaultScope::Host && !incident.hosts.empty());
    if (prior > 0) candidates.push_back({&family, on_one_host, prior});
  }
  rank_candidates(candidates, symptoms, Engine::Fast, predictor);
  rank_candidates(candidates, symptoms, confirming_engine(predictor.options()), predictor);

  double total = 0;
  for (const CandidateFault& each : candidates) total += each.weight();
  Diagnosis diagnosis{.in_fabric =
                          !candidates.empty() && candidates.front().family->scope == FaultScope::Leaf};
  for (const CandidateFault& each : candidates) {
    Cause& cause = diagnosis.causes.emplace_back(
        Cause{.code = std::string(each.family->code),
              .cause = cause_text(*each.fit, incident.hosts),
              .likelihood = each.weight() / total,
              .error = error_in_slow_tests(*each.fit, symptoms),
              .confirm = each.family->confirm,
              .hosts = incident.hosts,
              .subject = incident.hosts.empty() ? "the slow runs that no host accounts for"
                                                : in_words(incident.hosts)});
    for (std::size_t other = 0; other < candidates.size(); ++other) {
      if (&candidates[other] != &each && look_alike(*each.fit, *candidates[other].fit))
        cause.look_alikes.push_back(other);
    }
  }
  return diagnosis;
}

}  // namespace collsim::detail
