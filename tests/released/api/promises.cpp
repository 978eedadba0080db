// What the manual of release 0.1 shows, and the functions that collsim.hpp names, used as a program would.
#include <collsim/collsim.hpp>
#include <fstream>

using namespace collsim;

namespace {

void expect(bool holds, int line = __builtin_LINE()) {
  if (!holds) throw std::logic_error("line " + std::to_string(line) + " of " __FILE__);
}

constexpr Operation kOperation{Collective::AllReduce, kMiB * 64};

/// The one port of each node carries every byte, and is the only slow link.
Scenario two_nodes() {
  return parse_scenario(R"({
    "node": {"gpu": "a100-sxm4-80gb", "nic_speed": "100Gb/s", "nvlink": {"kind": "nvswitch"},
             "sockets": [[{"switch": ["gpu0", "gpu1", "nic0"]}]]},
    "nodes": 2, "job": {"sizes": ["1K", "64M"], "env": {"NCCL_ALGO": "Ring"}}})");
}

void check_manual() {
  const Simulator simulator(load_scenario("dgx-h100", {{"/nodes", "2", "nodes"}}));
  const Row row = simulator.run({Collective::AllReduce, kGiB});
  expect(simulator.scenario().nodes == 2 && row.busbw.gbytes() > 0 && !name_of(row.choice.algorithm).empty());
  expect(parse_size("64K") == kKiB * 64 && parse_bandwidth("200Gb/s") == Bandwidth::from_gbytes(25));
}

void check_sweep(const Scenario& scenario) {
  const SimulationResult result = simulate(scenario);
  expect(result.collective == Collective::AllReduce && result.ranks == 4 && !result.reduced_max_size);
  const Row& row = result.rows.at(1);
  expect(row.size.count() == 64 << 20 && row.time.us() > result.rows.at(0).time.us() && !row.sharp);
  expect(row.algbw < row.busbw && row.busbw.gbits() > 50 && row.busbw.gbits() < 100);
  expect(row.interval.lower < row.time && row.time < row.interval.upper);
  expect(row.choice.algorithm == Algorithm::Ring && row.choice.channels > 0 &&
         !name_of(row.choice.protocol).empty());
  expect(!result.notes.assumptions.empty() && result.notes.has("default-release"));
  for (const std::string& text : result.notes.assumptions) expect(!text.empty());

  expect(write_simulation(scenario, result, Format::Table).starts_with("#"));
  expect(write_simulation(scenario, result, Format::Json).starts_with("{"));
  expect(write_simulation(scenario, result, Format::Csv).starts_with("collective,"));
}

void check_options(const Scenario& scenario) {
  double done = 0;
  Options options{.engine = Engine::Fast, .threads = 2, .progress = [&](double share) { done = share; }};
  const Row row = simulate(scenario, options).rows.back();
  expect(row.engine == Engine::Fast && row.bounds && row.bounds->lower <= row.bounds->upper && done > 0);
  expect(simulate(scenario, {.engine = Engine::SimGrid}).rows.back().engine == Engine::SimGrid);

  const std::filesystem::path profile = "released-api-profile.json";
  std::ofstream(profile) << R"({"parameters": {"infiniband.efficiency": 0.5}})";
  Notes notes;
  apply_profile(profile, options.parameters, notes);
  std::filesystem::remove(profile);
  expect(options.parameters.value("infiniband.efficiency") == 0.5 && notes.warnings.empty());
  options.parameters.set("host.launch", 7);
  expect(Simulator(scenario, options).run(kOperation).time > row.time);
}

void check_simulator(const Scenario& scenario) {
  const Simulator simulator(scenario);
  const Duration time = simulator.run(kOperation).time;
  expect(simulator.sweep(kOperation.collective, {kOperation.size}).at(0).time == time);
  expect(simulator.with_options({.engine = Engine::Replay}).run(kOperation).engine == Engine::Replay);
  expect(simulator.plans().size() == 1 && simulator.cluster().nodes() == 2 &&
         simulator.notes().has("default-release"));
  const auto [row, accounting] = simulator.account(kOperation);
  expect(row.time == time && accounting.bottleneck.kind == ResourceKind::Nic);
  expect(simulator.timeline(kOperation, 10).transfers.size() == 10);
  const std::vector<Communicator> pairs = {{{0, 0}, {1, 0}}, {{0, 1}, {1, 1}}};
  expect(Simulator(scenario, pairs).run_each({kOperation, kOperation}).size() == 2);
}

