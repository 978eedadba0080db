#include "analysis/compare/peers.hpp"

#include <map>
#include <numeric>
#include <set>

#include "core/statistics.hpp"

namespace collsim::detail {
namespace {

/// How often a sound campaign may have a host that stands out by chance.
constexpr double kFalseAlarms = 0.01;
/// The scatter that is supposed before any run is seen, and for how many runs that belief counts.
constexpr double kSupposedNoise = 0.03;
constexpr double kSupposedRuns = 2;
constexpr double kEdgeDeviations = 2.5;
/// The fast trials lack their slow tail, so their deviation is too small by about this factor.
constexpr double kTailAllowance = 1.1;

using TrialsByHost = std::map<std::string_view, std::vector<const Trial*>>;

/// Each sound host has a fast trial, so the upper quartile of the hosts' best ones is among the fast.
double among_the_fast(const std::vector<Trial>& trials) {
  std::map<std::string_view, double> best_of_host;
  std::vector<double> best;
  for (const Trial& trial : trials) {
    if (trial.hosts.empty()) best.push_back(trial.speed);
    for (const std::string& host : trial.hosts) {
      double& known = best_of_host.try_emplace(host, trial.speed).first->second;
      known = std::max(known, trial.speed);
    }
  }
  for (const auto& [host, speed] : best_of_host) best.push_back(speed);
  return quantile_of(best, 0.75);
}

/// The standard deviation of the fast trials, drawn towards kSupposedNoise where they are few.
double noise_of(const std::vector<double>& speeds) {
  const auto count = static_cast<double>(speeds.size());
  const double mean = std::accumulate(speeds.begin(), speeds.end(), 0.0) / count;
  double squares = 0;
  for (const double speed : speeds) squares += std::pow(kTailAllowance * (speed - mean), 2);
  return std::sqrt((kSupposedRuns * kSupposedNoise * kSupposedNoise + squares) / (kSupposedRuns + count - 1));
}

/// The level of the trials around `speed` and above.
PeerLevel level_from(double speed, const std::vector<Trial>& trials, double least_lag) {
  constexpr int kMostRounds = 20;
  PeerLevel level{.speed = speed, .noise = kSupposedNoise, .members = 0, .least_lag = least_lag};
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<double> fast;
    for (const Trial& trial : trials) {
      if (level.is_fast(trial)) fast.push_back(trial.speed);
    }
    if (fast.size() == level.members) break;
    level.members = fast.size();
    level.speed = median_of(fast);
    level.noise = noise_of(fast);
  }
  return level;
}

/// The host's median lag, or 0 if too many of its trials are fast.
double steady_lag(const std::vector<const Trial*>& trials, const PeerLevel& level) {
  std::vector<double> lags;
  lags.reserve(trials.size());
  for (const Trial* trial : trials) lags.push_back(level.speed - trial->speed);
  const double lag = median_of(lags);
  const double least = std::min(lag / 2, level.edge());
  const auto lagging = std::ranges::count_if(lags, [&](double each) { return each >= least; });
  return 3 * lagging > 2 * std::ssize(lags) ? lag : 0;
}

std::optional<Laggard> worst_host(const TrialsByHost& open, const PeerLevel& level, std::size_t hosts) {
  const std::vector<const Trial*>* worst = nullptr;
  double heaviest = 0;
  std::set<const Trial*> all;
  for (const auto& [host, trials] : open) all.insert(trials.begin(), trials.end());
  const auto count_fast = [&](const auto& trials) {
    return std::ranges::count_if(trials, [&](const Trial* trial) { return level.is_fast(*trial); });
  };
  const auto all_fast = count_fast(all);
  for (const auto& [host, trials] : open) {
    const double lag = steady_lag(trials, level);
    // Where most trials are slow without it too, one that is plainly fast clears a host.
    const auto own_fast = count_fast(trials);
    if (own_fast > 0 && lag > 2 * level.edge() &&
        2 * (all_fast - own_fast) < std::ssize(all) - std::ssize(trials))
      continue;
    const double weight = lag * std::sqrt(trials.size());
    if (weight <= heaviest || !level.stands_out(lag, trials.size(), hosts)) continue;
    heaviest = weight;
    worst = &trials;
  }
  if (worst == nullptr) return std::nullopt;
  Laggard laggard{.trials = *worst, .lag = steady_lag(*worst, level)};
  for (const std::string& host : worst->front()->hosts) {
    if (open.at(host) == *worst) laggard.hosts.push_back(host);
  }
  return laggard;
}

/// A sound host beside a bad one may have been blamed before it. The trials that they share go to that one.
void drop_needless_laggards(std::vector<Laggard>& laggards, const PeerLevel& level, std::size_t hosts) {
  std::map<std::string, std::size_t> laggard_of_host;
  for (std::size_t at = 0; at < laggards.size(); ++at) {
    for (const std::string& host : laggards[at].hosts) laggard_of_host[host] = at;
  }
  for (Laggard& laggard : laggards) {
    std::vector<std::pair<Laggard*, const Trial*>> shared;
    std::vector<const Trial*> own;
    for (const Trial* trial : laggard.trials) {
      const auto other = std::ranges::find_if(trial->hosts, [&](const std::string& host) {
        return laggard_of_host.contains(host) && &laggards[laggard_of_host.at(host)] != &laggard;
      });
      if (other == trial->hosts.end()) {
        own.push_back(trial);
      } else {
        shared.emplace_back(&laggards[laggard_of_host.at(*other)], trial);
      }
    }
    if (!own.empty() && level.stands_out(steady_lag(own, level), own.size(), hosts)) continue;
    for (const auto& [heir, trial] : shared) heir->trials.push_back(trial);
    for (const std::string& host : laggard.hosts) laggard_of_host.erase(host);
    laggard.hosts.clear();
  }
  std::erase_if(laggards, [](const Laggard& laggard) { return laggard.hosts.empty(); });
}

}  // namespace

