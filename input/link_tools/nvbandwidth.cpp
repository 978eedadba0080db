#include <fmt/format.h>

#include <array>
#include <map>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/link_tools/link_samples.hpp"
#include "input/link_tools/rate_matrix.hpp"
#include "input/text/output_prefix.hpp"
#include "input/text/scan.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kNvbandwidthTitle = "memcpy ";

struct NvbandwidthTest {
  std::string_view stem;
  LinkSample::Link link;
  bool writes;
};

/// The tests with one transfer at a time. The others count their bytes differently from version to version.
constexpr std::array<NvbandwidthTest, 6> kNvbandwidthTests = {{
    {"host_to_device_memcpy", LinkSample::Link::Host, false},
    {"device_to_host_memcpy", LinkSample::Link::Host, true},
    {"device_to_device_memcpy_read", LinkSample::Link::Peer, false},
    {"device_to_device_memcpy_write", LinkSample::Link::Peer, true},
    {"multinode_device_to_device_memcpy_read", LinkSample::Link::Nvlink, false},
    {"multinode_device_to_device_memcpy_write", LinkSample::Link::Nvlink, true},
}};

/// The test's name decides: some titles say CE where kernels copied.
std::optional<LinkSample> nvbandwidth_template(const std::string& name) {
  using enum LinkSample::Operation;
  for (const auto& test : kNvbandwidthTests) {
    LinkSample sample{.test = name, .link = test.link, .size = kRateSampleSize};
    if (name == std::string(test.stem) + "_ce") {
      sample.operation = test.writes ? EngineWrite : EngineRead;
    } else if (name == std::string(test.stem) + "_sm") {
      sample.operation = test.writes ? KernelWrite : KernelRead;
    } else {
      continue;
    }
    return sample;
  }
  return std::nullopt;
}

std::optional<std::string_view> text_after(std::string_view line, std::string_view label) {
  const auto found = line.find(label);
  if (found == std::string_view::npos) return std::nullopt;
  return trim(line.substr(found + label.size()));
}

void read_nvbandwidth_identity(std::string_view line, LinkSamples& result) {
  const auto driver = text_after(line, "Driver Version:");
  if (driver && line.find("CUDA") == std::string_view::npos) result.driver = *driver;
  if (const auto name = text_after(line, fmt::format("Device {}:", result.gpus.size()))) {
    result.gpus.push_back({.name = std::string(trim(name->substr(0, name->find('('))))});
  }
}

/// A run over several nodes numbers its tables by process: "Process 5 (host): device 1: NVIDIA GB200 (...)".
class NvbandwidthProcesses {
 public:
  void read(std::string_view line, LinkSamples& result) {
    const auto process = text_after(line, "Process ");
    const auto device = text_after(line, "): device ");
    if (!process || !device) return;
    const auto index = parse_integer(process->substr(0, process->find('(')));
    const auto colon = device->find(':');
    const auto number = parse_integer(device->substr(0, colon));
    if (!index || !number || *number < 0 || *number > kMaxDeviceNumber) return;
    devices_[*index] = static_cast<int>(*number);
    const auto name = device->substr(colon + 1);
    if (*number == std::ssize(result.gpus))
      result.gpus.push_back({.name = std::string(trim(name.substr(0, name.find('('))))});
  }

  /// The GPU's number on its own node.
  [[nodiscard]] int device(int index) const { return devices_.contains(index) ? devices_.at(index) : index; }

 private:
  std::map<std::int64_t, int> devices_;
};

}  // namespace

bool is_nvbandwidth_output(std::string_view text) {
  return scan::contains(text, "memcpy CE ") || scan::contains(text, "memcpy SM ");
}

LinkSamples read_nvbandwidth(std::string_view text, const std::string& origin) {
  LinkSamples result{.tool = "nvbandwidth"};
  std::string untagged(text);
  remove_mpirun_tags(untagged);
  const auto lines = split(untagged, '\n');
  NvbandwidthProcesses processes;
  std::string running;
  int passed_over = 0;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    read_nvbandwidth_identity(lines[line], result);
    processes.read(lines[line], result);
    if (const auto name = text_after(lines[line], "Running ")) running = name->substr(0, name->find('.'));
    if (!is_nvbandwidth_output(lines[line])) continue;
    auto sample = nvbandwidth_template(std::exchange(running, ""));
    if (!sample) {
      ++passed_over;
      continue;
    }
    for (const RateCell& cell : read_rate_matrix(lines, line, kNvbandwidthTitle, origin)) {
      const bool to_host = sample->link == LinkSample::Link::Host;
      sample->gpu = processes.device(cell.column);
      if (!to_host) sample->peer = processes.device(cell.row);
      sample->times = {kRateSampleSize / cell.rate};
      if (to_host || cell.row != cell.column) result.samples.push_back(*sample);
    }
  }
  if (result.samples.empty()) {
    throw Error(origin,
                "no nvbandwidth result of a one-way host_to_device, device_to_host or device_to_device test; "
                "keep the \"Running ...\" line above each table");
  }
  if (passed_over > 0) {
    result.notes.warn(
        "samples-unused",
        fmt::format("{}: {} of the tables are not used: only tests of one transfer at a time are", origin,
                    passed_over));
  }
  return result;
}

}  // namespace collsim::detail
