#include "sim/simgrid.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <map>
#include <numeric>
#include <simgrid/kernel/Timer.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <unordered_map>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "sim/step_tracker.hpp"

// This header needs the others before it.
#include <simgrid/version.h>

namespace collsim::sim {
namespace {

namespace s4u = simgrid::s4u;

/// SimGrid's weights are whole repeats of a link in a route. This finds, per link, the weight of one repeat.
std::map<LinkId, double> weight_units(const FlowGraph& graph) {
  constexpr std::int64_t kDenominator = 720720LL * 8;  // a multiple of 1 to 16, and of 128
  std::map<LinkId, std::int64_t> divisors;
  for (const Group& group : graph.groups()) {
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      for (const LinkUse& use : graph.links(flow)) {
        const double weight = double{use.weight} * group.copies;
        std::int64_t parts = 1;
        while (parts < 128 && std::abs(weight * static_cast<double>(parts) -
                                       std::round(weight * static_cast<double>(parts))) > 1e-4) {
          ++parts;
        }
        const std::int64_t whole = std::llround(weight * static_cast<double>(parts)) * (kDenominator / parts);
        divisors[use.link] = std::gcd(divisors[use.link], whole);
      }
    }
  }
  std::map<LinkId, double> units;
  for (const auto& [link, divisor] : divisors) units[link] = static_cast<double>(divisor) / kDenominator;
  return units;
}

/// One host per flow, each with its own route to one sink. SimGrid's second stands for a microsecond, and
/// links have no latency, because CM02 would share them in inverse proportion to it.
class Platform {
 public:
  Platform(s4u::Engine& engine, const FlowGraph& graph) {
#if SIMGRID_VERSION_MAJOR >= 4
    zone_ = engine.get_netzone_root()->add_netzone_empty("cluster");
#else
    static_cast<void>(engine);
    zone_ = s4u::create_empty_zone("cluster");
#endif
    sink_ = add_host("sink");
    const auto units = weight_units(graph);
    std::map<LinkId, s4u::Link*> links;
    for (const auto& [link, unit] : units) {
      links[link] = add_link("link" + std::to_string(link), graph.capacities()[link] / unit);
    }
    for (const Group& group : graph.groups()) {
      for (FlowId flow = group.first; flow < group.end; ++flow) {
        std::vector<s4u::LinkInRoute> route;
        // SimGrid ignores a rate set on a host-to-host transfer, so a private link is the cap.
        if (const Bandwidth cap = graph.pace(flow).cap; cap < Bandwidth::unlimited()) {
          route.emplace_back(add_link("cap" + std::to_string(flow), cap));
        }
        for (const LinkUse& use : graph.links(flow)) {
          const auto repeats = std::llround(double{use.weight} * group.copies / units.at(use.link));
          for (std::int64_t i = 0; i < repeats; ++i) route.emplace_back(links.at(use.link));
        }
        hosts_.push_back(add_host("flow" + std::to_string(flow)));
        zone_->add_bypass_route(hosts_.back()->get_netpoint(), sink_->get_netpoint(), nullptr, nullptr,
                                route);
      }
    }
    zone_->seal();
  }

  [[nodiscard]] s4u::CommPtr send(FlowId flow, double size) const {
    return s4u::Comm::sendto_async(hosts_[flow], sink_, std::llround(size));
  }

 private:
#if SIMGRID_VERSION_MAJOR >= 4
  s4u::Host* add_host(const std::string& name) { return zone_->add_host(name, 1.0)->seal(); }
  s4u::Link* add_link(const std::string& name, Bandwidth rate) {
    return zone_->add_link(name, rate.bytes_per_us())->seal();
  }
#else
  s4u::Host* add_host(const std::string& name) { return zone_->create_host(name, 1.0)->seal(); }
  s4u::Link* add_link(const std::string& name, Bandwidth rate) {
    return zone_->create_link(name, rate.bytes_per_us())->seal();
  }
#endif

  s4u::NetZone* zone_ = nullptr;
  s4u::Host* sink_ = nullptr;
  std::vector<s4u::Host*> hosts_;
};

[[noreturn]] void simulate_and_exit(const FlowGraph& graph, const Loads& loads, Duration* results) try {
  s4u::Engine engine("collsim");
  xbt_log_control_set("root.threshold:critical");
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"}) {
    s4u::Engine::set_config(setting);
  }
  const Platform platform(engine, graph);
  StepTracker tracker(graph, loads);
  std::vector<s4u::CommPtr> transfers(graph.flow_count());
  std::unordered_map<const s4u::Activity*, FlowId> flow_of;

  const auto queue_starts = [&] {
    for (const auto& start : tracker.starts()) {
      simgrid::kernel::timer::Timer::set(std::max(start.time, s4u::Engine::get_clock()),
                                         [&, flow = start.flow] {
                                           transfers[flow] = platform.send(flow, tracker.size(flow));
                                           flow_of[transfers[flow].get()] = flow;
                                         });
    }
    tracker.starts().clear();
  };
  s4u::Comm::on_completion_cb([&](const s4u::Activity& transfer) {
    const auto found = flow_of.extract(&transfer);
    if (found.empty()) return;
    tracker.finish(found.mapped(), s4u::Engine::get_clock());
    queue_starts();
  });
  queue_starts();
  engine.run();
  const Finishes finishes = tracker.finishes();
  std::copy(finishes.begin(), finishes.end(), results);
  _exit(0);
} catch (...) {
  _exit(1);
}

/// Whether the child succeeded. It does not outlive a request to stop.
bool wait_for(pid_t child) {
  int status = 0;
  for (useconds_t nap = 200; waitpid(child, &status, WNOHANG) == 0; nap = std::min(2 * nap, 20000U)) {
    try {
      throw_if_stopped();
    } catch (const Error&) {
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

Finishes run_simgrid(const FlowGraph& graph, const Loads& loads) {
  if (loads.empty()) return {};
  const std::size_t length = loads.size() * sizeof(Duration);
  void* memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<Duration> results(static_cast<Duration*>(memory),
                                          [length](Duration* mapped) { munmap(mapped, length); });
  const pid_t child = fork();
  if (child == 0) simulate_and_exit(graph, loads, results.get());
  if (child < 0 || !wait_for(child))
    throw Error("SimGrid could not simulate this system; try --engine replay");
  return {results.get(), results.get() + loads.size()};
}

}  // namespace collsim::sim
