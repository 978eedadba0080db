// iblinkinfo names a cable's far end by LID and description, or with -l by GUID, and never says what it is.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/text.hpp"
#include "input/fabric/descriptions.hpp"
#include "input/fabric/formats.hpp"
#include "input/fabric/listing.hpp"
#include "input/text/scan.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::dump {
namespace {

constexpr int kMostAdapterPorts = 4;

struct LinkEnd {
  std::uint64_t guid = 0;
  std::string_view lid;
  int port = 0;
  std::string_view description;
};

struct LinkLine {
  int number = 0;
  /// From the heading above it; -l prints none.
  DeviceKind kind = DeviceKind::Unlisted;
  LinkEnd near;
  std::optional<LinkEnd> far;
  LinkState link;
};

std::uint64_t leading_guid(std::string_view text) {
  text = trim(text);
  return text.starts_with("0x") ? scan::hex_number(scan::until(text.substr(2), " \t")).value_or(0) : 0;
}

/// `numbers` ends with "LID PORT[".
std::optional<LinkEnd> link_end(std::string_view whole, std::string_view numbers) {
  const auto parts = words(scan::until(numbers, "["));
  const std::int64_t port = parts.size() < 2 ? -1 : parse_integer(parts.back()).value_or(-1);
  if (port < 0 || port > kSwitchPortRange.max || !scan::contains(numbers, "[")) return std::nullopt;
  return LinkEnd{leading_guid(whole), parts[parts.size() - 2], static_cast<int>(port), quoted(whole)};
}

/// `[GUID] ["name"] 128 29[  ] ==( 4X 10.0 Gbps Active/ LinkUp)==> [GUID] 18 26[  ] "name" ( )`
std::optional<LinkLine> link_line(std::string_view line) {
  const std::string_view left = line.substr(0, line.find("==("));
  const std::string_view rest = scan::after(line, "==(");
  const auto near = link_end(left, left.substr(left.rfind('"') + 1));
  if (!near || !scan::contains(rest, "==>")) return std::nullopt;
  const std::string_view link = rest.substr(0, rest.find("==>"));
  const std::string_view right = scan::after(rest, "==>");
  LinkLine parsed{.near = *near};
  if (std::ranges::count(right, '"') >= 2) parsed.far = link_end(right, scan::until(right, "\""));
  if (const auto parts = words(link); parts.size() >= 2)
    parsed.link =
        scan::contains(link, "FDR10") ? named_rate(parts[0], "FDR10") : signalled_rate(parts[0], parts[1]);
  parsed.link.active = scan::contains(link, "Active");
  return parsed;
}

class LinkInfoReader {
 public:
  explicit LinkInfoReader(const std::string& origin) : origin_(origin), listing_(origin) {}

  FabricFile read(std::string_view text, Notes& notes) {
    for (int number = 1; !text.empty(); ++number) take(trim(scan::take_line(text)), number);
    find_switches();
    const bool switches_only =
        std::ranges::all_of(lines_, [&](const LinkLine& line) { return is_switch(line.near); });
    for (const LinkLine& line : lines_) {
      if (line.far) add_cable(line, switches_only);
    }
    FabricFile file = listing_.finish(notes);
    if (switches_only) {
      notes.assume("switches-only",
                   origin_ + " lists only the switches' ports, so it may be cut off without a sign");
    }
    return file;
  }

 private:
  void take(std::string_view text, int number) {
    listing_.set_line(number);
    if (auto line = link_line(text)) {
      line->number = number;
      if (!scan::contains(text.substr(0, text.find("==(")), "\"")) {
        line->kind = heading_kind_;
        line->near.description = heading_.description;
        if (heading_kind_ == DeviceKind::Switch) line->near.guid = heading_.guid;
      }
      by_guid_ = by_guid_ || (line->far && line->far->guid != 0);
      lines_.push_back(*line);
    } else if (text.ends_with(':')) {
      take_heading(text.substr(0, text.size() - 1));
    }
  }

