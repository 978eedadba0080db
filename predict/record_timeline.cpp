#include <algorithm>
#include <utility>

#include "predict/link_histories.hpp"
#include "predict/planned_system.hpp"
#include "predict/run_cost.hpp"
#include "sim/replay.hpp"
#include "spec/experts.hpp"
#include "transport/flow_names.hpp"

namespace collsim::detail {
namespace {

class TimelineRecorder {
 public:
  TimelineRecorder(const PlannedSystem& system, std::size_t most_transfers)
      : system_(system), most_transfers_(most_transfers) {
    for (const Plan& plan : system.plans) {
      first_ranks_.push_back(static_cast<Rank>(timeline_.ranks.size()));
      timeline_.ranks.insert(timeline_.ranks.end(), plan.ranks.begin(), plan.ranks.end());
    }
  }

  Timeline record(const Launch& launch) && {
    const Schedules schedules(system_.plans, launch.shapes);
    require_memory(schedules, Engine::Replay);
    std::int64_t per_round = 0;
    for (const auto& sample : schedules.samples(Engine::Replay)) {
      if (!full() || sample.round == 0) {
        const Flows flows =
            schedules.flows(system_.cluster_links, sample.round, {.fold = false, .label = true});
        const std::vector<ChannelWork> works = schedules.works(system_, launch, sample.round);
        per_round = flows.graph.transfers(flows.works(works));
        replay_round(flows, flows.works(works));
      }
      timeline_.total_transfers += per_round;
    }
    timeline_.links = std::move(histories_).finish(system_.cluster_links);
    return std::move(timeline_);
  }

 private:
  [[nodiscard]] bool full() const { return timeline_.transfers.size() >= most_transfers_; }

  void replay_round(const Flows& flows, const sim::GraphWork& works) {
    sim::Observer observer = histories_.observer(flows, round_start_);
    observer.transfer = [&](sim::FlowId flow, Duration start, Duration end, Bytes size) {
      if (full()) return false;
      const FlowLabel& label = flows.labels[flow];
      std::string activity = activity_name(label);
      // A rank can copy in and copy out at the same time.
      if (label.medium == Medium::Local && flows.graph.waits(flow).empty()) activity = "local copy in";
      timeline_.transfers.push_back({first_ranks_[label.communicator] + label.from, label.channel,
                                     std::move(activity), round_start_ + start, round_start_ + end, size});
      return true;
    };
    const sim::Finishes finishes = sim::replay(flows.graph, works, observer);
    if (!finishes.empty()) round_start_ += *std::max_element(finishes.begin(), finishes.end());
  }

  const PlannedSystem& system_;
  std::size_t most_transfers_;
  std::vector<Rank> first_ranks_;
  Timeline timeline_;
  LinkHistories histories_;
  Duration round_start_;
};

}  // namespace

Timeline record_timeline(const PlannedSystem& system, const Launch& launch, std::size_t most_transfers) {
  for (const Operation operation : launch.operations)
    refuse_tokens(operation.collective, "it has no timeline");
  return TimelineRecorder(system, most_transfers).record(launch);
}

}  // namespace collsim::detail
