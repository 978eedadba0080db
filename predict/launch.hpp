// One operation of every communicator, as NCCL would launch it.
#pragma once

#include <memory>
#include <vector>

#include "planner/tuning/tuner_row.hpp"
#include "predict/simulator.hpp"
#include "transport/flows.hpp"

namespace collsim::detail {

struct PlannedSystem;

struct Launch {
  Launch(const PlannedSystem& system, const std::vector<Operation>& operations,
         const std::optional<TunerRow>& tuner_row = {});

  /// One of each per communicator. NCCL does not launch a dispatch or a combine, so those have only the
  /// first.
  std::vector<Operation> operations;
  std::vector<Choice> choices;
  std::vector<Shape> shapes;
};

/// The schedules of all launches with these shapes.
class Schedules {
 public:
  /// A round that stands for `weight` of them.
  struct Sample {
    int round = 0;
    double weight = 1;
  };

  Schedules(const std::vector<Plan>& plans, const std::vector<Shape>& shapes);

  /// One per communicator; null for one of a single rank.
  [[nodiscard]] const std::vector<const Schedule*>& all() const { return all_; }
  /// As Schedule::keep_only, for the communicators that have an entry.
  void keep_only(const std::vector<std::optional<KeptDomains>>& domains);
  [[nodiscard]] int rounds() const { return rounds_; }
  /// Every round; or, where `asked` allows it, the first, the last, and two that stand for those in between.
  [[nodiscard]] std::vector<Sample> samples(Engine asked) const;
  [[nodiscard]] Flows flows(const ClusterLinks& cluster_links, int round, FlowOptions options) const {
    return build_flows(cluster_links, all_, round, options);
  }
  /// One per communicator. The first round begins with the kernel's start.
  [[nodiscard]] std::vector<ChannelWork> works(const PlannedSystem& system, const Launch& launch,
                                               int round) const;

 private:
  std::vector<std::unique_ptr<Schedule>> owned_;
  std::vector<const Schedule*> all_;
  int rounds_ = 1;
};

}  // namespace collsim::detail
