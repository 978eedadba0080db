#include "planner/filters.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// In the order of Collective.
constexpr std::array<std::string_view, 5> kFilterPrefixes = {"AllReduce", "AllGather", "ReduceScatter",
                                                             "Broadcast", "Reduce"};

bool strip_mark(std::string_view& text, char mark) {
  const bool marked = text.starts_with(mark);
  if (marked) text.remove_prefix(1);
  return marked;
}

std::size_t position_in(std::span<const std::string_view> names, std::string_view typed,
                        std::string_view variable, std::string_view what) {
  const std::string wanted = to_lower(trim(typed));
  const auto found = std::ranges::find_if(names, [&](auto name) { return to_lower(name) == wanted; });
  if (found == names.end()) {
    std::vector<std::string> known(names.begin(), names.end());
    std::erase(known, "");
    throw Error(std::string(variable), unknown_name(what, trim(typed), known));
  }
  return static_cast<std::size_t>(found - names.begin());
}

unsigned mask_of(std::string_view list, std::span<const std::string_view> names, std::string_view variable) {
  list = trim(list);
  const bool excludes = strip_mark(list, '^');
  unsigned mask = 0;
  for (const std::string_view name : split(list, ',')) {
    if (!trim(name).empty()) mask |= 1U << position_in(names, name, variable, "name");
  }
  return excludes ? ~mask : mask;
}

}  // namespace

NameFilter::NameFilter(std::string_view variable, std::string_view text,
                       std::span<const std::string_view> names)
    : setting_(std::string(variable) + "=" + std::string(text)) {
  bool first = true;
  for (const std::string_view entry : split(text, ';')) {
    if (trim(entry).empty()) continue;
    if (const std::size_t colon = entry.find(':'); colon != std::string_view::npos) {
      masks_.at(position_in(kFilterPrefixes, entry.substr(0, colon), variable, "collective")) =
          mask_of(entry.substr(colon + 1), names, variable);
    } else if (first) {
      masks_.fill(mask_of(entry, names, variable));
    } else {
      throw Error(
          std::string(variable),
          quote(entry) + " needs a collective, as in \"allreduce:\"; only the first entry may lack one");
    }
    first = false;
  }
}

std::optional<bool> NameFilter::allows(Collective collective, std::size_t name) const {
  const std::optional<unsigned>& mask = masks_.at(static_cast<std::size_t>(collective));
  if (!mask) return std::nullopt;
  return ((*mask >> name) & 1U) != 0;
}

PortFilter::PortFilter(std::string_view text) {
  excludes_ = strip_mark(text, '^');
  exact_ = strip_mark(text, '=');
  for (const std::string_view field : split(text, ',')) {
    const std::vector<std::string_view> parts = split(trim(field), ':');
    if (parts.empty() || parts.front().empty()) continue;
    Entry entry{std::string(parts.front()), std::nullopt};
    if (parts.size() > 1) {
      const auto port = parse_integer(parts[1]);
      if (!port || *port < 0 || *port > 255) {
        throw Error("NCCL_IB_HCA", quote(field) + " must be a name, or a name and a port as in \"mlx5_0:1\"");
      }
      entry.port = static_cast<int>(*port);
    }
    entries_.push_back(std::move(entry));
  }
}

PortFilter PortFilter::of(const Job& job) {
  const auto list = job.env.find("NCCL_IB_HCA");
  return list == job.env.end() ? PortFilter() : PortFilter(list->second);
}

bool PortFilter::allows(const NetPort& port) const {
  if (entries_.empty()) return true;
  const bool listed = std::ranges::any_of(entries_, [&](const Entry& entry) {
    // A topology numbers the ports of a chip in a row, but each is port 1 of a device with a name of its own.
    const bool port_fits = !entry.port || *entry.port == 1 || *entry.port == port.port;
    return port_fits && (exact_ ? port.name == entry.name : port.name.starts_with(entry.name));
  });
  return listed != excludes_;
}

}  // namespace collsim::detail