  /// "Switch: GUID name", "Switch GUID name" in old releases, or "CA: name".
  void take_heading(std::string_view text) {
    const std::string_view word = scan::until(text, ": ");
    const std::string_view rest = trim(text.substr(std::min(text.size(), word.size() + 1)));
    if (word == "Switch") {
      heading_kind_ = DeviceKind::Switch;
      heading_ = {.guid = leading_guid(rest), .description = trim(scan::after(rest, " "))};
    } else if (word == "CA" || word == "Router") {
      heading_kind_ = word == "CA" ? DeviceKind::Adapter : DeviceKind::Router;
      heading_ = {.description = rest};
    }
  }

  [[nodiscard]] std::string key(const LinkEnd& end) const {
    return by_guid_ ? std::to_string(end.guid)
                    : fmt::format("{} {}", end.lid, end.description.substr(0, kMaxNameLength));
  }
  [[nodiscard]] bool is_switch(const LinkEnd& end) const { return switches_.contains(key(end)); }

  /// Without headings, a switch is what has several ports under one GUID, other than an XDR port's lanes.
  void find_switches() {
    std::unordered_map<std::string, int> first_port;
    for (const LinkLine& line : lines_) {
      const int first = first_port.try_emplace(key(line.near), line.near.port).first->second;
      const bool many_ports =
          (first != line.near.port && line.far && !line.link.is_xdr) || line.near.port > kMostAdapterPorts;
      if (line.far) ++mentions_[key(*line.far)];
      if (line.kind != DeviceKind::Switch && (line.kind != DeviceKind::Unlisted || !many_ports)) continue;
      listing_.set_line(line.number);
      if (switches_.try_emplace(key(line.near), line.near.guid).first->second != line.near.guid) {
        listing_.fail(
            fmt::format("two switches have LID {} and the name {}; use `iblinkinfo -l` or ibnetdiscover",
                        quote(line.near.lid), quote(line.near.description)));
      }
    }
  }

  /// An adapter's LID and description need not be unique, so it is known by the switch port that it is on.
  [[nodiscard]] std::string device_key(const LinkEnd& end, const LinkEnd& other) const {
    if (is_switch(end)) return key(end);
    return is_switch(other) ? fmt::format("on {} {}", other.port, key(other))
                            : fmt::format("at {} {}", end.port, key(end));
  }

  void add_cable(const LinkLine& line, bool switches_only) {
    listing_.set_line(line.number);
    const LinkEnd& near = line.near;
    const LinkEnd& far = *line.far;
    const DeviceKind otherwise = line.kind == DeviceKind::Router ? line.kind : DeviceKind::Adapter;
    const DevicePort here{
        listing_.list(device_key(near, far), is_switch(near) ? DeviceKind::Switch : otherwise,
                      near.description, is_switch(near) ? near.guid : near.guid - near.port),
        near.port};
    const DevicePort there{listing_.mention(device_key(far, near), far.description), far.port};
    listing_.connect(here, there, line.link);
    const int most_cables = line.link.is_xdr ? kMostAdapterPorts : 1;
    if (!switches_only || is_switch(far) || far.port > kMostAdapterPorts ||
        mentions_.at(key(far)) > most_cables)
      return;
    listing_.list(device_key(far, near), DeviceKind::Adapter, far.description,
                  far.guid != 0 ? far.guid - far.port : there.device);
    listing_.connect(there, here, line.link);
  }

  const std::string& origin_;
  Listing listing_;
  DeviceKind heading_kind_ = DeviceKind::Unlisted;
  LinkEnd heading_;
  bool by_guid_ = false;
  std::vector<LinkLine> lines_;
  /// The GUID of each switch, by its key.
  std::unordered_map<std::string, std::uint64_t> switches_;
  std::unordered_map<std::string, int> mentions_;
};

}  // namespace

bool is_iblinkinfo_line(std::string_view line) { return scan::contains(line, "==(") && link_line(line); }

FabricFile read_iblinkinfo(std::string_view text, const std::string& origin, Notes& notes) {
  return LinkInfoReader(origin).read(text, notes);
}

}  // namespace collsim::detail::dump