bool PeerLevel::stands_out(double lag, std::size_t count, std::size_t looked_at) const {
  if (lag <= least_lag) return false;
  const double error = noise * std::sqrt(1 / static_cast<double>(count) + 1 / static_cast<double>(members));
  return error == 0 || normal_tail(lag / error) * static_cast<double>(looked_at) < kFalseAlarms;
}

double PeerLevel::edge() const { return std::max(least_lag, kEdgeDeviations * noise); }

PeerLevel peer_level(const std::vector<Trial>& trials, double least_lag, double passing_speed) {
  const PeerLevel level = level_from(among_the_fast(trials), trials, least_lag);
  if (level.speed >= passing_speed) return level;
  // Most hosts may be bad. A few that are far ahead, and as predicted, then show what sound ones do.
  std::vector<double> ahead;
  for (const Trial& trial : trials) {
    if (trial.speed >= std::max(passing_speed, level.speed + 2 * level.edge())) ahead.push_back(trial.speed);
  }
  return ahead.empty() ? level : level_from(median_of(ahead), trials, least_lag);
}

std::vector<Laggard> lagging_hosts(const std::vector<const Trial*>& trials, const PeerLevel& level) {
  TrialsByHost open;
  for (const Trial* trial : trials) {
    for (const std::string& host : trial->hosts) open[host].push_back(trial);
  }
  const std::size_t hosts = open.size();
  std::vector<Laggard> laggards;
  while (auto laggard = worst_host(open, level, hosts)) {
    for (const Trial* trial : laggard->trials) {
      for (const std::string& host : trial->hosts) {
        std::erase(open.at(host), trial);
        if (open.at(host).empty()) open.erase(host);
      }
    }
    laggards.push_back(*std::move(laggard));
  }
  drop_needless_laggards(laggards, level, hosts);
  return laggards;
}

}  // namespace collsim::detail
