// ibnetdiscover's two layouts: a block per device, and with -p a line per port.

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

DeviceKind kind_named(std::string_view word) {
  if (word == "Switch" || word == "SW") return DeviceKind::Switch;
  if (word == "Ca" || word == "CA") return DeviceKind::Adapter;
  return word == "Rt" || word == "RT" ? DeviceKind::Router : DeviceKind::Unlisted;
}

std::string_view first_quoted(std::string_view text) { return scan::until(scan::after(text, "\""), "\""); }

/// `Switch 36 "S-f452..."  # "MF0;sw1:SX6036/U1" enhanced port 0 lid 128 lmc 0`
DeviceKind block_kind(std::string_view line) {
  const auto parts = words(scan::until(line, "#"));
  return parts.size() >= 3 && parse_integer(parts[1]) && parts[2].starts_with('"') ? kind_named(parts[0])
                                                                                   : DeviceKind::Unlisted;
}

/// ibnetdiscover prints no link's state, but a port that the subnet manager has not set up has no LID.
bool is_assigned(std::string_view lid) { return lid != "0" && lid != "65535"; }

/// `[1]  "H-24be..."[1](24be...)  # "gpu01 mlx5_0" lid 105 4xQDR`
void read_block_port(std::string_view line, int device, Listing& listing) {
  const std::string_view head = scan::until(line, "#");
  const std::string_view comment = line.substr(head.size());
  const auto port = scan::count_after(head, "[", kSwitchPortRange.max);
  const auto far_port = scan::count_after(head, "\"[", kSwitchPortRange.max);
  if (!port || !far_port) return;
  const std::string_view details = comment.substr(comment.rfind('"') + 1);
  LinkState link;
  for (const std::string_view word : words(details))
    link = std::ranges::max(link, named_rate(word, scan::after(word, "x")), {}, &LinkState::rate);
  link.active = is_assigned(scan::until(scan::after(details, "lid "), " \t"));
  const int far = listing.mention(std::string(first_quoted(head)), quoted(comment));
  listing.connect({device, *port}, {far, *far_port}, link);
}

/// `CA 139 1 0x0002c903004e26b1`
struct ListedPort {
  DeviceKind kind = DeviceKind::Unlisted;
  int port = 0;
  std::uint64_t guid = 0;

  /// An adapter's ports have GUIDs of their own, which count up from the card's.
  [[nodiscard]] std::uint64_t card() const { return kind == DeviceKind::Switch ? guid : guid - port; }
  [[nodiscard]] std::string key() const { return std::to_string(guid); }
};

std::optional<ListedPort> listed_port(const std::vector<std::string_view>& parts, std::size_t at) {
  if (parts.size() < at + 4 || !parts[at + 3].starts_with("0x")) return std::nullopt;
  const DeviceKind kind = kind_named(parts[at]);
  const std::int64_t port = parse_integer(parts[at + 2]).value_or(-1);
  const auto guid = scan::hex_number(parts[at + 3].substr(2));
  if (kind == DeviceKind::Unlisted || port < 0 || port > kSwitchPortRange.max || !guid) return std::nullopt;
  return ListedPort{kind, static_cast<int>(port), *guid};
}

}  // namespace

bool is_ibnetdiscover_line(std::string_view line) { return block_kind(line) != DeviceKind::Unlisted; }

FabricFile read_ibnetdiscover(std::string_view text, const std::string& origin, Notes& notes) {
  Listing listing(origin);
  std::optional<int> device;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(scan::take_line(text));
    listing.set_line(number);
    if (const DeviceKind kind = block_kind(line); kind != DeviceKind::Unlisted) {
      const std::string_view key = first_quoted(line);
      device = listing.list(std::string(key), kind, quoted(scan::after(line, "#")),
                            scan::hex_number(scan::after(key, "-")).value_or(number));
    } else if (device && line.starts_with('[')) {
      read_block_port(line, *device, listing);
    }
  }
  return listing.finish(notes);
}

bool is_port_list_line(std::string_view line) { return listed_port(words(line), 0).has_value(); }

FabricFile read_port_list(std::string_view text, const std::string& origin, Notes& notes) {
  // After the near port come its width, its speed and a dash.
  constexpr std::size_t kWidthAt = 4;
  constexpr std::size_t kFarPortAt = 7;
  Listing listing(origin);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = scan::take_line(text);
    listing.set_line(number);
    const auto parts = words(scan::until(line, "('"));
    const auto near = listed_port(parts, 0);
    const auto far = listed_port(parts, kFarPortAt);
    const std::string_view both = scan::after(line, "'");
    const auto middle = both.find("' - '");
    if (!near || !far || middle == std::string_view::npos) continue;
    const std::string_view second = scan::after(both, "' - '");
    const int here = listing.list(near->key(), near->kind, both.substr(0, middle), near->card());
    const int there = listing.mention(far->key(), second.substr(0, second.rfind('\'')));
    LinkState link = named_rate(parts[kWidthAt], parts[kWidthAt + 1]);
    link.active = is_assigned(parts[1]);
    listing.connect({here, near->port}, {there, far->port}, link);
  }
  return listing.finish(notes);
}

}  // namespace collsim::detail::dump
