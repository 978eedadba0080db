#include "sim/rates/simgrid_module/module.hpp"

#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <utility>

// This header needs the others before it.
#include <simgrid/version.h>

namespace collsim::detail::sim {
namespace {

namespace s4u = simgrid::s4u;

/// One host per flow, each with its own route to one sink. SimGrid's second stands for a microsecond, and
/// links have no latency, because CM02 would share them in inverse proportion to it.
class Platform {
 public:
  Platform(s4u::Engine& engine, const SimgridNetwork& network) {
#if SIMGRID_VERSION_MAJOR >= 4
    zone_ = engine.get_netzone_root()->add_netzone_empty("cluster");
#else
    static_cast<void>(engine);
    zone_ = s4u::create_empty_zone("cluster");
#endif
    sink_ = add_host("sink");
    std::vector<s4u::Link*> links;
    links.reserve(network.rates.size());
    for (const double rate : network.rates)
      links.push_back(add_link("link" + std::to_string(links.size()), rate));
    for (const auto& crossed : network.routes) {
      std::vector<s4u::LinkInRoute> route;
      route.reserve(crossed.size());
      for (const std::uint32_t link : crossed) route.emplace_back(links[link]);
      own_links_.push_back(links[crossed.front()]);
      hosts_.push_back(add_host("flow" + std::to_string(hosts_.size())));
      zone_->add_bypass_route(hosts_.back()->get_netpoint(), sink_->get_netpoint(), nullptr, nullptr, route);
    }
    zone_->seal();
  }

  /// The transfer is too large ever to end, since the scheduler decides when it does.
  [[nodiscard]] s4u::CommPtr send(FlowId flow) const {
    return s4u::Comm::sendto_async(hosts_[flow], sink_, std::uint64_t{1} << 62);
  }
#if SIMGRID_VERSION >= 33400
  [[nodiscard]] double rate(FlowId flow) const { return own_links_[flow]->get_load(); }
#else
  [[nodiscard]] double rate(FlowId flow) const { return own_links_[flow]->get_usage(); }
#endif

 private:
#if SIMGRID_VERSION_MAJOR >= 4
  s4u::Host* add_host(const std::string& name) { return zone_->add_host(name, 1.0)->seal(); }
  s4u::Link* add_link(const std::string& name, double rate) { return zone_->add_link(name, rate)->seal(); }
#else
  s4u::Host* add_host(const std::string& name) { return zone_->create_host(name, 1.0)->seal(); }
  s4u::Link* add_link(const std::string& name, double rate) { return zone_->create_link(name, rate)->seal(); }
#endif

  s4u::NetZone* zone_ = nullptr;
  s4u::Host* sink_ = nullptr;
  std::vector<s4u::Host*> hosts_;
  std::vector<s4u::Link*> own_links_;
};

class SimgridRates final : public RateModel {
 public:
  SimgridRates(s4u::Engine& engine, const SimgridNetwork& network)
      : engine_(engine), platform_(engine, network), running_(network.routes.size()) {}

  void start(FlowId flow) override { running_[flow] = platform_.send(flow); }
  void stop(FlowId flow) override { stopped_.emplace_back(std::exchange(running_[flow], nullptr))->cancel(); }
  const std::vector<FlowId>& solve() override {
    if (!stopped_.empty()) tick();
    stopped_.clear();
    tick();
    sending_.clear();
    for (FlowId flow = 0; flow < running_.size(); ++flow) {
      if (running_[flow] != nullptr) sending_.push_back(flow);
    }
    return sending_;
  }
  [[nodiscard]] double rate(FlowId flow) const override { return platform_.rate(flow); }

 private:
  /// SimGrid solves only when its clock moves.
  void tick() const { engine_.run_until(s4u::Engine::get_clock() + 1e-3); }

  s4u::Engine& engine_;
  Platform platform_;
  std::vector<s4u::CommPtr> running_;
  /// They keep their links until the next tick.
  std::vector<s4u::CommPtr> stopped_;
  std::vector<FlowId> sending_;
};

}  // namespace

RateModel* collsim_simgrid_rates(const SimgridNetwork& network) {
  // Static, so that no time goes into taking it apart in a process that is about to end.
  static s4u::Engine engine("collsim");
  xbt_log_control_set("root.threshold:critical");
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"}) {
    s4u::Engine::set_config(setting);
  }
  static SimgridRates rates(engine, network);
  return &rates;
}

}  // namespace collsim::detail::sim
