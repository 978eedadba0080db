// An operation spends a part of its time sending, and only that part grows beside others. So a job's flow is
// timed at the highest rate that it can reach, once alone and once beside the others at their mean rates, and
// the difference is added to its simulated time.
#include "analysis/share/share.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/share/tenant.hpp"
#include "core/mapped.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "predict/batch.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace {

constexpr double kRoundingOfRates = 1e-4;
/// A smaller slowdown has no bottleneck.
constexpr double kNoticeableSlowdown = 1.002;
/// Between the times under two ways of sharing.
constexpr double kTellingDifference = 1.25;

Scenario with_hosts_of(Scenario scenario, const std::vector<SharingJob>& jobs, bool keep_others) {
  if (!scenario.fabric.graph) {
    scenario.hosts = hosts_to_share(scenario);
  } else {
    const HostIndex known(*scenario.fabric.graph);
    std::set<std::optional<int>> listed;
    scenario.hosts = keep_others ? job_hosts(scenario) : std::vector<std::string>();
    for (const std::string& host : scenario.hosts) listed.insert(known.find(host));
    for (const SharingJob& job : jobs) {
      for (const std::string& host : job.used_hosts()) {
        if (listed.insert(known.find(host)).second) scenario.hosts.push_back(host);
      }
    }
  }
  scenario.nodes = static_cast<int>(scenario.hosts.size());
  return scenario;
}

/// The share of its time in which a tenant sends.
double duty_of(const Tenant& tenant) {
  return tenant.share.row ? std::min(1.0, std::ranges::max(tenant.ends_alone) / tenant.share.time) : 1;
}

const Contest::Meeting& meeting_at(const Contest& contest, sim::LinkId link) {
  return *std::ranges::find(contest.meetings, link, &Contest::Meeting::link);
}

/// Times tenants beside each other.
class Neighbourhood {
 public:
  Neighbourhood(const NamedSystem& system, std::vector<const Tenant*> tenants)
      : system_(system), tenants_(std::move(tenants)) {}

  /// Runs that time some tenants, each at the highest rate that it can reach.
  struct Contests {
    /// Beside the others at their mean rates.
    Contest steady;
    /// In a lossless fabric, beside the others at their highest.
    std::optional<Contest> pressing = {};
    /// With congestion control, if a port's connections had one share between them.
    std::optional<Contest> by_port = {};
  };

  [[nodiscard]] Contests contests_for(const std::vector<std::size_t>& timed) const {
    std::vector<Contender> all = contenders();
    for (const std::size_t index : timed) all[index].timed = all[index].bursts = true;
    Contests contests{run_contest(system_.links(), all)};
    if (!system_.links().pause_buffer()) {
      for (std::size_t index = 0; index < all.size(); ++index)
        all[index].per_share = tenants_[index]->connections_per_port;
      if (std::ranges::count(all, all.front().per_share, &Contender::per_share) < std::ssize(all))
        contests.by_port = run_contest(system_.links(), all);
    } else if (!std::ranges::all_of(all, &Contender::bursts)) {
      for (Contender& contender : all) contender.bursts = true;
      contests.pressing = run_contest(system_.links(), all);
    }
    return contests;
  }

  [[nodiscard]] JobShare time(std::size_t index, const Contests& contests) const {
    const auto& [steady, pressing, by_port] = contests;
    const Tenant& tenant = *tenants_[index];
    std::vector<Contest::Outcome> outcomes = steady.outcomes[index];
    if (pressing) add_pauses(*pressing, index, outcomes);
    JobShare share = tenant.share;
    const auto [delay, worst] = delay_of(tenant, outcomes);
    if (delay > share.time * kRoundingOfRates) add_delay(delay, share);
    if (by_port) {
      const Duration other =
          share.by_port.emplace(tenant.share.time + delay_of(tenant, by_port->outcomes[index]).first);
      share.interval = {std::min(share.interval.lower, other), std::max(share.interval.upper, other)};
    }
    const Contest::Outcome& met = outcomes[worst];
    if (met.meets_at && share.time > tenant.share.time * kNoticeableSlowdown) {
      share.bottleneck = described(meeting_at(met.paused && pressing ? *pressing : steady, *met.meets_at));
      share.paused = met.paused && std::ranges::count(share.bottleneck->jobs, share.name) == 0;
    }
    if (share.lost_sharp && tenant.share.time - share.alone > delay) {
      share.bottleneck = SharedLink{.where = "SHARP's aggregation trees", .utilization = 1};
      share.paused = false;
    }
    return share;
  }

  [[nodiscard]] std::vector<SharedLink> shared_links() const {
    std::vector<SharedLink> links =
        mapped(run_contest(system_.links(), contenders()).meetings,
               [&](const Contest::Meeting& meeting) { return described(meeting); });
    std::ranges::stable_sort(links, {},
                             [](const SharedLink& link) { return -std::llround(link.utilization * 1e4); });
    // Both directions of a link have one name.
    std::set<std::pair<std::string, std::string>> named;
    std::erase_if(links,
                  [&](const SharedLink& link) { return !named.emplace(link.host, link.where).second; });
    return links;
  }

