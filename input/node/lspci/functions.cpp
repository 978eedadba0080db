#include "input/node/lspci/functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/node/lspci/completeness.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::lspci {
namespace {

std::optional<Function> first_line(std::string_view line) {
  const std::string_view word = until(line, " \t");
  const auto address = address_in(word);
  const std::string_view rest = trim(line.substr(word.size()));
  if (!address || !contains(rest, ": ")) return std::nullopt;
  return Function{.bus_id = *address, .kind = until(rest, ":"), .description = after(rest, ": ")};
}

/// "Speed 16GT/s (downgraded), Width x8".
LinkState link_state(std::string_view line) {
  return link_of(after(line, "Speed "), count_after(line, "Width x", 32).value_or(0));
}

Function::Role role_in(std::string_view line) {
  if (contains(line, "Root Port")) return Function::Role::RootPort;
  if (contains(line, "Upstream Port")) return Function::Role::Upstream;
  return contains(line, "Downstream Port") ? Function::Role::Downstream : Function::Role::Other;
}

/// The first mention counts, so that text below the listing changes nothing.
void read_detail(std::string_view line, Function& function) {
  const auto first = [](auto& known, const auto& value) {
    if (!known) known = value;
  };
  function.is_closed = function.is_closed || line.empty() || line.starts_with("Kernel ");
  function.detail_lines += line.empty() ? 0 : 1;
  if (contains(line, "DLActive-") || (line.starts_with("SltSta:") && contains(line, "PresDet-")))
    function.is_vacant = true;
  if (line.starts_with("Bus: primary=")) {
    const auto bus = hex_number(until(after(line, "secondary="), ","));
    if (bus && *bus <= 0xff) first(function.secondary, static_cast<int>(*bus));
  } else if (line.starts_with("NUMA node:") || line.starts_with("Flags:")) {
    first(function.numa_node,
          count_after(line, line.starts_with('F') ? "NUMA node " : ": ", kMaxDeviceNumber - 1));
  } else if (line.starts_with("LnkCap:")) {
    if (function.capable.lanes == 0) function.capable = link_state(line);
  } else if (line.starts_with("LnkSta:")) {
    if (function.trained.lanes == 0) function.trained = link_state(line);
  } else if (line.starts_with("ACSCtl:")) {
    first(function.redirects, contains(line, "ReqRedir+") || contains(line, "CmpltRedir+"));
  } else if (line.starts_with("RlxdOrd")) {
    first(function.relaxed_ordering, line.starts_with("RlxdOrd+"));
  } else if (line.starts_with("Product Name:")) {
    if (function.product.empty()) function.product = trim(after(line, ":"));
  } else if (contains(line, "Subsystem: ")) {
    if (function.subsystem.empty()) function.subsystem = after(line, "Subsystem: ");
  } else if (line.starts_with("Capabilities:") && contains(line, "] Express ")) {
    if (function.role == Function::Role::Unknown) function.role = role_in(line);
  } else if (!line.starts_with("Control:")) {
    return;
  }
  function.has_details = true;
  function.is_closed = false;
}

}  // namespace

std::optional<std::int64_t> address_in(std::string_view word) {
  word.remove_prefix(word.rfind('/') + 1);
  constexpr std::size_t kShort = 7;
  if (word.size() < kShort || word.size() > 2 * kShort) return std::nullopt;
  const std::string_view head = word.substr(0, word.size() - kShort);
  const std::string_view tail = word.substr(head.size());
  if (tail[2] != ':' || tail[5] != '.' || (!head.empty() && !head.ends_with(':'))) return std::nullopt;
  const auto domain = head.empty() ? 0 : hex_number(head.substr(0, head.size() - 1));
  const auto rest = hex_number(fmt::format("{}{}{}", tail.substr(0, 2), tail.substr(3, 2), tail[6]));
  return domain && rest ? std::optional(static_cast<std::int64_t>(*domain << 20U | *rest)) : std::nullopt;
}

LinkState link_of(std::string_view speed, int lanes) {
  constexpr std::array kRates = {2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const auto* rate = std::ranges::find(kRates, parse_number(until(speed, " G")).value_or(0));
  return {rate == kRates.end() ? 0 : static_cast<int>(rate - kRates.begin()) + 1,
          lanes > 0 && 32 % lanes == 0 ? lanes : 0};
}

std::optional<std::int64_t> bus_below(const Function& bridge) {
  const std::int64_t own = bus_of(bridge.bus_id);
  // A bridge that was never set up has bus 0 below it.
  if (bridge.secondary <= own % kBusesPerDomain) return std::nullopt;
  return own - own % kBusesPerDomain + bridge.secondary.value();
}

bool lists_functions(std::string_view text) {
  while (!text.empty()) {
    if (first_line(trim(take_line(text)))) return true;
  }
  return false;
}

Functions list_functions(std::string_view text, const std::string& origin) {
  Functions functions;
  std::optional<Function> current;
  // The indentation of a line that was cut off is no empty line.
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  const auto close = [&] {
    if (!current) return;
    const std::string place = fmt::format("{}:{}", origin, current->line);
    // A short listing beside the long one repeats its first lines.
    Function& known = functions[current->bus_id];
    if (known.has_details && current->has_details) {
      throw Error(place, fmt::format("{} is already described on line {}; give one host's lspci output, once",
                                     bus_id_text(known.bus_id), known.line));
    }
    if (!known.has_details) known = *current;
    if (functions.size() > kMostFunctions)
      throw Error(place, fmt::format("more than the limit of {} PCI functions", kMostFunctions));
  };
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_line(text));
    if (auto function = first_line(line)) {
      close();
      current = function;
      current->line = number;
    } else if (current) {
      read_detail(line, *current);
    }
  }
  close();
  if (std::ranges::any_of(functions, [](const auto& each) { return each.second.has_details; }))
    require_whole(functions, origin);
  return functions;
}

}  // namespace collsim::detail::lspci
