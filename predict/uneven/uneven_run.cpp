#include "predict/uneven/uneven_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/mapped.hpp"
#include "models/gpu/kernel.hpp"
#include "predict/limiting_link.hpp"
#include "predict/method.hpp"
#include "predict/run_cost.hpp"
#include "sim/replay.hpp"
#include "sim/shortcuts/fluid.hpp"

namespace collsim::detail {

UnevenRun::UnevenRun(const PlannedSystem& system, const UnevenTraffic& traffic, Engine asked)
    : system_(system), traffic_(traffic) {
  require_uneven_run(traffic.transfers.size(), asked);
  build_flows_and_tasks();
  method_ = uneven_method(asked, flows_.graph, tasks_.works);
  if (method_ == Method::None) {
    announce_uneven_replay(system.options, flows_.graph, tasks_.works);
    sim::Observer observer;
    if (const auto& progress = system.options.progress) {
      observer.progress = [&progress, all = static_cast<double>(steps())](std::int64_t done) {
        progress(static_cast<double>(done) / all);
      };
    }
    spans_ = sim::replay_tasks(flows_.graph, tasks_, observer);
  } else {
    spans_ = sim::run_as_fluid(flows_.graph, tasks_);
    if (method_ == Method::Anchoring) anchor();
  }
  const auto of_transfers = std::span(spans_).first(traffic.transfers.size());
  last_ = static_cast<int>(std::ranges::max_element(of_transfers, {}, &sim::TaskSpan::end) -
                           of_transfers.begin());
  carried_ = flows_.carried(tasks_.works);
}

void UnevenRun::build_flows_and_tasks() {
  const auto schedules =
      mapped(traffic_.schedules, [](const auto& each) -> const Schedule* { return each.get(); });
  flows_ = build_flows(system_.cluster_links, schedules, 0, {.fold = false, .uneven = true});
  const auto first_gate = static_cast<sim::TaskId>(traffic_.transfers.size());
  tasks_.works.reserve(first_gate);
  tasks_.tasks.reserve(first_gate + traffic_.gates);
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    const Schedule& schedule = *schedules[index];
    const Duration kernel_start =
        kernel_overhead(system_.options.parameters, system_.scenario.node.gpu, system_.job(0), schedule);
    for (sim::GroupId group = flows_.first_groups[index]; group < flows_.first_groups[index + 1]; ++group) {
      const UnevenTransfer& transfer = traffic_.transfers[group];
      sim::GroupWork work =
          work_of(schedule.chunking(transfer.bytes, transfer.chunk), schedule.shape().protocol).channel;
      work.delay = kernel_start;
      for (const GateId gate : transfer.after) {
        if (gate == kNoGate) continue;
        tasks_.precedences.push_back({group, first_gate + gate});
        work.delay = {};
      }
      for (const GateId gate : transfer.before) {
        if (gate != kNoGate) tasks_.precedences.push_back({first_gate + gate, group});
      }
      work.delay = std::max(work.delay, flows_.offers[group].wait(work));
      tasks_.add(group, work);
    }
  }
  tasks_.tasks.resize(first_gate + traffic_.gates);
}

/// A few connections can keep in step and wait for their buffers together, which a fluid does not show. A
/// replay of shorter transfers does.
void UnevenRun::anchor() {
  const std::int64_t times = divide_up(steps(), uneven_budget(flows_.graph));
  sim::TaskGraph shorter = tasks_;
  for (sim::GroupWork& work : shorter.works) work.body_steps = divide_up(work.body_steps, times);
  const auto end_of = [](const std::vector<sim::TaskSpan>& spans) {
    return std::ranges::max(spans, {}, &sim::TaskSpan::end).end;
  };
  const double error =
      end_of(sim::replay_tasks(flows_.graph, shorter, {})) / end_of(sim::run_as_fluid(flows_.graph, shorter));
  for (sim::TaskSpan& span : spans_) span = {span.start * error, span.end * error, span.cause};
}

std::vector<int> UnevenRun::critical_path() const {
  std::vector<int> path;
  for (sim::TaskId task = last_; task != sim::kNone; task = spans_[task].cause) {
    if (task < std::ssize(traffic_.transfers)) path.push_back(task);
  }
  return path;
}

Duration UnevenRun::busy_time(sim::LinkId link) const {
  return Duration::from_us(carried_[link] / flows_.graph.capacities()[link].bytes_per_us());
}

