#include "sim/rates/simgrid.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <map>
#include <memory>
#include <set>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "sim/rates/simgrid_module/module.hpp"
#include "sim/replay.hpp"

namespace collsim::detail::sim {
namespace {

/// The weight of which these are most nearly whole multiples. It stays coarse, since SimGrid's time for a
/// transfer grows with the length of its route.
double common_unit(const std::set<double>& weights) {
  constexpr double kCloseEnough = 2e-4;
  constexpr double kMostRepeats = 1024;
  const double lightest = *weights.begin();
  const double most_parts = kMostRepeats * lightest / *weights.rbegin();
  double best = lightest;
  double least_error = 1;
  for (int parts = 1; parts <= most_parts && least_error > kCloseEnough; ++parts) {
    const double unit = lightest / parts;
    double error = 0;
    for (const double weight : weights)
      error = std::max(error, std::abs(std::remainder(weight, unit)) / weight);
    if (error >= least_error) continue;
    best = unit;
    least_error = error;
  }
  return best;
}

/// SimGrid's weights are whole repeats of a link in a route. This finds, per link, the weight of one repeat.
std::map<LinkId, double> weight_units(const FlowGraph& graph) {
  std::map<LinkId, std::set<double>> weights;
  for (const FlowGroup& group : graph.groups()) {
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      for (const LinkUse& use : graph.links(flow)) {
        if (use.weight > 0) weights[use.link].insert(double{use.weight} * group.copies);
      }
    }
  }
  std::map<LinkId, double> units;
  for (const auto& [link, on_link] : weights) units[link] = common_unit(on_link);
  return units;
}

SimgridNetwork simgrid_network(const FlowGraph& graph) {
  SimgridNetwork network;
  const auto add_link = [&](Bandwidth rate) {
    network.rates.push_back(rate.bytes_per_us());
    return static_cast<std::uint32_t>(network.rates.size() - 1);
  };
  const auto units = weight_units(graph);
  std::map<LinkId, std::uint32_t> links;
  for (const auto& [link, unit] : units) links[link] = add_link(graph.capacities()[link] / unit);
  for (const FlowGroup& group : graph.groups()) {
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      auto& route = network.routes.emplace_back();
      // SimGrid ignores a rate set on a host-to-host transfer, so a private link is the cap. That link's load
      // is the flow's rate, so a flow without a cap gets one too, which is too wide to bind.
      route.push_back(add_link(std::min(graph.pace(flow).cap, graph.lone_rate(flow, group.copies) * 2)));
      for (const LinkUse& use : graph.links(flow)) {
        if (use.weight == 0) continue;
        const auto repeats = std::llround(double{use.weight} * group.copies / units.at(use.link));
        route.insert(route.end(), repeats, links.at(use.link));
      }
    }
  }
  return network;
}

using SimgridEntry = decltype(&collsim_simgrid_rates);

SimgridEntry load_simgrid_module() {
  void* module = dlopen("libcollsim_simgrid.so", RTLD_NOW);
  void* entry = module != nullptr ? dlsym(module, "collsim_simgrid_rates") : nullptr;
  if (entry == nullptr) throw Error("the simgrid engine cannot be loaded", dlerror());
  return reinterpret_cast<SimgridEntry>(entry);
}

/// Memory that a child process writes and its parent reads. It starts as zeros.
template <typename Value>
std::shared_ptr<Value> shared_with_child(std::size_t count) {
  const std::size_t length = count * sizeof(Value);
  void* memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<Value*>(memory), [length](Value* mapped) { munmap(mapped, length); }};
}

[[noreturn]] void simulate_and_exit(SimgridEntry make_rates, const FlowGraph& graph, const GraphWork& works,
                                    std::atomic<std::int64_t>& steps_done, Duration* results) try {
  RateModel& rates = *make_rates(simgrid_network(graph));
  std::ranges::copy(
      replay(graph, works, rates, {.progress = [&](std::int64_t steps) { steps_done = steps; }}), results);
  _exit(0);
} catch (...) {
  _exit(1);
}

/// Whether the child succeeded. It does not outlive a request to stop.
bool wait_for(pid_t child, const std::function<void()>& meanwhile) {
  int status = 0;
  for (useconds_t nap = 200; waitpid(child, &status, WNOHANG) == 0; nap = std::min(2 * nap, 20000U)) {
    try {
      throw_if_stopped();
      meanwhile();
    } catch (...) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
      throw;
    }
    usleep(nap);
  }
  throw_if_stopped();
  return status == 0;
}

}  // namespace

Finishes replay_with_simgrid(const FlowGraph& graph, const GraphWork& works, const Observer& observer) {
  if (works.empty()) return {};
  static const SimgridEntry entry = load_simgrid_module();
  const auto results = shared_with_child<Duration>(works.size());
  const auto steps_done = shared_with_child<std::atomic<std::int64_t>>(1);
  const pid_t child = fork();
  if (child == 0) simulate_and_exit(entry, graph, works, *steps_done, results.get());
  const auto report = [&] {
    if (observer.progress) observer.progress(*steps_done);
  };
  if (child < 0 || !wait_for(child, report))
    throw Error("SimGrid could not simulate this system; try --engine replay");
  return {results.get(), results.get() + works.size()};
}

}  // namespace collsim::detail::sim