 private:
  [[nodiscard]] std::vector<Contender> contenders() const {
    return mapped(tenants_, [](const Tenant* tenant) {
      return Contender{.flows = &tenant->flows, .repeats = tenant->repeats, .bursts = !tenant->share.row};
    });
  }

  /// At its mean rate a job overfills no link of its own, but while it sends it may. Its pauses last as long.
  void add_pauses(const Contest& pressing, std::size_t index, std::vector<Contest::Outcome>& outcomes) const {
    for (std::size_t flow = 0; flow < outcomes.size(); ++flow) {
      const Contest::Outcome& paused = pressing.outcomes[index][flow];
      Contest::Outcome& outcome = outcomes[flow];
      outcome.paused = paused.paused && paused.meets_at && paused.end >= outcome.end;
      if (!outcome.paused) continue;
      double duty = 0;
      for (const std::size_t other : meeting_at(pressing, *paused.meets_at).contenders) {
        if (other != index) duty = std::max(duty, duty_of(*tenants_[other]));
      }
      outcome.end = paused.end / (duty + (1 - duty) * (paused.end / outcome.end));
      outcome.meets_at = paused.meets_at;
    }
  }

  /// What the others add to the tenant's time, and the flow that shows why.
  static std::pair<Duration, std::size_t> delay_of(const Tenant& tenant,
                                                   const std::vector<Contest::Outcome>& outcomes) {
    std::vector<Duration> delays;
    Duration sum;
    for (std::size_t flow = 0; flow < outcomes.size(); ++flow) {
      const Duration end = outcomes[flow].end;
      delays.push_back(tenant.share.row ? end - tenant.ends_alone[flow]
                                        : end + tenant.flows[flow].latency - tenant.share.alone);
      sum += std::max(delays.back(), Duration());
    }
    const auto worst = std::ranges::max_element(delays);
    // nccl-tests takes the mean of its communicators, and plain flows end with the last.
    return {tenant.share.row ? sum / static_cast<double>(delays.size()) : *worst, worst - delays.begin()};
  }

  /// How real switches divide a link is as uncertain as the time of many senders to one.
  void add_delay(Duration delay, JobShare& share) const {
    const std::string network =
        fabric_kind_names().at(static_cast<std::size_t>(system_.scenario().fabric.kind));
    const std::array errors = {
        make_error_term(system_.options().parameters, ErrorSource::Fanout, network, 1)};
    const Interval added = interval_around(delay, errors);
    share.time += delay;
    share.interval = {share.interval.lower + added.lower, share.interval.upper + added.upper};
  }

  [[nodiscard]] SharedLink described(const Contest::Meeting& meeting) const {
    SharedLink link = system_.describe(meeting.link);
    link.utilization = std::min(1.0, meeting.utilization);
    link.jobs = mapped(meeting.contenders, [&](int index) { return tenants_[index]->share.name; });
    return link;
  }

  const NamedSystem& system_;
  std::vector<const Tenant*> tenants_;
};

void warn_of_shared_gpus(const NamedSystem& system, const std::vector<SharingJob>& jobs, Notes& notes) {
  std::map<std::pair<int, int>, const SharingJob*> users;
  for (const SharingJob& job : jobs) {
    for (const Communicator& gpus : system.placed(job).communicators) {
      for (const GpuRef gpu : gpus) {
        const SharingJob* first = users.try_emplace({gpu.node, gpu.gpu}, &job).first->second;
        if (first == &job) continue;
        return notes.warn(
            "gpus-shared",
            fmt::format("{} and {} both run on gpu{} of {}; they share its links here, but not its "
                        "multiprocessors or memory",
                        quote(first->name), quote(job.name), gpu.gpu,
                        quote(system.scenario().hosts[gpu.node])));
      }
    }
  }
}