LinkTimes UnevenRun::link_times() const {
  LinkTimes times;
  for (sim::LinkId link = 0; link < carried_.size(); ++link)
    times[flows_.cluster_ids[link]] += busy_time(link);
  return times;
}

Rank UnevenRun::slowest_rank() const {
  constexpr double kFull = 0.6;
  const UnevenTransfer& last = traffic_.transfers[last_];
  const auto node_of = [this](Rank rank) { return system_.plans.front().ranks[rank].node; };
  Duration at_sender;
  Duration at_receiver;
  const sim::FlowGroup& group = flows_.graph.groups()[last_];
  for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
    for (const sim::LinkUse use : flows_.graph.links(flow)) {
      const int node = system_.cluster_links.info(flows_.cluster_ids[use.link]).node;
      if (node == node_of(last.from)) at_sender = std::max(at_sender, busy_time(use.link));
      if (node == node_of(last.to)) at_receiver = std::max(at_receiver, busy_time(use.link));
    }
  }
  const auto [less, more] = std::minmax(at_sender, at_receiver);
  if (more > end() * kFull && less < more * kAboutAsFull)
    return at_sender > at_receiver ? last.from : last.to;
  Bytes sent;
  Bytes received;
  for (const UnevenTransfer& transfer : traffic_.transfers) {
    if (transfer.from == last.from) sent = sent + transfer.bytes;
    if (transfer.to == last.to) received = received + transfer.bytes;
  }
  return sent > received ? last.from : last.to;
}

OperationLoad UnevenRun::load() const {
  OperationLoad load;
  load.add(uneven_path_costs(system_.cluster_links, flows_, tasks_.works), 1);
  return load;
}

Accounting UnevenRun::account(Duration time) const {
  constexpr std::size_t kMostLinks = 64;
  Accounting accounting;
  std::vector<sim::LinkId> links(carried_.size());
  std::iota(links.begin(), links.end(), 0);
  std::ranges::stable_sort(links, std::greater<>(), [this](sim::LinkId link) { return busy_time(link); });
  for (const sim::LinkId link : std::span(links).first(std::min(kMostLinks, links.size()))) {
    accounting.links.push_back({.link = system_.cluster_links.info(flows_.cluster_ids[link]),
                                .carried = Bytes(std::llround(carried_[link])),
                                .utilization = busy_time(link) / time});
  }

  // Along the critical path: the time that each transfer's slowest block or proxy needs, and its latencies.
  Duration paced;
  Duration longest;
  Duration latency = std::max(time - end(), Duration());
  for (const int index : critical_path()) {
    const sim::FlowGroup& group = flows_.graph.groups()[index];
    const sim::GroupWork& work = tasks_.works[index];
    Duration slowest;
    latency += work.delay;
    for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
      const sim::Pace& pace = flows_.graph.pace(flow);
      const Duration busy =
          std::max(work.bytes() / pace.cap,
                   work.bytes() / pace.turn_rate + pace.interval * static_cast<double>(work.steps() - 1));
      latency += pace.latency;
      slowest = std::max(slowest, busy);
      if (busy <= longest) continue;
      longest = busy;
      const UnevenTransfer& transfer = traffic_.transfers[index];
      const GpuRef gpu = system_.plans.front().ranks[flow + 1 == group.end ? transfer.to : transfer.from];
      const std::string device = fmt::format("gpu{}", gpu.gpu);
      const bool is_wire = flow > group.first && flow + 1 < group.end;
      accounting.bottleneck = {is_wire ? ResourceKind::Cpu : ResourceKind::Gpu,
                               (is_wire ? "network proxy of " : "thread blocks of ") + device, gpu.node,
                               device};
    }
    paced += slowest;
  }
  accounting.block_utilization = std::min(1.0, paced / time);
  accounting.latency_share = std::min(1.0, latency / time);
  const double on_link = accounting.links.empty() ? 0 : accounting.links.front().utilization;
  if (accounting.latency_share >= std::max(on_link, accounting.block_utilization)) {
    accounting.launch_bound = time - end() > end();
    accounting.bottleneck = {ResourceKind::Latency, accounting.launch_bound ? "the host's kernel launches"
                                                                            : "kernel start and hop latency"};
  } else if (on_link >= kAboutAsFull * accounting.block_utilization) {
    const LinkInfo& link = limiting_link(accounting.links, system_.cluster_links);
    accounting.bottleneck = {link.kind, link.where, link.node, link.device};
  }
  return accounting;
}

}  // namespace collsim::detail
