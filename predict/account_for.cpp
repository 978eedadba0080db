#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "models/host/launches.hpp"
#include "predict/busy_links.hpp"
#include "predict/experts/expert_run.hpp"
#include "predict/iteration.hpp"
#include "predict/limiting_link.hpp"
#include "predict/planned_system.hpp"
#include "predict/run_cost.hpp"
#include "transport/flow_names.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kLinksWithUsers = 8;
constexpr std::size_t kNamedUsers = 8;
/// A link that is this busy, relative to the busiest thread block, holds the run back as much.
constexpr double kAsBusyAsBlocks = 0.93;

class Accountant {
 public:
  Accountant(const PlannedSystem& system, const Launch& launch, Duration time)
      : system_(system),
        launch_(launch),
        time_(time),
        schedules_(system.plans, launch.shapes),
        iteration_(system),
        carried_(system.cluster_links.count()) {}

  Accounting run() {
    require_memory(schedules_, Engine::Fast);
    const Flows first = schedules_.flows(system_.cluster_links, 0, {.label = true});
    for (const auto& [round, weight] : schedules_.samples(Engine::Auto)) {
      if (round == 0) add_round(first, round, weight);
      if (round > 0)
        add_round(schedules_.flows(system_.cluster_links, round, {.label = true}), round, weight);
    }
    Accounting accounting;
    const std::vector<sim::LinkId> links =
        list_busy_links(system_.cluster_links, carried_, time_, accounting);
    name_users(first, links, accounting);
    const Operation operation = launch_.operations.front();
    const int ranks = system_.plans.front().size();
    const int channels = launch_.shapes.front().channels;
    accounting.block_utilization = ranks == 1 ? 1 : block_time_ / time_;
    accounting.latency_share = std::min(
        1.0, iteration_.reported(bare_latency_, 0, {operation.collective, Bytes(1)}, channels) / time_);
    accounting.launch_bound = launch_time(system_.options.parameters, system_.job(0), operation.collective,
                                          ranks, channels) > time_ * 0.9;
    accounting.bottleneck = bottleneck(accounting);
    return accounting;
  }

 private:
  void add_round(const Flows& flows, int round, double weight) {
    std::vector<ChannelWork> per_communicator = schedules_.works(system_, launch_, round);
    const sim::GraphWork works = flows.works(per_communicator);
    const std::vector<double> carried = flows.carried(works);
    for (sim::LinkId link = 0; link < carried.size(); ++link)
      carried_[flows.cluster_ids[link]] += carried[link] * weight;
    Duration busiest;
    // Per group, its slowest flow's time and that of the groups before it.
    std::vector<Duration> chained(works.size());
    for (std::size_t g = 0; g < works.size(); ++g) {
      const sim::FlowGroup& group = flows.graph.groups()[g];
      const Duration before = group.follows == sim::kNone ? Duration() : chained[group.follows];
      for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
        const sim::Pace& pace = flows.graph.pace(flow);
        // Between two steps a block is not free either: it waits at barriers and for its fence.
        const auto pauses = static_cast<double>(std::max<std::int64_t>(works[g].steps() - 1, 0));
        const Duration busy = before + std::max(works[g].bytes() / pace.cap,
                                                works[g].bytes() / pace.turn_rate + pace.interval * pauses);
        chained[g] = std::max(chained[g], busy);
        if (busy <= busiest) continue;
        busiest = busy;
        busiest_flow_ = flows.labels[flow];
      }
    }
    block_time_ += busiest * weight;

    for (ChannelWork& work : per_communicator) {
      work.channel.body_size = work.channel.tail_size = Bytes(1);
      work.last_channel = work.channel;
    }
    FlowTimer timer(flows, Engine::Fast);
    const auto [method, timings] = iteration_.in_kernel(timer, Engine::Fast, launch_, per_communicator, {});
    bare_latency_ += timings.front().time * weight;
  }

  void name_users(const Flows& flows, const std::vector<sim::LinkId>& links, Accounting& accounting) const {
    const auto named_end =
        links.begin() + static_cast<std::ptrdiff_t>(std::min(links.size(), kLinksWithUsers));
    std::vector<std::set<std::string>> users(kLinksWithUsers);
    for (sim::FlowId flow = 0; flow < flows.graph.flow_count(); ++flow) {
      for (const sim::LinkUse& use : flows.graph.links(flow)) {
        const auto found = std::find(links.begin(), named_end, flows.cluster_ids[use.link]);
        if (found == named_end) continue;
        users[found - links.begin()].insert(connection_name(
            system_.cluster_links, system_.plans[flows.labels[flow].communicator], flows, flow));
      }
    }
    for (std::size_t i = 0; i < std::min(links.size(), kLinksWithUsers); ++i) {
      LinkLoad& load = accounting.links[i];
      load.user_count = static_cast<int>(users[i].size());
      std::copy_n(users[i].begin(), std::min(kNamedUsers, users[i].size()), std::back_inserter(load.users));
    }
  }

  [[nodiscard]] Bottleneck bottleneck(const Accounting& accounting) const {
    const double on_link = accounting.links.empty() ? 0 : accounting.links.front().utilization;
    if (accounting.latency_share >= std::max(on_link, accounting.block_utilization)) {
      return {ResourceKind::Latency,
              accounting.launch_bound ? "the host's kernel launches" : "kernel start and hop latency"};
    }
    if (on_link > 0 && on_link >= kAsBusyAsBlocks * accounting.block_utilization) {
      const LinkInfo& link = limiting_link(accounting.links, system_.cluster_links);
      return {link.kind, link.where, link.node, link.device};
    }
    const GpuRef gpu = system_.plans[busiest_flow_.communicator].ranks[busiest_flow_.from];
    const std::string device = fmt::format("gpu{}", gpu.gpu);
    if (busiest_flow_.wire) return {ResourceKind::Cpu, "network proxy of " + device, gpu.node, device};
    return {ResourceKind::Gpu, "thread blocks of " + device, gpu.node, device};
  }

  const PlannedSystem& system_;
  const Launch& launch_;
  Duration time_;
  Schedules schedules_;
  IterationModel iteration_;
  std::vector<double> carried_;
  Duration block_time_;
  FlowLabel busiest_flow_;
  Duration bare_latency_;
};

}  // namespace

Accounting account_for(const PlannedSystem& system, const Launch& launch, Duration time) {
  if (are_of_experts(launch.operations))
    return ExpertRun(system, launch.operations).account(launch.operations, time);
  return Accountant(system, launch, time).run();
}

}  // namespace collsim::detail
