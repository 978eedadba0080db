#include "analysis/compare/causes.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <limits>
#include "analysis/compare/likelihood.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// What a sign in the logs multiplies a fault's likelihood by, or divides it by.
constexpr double kSignWeight = 30;
/// Causes below this share of the likeliest are neither replayed nor listed.
constexpr double kLeastShare = 0.005;
constexpr std::size_t kMostCauses = 8;
/// The assumed chances of one kind of fault: in one device, host or switch, and in a whole site.
constexpr double kPartChance = 0.005;
constexpr double kSiteChance = 0.05;
/// However well a listed cause fits, this share is left for those that no one thought of.
constexpr double kLeastUnlistedShare = 0.02;
constexpr double kAnyLoss = std::numeric_limits<double>::infinity();

struct CandidateFault {
  const FaultFamily* family = nullptr;
  bool on_one_host = false;
  double prior = 0;
  bool is_shown = false;
  std::optional<FaultFit> fit;

  [[nodiscard]] double weight() const { return fit ? prior * fit->likelihood : 0; }
};

/// The more parts are in doubt, the likelier it is that one of them is bad.
double chance_of(const FaultFamily& family, const SlowRuns& slow_runs, const LossEvidence& evidence) {
  const double on_any_part = 1 - std::pow(1 - kPartChance, evidence.hosts_in_doubt * family.devices);
  const bool common = slow_runs.hosts.empty();
  switch (family.scope) {
    case FaultScope::Device: return on_any_part;
    case FaultScope::Host: return on_any_part + (common ? kSiteChance : 0);
    case FaultScope::Job:
      if (common) return kSiteChance;
      return evidence.losses.front().run->scenario->nodes == 1 ? kPartChance : 0;
    // Many hosts that only ran together may be those of one leaf.
    case FaultScope::Leaf: return evidence.hosts_in_doubt > 2 ? on_any_part : 0;
    case FaultScope::Fabric: return common ? kSiteChance : 0;
  }
  return 0;
}

/// The causes that only the logs suggest: the signs that name their own, and the worst run's variables.
void add_logged_causes(const SlowRuns& slow_runs, const ComparedRun& worst,
                       const std::vector<LoggedSign>& signs, std::vector<FaultFamily>& families) {
  const auto is_new = [&](std::string_view code) {
    return std::ranges::count(families, code, &FaultFamily::code) == 0;
  };
  const std::vector<std::string>& hosts = slow_runs.hosts.empty() ? worst.hosts : slow_runs.hosts;
  for (const LoggedSign& sign : signs) {
    if (sign.cause.empty() || !is_new(sign.code)) continue;
    if (!sign.host.empty() && std::ranges::count(hosts, sign.host) == 0) continue;
    families.push_back(
        sign.host.empty()
            ? unsimulated_fault(sign.code, FaultScope::Job, sign.cause, sign.confirm, kAnyLoss)
            : unsimulated_fault(sign.code, FaultScope::Host, sign.cause, sign.confirm, kUnmodelledLoss));
  }
  if (worst.own_variables.empty() || !is_new("variables")) return;
  families.push_back(
      unsimulated_fault("variables", FaultScope::Job,
                        "a variable that costs more than is modelled: " + in_words(worst.own_variables),
                        "run again with `env -u NAME` for each, and look in `/etc/nccl.conf`", kAnyLoss));
}

