#include "input/fabric/listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/fabric/unnamed_adapters.hpp"
#include "input/text/json/text.hpp"
#include "spec/cables.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::dump {
namespace {

std::string guid_text(std::uint64_t guid) { return fmt::format("0x{:016x}", guid); }

/// Leaves room for a GUID that tells two equal names apart.
std::string tidy_description(std::string_view text) {
  constexpr std::size_t kKept = 72;
  text = text.substr(0, kKept);
  const bool ascii = std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; });
  return ascii ? std::string(text) : valid_utf8(text);
}

bool by_adapter(const SwitchGraph::HostCable& a, const SwitchGraph::HostCable& b) {
  return a.adapter == b.adapter ? a.adapter_port < b.adapter_port : natural_less(a.adapter, b.adapter);
}

}  // namespace

void Listing::fail(const std::string& cause) const {
  throw Error(fmt::format("{}:{}", origin_, line_), cause);
}

int Listing::mention(const std::string& key, std::string_view description) {
  const auto [known, is_new] = by_key_.try_emplace(key, devices_.size());
  if (is_new) devices_.push_back({.description = tidy_description(description)});
  if (devices_.size() > kMaxCables + 2 * kMaxSwitches)
    fail(
        fmt::format("the fabric is above the limits of {} switches and {} cables", kMaxSwitches, kMaxCables));
  return known->second;
}

int Listing::list(const std::string& key, DeviceKind kind, std::string_view description, std::uint64_t guid) {
  const int device = mention(key, description);
  devices_[device] = {kind, tidy_description(description), guid};
  return device;
}

void Listing::connect(DevicePort here, DevicePort there, LinkState link) {
  const auto [known, is_new] = peers_.try_emplace(here, Peer{there, link});
  if (!is_new && known->second.end != there) {
    fail(fmt::format("port {} of {} leads to {} here, and to {} above; give one dump of one moment",
                     here.port, quote(label(here.device)), quote(label(there.device)),
                     quote(label(known->second.end.device))));
  }
  if (peers_.size() > 2 * std::size_t{kMaxCables + kMaxSwitches})
    fail(fmt::format("the fabric has more than the limit of {} cables", kMaxCables));
}

std::string Listing::label(int device) const { return switch_name(devices_[device].description); }

void Listing::require_both_ends() const {
  std::set<int> incomplete;
  for (const auto& [here, peer] : peers_) {
    const auto back = peers_.find(peer.end);
    if (back == peers_.end() || back->second.end != here) incomplete.insert(peer.end.device);
  }
  if (incomplete.empty()) return;
  std::vector<std::string> names;
  names.reserve(incomplete.size());
  for (const int device : incomplete) names.push_back(label(device));
  std::ranges::sort(names, natural_less);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  throw Error(origin_,
              fmt::format("the dump is cut off or incomplete: cables lead to {}, whose own ports are "
                          "not all listed; save the tool's whole output",
                          some_names(names)));
}

std::vector<int> Listing::name_switches(SwitchGraph& graph) const {
  std::vector<std::pair<std::string, int>> named;
  std::map<std::string, int> uses;
  for (int device = 0; device < std::ssize(devices_); ++device) {
    if (devices_[device].kind == DeviceKind::Switch) ++uses[named.emplace_back(label(device), device).first];
  }
  // Switches without a manager all carry the factory's text.
  for (auto& [name, device] : named) {
    if (name.empty() || uses[name] > 1) name = guid_text(devices_[device].guid);
  }
  std::ranges::sort(named, natural_less, &std::pair<std::string, int>::first);
  std::vector<int> index(devices_.size());
  for (auto& [name, device] : named) {
    index[device] = static_cast<int>(graph.switches.size());
    graph.switches.push_back(std::move(name));
  }
  return index;
}

void Listing::add_hosts(const std::vector<AdapterCable>& cables, SwitchGraph& graph, Notes& notes) const {
  std::map<std::string, SwitchGraph::Host> named;
  std::map<std::uint64_t, SwitchGraph::Host> unnamed;
  std::set<std::tuple<std::string, std::string, int>> taken;
  std::set<std::string> doubled;
  for (auto [device, cable, active] : cables) {
    const auto [host, adapter] = adapter_name(devices_[device].description);
    const std::string guid = guid_text(devices_[device].guid);
    const std::string key = to_lower(host);
    cable.adapter = adapter.empty() ? guid : adapter;
    if (!host.empty() && !taken.emplace(key, cable.adapter, cable.adapter_port).second) {
      cable.adapter += " " + guid;
      doubled.insert(host);
    }
    if (host.empty() && !active) continue;
    SwitchGraph::Host& owner = host.empty() ? unnamed[devices_[device].guid] : named[key];
    owner.name = host;
    active ? owner.cables.push_back(std::move(cable)) : owner.inactive.push_back(cable.adapter);
  }
  for (auto& entry : named) graph.hosts.push_back(std::move(entry.second));
  std::ranges::sort(graph.hosts, natural_less, &SwitchGraph::Host::name);
  for (auto& entry : unnamed) graph.hosts.push_back(std::move(entry.second));
  place_unnamed_adapters(graph, notes);
  for (SwitchGraph::Host& host : graph.hosts) {
    std::ranges::sort(host.cables, by_adapter);
    std::ranges::sort(host.inactive, natural_less);
    host.inactive.erase(std::unique(host.inactive.begin(), host.inactive.end()), host.inactive.end());
  }
  if (!doubled.empty()) {
    notes.warn("host-name-repeats",
               fmt::format("{} shows an adapter's name twice on {}; several machines may share a host name",
                           origin_, some_names({doubled.begin(), doubled.end()})));
  }
}

