#include "predict/communicators.hpp"

#include <fmt/format.h>

#include <charconv>
#include <functional>
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "core/text.hpp"
#include "models/infiniband/sharp.hpp"
#include "planner/without_sharp.hpp"
#include "spec/validate.hpp"
#include "topology/fabric/fabric.hpp"

namespace collsim::detail {
namespace {

/// Decimal, or with 0x or 0b in front.
std::optional<int> split_operand(std::string_view text, int base) {
  text = trim(text);
  if (text.starts_with("0x") || (text.starts_with("0b") && base == 10)) {
    base = text[1] == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

/// From a process's number to its communicator's.
std::function<int(int)> split_rule(const Job& job) {
  if (const auto mask = job.env.find("NCCL_TESTS_SPLIT_MASK"); mask != job.env.end()) {
    const auto operand = split_operand(to_lower(mask->second), 16);
    if (!operand)
      throw Error(mask->first, fmt::format("\"{}\" is not a hexadecimal mask such as 0x7", mask->second));
    return [bits = *operand](int process) { return process & bits; };
  }
  const auto rule = job.env.find("NCCL_TESTS_SPLIT");
  if (rule == job.env.end()) return [](int) { return 0; };
  const std::string text = to_lower(trim(rule->second));
  const std::vector<std::pair<std::string_view, std::function<int(int, int)>>> operations = {
      {"and", std::bit_and<>()}, {"&", std::bit_and<>()}, {"or", std::bit_or<>()},   {"|", std::bit_or<>()},
      {"mod", std::modulus<>()}, {"%", std::modulus<>()}, {"div", std::divides<>()}, {"/", std::divides<>()}};
  for (const auto& [name, operation] : operations) {
    if (!text.starts_with(name)) continue;
    const auto operand = split_operand(text.substr(name.size()), 10);
    const bool divides = name == "mod" || name == "%" || name == "div" || name == "/";
    if (!operand || (divides && *operand == 0)) continue;
    return [operation = operation, value = *operand](int process) { return operation(process, value); };
  }
  throw Error(rule->first,
              fmt::format("\"{}\" is not AND, OR, MOD or DIV and a number, such as \"MOD 8\"; MOD and DIV "
                          "need one above 0",
                          rule->second));
}

}  // namespace

std::vector<Communicator> communicators_of(const Scenario& scenario) {
  validate(scenario);
  std::vector<int> nodes(scenario.nodes);
  std::iota(nodes.begin(), nodes.end(), 0);
  return communicators_on(scenario.job, nodes);
}

std::vector<Communicator> communicators_on(const Job& job, const std::vector<int>& nodes) {
  const auto colour = split_rule(job);
  const int per_process = job.gpus_per_thread * job.threads_per_process;
  std::map<int, Communicator> by_colour;
  int rank = 0;
  for (const int node : nodes) {
    for (const int gpu : job.devices) {
      for (int sharer = 0; sharer < job.ranks_per_gpu; ++sharer)
        by_colour[colour(rank++ / per_process)].push_back({node, gpu});
    }
  }
  std::vector<Communicator> communicators;
  communicators.reserve(by_colour.size());
  for (auto& entry : by_colour) communicators.push_back(std::move(entry.second));
  return communicators;
}

int sharp_tree_limit(const Cluster& cluster, const Options& options) {
  return cluster.fabric.sharp ? sharp_trees_per_switch(options.parameters) : 0;
}

std::vector<Plan> plan_together(const Cluster& cluster, const std::vector<PlacedJob>& jobs,
                                const Options& options) {
  const auto cache = options.search_cache ? options.search_cache : make_search_cache();
  const auto fabric = make_fabric(cluster);
  const int limit = sharp_tree_limit(cluster, options);
  SharpReservations reservations(*fabric, limit);
  std::vector<Plan> plans;
  for (const auto& [job, communicators] : jobs) {
    for (const Communicator& gpus : communicators) {
      Plan& plan = plans.emplace_back(make_plan(cluster, job, gpus, cache.get()));
      if (!cluster.fabric.sharp || reservations.try_reserve(plan)) continue;
      const std::string cause = fmt::format(
          "a leaf switch holds {} aggregation trees, and each communicator needs one per rail on it", limit);
      plan = make_plan_without_sharp(cluster, job, gpus, cache.get(), cause);
      const bool several = jobs.size() > 1 || communicators.size() > 1;
      plan.notes.warn("sharp-trees-taken",
                      fmt::format("SHARP is not used{}: {}", several ? " by every communicator" : "", cause));
    }
  }
  return plans;
}

}  // namespace collsim::detail
