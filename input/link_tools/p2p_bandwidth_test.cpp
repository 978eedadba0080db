// The output of the CUDA sample p2pBandwidthLatencyTest.
#include <fmt/format.h>

#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/link_tools/link_samples.hpp"
#include "input/link_tools/rate_matrix.hpp"
#include "input/text/scan.hpp"

namespace collsim::detail {
namespace {

/// "Device: 0, NVIDIA H100 PCIe, pciBusID: 17, ..."
void read_p2p_device(std::string_view line, LinkSamples& result) {
  const auto fields = split(line, ',');
  if (fields.size() > 2 && trim(fields[0]).ends_with(fmt::format("Device: {}", result.gpus.size()))) {
    result.gpus.push_back({.name = std::string(trim(fields[1]))});
  }
}

/// "Device=0 CANNOT Access Peer Device=1". The P2P=Enabled tables show such pairs too, with staged copies.
std::set<std::pair<std::int64_t, std::int64_t>> pairs_without_access(
    const std::vector<std::string_view>& lines) {
  std::set<std::pair<std::int64_t, std::int64_t>> pairs;
  for (const auto line : lines) {
    const auto fields = split(line, '=');
    if (fields.size() != 3 || !scan::contains(fields[1], "CANNOT Access Peer")) continue;
    const auto gpu = parse_integer(words(fields[1]).front());
    const auto peer = parse_integer(trim(fields[2]));
    if (gpu && peer) pairs.emplace(*gpu, *peer);
  }
  return pairs;
}

LinkSample p2p_template(std::string_view title) {
  const bool duplex = scan::contains(title, "Bidirectional");
  const bool reads = scan::contains(title, "P2P Reads");
  return {.test = duplex ? "bidirectional" : "unidirectional",
          .operation = reads ? LinkSample::Operation::EngineRead : LinkSample::Operation::EngineWrite,
          .link = LinkSample::Link::Peer,
          .size = kRateSampleSize,
          .duplex = duplex};
}

}  // namespace

bool is_p2p_bandwidth_test_output(std::string_view text) {
  return scan::contains(text, "directional P2P=") || scan::contains(text, "abled Latency ");
}

LinkSamples read_p2p_bandwidth_test(std::string_view text, const std::string& origin) {
  LinkSamples result{.tool = "p2pBandwidthLatencyTest"};
  const auto lines = split(text, '\n');
  const auto staged = pairs_without_access(lines);
  for (std::size_t line = 0; line < lines.size(); ++line) {
    read_p2p_device(lines[line], result);
    if (!is_p2p_bandwidth_test_output(lines[line])) continue;
    if (!scan::contains(lines[line], "P2P=Enabled Bandwidth")) {
      result.notes.warn("samples-unused",
                        origin +
                            ": the P2P=Disabled and latency tables were not used: they time the driver's "
                            "own copies, which NCCL does not make");
      continue;
    }
    LinkSample sample = p2p_template(lines[line]);
    const auto title_start = sample.duplex ? "Bidirectional" : "Unidirectional";
    for (const RateCell& cell : read_rate_matrix(lines, line, title_start, origin)) {
      sample.gpu = cell.row;
      sample.peer = cell.column;
      sample.times = {kRateSampleSize / (cell.rate / (sample.duplex ? 2 : 1))};
      if (cell.row != cell.column && !staged.contains({cell.row, cell.column}))
        result.samples.push_back(sample);
    }
  }
  if (result.samples.empty()) {
    throw Error(origin, "no P2P=Enabled bandwidth between two GPUs that have peer access");
  }
  return result;
}

}  // namespace collsim::detail