void Listing::place_unnamed_adapters(SwitchGraph& graph, Notes& notes) const {
  if (const std::vector<std::string> claimed = claim_unnamed_adapters(graph); !claimed.empty()) {
    notes.assume("adapters-placed",
                 fmt::format("adapters of {} that name no host are taken for {}, by where they are cabled",
                             origin_, some_names(claimed)));
  }
  if (const auto left = std::ranges::count(graph.hosts, "", &SwitchGraph::Host::name); left > 0) {
    notes.assume("unnamed-adapters", fmt::format("{} adapters of {} do not name their host, so no job runs "
                                                 "on them; rdma-ndd sets their descriptions",
                                                 left, origin_));
  }
}

int Listing::count_planes(Notes& notes) const {
  // iblinkinfo does not show which ports are one device's, but they share its description.
  std::map<std::string_view, std::set<int>> ports;
  int planes = 1;
  for (const auto& [here, peer] : peers_) {
    const Device& device = devices_[here.device];
    if (device.kind != DeviceKind::Adapter || !peer.link.is_xdr) continue;
    std::set<int>& seen = ports[device.description];
    seen.insert(here.port);
    planes = std::clamp(static_cast<int>(seen.size()), planes, kPlanesRange.max);
  }
  if (planes > 1) {
    notes.assume("fabric-planes",
                 fmt::format("{} has {} planes: the XDR cables of an adapter are the lanes of one port",
                             origin_, planes));
  }
  return planes;
}

void Listing::fill_unknown_rates(SwitchGraph& graph, Notes& notes) const {
  const UsualRates usual = usual_rates(graph);
  int unknown = 0;
  const auto fill = [&](Bandwidth& rate, Bandwidth of_its_kind) {
    if (rate != Bandwidth()) return;
    rate = of_its_kind != Bandwidth() ? of_its_kind : std::max(usual.host, usual.trunk);
    if (rate == Bandwidth()) throw Error(origin_, "no link has a known width and speed, such as 4xNDR");
    ++unknown;
  };
  for (SwitchGraph::Trunk& trunk : graph.trunks) fill(trunk.rate, usual.trunk);
  for (SwitchGraph::Host& host : graph.hosts) {
    for (SwitchGraph::HostCable& cable : host.cables) fill(cable.rate, usual.host);
  }
  if (unknown > 0) {
    notes.warn("link-rate-unknown",
               fmt::format("{} links of {} show no known speed; they get the usual one", unknown, origin_));
  }
}

LinkState Listing::link_to(const Peer& peer) const {
  const LinkState& back = peers_.at(peer.end).link;
  const auto [low, high] = std::minmax(peer.link.rate, back.rate);
  return {.rate = low == Bandwidth() ? high : low, .active = peer.link.active && back.active};
}

FabricFile Listing::finish(Notes& notes) const {
  require_both_ends();
  SwitchGraph graph;
  const std::vector<int> index = name_switches(graph);
  if (graph.switches.empty()) throw Error(origin_, "the dump lists no switch");
  // Where no link is active, the dump was taken before the subnet manager ran, and tells none from another.
  const bool is_managed =
      std::ranges::any_of(peers_, [&](const auto& each) { return link_to(each.second).active; });
  std::vector<AdapterCable> host_cables;
  std::vector<std::string> inactive;
  for (const auto& [here, peer] : peers_) {
    if (devices_[here.device].kind != DeviceKind::Switch) continue;
    const LinkState link = link_to(peer);
    const bool works = link.active || !is_managed;
    const SwitchGraph::SwitchPort near{index[here.device], here.port};
    const SwitchGraph::SwitchPort far{index[peer.end.device], peer.end.port};
    const Device& other = devices_[peer.end.device];
    const bool is_trunk = other.kind == DeviceKind::Switch && near < far;
    const bool to_host = other.kind == DeviceKind::Adapter && !is_aggregation_node(other.description);
    if (is_trunk && works) graph.trunks.push_back({near, far, link.rate});
    if (to_host) host_cables.push_back({peer.end.device, {"", peer.end.port, near, link.rate}, works});
    if (!works && (is_trunk || to_host))
      inactive.push_back(is_trunk ? port_label(graph, near) : other.description);
  }
  if (!inactive.empty()) {
    notes.warn("link-not-active", fmt::format("links of {} that are not Active count as down: those of {}",
                                              origin_, some_names(inactive)));
  } else if (!is_managed && !peers_.empty()) {
    notes.warn("no-subnet-manager",
               fmt::format("no link of {} is Active, so no job can run until a subnet manager does; this is "
                           "the fabric as it would be then",
                           origin_));
  }
  std::ranges::sort(graph.trunks, {}, &SwitchGraph::Trunk::a);
  add_hosts(host_cables, graph, notes);
  fill_unknown_rates(graph, notes);
  return {std::move(graph), count_planes(notes)};
}

}  // namespace collsim::detail::dump