void note_sharing(const NamedSystem& system, const ShareResult& result, Notes& notes) {
  if (result.jobs.size() < 2) return;
  if (system.scenario().fabric.congestion_control) {
    notes.assume("fair-sharing",
                 "congestion control gives each connection a fair share and keeps queues short; set "
                 "fabric.congestion_control to false if pauses alone hold senders back");
  }
  std::vector<std::string> by_port;
  for (const JobShare& job : result.jobs) {
    if (job.by_port && std::abs(std::log(*job.by_port / job.time)) > std::log(kTellingDifference))
      by_port.push_back(fmt::format("{:.2f} for {}", *job.by_port / job.alone, quote(job.name)));
  }
  if (!by_port.empty()) {
    notes.warn("unequal-connections",
               "a job with more connections gets more of a link here; if your switches share by port, as "
               "InfiniBand's do until congestion control acts, the slowdown is " +
                   in_words(by_port));
  }
  if (system.links().fabric().hashes() && system.links().fabric().link_count() > 0) {
    notes.warn("ecmp-draw",
               "where jobs meet under ECMP depends on the hashes, which the interval does not cover; try "
               "other values of fabric.seed");
  }
  const auto waits_in_queues = [&](const JobShare& job) {
    const auto is_latency = [](const ErrorTerm& term) {
      return source_of_path(term.path) == static_cast<std::size_t>(ErrorSource::NetworkLatency) &&
             term.share >= kTellingShare;
    };
    const auto is_full_on_its_way = [&](const SharedLink& link) {
      return link.is_full() && std::ranges::count(link.jobs, job.name) > 0;
    };
    // A link that slows it is full while the others send, even if their mean rates leave room.
    return job.row && std::ranges::any_of(job.row->errors, is_latency) &&
           (job.bottleneck || std::ranges::any_of(result.links, is_full_on_its_way));
  };
  if (std::ranges::any_of(result.jobs, waits_in_queues)) {
    notes.warn(
        "queues-not-modelled",
        "small messages also wait in the queue before a full link, which is left out, so they can lose more");
  }
}

}  // namespace

class SharedCluster::Tenants {
 public:
  Tenants(const Scenario& scenario, std::vector<SharingJob> sharing, const Options& options)
      : system(with_hosts_of(scenario, sharing, true), options),
        jobs(std::move(sharing)),
        all(jobs.size()),
        threads(options.threads) {
    const std::vector<std::vector<Plan>> plans = system.plan_in_turn(jobs);
    TaskProgress progress(options.progress, jobs.size());
    parallel_for(jobs.size(), threads, [&](std::size_t job) {
      all[job] = system.tenant(jobs[job], plans[job], job);
      progress.finish_one();
    });
  }

  NamedSystem system;
  std::vector<SharingJob> jobs;
  std::vector<Tenant> all;
  int threads;
};

SharedCluster::SharedCluster(const Scenario& scenario, std::vector<SharingJob> jobs, const Options& options)
    : tenants_(std::make_unique<Tenants>(scenario, std::move(jobs), options)) {}

SharedCluster::~SharedCluster() = default;

ShareResult SharedCluster::run() const {
  const std::vector<Tenant>& all = tenants_->all;
  const Neighbourhood neighbourhood(tenants_->system, pointers_to(all));
  ShareResult result{.jobs = mapped(all, &Tenant::share)};
  if (all.size() > 1) {
    // Plain flows have but one rate, so the same runs time them all.
    std::vector<std::vector<std::size_t>> batches(1);
    for (std::size_t job = 0; job < all.size(); ++job)
      (all[job].share.row ? batches.emplace_back() : batches.front()).push_back(job);
    std::erase(batches, std::vector<std::size_t>());
    parallel_for(batches.size(), tenants_->threads, [&](std::size_t batch) {
      const Neighbourhood::Contests contests = neighbourhood.contests_for(batches[batch]);
      for (const std::size_t job : batches[batch]) result.jobs[job] = neighbourhood.time(job, contests);
    });
    result.links = neighbourhood.shared_links();
  }
  // Plain flows have only the system's notes, which every job has too.
  std::vector<const Tenant*> noted = pointers_to(all);
  if (std::ranges::any_of(all, [](const Tenant& tenant) { return tenant.share.row.has_value(); }))
    std::erase_if(noted, [](const Tenant* tenant) { return !tenant->share.row; });
  result.notes =
      merge_notes(mapped(noted, [](const Tenant* tenant) { return &tenant->notes; }),
                  [&](const std::vector<std::size_t>& holders) {
                    return in_words(mapped(holders, [&](std::size_t i) { return noted[i]->share.name; }));
                  });
  warn_of_shared_gpus(tenants_->system, tenants_->jobs, result.notes);
  note_sharing(tenants_->system, result, result.notes);
  return result;
}

JobShare SharedCluster::time_beside(const SharingJob& job) const {
  std::vector<SharingJob> jobs = tenants_->jobs;
  jobs.push_back(job);
  const Tenant added =
      tenants_->system.tenant(job, tenants_->system.plan_in_turn(jobs).back(), jobs.size() - 1);
  std::vector<const Tenant*> all = pointers_to(tenants_->all);
  all.push_back(&added);
  const Neighbourhood neighbourhood(tenants_->system, all);
  return neighbourhood.time(all.size() - 1, neighbourhood.contests_for({all.size() - 1}));
}

ShareResult share(const Scenario& scenario, std::vector<SharingJob> jobs, const Options& options) {
  // Faults by node number and NVLink domains go by a host's place among all.
  const bool places_count =
      scenario.node.domain_nodes > 1 ||
      std::ranges::any_of(scenario.faults, [](const Fault& fault) { return fault.node.has_value(); }) ||
      (scenario.fabric.graph && scenario.fabric.graph->placement_only);
  const Scenario used = with_hosts_of(scenario, jobs, places_count);
  return SharedCluster(used, std::move(jobs), options).run();
}

}  // namespace collsim::detail
