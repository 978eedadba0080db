// The devices and ports of a dump, in whichever format, and the graph that they make.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "input/fabric/descriptions.hpp"
#include "input/fabric/fabric_file.hpp"

namespace collsim::detail::dump {

enum class DeviceKind { Unlisted, Switch, Adapter, Router };

struct DevicePort {
  int device = 0;
  int port = 0;
  auto operator<=>(const DevicePort&) const = default;
};

/// A whole dump lists every cable from both of its ends.
class Listing {
 public:
  explicit Listing(std::string origin) : origin_(std::move(origin)) {}

  /// Errors from now on name this line.
  void set_line(int line) { line_ = line; }
  [[noreturn]] void fail(const std::string& cause) const;

  /// The device that the format knows by `key`. It stays unlisted until `list` is called.
  int mention(const std::string& key, std::string_view description);
  /// `guid` is equal for the ports of one card.
  int list(const std::string& key, DeviceKind kind, std::string_view description, std::uint64_t guid);
  void connect(DevicePort here, DevicePort there, LinkState link);

  /// Throws Error if the dump is cut off.
  [[nodiscard]] FabricFile finish(Notes& notes) const;

 private:
  struct Device {
    DeviceKind kind = DeviceKind::Unlisted;
    std::string description;
    std::uint64_t guid = 0;
  };
  struct Peer {
    DevicePort end;
    LinkState link;
  };
  struct AdapterCable {
    int device = 0;
    SwitchGraph::HostCable cable;
    bool active = true;
  };

  [[nodiscard]] std::string label(int device) const;
  void require_both_ends() const;
  /// Returns each device's index among the switches.
  std::vector<int> name_switches(SwitchGraph& graph) const;
  /// As both of its ends show it.
  [[nodiscard]] LinkState link_to(const Peer& peer) const;
  void add_hosts(const std::vector<AdapterCable>& cables, SwitchGraph& graph, Notes& notes) const;
  void place_unnamed_adapters(SwitchGraph& graph, Notes& notes) const;
  [[nodiscard]] int count_planes(Notes& notes) const;
  void fill_unknown_rates(SwitchGraph& graph, Notes& notes) const;

  std::string origin_;
  int line_ = 0;
  std::unordered_map<std::string, int> by_key_;
  std::vector<Device> devices_;
  std::map<DevicePort, Peer> peers_;
};

}  // namespace collsim::detail::dump
