#include "transport/flows.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/parallel.hpp"
#include "models/gpu/thread_block.hpp"
#include "models/infiniband/proxy.hpp"
#include "transport/route_table.hpp"
#include "transport/router.hpp"

namespace collsim::detail {
namespace {

/// Each stream becomes a flow for its thread block, one for the wire, or one after the other.
class JobBuilder {
 public:
  JobBuilder(const ClusterLinks& cluster_links, const Schedule& schedule, bool alone, Flows& flows,
             RouteTable& routes)
      : cluster_links_(cluster_links),
        schedule_(schedule),
        router_(cluster_links, schedule, alone),
        block_(cluster_links.parameters(), gpu(), schedule.shape(), schedule.blocks()),
        shares_memory_(!alone || schedule.shape().ranks_per_gpu > 1),
        flows_(flows),
        routes_(routes) {}

  void add_round(int round, FlowOptions options) {
    const std::vector<ScheduleTask> tasks = schedule_.tasks(round);
    const int first_group = flows_.first_groups.back();
    // Tasks that follow each other keep a group each.
    if (std::ranges::any_of(tasks, [](const ScheduleTask& task) { return task.follows >= 0; }))
      options.fold = false;
    for (int index = 0; index < std::ssize(tasks); ++index) {
      streams_.clear();
      schedule_.add_streams(round, index, streams_);
      add_group(tasks[index].channel, options);
      const int follows = tasks[index].follows;
      flows_.follows.resize(flows_.graph.groups().size(), follows < 0 ? -1 : first_group + follows);
      flows_.scales.resize(flows_.graph.groups().size(), schedule_.scale_on(tasks[index].channel));
    }
  }

 private:
  struct Routed {
    std::optional<sim::RouteId> block;
    std::optional<sim::RouteId> wire;
    sim::FlowId last_flow = 0;
    bool awaited = false;
  };

  struct PaceInputs {
    Duration latency;
    Duration load_latency;
    bool local;
    bool over_pcie;
    bool over_nvlink;
    double slowdown;
    Reader reader;
    Stream stream;
    bool operator==(const PaceInputs&) const = default;
  };
  struct KnownPace {
    PaceInputs inputs;
    sim::PaceId pace;
  };

  void add_group(int channel, FlowOptions options) {
    route_streams(channel);
    const sim::FlowId first = flows_.graph.flow_count();
    for (StreamId id = 0; id < streams_.size(); ++id) {
      add_flows(id);
      if (options.label) add_labels(id, channel);
    }
    if (schedule_.shape().short_last_channel && channel + 1 == schedule_.shape().channels) {
      flows_.short_groups.back() = flows_.graph.close_group();
    } else {
      options.fold ? flows_.graph.close_group(flows_.first_groups.back()) : flows_.graph.close_group();
    }
    if (options.label && flows_.graph.flow_count() == first) flows_.labels.resize(first);
  }

  void route_streams(int channel) {
    routed_.assign(streams_.size(), {});
    for (StreamId id = 0; id < streams_.size(); ++id) {
      for (const StreamWait& wait : streams_.waits(id)) routed_[wait.stream].awaited = true;
    }
    sim::FlowId next_flow = flows_.graph.flow_count();
    for (StreamId id = 0; id < streams_.size(); ++id) {
      if (id % 1024 == 0) throw_if_stopped();
      const Stream& stream = streams_[id];
      StreamRoute& route = router_.route(streams_, id, channel);
      Routed& routed = routed_[id];
      const bool has_wire = !route.wire.links.empty();
      Bandwidth closing_rate = Bandwidth::unlimited();
      if (has_wire && stream.threads == 0) {
        route.wire.links.insert(route.wire.links.end(), route.block.links.begin(), route.block.links.end());
      } else {
        const bool unread = !stream.signals || (!routed.awaited && stream.medium == Medium::Local);
        const sim::PaceId block =
            block_pace(stream, route.block, slowdown(id),
                       has_wire ? Reader::Proxy : (unread ? Reader::None : Reader::Block));
        closing_rate = flows_.graph.paces()[block].closing_rate;
        if (const double weight = shares_memory_ ? block_.memory_weight(stream) : 0; weight > 0)
          router_.add_memories(streams_, id, weight);
        routed.block = routes_.add(route.block.links, block, false);
        routed.last_flow = next_flow++;
      }
      if (has_wire) {
        if (!proxy_) proxy_.emplace(cluster_links_.parameters(), cluster_links_.network(), schedule_);
        sim::Pace wire = proxy_->pace(
            stream, {route.wire.latency, route.sharp_levels, needs_flush(gpu(), route.received_by_gdr)});
        wire.closing_rate = closing_rate;
        routed.wire = routes_.add(route.wire.links, flows_.graph.add_pace(wire), !route.hashed.empty());
        flows_.hashed.insert(flows_.hashed.end(), route.hashed.begin(), route.hashed.end());
        routed.last_flow = next_flow++;
      }
    }
  }

  [[nodiscard]] const GpuPart& gpu() const { return cluster_links_.node(0).graph().spec().gpu; }

  [[nodiscard]] double slowdown_of(Rank rank) const {
    const GpuRef gpu = schedule_.plan().ranks[rank];
    return cluster_links_.node(gpu.node).slowdown(gpu.gpu);
  }