/// "A program may edit any member of a Scenario", says the manual.
void edit_node(NodeSpec& node) {
  GpuPart& gpu = node.gpu;
  std::tie(gpu.name, gpu.family, gpu.sm, gpu.memory) = std::tuple("cut", "ampere", 80, kGiB * 64);
  std::tie(gpu.nvlink_generation, gpu.nvlinks, gpu.p2p, gpu.gdr) = std::tuple(3, 8, true, true);
  gpu.nvlink_rate = gpu.c2c_rate = Bandwidth::from_gbytes(20);
  CpuPart& cpu = node.cpu;
  std::tie(cpu.name, cpu.family, cpu.arch) = std::tuple("next", "amd-rome", "x86_64");
  std::tie(cpu.vendor, cpu.family_id, cpu.model_id) = std::tuple("AuthenticAMD", 23, 49);
  node.nvlinks = {{.gpu = 0, .peer = NvlinkBundle::kSwitch, .count = 8},
                  {.gpu = 1, .peer = NvlinkBundle::kSwitch, .count = 8}};
  std::tie(node.domain_nodes, node.p2p, node.gdr, node.acs) = std::tuple(1, true, true, false);
  node.bios = {.numa_per_socket = 1, .relaxed_ordering = false, .iommu = Bios::Iommu::Passthrough};
  Item& nic = node.sockets.at(0).at(0).children.at(2);
  expect(nic.kind == Item::Kind::Nic && nic.number == 0 && nic.gdr && !nic.is_virtual);
  std::tie(nic.name, nic.bus_id, nic.pci_id) = std::tuple("nic0", "0000:0b:00.0", 0);
  nic.link = {.generation = 4, .lanes = 8, .c2c = false};
  nic.ports = {{.number = 0,
                .name = "ib0",
                .speed = Bandwidth::from_gbits(50),
                .gdr = true,
                .guid = 7,
                .port = 1,
                .latency = Duration::from_us(1),
                .max_connections = 64,
                .coll = false}};
}

void edit_fabric(Scenario& scenario) {
  const Bandwidth rate = Bandwidth::from_gbits(100);
  const auto host = [&](const char* name, int leaf) {
    return SwitchGraph::Host{
        .name = name,
        .cables = {{.adapter = "ib0", .adapter_port = 1, .to = {.index = leaf, .port = 1}, .rate = rate}},
        .block = ""};
  };
  const SwitchGraph graph{.switches = {"left", "right"},
                          .hosts = {host("a", 0), host("b", 1)},
                          .trunks = {{.a = {0, 2}, .b = {1, 2}, .rate = rate}},
                          .placement_only = false};
  scenario.fabric = {.kind = FabricSpec::Kind::Roce,
                     .layout = FabricSpec::Layout::Rail,
                     .routing = FabricSpec::Routing::Ecmp,
                     .nodes_per_leaf = {},
                     .radix = {},
                     .oversubscription = 1,
                     .seed = 3,
                     .sharp = false,
                     .planes = 1,
                     .nodes_per_group = {},
                     .graph = std::make_shared<SwitchGraph>(graph)};
  scenario.hosts = {"b", "a"};
  scenario.faults = {{.node = 0, .device = "gpu1", .link = Uplink{3, 16}, .nvlinks = 6, .gdr = true},
                     {.down = false, .acs = false, .host = "a"},
                     {.speed = rate / 2, .slowdown = 2, .fabric_switch = "left", .port = 2}};
}

void check_editing(Scenario scenario) {
  edit_node(scenario.node);
  edit_fabric(scenario);
  scenario.advertised = scenario.node;
  scenario.job = {.collective = Collective::Reduce,
                  .devices = {1, 0},
                  .gpus_per_thread = 1,
                  .threads_per_process = 2,
                  .sizes = SizeRange{.min = kMiB, .max = kMiB * 64, .factor = 8, .step = kMiB},
                  .dtype = {.name = "half", .size = Bytes(2)},
                  .reduction = "max",
                  .root = 1,
                  .iterations = 5,
                  .check = false,
                  .blocking = true,
                  .cuda_graph = false,
                  .env = {{"NCCL_PROTO", "Simple"}},
                  .nccl = {.major = 2, .minor = 26},
                  .ranks_per_gpu = 1,
                  .registration = Registration::Local,
                  .cores_per_process = 4};
  // The trunk between the two switches is left with 25 Gb/s.
  for (const Scenario& each : {scenario, parse_scenario(scenario_to_json(scenario))}) {
    const SimulationResult result = simulate(each);
    expect(result.rows.size() == 3 && result.rows.back().busbw.gbits() < 25);
  }

  scenario.faults.at(0).node = 9;
  std::string refusal;
  try {
    simulate(scenario);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::BadInput) refusal = error.what();
  }
  expect(refusal.find("/faults/0/node") != std::string::npos);
}

}  // namespace

void check_promises() {
  check_manual();
  for (const auto& check : {check_sweep, check_options, check_simulator}) check(two_nodes());
  check_editing(two_nodes());
}
