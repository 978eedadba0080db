#include "input/nccl_log/decisions.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "input/nccl_log/message.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

/// Before 2.24, NCCL prints its own number for each, which is the position in `names`.
template <typename Names>
std::optional<std::size_t> position_named(std::string_view word, const Names& names) {
  const auto number = parse_integer(word);
  const auto found = std::ranges::find(names, fold_name(word), fold_name);
  const std::int64_t position = number.value_or(found - names.begin());
  return position >= 0 && position < std::ssize(names) ? std::optional<std::size_t>(position) : std::nullopt;
}

/// "AllReduce: 1024 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..0}", or "1024 Bytes -> Algo 1 proto 0
/// time 6.6".
void read_choice_line(std::string_view text, LoggedDecisions& decisions) {
  const auto cells = words(text);
  const std::size_t start = cells.front().ends_with(':') ? 1 : 0;
  // A line must go on after the protocol, since "LL128" may have lost its digits.
  if (cells.size() < start + 8 || decisions.choices.size() >= kMaxSweepSizes) return;
  const auto bytes = parse_integer(cells[start]);
  const auto algorithm = position_named(cells[start + 4], kAlgorithmNames);
  const auto protocol = position_named(cells[start + 6], kProtocolNames);
  if (!bytes || !algorithm || !protocol || kAlgorithms.at(*algorithm) > Algorithm::PAT) return;
  decisions.sizes_are_parts = cells[start + 7].starts_with("channel");
  decisions.choices[{start == 0 ? "" : fold_name(scan::until(cells.front(), ":")), Bytes(*bytes)}] = {
      kAlgorithms.at(*algorithm), static_cast<Protocol>(*protocol)};
}

/// "Channel 00/02 : 0 2 3 1". A connection's line starts alike, and goes on with "0[0] -> 2[2]".
void read_ring_line(std::string_view text, LoggedDecisions& decisions) {
  const auto channel = scan::count_after(text, "Channel ", kMaxDeviceNumber);
  std::vector<Rank> ring;
  for (const auto word : words(scan::after(text, " : "))) {
    const auto rank = parse_integer(word);
    if (!rank || *rank < 0 || *rank >= kMaxGpus) return;
    ring.push_back(static_cast<Rank>(*rank));
  }
  if (channel && !ring.empty()) decisions.rings[*channel] = std::move(ring);
}

}  // namespace

void LoggedDecisions::read(std::string_view line) {
  using scan::contains;
  const auto message = info::message_in(line);
  if (!message) return;
  const std::string_view text = trim(message->text);
  if (contains(text, " Bytes -> Algo ")) read_choice_line(text, *this);
  if (text.starts_with("Channel ")) read_ring_line(text, *this);
  if (text.starts_with("Could not find a path for pattern 4")) found_no_ring = true;
  if (text.starts_with("Pattern 4,") && contains(text, " 0.100000/")) found_no_ring = true;
  if (contains(text, " 0 nvls channels") || text.starts_with("NVLS multicast support is not available"))
    has_no_nvls = true;
  if (contains(text, " via COLLNET/")) connected_sharp = true;
}

void LoggedDecisions::add(const LoggedDecisions& other) {
  if (choices.empty()) sizes_are_parts = other.sizes_are_parts;
  choices.insert(other.choices.begin(), other.choices.end());
  rings.insert(other.rings.begin(), other.rings.end());
  found_no_ring = found_no_ring || other.found_no_ring;
  has_no_nvls = has_no_nvls || other.has_no_nvls;
  connected_sharp = connected_sharp || other.connected_sharp;
}

std::optional<LoggedChoice> LoggedDecisions::choice_for(Collective collective, Bytes size, int ranks) const {
  const Bytes printed = sizes_are_parts && has_part_per_rank(collective) ? size / ranks : size;
  for (const std::string& name : {fold_name(name_of(collective)), std::string()}) {
    if (const auto found = choices.find({name, printed}); found != choices.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace collsim::detail
