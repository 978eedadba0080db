#include "analysis/compare/evidence.hpp"

#include <set>

#include "core/statistics.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostSlowSymptoms = 4;
constexpr std::size_t kMostSoundSymptoms = 3;
/// What sound hosts differ by, however often they run.
constexpr double kHostScatter = 0.015;

using HostSet = std::set<std::string_view>;

bool has_any_host(const ComparedRun& run, const HostSet& hosts) {
  return std::ranges::any_of(run.hosts, [&](const std::string& host) { return hosts.contains(host); });
}

class SymptomFinder {
 public:
  SymptomFinder(const Incident& incident, const Suspicion& suspicion, const std::vector<ComparedRun>& runs)
      : incident_(incident), runs_(runs), own_(incident.runs.begin(), incident.runs.end()) {
    for (const auto* list : {&suspicion.crossing, &suspicion.stray, &suspicion.sporadic})
      foreign_.insert(list->begin(), list->end());
    for (const Incident& other : suspicion.incidents) {
      if (&other != &incident) other_suspects_.insert(other.hosts.begin(), other.hosts.end());
    }
    concerned_.insert(incident.hosts.begin(), incident.hosts.end());
    candidates_ = concerned_;
    if (!incident.hosts.empty()) return;
    std::map<std::string_view, std::size_t> slow_runs;
    for (const std::size_t index : incident.runs) {
      for (const std::string& host : runs[index].hosts) ++slow_runs[host];
    }
    for (const auto& [host, count] : slow_runs) {
      concerned_.insert(host);
      if (count == incident.runs.size()) candidates_.insert(host);
    }
  }

  [[nodiscard]] std::size_t hosts_in_doubt() const {
    // The logs may name no hosts, or give all one name.
    const ComparedRun& first = runs_[incident_.runs.front()];
    const bool unnamed = incident_.hosts.empty() && std::ssize(first.hosts) < first.scenario->nodes;
    return unnamed ? first.scenario->nodes : candidates_.size();
  }

  [[nodiscard]] std::optional<Symptom> symptom_in(const PeerSet& peers, double least_lag) const {
    std::vector<const ComparedRun*> mine;
    std::vector<double> others;
    bool slow = false;
    for (const std::size_t index : peers.runs) {
      const ComparedRun& run = runs_[index];
      const bool own = own_.contains(index);
      if (!own && (foreign_.contains(index) || has_any_host(run, other_suspects_) || run.allows_for_flaw))
        continue;
      slow = slow || own;
      if (own || has_any_host(run, concerned_) || concerned_.empty()) {
        mine.push_back(&run);
      } else if (!incident_.hosts.empty()) {
        others.push_back(std::log(*run.ratio));
      }
    }
    if (mine.empty()) return std::nullopt;
    std::ranges::stable_sort(mine, {}, &ComparedRun::ratio);
    const ComparedRun& middle = *mine[(mine.size() - 1) / 2];
    const double speed = std::log(*middle.ratio * *mine[mine.size() / 2]->ratio) / 2;
    const auto inverse = [](std::size_t count) { return count == 0 ? 0 : 1 / static_cast<double>(count); };
    Symptom symptom{.run = &middle,
                    .row = &middle.telling_row(),
                    .loss = (others.empty() ? 0 : median_of(others)) - speed,
                    .noise = std::hypot(
                        peers.noise * std::sqrt(inverse(mine.size()) + inverse(others.size())), kHostScatter),
                    .against_peers = !others.empty(),
                    .slow = slow,
                    .visible_loss = -std::log(middle.least_ratio),
                    .covers_suspects = covers_candidates(mine)};
    if (symptom.against_peers) symptom.visible_loss = std::max(2 * least_lag, 4 * symptom.noise);
    if (incident_.hosts.size() == 1 && std::ssize(middle.hosts) == middle.scenario->nodes)
      symptom.node =
          static_cast<int>(std::ranges::find(middle.hosts, incident_.hosts[0]) - middle.hosts.begin());
    return symptom;
  }

 private:
  [[nodiscard]] bool covers_candidates(const std::vector<const ComparedRun*>& runs) const {
    HostSet left = candidates_;
    for (const ComparedRun* run : runs) {
      for (const std::string& host : run->hosts) left.erase(host);
    }
    return left.empty() && !concerned_.empty();
  }

  const Incident& incident_;
  const std::vector<ComparedRun>& runs_;
  std::set<std::size_t> own_;
  /// Slow for another reason.
  std::set<std::size_t> foreign_;
  HostSet other_suspects_;
  /// The hosts of the slow runs, and those of them that are in all.
  HostSet concerned_;
  HostSet candidates_;
};

std::optional<Symptom> latency_symptom(Symptom of_run) {
  const ComparedRow* smallest = nullptr;
  for (const ComparedRow& row : of_run.run->rows) {
    if (row.judged || row.size == Bytes(0) || row.size > kMiB) continue;
    if (smallest == nullptr || row.measured < smallest->measured) smallest = &row;
  }
  if (smallest == nullptr) return std::nullopt;
  of_run.row = smallest;
  of_run.loss = std::log(smallest->measured / smallest->predicted.time);
  of_run.against_peers = of_run.slow = false;
  of_run.of_latency = true;
  return of_run;
}

}  // namespace

IncidentEvidence evidence_for(const Incident& incident, const Suspicion& suspicion,
                              const Comparison& comparison, double peer_tolerance) {
  const SymptomFinder finder(incident, suspicion, comparison.runs);
  std::vector<Symptom> slow;
  std::vector<Symptom> sound;
  for (const PeerSet& peers : comparison.peer_sets) {
    if (const auto symptom = finder.symptom_in(peers, -std::log1p(-peer_tolerance)))
      (symptom->slow ? slow : sound).push_back(*symptom);
  }
  // A large test costs much more to simulate, and has more model error.
  const auto weight = [](const Symptom& symptom) {
    return symptom.loss / std::log2(2 + symptom.run->scenario->nodes);
  };
  std::ranges::stable_sort(slow, std::greater<>(), weight);
  std::ranges::stable_sort(sound, {}, [](const Symptom& symptom) { return symptom.run->scenario->nodes; });
  slow.resize(std::min(slow.size(), kMostSlowSymptoms));
  sound.resize(std::min(sound.size(), kMostSoundSymptoms));
  IncidentEvidence evidence{slow, finder.hosts_in_doubt()};
  evidence.symptoms.insert(evidence.symptoms.end(), sound.begin(), sound.end());
  if (const auto latency = latency_symptom(slow.at(0))) evidence.symptoms.push_back(*latency);
  return evidence;
}

}  // namespace collsim::detail
