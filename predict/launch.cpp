#include "predict/launch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "models/gpu/kernel.hpp"
#include "models/gpu/thread_block.hpp"
#include "predict/method.hpp"
#include "predict/planned_system.hpp"
#include "predict/shape_of.hpp"

namespace collsim::detail {
namespace {

void check_operation(Operation operation) {
  if (static_cast<std::size_t>(operation.collective) >= kCollectiveCount)
    throw Error("operation",
                fmt::format("there is no collective {}", static_cast<int>(operation.collective)));
  if (operation.size < Bytes() || operation.size > kLargestSize)
    throw Error("operation", fmt::format("{} is out of range; a size is 0 to 1024T", operation.size.count()));
}

}  // namespace

Launch::Launch(const PlannedSystem& system, const std::vector<Operation>& operations,
               const std::optional<TunerRow>& tuner_row)
    : operations(operations) {
  const std::vector<Plan>& plans = system.plans;
  if (operations.size() != plans.size()) {
    throw Error(
        fmt::format("{} operations were given for {} communicators", operations.size(), plans.size()));
  }
  for (std::size_t i = 0; i < plans.size(); ++i) {
    check_operation(operations[i]);
    const auto [collective, size] = operations[i];
    if (moves_tokens(collective)) continue;
    const DataType& dtype = system.job(i).dtype;
    choices.push_back(tuner_row ? choose_tuned(plans[i], collective, {size, *tuner_row}, dtype)
                                : choose(plans[i], collective, size, dtype));
    shapes.push_back(shape_of(system.job(i), system.scenario, system.options.parameters, plans[i],
                              operations[i], choices.back()));
  }
}

Schedules::Schedules(const std::vector<Plan>& plans, const std::vector<Shape>& shapes) {
  for (std::size_t i = 0; i < plans.size(); ++i) {
    owned_.push_back(plans[i].size() > 1 ? make_schedule(plans[i], shapes[i]) : nullptr);
    all_.push_back(owned_.back().get());
    if (all_.back() != nullptr) rounds_ = std::max(rounds_, all_.back()->rounds());
  }
}

void Schedules::keep_only(const std::vector<std::optional<KeptDomains>>& domains) {
  for (std::size_t i = 0; i < domains.size(); ++i) {
    if (const auto& kept = domains[i]) owned_[i]->keep_only(*kept);
  }
}

std::vector<Schedules::Sample> Schedules::samples(Engine asked) const {
  if (samples_rounds(asked, rounds_)) {
    const double half_of_middle = (rounds_ - 2) / 2.0;
    return {{0, 1}, {rounds_ / 4, half_of_middle}, {rounds_ / 2, half_of_middle}, {rounds_ - 1, 1}};
  }
  std::vector<Sample> samples(rounds_);
  for (int round = 0; round < rounds_; ++round) samples[round].round = round;
  return samples;
}

std::vector<ChannelWork> Schedules::works(const PlannedSystem& system, const Launch& launch,
                                          int round) const {
  std::vector<ChannelWork> works(all_.size());
  for (std::size_t i = 0; i < all_.size(); ++i) {
    if (all_[i] == nullptr || launch.operations[i].size == Bytes()) continue;
    const Choice& choice = launch.choices[i];
    Chunking chunking = all_[i]->chunking(launch.operations[i].size, choice.chunk);
    if (launch.shapes[i].short_last_channel) chunking.share = choice.channel_share;
    works[i] = work_of(chunking, choice.protocol);
    works[i].channel.closing_together = closing_together(system.options.parameters, chunking);
    if (round == 0)
      works[i].channel.delay =
          kernel_overhead(system.options.parameters, system.scenario.node.gpu, system.job(i), *all_[i]);
  }
  return works;
}

}  // namespace collsim::detail
