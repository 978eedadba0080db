#include "input/node/lspci/tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "input/node/lspci/reader.hpp"
#include "input/node/lspci/recognition.hpp"

namespace collsim::detail {
namespace lspci {
namespace {

constexpr std::string_view kBranchMarks = " |+-\\";

/// "0000:80" as in `bus_of`.
std::optional<std::int64_t> whole_bus(std::string_view text) {
  const auto address = contains(text, ":") ? address_in(fmt::format("{}:00.0", text)) : std::nullopt;
  return address ? std::optional(bus_of(*address)) : std::nullopt;
}

bool starts_root(std::string_view line) {
  line = trim(line);
  return (line.starts_with("-[") || line.starts_with("-+-[")) && whole_bus(until(after(line, "["), "]"));
}

class TreeLister {
 public:
  explicit TreeLister(const std::string& origin) : origin_(origin) {}

  Functions list(std::string_view text) && {
    bool is_open = false;
    while (!text.empty()) {
      const std::string_view line = take_line(text);
      ++number_;
      if (trim(line).empty() || (!is_open && !starts_root(line))) continue;
      is_open = read_line(line);
    }
    if (is_open) fail("the tree is cut off");
    return std::move(functions_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw Error(fmt::format("{}:{}", origin_, number_),
                fmt::format("{}; save all of `lspci -tv` to a file", cause));
  }

  /// Returns whether a branch goes on below the line.
  bool read_line(std::string_view line) {
    Function* last = nullptr;
    std::size_t at = 0;
    while ((at = line.find_first_not_of(kBranchMarks, at)) != std::string_view::npos) {
      if (at == 0 || line[at - 1] != '-') {
        if (last == nullptr) fail("the tree is cut off");
        last->description = trim(line.substr(at));
        break;
      }
      while (!buses_.empty() && buses_.back().first >= at) buses_.pop_back();
      const std::string_view token = line[at] == '[' ? until(line.substr(at), "]") : line.substr(at, 4);
      if (line[at] == '[') {
        // A bridge's buses follow it at once.
        open_bus(token.substr(1), at,
                 at >= 2 && !contains(kBranchMarks, line.substr(at - 2, 1)) ? last : nullptr);
        ++at;
      } else {
        last = &add_function(token, at);
      }
      at += token.size();
    }
    return line.substr(0, at).find_first_of("|+") != std::string_view::npos;
  }

  void open_bus(std::string_view range, std::size_t column, Function* bridge) {
    std::optional<std::int64_t> bus = whole_bus(until(range, "-"));
    if (bridge != nullptr) {
      const auto secondary = hex_number(until(range.substr(range.find(':') + 1), "-"));
      if (secondary && *secondary <= 0xff) bridge->secondary = static_cast<int>(*secondary);
      bus = bus_below(*bridge);
    }
    if (!bus) fail(quote(range) + " is no bus that can be here");
    buses_.emplace_back(column, *bus);
  }

  Function& add_function(std::string_view slot, std::size_t column) {
    const auto address = address_in(fmt::format("00:{}", slot));
    if (!address) fail(quote(slot) + " is no device such as 01.0");
    // A bus's devices stand below each other, but a paste may have lost the first line's leading blank.
    if (buses_.empty() || column - columns_.try_emplace(buses_.back().second, column).first->second > 1)
      fail("the tree has lost its indentation");
    const std::int64_t bus_id = buses_.back().second * 0x1000 + *address;
    const auto [entry, is_new] =
        functions_.try_emplace(bus_id, Function{.bus_id = bus_id, .line = number_, .has_details = true});
    if (!is_new) fail(bus_id_text(bus_id) + " appears twice");
    if (functions_.size() > kMostFunctions)
      fail(fmt::format("more than the limit of {} PCI functions", kMostFunctions));
    return entry->second;
  }

  const std::string& origin_;
  int number_ = 0;
  Functions functions_;
  /// Those whose branches are open, each with its column.
  std::vector<std::pair<std::size_t, std::int64_t>> buses_;
  /// Of each bus's first device.
  std::map<std::int64_t, std::size_t> columns_;
};

/// A second socket has a PCI domain of its own, or the upper half of the buses. Returns the sockets.
int guess_sockets(Functions& functions) {
  constexpr int kHalf = kBusesPerDomain / 2;
  std::set<std::int64_t> domains;
  std::set<std::int64_t> bridged;
  std::set<std::int64_t> roots;
  for (const auto& [bus_id, function] : functions) {
    if (const auto below = bus_below(function)) bridged.insert(*below);
    if (!bridged.contains(bus_of(bus_id))) roots.insert(bus_of(bus_id));
    // Intel's VMD puts disks in domains from 10000.
    if (bus_id < std::int64_t{1} << 36U) domains.insert(bus_of(bus_id) / kBusesPerDomain);
  }
  // Since Ice Lake, each Xeon's own devices fill the last two of its buses.
  const bool is_one_xeon = roots.contains(2 * kHalf - 2) && !roots.contains(kHalf - 2) && domains.size() == 1;
  if (epyc_sockets(functions) == 1 || is_one_xeon || domains.size() > 2) return 1;
  int sockets = 1;
  for (auto& [bus_id, function] : functions) {
    const std::int64_t bus = bus_of(bus_id);
    if (!roots.contains(bus) ||
        (domains.size() == 2 ? bus / kBusesPerDomain == *domains.begin() : bus % kBusesPerDomain < kHalf))
      continue;
    function.numa_node = 1;
    sockets = 2;
  }
  return sockets;
}

}  // namespace
}  // namespace lspci

bool is_lspci_tree(std::string_view text) {
  while (!text.empty()) {
    if (lspci::starts_root(scan::take_line(text))) return true;
  }
  return false;
}

NodeDraft read_lspci_tree(std::string_view text, const std::string& origin) {
  lspci::Functions functions = lspci::TreeLister(origin).list(text);
  for (auto& [bus_id, function] : functions) {
    function.kind = lspci::kind_by_name(function);
    // Blackwell boards manage their NVSwitches through a ConnectX-7 of four functions.
    const auto fourth = functions.find(bus_id / 16 * 16 + 3);
    if (fourth != functions.end() && scan::contains(fourth->second.description, "[ConnectX-7]"))
      function.kind = {};
  }
  const int sockets = lspci::guess_sockets(functions);
  NodeDraft draft = lspci::draft_of_functions(std::move(functions),
                                              {.command = "lspci -tv", .sockets = {{0, 0}, {1, 1}}}, origin);
  draft.notes.assume("numa-layout",
                     fmt::format("{} of one NUMA domain, by the bus numbers; `lspci -tv` shows neither",
                                 count_of(sockets, "socket")));
  return draft;
}

}  // namespace collsim::detail
