#include "workloads/model/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "workloads/placement.hpp"

namespace collsim::detail {
namespace {

/// Layers times micro-batches. The graph has a few tasks for each.
constexpr std::int64_t kMostLayerPasses = 500'000;

std::size_t axis_named(const Workload& workload, std::string_view name) {
  return std::ranges::find(workload.axes, name, &Workload::Axis::name) - workload.axes.begin();
}

Layout fill_system(const Scenario& scenario, const Workload& workload) {
  const auto size = [&](std::string_view name) { return workload.axes.at(axis_named(workload, name)).size; };
  Layout layout{size("tp"), size("cp"), size("ep"), size("dp"), size("pp")};
  const int ranks = ranks_of(scenario);
  const double replica = 1.0 * layout.tp * layout.cp * layout.pp;
  if (layout.dp == Workload::Axis::kRest) {
    layout.dp = static_cast<int>(ranks / replica);
    if (replica * layout.dp == ranks) return layout;
    throw Error(
        workload.place,
        fmt::format("tp x cp x pp is {:.0f}, which does not divide the system's {} GPUs", replica, ranks));
  }
  // Megatron's dp includes ep. A file may also state it beside ep.
  if (replica * layout.dp == ranks) return layout;
  require_rank_per_gpu(scenario, replica * layout.ep * layout.dp, workload.place, "these sizes multiply to");
  layout.dp *= layout.ep;
  return layout;
}

void place_experts_and_shards(Layout& layout, const Training& training, const std::string& place) {
  layout.expert_tp = training.model.experts ? training.expert_tp.value_or(layout.tp) : layout.tp;
  const int stage = layout.tp * layout.cp * layout.dp;
  if (stage % (std::int64_t{layout.expert_tp} * layout.ep) != 0) {
    throw Error(place, fmt::format("expert_tp {} x ep {} does not divide the {} GPUs of a pipeline stage",
                                   layout.expert_tp, layout.ep, stage));
  }
  if (layout.expert_tp != layout.tp && layout.tp > 1 && !training.sequence_parallel)
    throw Error(place,
                "an expert_tp other than tp needs sequence_parallel, so that each GPU has tokens of its own");
  const int holders = layout.cp * layout.dp;
  layout.shard = training.shard.value_or(holders);
  if (holders % layout.shard != 0) {
    throw Error(place, fmt::format("shard {} does not divide the {} GPUs that hold the same weights",
                                   layout.shard, holders));
  }
  if (layout.shard < holders && training.sharding == Sharding::None)
    throw Error(place, R"(shard needs a "sharding" of "optimizer" or "fsdp")");
}

void require_divided_model(const Layout& layout, const Training& training, const std::string& place) {
  const Transformer& model = training.model;
  const auto require = [&](int parts, std::string_view axis, int whole, std::string_view what) {
    if (whole % parts != 0)
      throw Error(place, fmt::format("{} {} does not divide the {} {}", axis, parts, whole, what));
  };
  require(layout.tp, "tp", model.heads, "attention heads");
  // A GPU has whole heads of keys and values, or a copy of one.
  for (const Transformer::Layer& layer : model.layers) {
    if (const int heads = layer.attention.key_value_heads; heads > 0 && layout.tp % heads != 0)
      require(layout.tp, "tp", heads, "heads of keys and values, and is no multiple of them");
  }
  require(layout.cp, "cp", training.sequence, "tokens of a sequence");
  if (layout.cp > 1 && model.is_given_as_totals())
    throw Error(place, "cp must be 1, since the layers' totals do not say what their attention sends");
  if (layout.ep > 1 && !model.experts) throw Error(place, "ep must be 1, since the model has no experts");
  if (model.experts) require(layout.ep, "ep", model.experts->count, "experts");
  // The embedding and the head may each have a stage to themselves.
  if (layout.pp > 1 && std::int64_t{layout.pp} * training.virtual_stages > model.depth() + 2) {
    throw Error(place, fmt::format("pp {} x virtual_stages {} are more stages than {} layers can fill",
                                   layout.pp, training.virtual_stages, model.depth()));
  }
}

/// Experts are sharded among those of their holders that lie within one copy of the other weights.
int expert_shard(const Layout& layout) {
  return std::gcd(layout.expert_dp(), std::max(1, layout.shard * layout.tp / (layout.ep * layout.expert_tp)));
}

/// The workload's axes in their order, with these sizes for those of kModelAxes.
Workload with_axis_sizes(const Workload& workload, const std::array<int, kModelAxes.size()>& sizes) {
  Workload sized{.axes = workload.axes};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    sized.axes.at(axis_named(sized, kModelAxes.at(axis))).size = sizes.at(axis);
  return sized;
}

std::vector<std::vector<Rank>> cut_along(const Workload& sized, std::string_view axes, int size,
                                         int stride = 1) {
  Workload::Group group{.size = size, .stride = stride};
  for (const std::string_view axis : words(axes)) group.within.push_back(axis_named(sized, axis));
  std::ranges::sort(group.within);
  return sized.communicators(group);
}

}  // namespace

int size_of(ModelGroup group, const Layout& layout) {
  const int experts = expert_shard(layout);
  const std::array sizes = {layout.tp,
                            layout.cp,
                            layout.ep,
                            layout.shard,
                            layout.pp,
                            experts,
                            layout.expert_tp,
                            layout.cp * layout.dp / layout.shard,
                            layout.expert_dp() / experts};
  return sizes.at(static_cast<std::size_t>(group));
}

Layout fit_layout(const Scenario& scenario, const Workload& workload, const Training& training) {
  Layout layout = fill_system(scenario, workload);
  require_divided_model(layout, training, workload.place);
  place_experts_and_shards(layout, training, workload.place);
  const std::int64_t at_once = std::int64_t{layout.dp} * training.micro_batch;
  if (training.global_batch % at_once != 0) {
    const int stated = layout.dp_beside_ep();
    throw Error(
        training.place,
        fmt::format("global_batch {} is not a multiple of {}: dp {} x {}micro_batch {} must divide it",
                    training.global_batch, at_once, stated,
                    stated < layout.dp ? fmt::format("ep {} x ", layout.ep) : "", training.micro_batch));
  }
  const std::int64_t micro_batches = training.global_batch / at_once;
  if (micro_batches * training.model.depth() > kMostLayerPasses) {
    throw Error(training.place, fmt::format("{} micro-batches times {} layers are above the limit of {}",
                                            micro_batches, training.model.depth(), kMostLayerPasses));
  }
  layout.micro_batches = static_cast<int>(micro_batches);
  return layout;
}

std::vector<RankGroup> model_groups(const Workload& workload, const Transformer& model,
                                    const Layout& layout) {
  const int dense_ep = std::gcd(layout.ep, layout.dp);
  const Workload dense =
      with_axis_sizes(workload, {layout.tp, layout.cp, dense_ep, layout.dp / dense_ep, layout.pp});
  // The experts' groups know nothing of cp, and are the same in each stage.
  const Workload sparse = with_axis_sizes(workload, {layout.expert_tp, 1, layout.ep, layout.expert_dp(), 1});
  const auto stages = cut_along(dense, "tp cp ep dp", sparse.ranks());
  std::vector<RankGroup> groups;
  const auto next_size = [&] { return size_of(static_cast<ModelGroup>(groups.size()), layout); };
  const auto add = [&](std::string_view axes, int parts = 0, int stride = 1) {
    groups.push_back(
        {kModelGroupNames.at(groups.size()), cut_along(dense, axes, next_size(), stride), parts});
  };
  const auto add_of_experts = [&](std::string_view axes, int parts = 0, int stride = 1) {
    RankGroup group{.name = kModelGroupNames.at(groups.size()), .parts = parts};
    const auto in_stage = cut_along(sparse, axes, next_size(), stride);
    for (const std::vector<Rank>& stage : stages) {
      for (const std::vector<Rank>& places : in_stage)
        group.communicators.push_back(mapped(places, [&](Rank place) { return stage[place]; }));
    }
    groups.push_back(std::move(group));
  };
  add("tp", model.heads);
  add("cp");
  add_of_experts("ep", model.experts ? model.experts->count : 0);
  add("cp ep dp");
  add("pp");
  add_of_experts("dp");
  add_of_experts("tp");
  add("cp ep dp", 0, layout.shard);
  add_of_experts("dp", 0, expert_shard(layout));
  const auto group_of = [&](ModelGroup name) -> RankGroup& { return groups[static_cast<std::size_t>(name)]; };
  group_of(ModelGroup::ExpertTp).size_key = "expert_tp";
  if (size_of(ModelGroup::Replicas, layout) > 1) group_of(ModelGroup::Dp).size_key = "shard";
  for (const ModelGroup name : {ModelGroup::ExpertDp, ModelGroup::Replicas, ModelGroup::ExpertReplicas})
    group_of(name).is_remainder = true;
  return groups;
}

}  // namespace collsim::detail
