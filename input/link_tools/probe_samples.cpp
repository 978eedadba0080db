#include <array>

#include "input/link_tools/link_samples.hpp"
#include "input/parts/catalogue.hpp"
#include "input/text/json/lists.hpp"
#include "input/text/json/value.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr double kShortestProbeUs = 1e-4;
constexpr double kLongestProbeUs = 1e9;
constexpr int kHighestProbeSm = 999;
constexpr int kMostProbeBlocks = 1 << 16;
constexpr int kMostProbeThreads = 1024;
constexpr int kHighestProbeCpuId = 1 << 16;

struct ProbeTest {
  std::string_view name;
  LinkSample::Operation operation;
  bool duplex = false;
  Protocol protocol = Protocol::LL;
};

constexpr std::array<ProbeTest, 21> kProbeTests = {{
    {"copy_in", LinkSample::Operation::EngineRead},
    {"copy_out", LinkSample::Operation::EngineWrite},
    {"duplex_in", LinkSample::Operation::EngineRead, true},
    {"duplex_out", LinkSample::Operation::EngineWrite, true},
    {"load", LinkSample::Operation::KernelRead},
    {"store", LinkSample::Operation::KernelWrite},
    {"block_copy", LinkSample::Operation::BlockCopy},
    {"block_reduce", LinkSample::Operation::BlockReduce},
    {"launch", LinkSample::Operation::Launch},
    {"graph_launch", LinkSample::Operation::GraphLaunch},
    {"hop_ll", LinkSample::Operation::Hop, false, Protocol::LL},
    {"hop_ll128", LinkSample::Operation::Hop, false, Protocol::LL128},
    {"hop_simple", LinkSample::Operation::Hop, false, Protocol::Simple},
    {"fifo_store_ll", LinkSample::Operation::FifoStore, false, Protocol::LL},
    {"fifo_store_simple", LinkSample::Operation::FifoStore, false, Protocol::Simple},
    {"fifo_load_ll", LinkSample::Operation::FifoLoad, false, Protocol::LL},
    {"fifo_load_simple", LinkSample::Operation::FifoLoad, false, Protocol::Simple},
    {"fifo_both_ll", LinkSample::Operation::FifoBoth, false, Protocol::LL},
    {"fifo_both_simple", LinkSample::Operation::FifoBoth, false, Protocol::Simple},
    {"fifo_relay_ll", LinkSample::Operation::FifoRelay, false, Protocol::LL},
    {"fifo_relay_simple", LinkSample::Operation::FifoRelay, false, Protocol::Simple},
}};

LinkSample read_probe_series(const JsonValue& series, int last_gpu) {
  using enum LinkSample::Operation;
  const ProbeTest& test = kProbeTests.at(series.at("test").as_choice(names_of(kProbeTests)));
  LinkSample sample{
      .test = std::string(test.name),
      .operation = test.operation,
      .link = series.at("link").as_enum<LinkSample::Link>({"self", "host", "unknown", "nvlink", "pcie"}),
      .gpu = series.at("gpu").as_int(0, last_gpu),
      .protocol = test.protocol,
      .duplex = test.duplex};
  const bool leaves_gpu = sample.link != LinkSample::Link::Self && sample.link != LinkSample::Link::Host;
  if (leaves_gpu || series.find("peer")) sample.peer = series.at("peer").as_int(0, last_gpu);
  // Whatever the label says, a GPU that talks to itself has measured no link.
  if (leaves_gpu && sample.peer == sample.gpu) sample.link = LinkSample::Link::Self;
  if (test.operation != Launch && test.operation != GraphLaunch && test.operation != Hop) {
    sample.size = series.at("bytes").as_size();
  }
  if (const auto blocks = series.find("blocks")) sample.blocks = blocks->as_int(1, kMostProbeBlocks);
  if (sample.uses_fifo()) {
    if (sample.link != LinkSample::Link::Host) series.at("link").fail("expected \"host\" for a FIFO");
    sample.blocks = series.at("blocks").as_int(1, kMostProbeBlocks);
    sample.threads = series.at("threads").as_int(1, kMostProbeThreads);
  }
  if (const auto others = series.find("alongside")) {
    for (const auto& other : others->items()) sample.alongside.push_back(other.as_int(0, last_gpu));
  }
  for (const auto& time : series.at("us").items()) {
    sample.times.push_back(Duration::from_us(time.as_number(kShortestProbeUs, kLongestProbeUs)));
  }
  if (sample.times.empty()) series.at("us").fail("expected at least one time");
  return sample;
}

}  // namespace

LinkSamples read_probe_samples(const JsonValue& file) {
  file.check_version();
  LinkSamples result{
      .tool = "collsim-probe", .date = file.at("date").as_text(), .driver = file.at("driver").as_text()};
  for (const auto& gpu : file.at("gpus").items()) {
    result.gpus.push_back(
        {.name = gpu.at("name").as_string(), .sm = gpu.at("sm").as_int(1, kHighestProbeSm)});
    if (const auto pcie = gpu.find("pcie")) result.gpus.back().uplink = pcie->parsed_by(parse_uplink);
  }
  if (result.gpus.empty() || result.gpus.size() > kMaxGpusPerNode) {
    file.at("gpus").fail("expected from 1 to " + std::to_string(kMaxGpusPerNode) + " GPUs");
  }
  if (const auto ids = file.find("cpu_ids")) {
    result.cpu = nearest_cpu({.arch = ids->at("arch").as_string(),
                              .vendor = ids->at("vendor").as_string(),
                              .family_id = ids->at("family").as_int(0, kHighestProbeCpuId),
                              .model_id = ids->at("model").as_int(0, kHighestProbeCpuId)});
  }
  for (const auto& series : file.at("series").items()) {
    result.samples.push_back(read_probe_series(series, static_cast<int>(result.gpus.size()) - 1));
  }
  if (result.samples.empty()) file.at("series").fail("there are no samples");
  if (const auto skipped = file.find("skipped")) {
    for (const auto& reason : skipped->items())
      result.notes.warn("probe-skipped", file.place() + ": " + reason.as_string());
  }
  return result;
}

}  // namespace collsim::detail
