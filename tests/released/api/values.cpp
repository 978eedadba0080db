// Units, NCCL's words, errors, notes and parameters.
#include <collsim/collsim.hpp>
#include <concepts>
#include <filesystem>
#include <fstream>

#include "promise.hpp"

using namespace collsim;

namespace {

static_assert(std::totally_ordered<Bytes> && std::totally_ordered<Duration> &&
              std::totally_ordered<Bandwidth>);
static_assert(returns<std::int64_t>(Bytes().count()) == 0 && returns<double>(Bytes(3).as_double()) == 3);
static_assert(kKiB == Bytes(1024) && kMiB == returns<Bytes>(kKiB * 1024) &&
              returns<Bytes>(kGiB / 1024) == kMiB);
static_assert(returns<Bytes>(kMiB + kKiB) - kKiB == kMiB && returns<std::int64_t>(kMiB / kKiB) == 1024);

constexpr Duration kMillisecond = returns<Duration>(Duration::from_ms(1));
static_assert(returns<double>(Duration().us()) == 0 && returns<double>(Duration::from_us(500).ms()) == 0.5);
static_assert(returns<Duration>(kMillisecond + kMillisecond) - kMillisecond == kMillisecond);
static_assert(returns<Duration>(kMillisecond * 0.5) == returns<Duration>(kMillisecond / 2.0));
static_assert(returns<double>(kMillisecond / Duration::from_us(250)) == 4);
static_assert((Duration() += kMillisecond) == kMillisecond);

constexpr Bandwidth kRate = returns<Bandwidth>(Bandwidth::from_gbits(200));
static_assert(returns<double>(Bandwidth().gbytes()) == 0 && returns<double>(kRate.gbits()) == 200);
static_assert(returns<double>(kRate.bytes_per_us()) == 25e3 && kRate < Bandwidth::unlimited());
static_assert(returns<Bandwidth>(kRate + kRate) - kRate == Bandwidth::from_gbytes(25));
static_assert(returns<Bandwidth>(kRate * 0.5) == returns<Bandwidth>(kRate / 2.0));
static_assert(returns<double>(kRate / kRate) == 1 && (Bandwidth() += kRate) == kRate);
static_assert(returns<Duration>(Bytes(25'000'000) / kRate) == kMillisecond);
static_assert(returns<Bandwidth>(Bytes(25'000'000) / kMillisecond) == kRate);

static_assert(std::is_same_v<Rank, int> && kNoRank == -1 && std::equality_comparable<GpuRef>);
static_assert(count_from_zero({Collective::AllReduce, Collective::AllGather, Collective::ReduceScatter,
                               Collective::Broadcast, Collective::Reduce, Collective::AllToAll,
                               Collective::SendRecv, Collective::Gather, Collective::Scatter}));
static_assert(count_from_zero({Algorithm::Tree, Algorithm::Ring, Algorithm::CollNetDirect,
                               Algorithm::CollNetChain, Algorithm::NVLS, Algorithm::NVLSTree, Algorithm::PAT,
                               Algorithm::P2P}));
static_assert(count_from_zero({Protocol::LL, Protocol::LL128, Protocol::Simple}));
static_assert(names_begin_with(kCollectiveNames, {"all_reduce", "all_gather", "reduce_scatter", "broadcast",
                                                  "reduce", "alltoall", "sendrecv", "gather", "scatter"}));
static_assert(names_begin_with(kAlgorithmNames, {"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS",
                                                 "NVLSTree", "PAT", "P2P"}));
static_assert(names_begin_with(kProtocolNames, {"LL", "LL128", "Simple"}));
static_assert(returns<std::string_view>(name_of(Collective::AllToAll)) == "alltoall");
static_assert(returns<std::string_view>(name_of(Algorithm::NVLSTree)) == "NVLSTree");
static_assert(returns<std::string_view>(name_of(Protocol::LL128)) == "LL128");
static_assert(returns<double>(bus_factor(Collective::AllReduce, 4)) == 1.5);

static_assert(std::derived_from<Error, std::runtime_error>);
static_assert(count_from_zero({Error::Kind::BadInput, Error::Kind::MissingHardware,
                               Error::Kind::Interrupted}));

void check_text() {
  expect(returns<Bytes>(parse_size("64K")) == kKiB * 64);
  expect(returns<Bandwidth>(parse_bandwidth("200Gb/s")) == kRate);
  expect(returns<Collective>(parse_collective("all_gather_perf")) == Collective::AllGather);
  expect(returns<std::string>(format_size(kMiB * 64)) == "64 MiB");
}

void check_errors() {
  expect(returns<Error::Kind>(Error("cause").kind()) == Error::Kind::BadInput);
  expect(Error("cause", Error::Kind::Interrupted).kind() == Error::Kind::Interrupted);
  expect(std::string(Error("place", "cause").what()) == "place: cause");
}

void check_notes() {
  const Scenario scenario = load_scenario("dgx-h100");
  for (const std::string& text : scenario.notes.assumptions) expect(text.starts_with("NCCL"));
  expect(scenario.notes.warnings.empty() && scenario.notes.has("default-release"));
}

void check_parameters() {
  expect(begins_with(member<std::string>(&Parameter::name), member<double>(&Parameter::value),
                     member<std::string>(&Parameter::unit), member<std::string>(&Parameter::source),
                     member<std::string>(&Parameter::meaning), member<double>(&Parameter::prior),
                     member<double>(&Parameter::spread), member<double>(&Parameter::maximum)));
  Parameters parameters;
  expect(returns<std::vector<Parameter>>(parameters.all()).size() > 100);
  expect(returns<bool>(parameters.contains("host.launch")) && !parameters.contains("host.lunch"));
  parameters.set("host.launch", 7);
  parameters.set(std::string("gpu.hopper.memory_copy_rate"), 1000);
  const auto reads = returns<std::shared_ptr<const std::set<std::string>>>(parameters.record_reads());
  expect(returns<double>(parameters.value("host.launch")) == 7);
  expect(*reads == std::set<std::string>{"host.launch"});

  const std::filesystem::path profile = "released-api-profile.json";
  std::ofstream(profile) << R"({"parameters": {"host.launch": 9}})";
  Notes notes;
  apply_profile(profile, parameters, notes);
  std::filesystem::remove(profile);
  expect(parameters.value("host.launch") == 9 && !notes.assumptions.empty());
}

}  // namespace

void check_values() {
  expect(begins_with(member<int>(&GpuRef::node), member<int>(&GpuRef::gpu)));
  check_text();
  check_errors();
  check_notes();
  check_parameters();
}
