// What InfiniBand's tools print about devices and links: free text, and the names of rates.
#pragma once

#include <string>
#include <string_view>

#include "core/units.hpp"

namespace collsim::detail::dump {

/// "sw1" for "MF0;sw1:MQM9700/U1", and "big/L34" for a director's chip "MF0;big:MCS8500/L34/U1".
std::string switch_name(std::string_view description);

struct AdapterName {
  /// Empty where the description is the factory's, or that of a host that had no name yet.
  std::string host;
  /// May be empty.
  std::string adapter;
};
AdapterName adapter_name(std::string_view description);

/// The part of a switch that does SHARP's sums shows up as an adapter.
bool is_aggregation_node(std::string_view description);

/// From the first double quote to the last.
std::string_view quoted(std::string_view text);

struct LinkState {
  /// Of the data. Zero if unknown.
  Bandwidth rate;
  /// An XDR port is split among planes, and the tools show each part as a port of its own.
  bool is_xdr = false;
  /// A link that is up carries no data until the subnet manager has made it Active.
  bool active = true;
};

/// From "4x" and "NDR".
LinkState named_rate(std::string_view width, std::string_view speed);
/// The same for "4X" and a lane's signalling rate, "106.25".
LinkState signalled_rate(std::string_view width, std::string_view gbits);

}  // namespace collsim::detail::dump