/// 0 if the worst run's own messages rule the fault out.
double weight_of_signs(const FaultFamily& family, const SlowRuns& slow_runs, const ComparedRun& worst,
                       const std::vector<LoggedSign>& signs) {
  if (family.doubts_release && worst.states_release) return 0;
  if (family.code == kSocketsCode && worst.network.sockets == false) return 0;
  if (worst.fell_back_to_sockets()) return family.code == kSocketsCode ? 1 : 0;
  const std::vector<std::string>& hosts = slow_runs.hosts.empty() ? worst.hosts : slow_runs.hosts;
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
void rank_candidates(std::vector<CandidateFault>& candidates, const std::vector<MeasuredLoss>& losses,
                     Engine engine, Predictor& predictor) {
  parallel_for(candidates.size(), predictor.options().threads, [&](std::size_t at) {
    CandidateFault& each = candidates[at];
    each.fit = fit_fault(*each.family, each.on_one_host, losses, engine, predictor);
  });
  std::ranges::sort(candidates, {},
                    [](const CandidateFault& each) { return std::pair(-each.weight(), each.family); });
  const double least = candidates.empty() ? 0 : kLeastShare * candidates.front().weight();
  std::size_t listed = 0;
  std::erase_if(candidates, [&](const CandidateFault& each) {
    const bool is_kept = each.fit && each.family->kept_within > 0;
    return !is_kept && (each.weight() <= least || ++listed > kMostCauses);
  });
}

/// That of a cause that is in no list, which is taken to be as common as one kind of fault of a host.
double weight_of_unlisted(const SlowRuns& slow_runs, const LossEvidence& evidence, Predictor& predictor) {
  const FaultFamily unlisted = unsimulated_fault("", FaultScope::Host, "", "", kAnyLoss);
  const auto fit = fit_fault(unlisted, false, evidence.losses, Engine::Fast, predictor);
  return fit ? chance_of(unlisted, slow_runs, evidence) * fit->likelihood : 0;
}

double error_in_slow_tests(const FaultFit& fit, const std::vector<MeasuredLoss>& losses) {
  double sum = 0;
  for (std::size_t at = 0; at < losses.size(); ++at) {
    if (losses[at].slow) sum += std::abs(std::expm1(fit.expected[at].loss - losses[at].loss));
  }
  return sum / static_cast<double>(std::ranges::count(losses, true, &MeasuredLoss::slow));
}

std::string cause_text(const FaultFit& fit, const std::vector<std::string>& hosts) {
  const std::string& text = fit.family->degrees[fit.degree].cause;
  if (hosts.empty()) return text;
  if (!fit.family->degrees[fit.degree].apply)
    return fmt::format("{} (in the runs of {})", text, in_words(hosts));
  if (fit.family->scope == FaultScope::Leaf) return text + ", above " + in_words(hosts);
  return text + " on " + (hosts.size() > 2 ? "one of " + in_words(hosts) : join(hosts, " or "));
}

}  // namespace

Diagnosis diagnose(const SlowRuns& slow_runs, const LossEvidence& evidence,
                   const std::vector<LoggedSign>& signs, Predictor& predictor) {
  const std::vector<MeasuredLoss>& losses = evidence.losses;
  std::vector<FaultFamily> families = fault_catalog(losses.front().test(), predictor);
  add_logged_causes(slow_runs, *losses.front().run, signs, families);
  std::vector<CandidateFault> candidates;
  for (FaultFamily& family : families) {
    const double by_signs = weight_of_signs(family, slow_runs, *losses.front().run, signs);
    // A fault that the logs show stays among the causes, though the model may have its loss all wrong.
    if (by_signs > 1 && family.degrees.front().apply) family.kept_within = kAnyLoss;
    const double prior = family.prior * chance_of(family, slow_runs, evidence) * by_signs;
    const bool on_one_host =
        family.scope == FaultScope::Device || (family.scope == FaultScope::Host && !slow_runs.hosts.empty());
    if (prior > 0) candidates.push_back({&family, on_one_host, prior, by_signs > 1});
  }
  rank_candidates(candidates, losses, Engine::Fast, predictor);
  rank_candidates(candidates, losses, confirming_engine(predictor.options()), predictor);

  double total = 0;
  for (const CandidateFault& each : candidates) total += each.weight();
  total =
      std::max(total + weight_of_unlisted(slow_runs, evidence, predictor), total / (1 - kLeastUnlistedShare));
  Diagnosis diagnosis;
  for (const CandidateFault& each : candidates) {
    if (diagnosis.causes.empty()) {
      diagnosis.in_fabric = each.family->scope == FaultScope::Leaf;
      diagnosis.in_launch = each.is_shown && !each.family->degrees.front().apply;
    }
    diagnosis.fits = diagnosis.fits || each.fit->is_simulated || each.is_shown;
    Cause& cause = diagnosis.causes.emplace_back(
        Cause{.code = std::string(each.family->code),
              .cause = cause_text(*each.fit, slow_runs.hosts),
              .likelihood = each.weight() / total,
              .error = error_in_slow_tests(*each.fit, losses),
              .confirm = each.family->confirm,
              .hosts = slow_runs.hosts,
              .subject = slow_runs.hosts.empty() ? "the slow runs that no host accounts for"
                                                 : in_words(slow_runs.hosts),
              .runs = slow_runs.runs});
    for (std::size_t other = 0; other < candidates.size(); ++other) {
      if (&candidates[other] != &each && look_alike(*each.fit, *candidates[other].fit))
        cause.look_alikes.push_back(other);
    }
  }
  return diagnosis;
}

}  // namespace collsim::detail