  /// Most streams repeat one of a few that came just before, and the model is dear.
  sim::PaceId block_pace(const Stream& stream, const Segment& way, double slowdown, Reader reader) {
    constexpr std::size_t kRemembered = 32;
    PaceInputs inputs{way.latency,
                      way.load_latency,
                      way.links.empty(),
                      way.kernel_over_pcie,
                      way.kernel_over_nvlink,
                      slowdown,
                      reader,
                      stream};
    inputs.stream.index = 0;
    const auto found = std::ranges::find(known_paces_, inputs, &KnownPace::inputs);
    if (found != known_paces_.end()) return found->pace;
    if (known_paces_.size() == kRemembered) known_paces_.clear();
    known_paces_.push_back({inputs, flows_.graph.add_pace(block_.pace(stream, way, slowdown, reader))});
    return known_paces_.back().pace;
  }

  [[nodiscard]] double slowdown(StreamId id) const {
    double slowest = 1;
    for (const Rank rank : streams_.from(id)) slowest = std::max(slowest, slowdown_of(rank));
    return slowest;
  }

  void add_flows(StreamId id) {
    waits_.clear();
    for (const StreamWait& wait : streams_.waits(id)) {
      waits_.push_back({routed_[wait.stream].last_flow, static_cast<std::uint8_t>(wait.lag),
                        static_cast<std::uint8_t>(wait.window)});
    }
    const Routed& routed = routed_[id];
    if (routed.block) {
      const sim::FlowId block = flows_.graph.add_flow(*routed.block, waits_);
      waits_.assign(1, {block, 0, static_cast<std::uint8_t>(streams_[id].slots)});
    }
    if (routed.wire) flows_.graph.add_flow(*routed.wire, waits_);
  }

  int count_distinct(Ranks ranks) {
    counted_.resize(schedule_.plan().size());
    int count = 0;
    for (const Rank rank : ranks) count += std::exchange(counted_[rank], 1) == 0 ? 1 : 0;
    for (const Rank rank : ranks) counted_[rank] = 0;
    return count;
  }

  void add_labels(StreamId id, int channel) {
    const Ranks from = streams_.from(id);
    const Ranks to = streams_.to(id);
    FlowLabel label{static_cast<int>(flows_.first_groups.size() - 1),
                    channel,
                    streams_[id].medium,
                    false,
                    std::ranges::max(from, {}, [&](Rank rank) { return slowdown_of(rank); }),
                    to.front(),
                    count_distinct(from),
                    count_distinct(to)};
    if (label.destinations > 1) label.to = std::ranges::min(to);
    if (routed_[id].block) flows_.labels.push_back(label);
    label.wire = true;
    if (routed_[id].wire) flows_.labels.push_back(label);
  }

  const ClusterLinks& cluster_links_;
  const Schedule& schedule_;
  Router router_;
  ThreadBlockModel block_;
  /// A lone rank's blocks queue for their memory before they can fill it.
  bool shares_memory_;
  /// Made on first use, so that a prediction reads only the parameters that it depends on.
  std::optional<ProxyModel> proxy_;
  Flows& flows_;
  RouteTable& routes_;
  std::vector<KnownPace> known_paces_;
  Streams streams_;
  std::vector<Routed> routed_;
  std::vector<sim::Wait> waits_;
  /// By rank; all 0 between calls of count_distinct.
  std::vector<char> counted_;
};

sim::GroupWork channel_work(const Chunking& chunking, Protocol protocol) {
  const auto on_wire = [&](Bytes chunk) {
    return Bytes(std::llround(chunking.slice_of(chunk).as_double() * wire_factor(protocol)));
  };
  sim::GroupWork work;
  if (chunking.full_loops() > 0) {
    work.body_steps = chunking.full_loops() * chunking.steps_per_loop();
    work.body_size = on_wire(chunking.chunk);
  }
  if (chunking.last_chunk() > Bytes()) {
    work.tail_steps = chunking.steps_per_loop();
    work.tail_size = on_wire(chunking.last_chunk());
  }
  if (chunking.closes) {
    work.loop_steps = chunking.steps_per_loop();
    work.closing_steps = chunking.slices;
  }
  return work;
}

}  // namespace

sim::GraphWork Flows::works(const std::vector<JobWork>& per_job) const {
  sim::GraphWork works;
  for (std::size_t job = 0; job < per_job.size(); ++job) {
    const sim::GroupWork& channel = per_job[job].channel;
    works.resize(first_groups[job + 1], channel);
    if (short_groups[job] < 0) continue;
    sim::GroupWork& last = works[short_groups[job]] = per_job[job].last_channel;
    last.repeats = channel.repeats;
    last.pause = channel.pause;
    last.delay = channel.delay;
    last.closing_together = channel.closing_together;
  }
  for (std::size_t g = 0; g < works.size(); ++g) {
    if (follows[g] < 0) continue;
    works[g].after = {follows[g]};
    works[g].delay = {};
  }
  return works;
}

Flows build_flows(const ClusterLinks& cluster_links, const std::vector<const Schedule*>& jobs, int round,
                  FlowOptions options) {
  Flows flows{sim::FlowGraph(cluster_links.capacities()), {0}};
  RouteTable routes(flows.graph);
  for (const Schedule* job : jobs) {
    flows.short_groups.push_back(-1);
    if (job != nullptr && round < job->rounds())
      JobBuilder(cluster_links, *job, jobs.size() == 1, flows, routes).add_round(round, options);
    flows.first_groups.push_back(static_cast<int>(flows.graph.groups().size()));
  }
  if (options.skeleton_loads != nullptr) {
    flows.graph.set_whole_loads(*options.skeleton_loads);
    flows.cluster_links = flows.graph.drop_unused_links();
  }
  return flows;
}

JobWork work_of(const Chunking& chunking, Protocol protocol) {
  return {channel_work(chunking, protocol),
          chunking.share > Bytes() ? channel_work(chunking.last_channel(), protocol) : sim::GroupWork()};
}

}  // namespace collsim::detail
