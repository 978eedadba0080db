#include "workloads/model/layout.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "workloads/placement.hpp"

namespace collsim::detail {
namespace {

/// Layers times micro-batches. The graph has a few tasks for each.
constexpr std::int64_t kMostLayerPasses = 500'000;

std::size_t axis_named(const Workload& workload, std::string_view name) {
  return std::ranges::find(workload.axes, name, &Workload::Axis::name) - workload.axes.begin();
}

Layout fill_system(const Scenario& scenario, const Workload& workload, Notes& notes) {
  const auto size = [&](std::string_view name) { return workload.axes.at(axis_named(workload, name)).size; };
  Layout layout{size("tp"), size("cp"), size("ep"), size("dp"), size("pp")};
  const int ranks = ranks_of(scenario);
  const double replica = 1.0 * layout.tp * layout.cp * layout.pp;
  if (layout.dp == Workload::Axis::kRest) {
    layout.dp = static_cast<int>(ranks / (replica * layout.ep));
    if (replica * layout.ep * layout.dp == ranks) return layout;
    throw Error(workload.place,
                fmt::format("tp x cp x ep x pp is {:.0f}, which does not divide the system's {} GPUs",
                            replica * layout.ep, ranks));
  }
  // Megatron counts so.
  if (layout.ep > 1 && replica * layout.dp == ranks && layout.dp % layout.ep == 0) {
    notes.assume("experts-within-dp",
                 fmt::format("ep is cut out of the {} data-parallel ranks, which leaves dp {}", layout.dp,
                             layout.dp / layout.ep));
    layout.dp /= layout.ep;
  }
  require_rank_per_gpu(scenario, replica * layout.ep * layout.dp, workload.place, "these sizes multiply to");
  return layout;
}

void require_divided_model(const Layout& layout, const Training& training, const std::string& place) {
  const Transformer& model = training.model;
  const auto require = [&](int parts, std::string_view axis, int whole, std::string_view what) {
    if (whole % parts != 0)
      throw Error(place, fmt::format("{} {} does not divide the {} {}", axis, parts, whole, what));
  };
  require(layout.tp, "tp", model.heads, "attention heads");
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

}  // namespace

int size_of(ModelGroup group, const Layout& layout) {
  const std::array sizes = {
      layout.tp, layout.cp, layout.ep, layout.cp * layout.ep * layout.dp, layout.pp, layout.cp * layout.dp};
  return sizes.at(static_cast<std::size_t>(group));
}

Layout fit_layout(const Scenario& scenario, const Workload& workload, const Training& training,
                  Notes& notes) {
  Layout layout = fill_system(scenario, workload, notes);
  require_divided_model(layout, training, workload.place);
  const std::int64_t at_once = std::int64_t{layout.dp} * layout.ep * training.micro_batch;
  if (training.global_batch % at_once != 0) {
    throw Error(
        training.place,
        fmt::format("global_batch {} is not a multiple of {}: dp {} x {}micro_batch {} must divide it",
                    training.global_batch, at_once, layout.dp,
                    layout.ep > 1 ? fmt::format("ep {} x ", layout.ep) : "", training.micro_batch));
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
  Workload sized{.axes = workload.axes};
  sized.axes.at(axis_named(sized, "dp")).size = layout.dp;
  std::vector<RankGroup> groups;
  const auto add = [&](const char* name, std::string_view axes, int parts = 0) {
    Workload::Group group{.size = size_of(static_cast<ModelGroup>(groups.size()), layout)};
    for (const std::string_view axis : words(axes)) group.within.push_back(axis_named(sized, axis));
    std::ranges::sort(group.within);
    groups.push_back({name, sized.communicators(group), parts});
  };
  add("tp", "tp", model.heads);
  add("cp", "cp");
  add("ep", "ep", model.experts ? model.experts->count : 0);
  add("dp", "cp ep dp");
  add("pp", "pp");
  add("edp", "cp dp");
  return groups;
}

}  // namespace collsim::detail
