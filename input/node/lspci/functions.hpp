// What `lspci -vvv` says of each PCI function, before any of it is interpreted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "input/text/scan.hpp"

namespace collsim::detail::lspci {

using namespace scan;

/// Each is 0 where the file does not tell.
struct LinkState {
  int generation = 0;
  int lanes = 0;
};

/// Views of the text.
struct Function {
  enum class Role { Unknown, RootPort, Upstream, Downstream, Other };
  std::int64_t bus_id = 0;
  int line = 0;
  /// "3D controller [0302]", or "0302" alone.
  std::string_view kind;
  /// "NVIDIA Corporation Device 2330 (rev a1)".
  std::string_view description;
  std::string_view subsystem;
  /// From its Vital Product Data.
  std::string_view product;
  /// Anything follows its first line.
  bool has_details = false;
  Role role = Role::Unknown;
  /// Of a bridge: the bus below it.
  std::optional<int> secondary;
  std::optional<int> numa_node;
  LinkState capable;
  LinkState trained;
  /// ACS sends peer traffic up to the CPU.
  std::optional<bool> redirects;
  std::optional<bool> relaxed_ordering;
  /// Of a port: it says that its link is down, or its slot empty.
  bool is_vacant = false;
  /// The lines of its block after the first, and whether an empty one or its driver's name ends them.
  int detail_lines = 0;
  bool is_closed = false;
};

inline constexpr int kBusesPerDomain = 0x100;
inline constexpr std::size_t kMostFunctions = 1 << 16;

/// The domain and the bus, without the device and the function.
constexpr std::int64_t bus_of(std::int64_t bus_id) { return bus_id / 0x1000; }
/// The same of the bus that a bridge leads to. Empty for any other function.
std::optional<std::int64_t> bus_below(const Function& bridge);

/// "19:00.0" or "0000:19:00.0". With -PP, the bridges above come first.
std::optional<std::int64_t> address_in(std::string_view word);
/// `speed` begins as "16GT/s" or "16.0 GT/s".
LinkState link_of(std::string_view speed, int lanes);

/// By bus id.
using Functions = std::map<std::int64_t, Function>;

/// Whether any line starts a function's block.
bool lists_functions(std::string_view text);
/// Takes time linear in the text. Throws Error, naming `origin` and the line.
Functions list_functions(std::string_view text, const std::string& origin);

}  // namespace collsim::detail::lspci
