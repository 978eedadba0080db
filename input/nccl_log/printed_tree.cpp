#include "input/nccl_log/printed_tree.hpp"

#include "core/text.hpp"
#include "input/nccl_log/message.hpp"

namespace collsim::detail::info {
namespace {

constexpr int kMostLoggedChannels = 1024;

std::optional<Bandwidth> printed_speed(std::string_view text) {
  const auto value = parse_number(text);
  return value && *value >= 0 && *value < 1e6 ? std::optional(Bandwidth::from_gbytes(*value)) : std::nullopt;
}

std::optional<TreeLine> tree_line(std::string_view text) {
  TreeLine line;
  std::string_view rest = trim(text);
  if (!rest.starts_with("CPU/")) {
    line.column = text.find('+');
    line.link = until(after(text, "+ "), "[");
    const auto speed = printed_speed(until(after(text, "["), "]"));
    if (line.link.empty() || !speed) return std::nullopt;
    line.speed = *speed;
    rest = trim(after(text, "] - "));
  }
  const auto name = tree_name(until(rest, " "));
  if (!name || contains(rest, "(") != contains(rest, ")")) return std::nullopt;
  line.name = *name;
  if (contains(rest, "(")) {
    for (const auto detail : split(until(after(rest, "("), ")"), '/')) line.details.emplace_back(detail);
  }
  return line;
}

/// "Pattern 4, crossNic 0, nChannels 2, bw 12.000000/12.000000, type PHB/PIX, sameChannels 1".
std::optional<PrintedGraph> graph_line(std::string_view text) {
  const auto pattern = count_after(text, "Pattern ", 99);
  const auto channels = count_after(text, "nChannels ", kMostLoggedChannels);
  const auto speeds = split(until(after(text, contains(text, " bw ") ? " bw " : " speed "), ","), '/');
  const auto types = split(until(after(text, " type "), ","), '/');
  if (!pattern || !channels || speeds.size() != 2 || types.size() != 2) return std::nullopt;
  const auto intra = printed_speed(speeds[0]);
  const auto inter = printed_speed(speeds[1]);
  if (!intra || !inter || types[0].size() != 3 || types[1].size() != 3) return std::nullopt;
  return PrintedGraph{*pattern, {*channels, *intra, *inter, std::string(types[0]), std::string(types[1])}};
}

/// " 0 : NET/0 GPU/1 GPU/0 NET/0".
void read_channel_line(std::string_view text, PrintedGraph& graph) {
  if (parse_integer(until(text, " ")) != std::ssize(graph.order) || !contains(text, " : ")) return;
  auto& gpus = graph.order.emplace_back();
  for (const auto word : words(text)) {
    if (word.starts_with("GPU/")) gpus.emplace_back(word);
    if (word.starts_with("NET/")) graph.crosses_network = true;
  }
}

/// "GPU/81000 :GPU/81000 (0/5000.0/LOC) NET/0 (3/24.0/PHB)".
void read_path_line(std::string_view text, std::optional<bool>& has_direct_path) {
  const auto cells = words(text);
  for (std::size_t at = 0; at + 1 < cells.size(); ++at) {
    if (!cells[at].starts_with("NET/") || !cells[at + 1].ends_with(')')) continue;
    const bool by_cpu = cells[at + 1].ends_with("/PHB)") || cells[at + 1].ends_with("/SYS)");
    has_direct_path = has_direct_path.value_or(false) || !by_cpu;
  }
}

}  // namespace

bool TreeLine::is_gpu() const {
  // Only a GPU has a rank, which also finds it where a user's search and replace took its name.
  const bool has_rank = name.type != "PCI" && details.size() == 1;
  return link == "PCI" && (name.type == "GPU" || name.type == "DEV" || has_rank);
}

void PrintedTree::read(std::string_view text, int number) {
  const std::string_view bare = trim(text);
  const bool is_path = bare.starts_with("GPU/") && contains(bare, " :");
  if (state == State::Open && (bare.starts_with("=====") || bare.starts_with("Pattern ") || is_path))
    state = State::Whole;
  if (state == State::Open && (bare.starts_with("CPU/") || contains(bare, "+ "))) {
    if (auto parsed = tree_line(text)) {
      parsed->line = number;
      lines.push_back(*std::move(parsed));
    } else {
      state = State::Torn;
    }
  } else if (is_path) {
    read_path_line(bare, has_direct_nic_path);
  } else if (bare.starts_with("Pattern ")) {
    // One that cannot be read keeps its place, by which the next is known.
    graphs.push_back(graph_line(bare).value_or(PrintedGraph{}));
  } else if (!graphs.empty()) {
    read_channel_line(bare, graphs.back());
  }
}

bool starts_tree(std::string_view text) { return contains(text, "=== System : max"); }

std::optional<TreeName> tree_name(std::string_view word) {
  const std::string_view ids = after(word, "/");
  const bool has_system = contains(ids, "-");
  const auto system = has_system ? hex_number(until(ids, "-")) : std::nullopt;
  const auto id = hex_number(has_system ? after(ids, "-") : ids);
  if (!id || has_system != system.has_value()) return std::nullopt;
  return TreeName{std::string(until(word, "/")), system, *id};
}

}  // namespace collsim::detail::info
