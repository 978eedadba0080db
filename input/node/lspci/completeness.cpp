#include "input/node/lspci/completeness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "input/node/lspci/recognition.hpp"

namespace collsim::detail::lspci {
namespace {

class CompletenessCheck {
 public:
  CompletenessCheck(const Functions& functions, const std::string& origin)
      : functions_(functions), last_(functions.rbegin()->second), origin_(origin) {
    for (const auto& [bus_id, function] : functions_) {
      buses_.insert(bus_of(bus_id));
      if (const auto below = bus_below(function)) bridged_.insert(*below);
    }
  }

  void check_bridges() const {
    for (const auto& [bus_id, function] : functions_) {
      if (function.role == Function::Role::Downstream && !bridged_.contains(bus_of(bus_id)))
        fail(function, "is a switch's port, but the switch is not listed");
      const auto below = bus_below(function);
      if (!below || buses_.contains(*below)) continue;
      // Firmware may hide a device, so a link that is up proves nothing unless the listing ends before its
      // bus.
      const bool is_occupied = function.trained.lanes > 0 && !function.is_vacant;
      if (function.role == Function::Role::Upstream || (is_occupied && *below > bus_of(last_.bus_id)))
        fail(function, fmt::format("leads to the bus {:02x}, which is not listed", *below % kBusesPerDomain));
    }
  }

  /// An empty line ends each block, but a paste may have lost the last of them.
  void check_last_block() const {
    if (last_.is_closed || !last_.has_details) return;
    // Of the same model if there is one, or else of the same class.
    std::optional<std::pair<bool, int>> shortest;
    for (const auto& [bus_id, other] : functions_) {
      if (&other == &last_ || other.kind != last_.kind || !other.is_closed) continue;
      const std::pair like(other.description != last_.description, other.detail_lines);
      shortest = std::min(like, shortest.value_or(like));
    }
    const bool lacks_link = last_.capable.lanes > 0 && last_.trained.generation == 0;
    // Other models of a class may well need twice the lines.
    const int fewest = !shortest ? 0 : shortest->first ? shortest->second / 2 : shortest->second;
    if (last_.detail_lines < fewest || lacks_link) fail(last_, "is described only in part");
  }

  /// Between two of a CPU's root complexes nothing is left open, but the CPU's own devices show how far the
  /// listing must go.
  void check_cpus() const {
    constexpr int kXeonLastBuses = 0xfe;
    constexpr int kEpycRootComplexes = 4;
    bool is_xeon = false;
    std::set<std::int64_t> root_complexes;
    for (const auto& [bus_id, function] : functions_) {
      is_xeon = is_xeon || is_xeon_memory_map(function);
      if (is_host_bridge(function)) root_complexes.insert(bus_of(bus_id));
    }
    const auto is_late = [](std::int64_t bus) { return bus % kBusesPerDomain >= kXeonLastBuses; };
    const auto complexes = std::ssize(root_complexes);
    const bool lacks_socket =
        epyc_sockets(functions_) == 2 && complexes > 2 && complexes < std::int64_t{2} * kEpycRootComplexes;
    if ((is_xeon && std::ranges::none_of(buses_, is_late)) || lacks_socket)
      fail(last_, "is the last device, but this CPU has more on later buses");
    const Function& first = functions_.begin()->second;
    if ((is_xeon || complexes > 0) && bus_of(first.bus_id) % kBusesPerDomain != 0)
      fail(first, "is the first device, but the bus 00 comes before it");
  }

 private:
  [[noreturn]] void fail(const Function& function, const std::string& cause) const {
    throw Error(fmt::format("{}:{}", origin_, function.line),
                fmt::format("the listing is cut off: {} {}; save all of `sudo lspci -vvv` to a file",
                            bus_id_text(function.bus_id), cause));
  }

  const Functions& functions_;
  const Function& last_;
  const std::string& origin_;
  std::set<std::int64_t> buses_;
  /// The buses that a listed bridge leads to.
  std::set<std::int64_t> bridged_;
};

}  // namespace

void require_whole(const Functions& functions, const std::string& origin) {
  const CompletenessCheck check(functions, origin);
  check.check_bridges();
  check.check_last_block();
  check.check_cpus();
}

}  // namespace collsim::detail::lspci
