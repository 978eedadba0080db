#include "suite.hpp"

#include <algorithm>
#include <array>
#include <ostream>
#include <set>
#include <sstream>
#include <utility>

namespace probe {
namespace {

using Clock = std::chrono::steady_clock;

/// After so many runs in a row without a curve, NCCL is taken not to work here.
constexpr int kMostFruitlessRuns = 3;

/// A machine may need these for NCCL to work at all. The user's other variables would change what is timed.
constexpr std::array<const char*, 3> kKeptAndRecorded = {"NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL",
                                                         "NCCL_NVLS_ENABLE"};
constexpr std::array<const char*, 3> kKept = {"NCCL_TOPO_FILE", "NCCL_CUMEM_ENABLE",
                                              "NCCL_CUMEM_HOST_ENABLE"};
/// The starts of the names that a brief run keeps too. None of them leads NCCL out of the machine.
constexpr std::array<const char*, 10> kSteering = {
    "NCCL_ALGO", "NCCL_PROTO", "NCCL_MIN_",     "NCCL_MAX_",     "NCCL_P2P_",
    "NCCL_SHM_", "NCCL_NVLS_", "NCCL_BUFFSIZE", "NCCL_NTHREADS", "NCCL_CONF_FILE"};

std::string version_name(int version) {
  return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

NcclRun with_users_variables(NcclRun run) {
  const Environment own = own_environment();
  for (const char* name : kKeptAndRecorded) {
    if (const auto set = own.find(name); set != own.end() && run.gpus > 1) run.variables.insert(*set);
  }
  for (const auto& setting : own) {
    const auto starts_name = [&](const char* start) { return setting.first.rfind(start, 0) == 0; };
    if (run.brief && std::any_of(kSteering.begin(), kSteering.end(), starts_name))
      run.variables.insert(setting);
  }
  return run;
}

/// Without P2P, NCCL goes through host memory although the GPUs have NVLink.
NcclHost as_nccl_will_use(NcclHost host) {
  Environment own = own_environment();
  const std::string& level = own["NCCL_P2P_LEVEL"];
  if (own["NCCL_P2P_DISABLE"] == "1" || level == "LOC" || level == "0") host.nvlink = false;
  return host;
}

Environment environment_of(const NcclRun& run) {
  Environment environment = run.variables;
  if (run.wire != WireMemory::NoWire) {
    // NCCL knows of no PCI address for the wire's NIC, and takes it to be far away.
    environment.insert({{"NCCL_NET_PLUGIN", "STATIC_PLUGIN"},
                        {"NCCL_NET", kWireName},
                        {"NCCL_NET_GDR_LEVEL", "SYS"},
                        {"NCCL_NET_GDR_READ", "1"},
                        {"NCCL_RAS_ENABLE", "0"},
                        {"NCCL_TOPO_DUMP_FILE", "/dev/null"}});
  }
  // The ranks meet on the loopback interface, and load no other plugin. Graphs run the kernels of plain
  // calls.
  environment.insert({{"NCCL_SOCKET_IFNAME", "lo"},
                      {"NCCL_IB_DISABLE", "1"},
                      {"NCCL_NET_PLUGIN", "none"},
                      {"NCCL_DEBUG", "WARN"},
                      {"NCCL_TOPO_DUMP_FILE", "/proc/self/fd/1"},
                      {"NCCL_GRAPH_REGISTER", "0"},
                      {"NCCL_GRAPH_MIXING_SUPPORT", "0"}});
  // On a shared GPU, loading code or connecting later would wait for the kernel of a rank that waits in turn.
  if (run.ranks_per_gpu > 1) {
    environment.insert({{"NCCL_MULTI_RANK_GPU_ENABLE", "1"},
                        {"NCCL_NVLS_ENABLE", "0"},
                        {"NCCL_RUNTIME_CONNECT", "0"},
                        {"CUDA_MODULE_LOADING", "EAGER"},
                        {"CUDA_DEVICE_MAX_CONNECTIONS", "32"}});
  }
  for (const auto& setting : own_environment()) {
    const bool kept = std::find(kKept.begin(), kKept.end(), setting.first) != kKept.end();
    if (kept || setting.first.rfind("NCCL_", 0) != 0) environment.insert(setting);
  }
  return environment;
}

const char* mode_of(const NcclRun& run) {
  if (run.brief) return "brief";
  if (run.wire == WireMemory::NoWire) return run.graph ? "graph" : "plain";
  return run.wire == WireMemory::Gpu ? "wire-gpu" : "wire-host";
}

/// One process's work on a run.
class Attempt {
 public:
  Attempt(const NcclWorker& worker, NcclRun& run, NcclSamples& samples) : run_(run), samples_(samples) {
    std::vector<std::string> command = worker.command;
    command.insert(command.end(),
                   {std::to_string(run.gpus), std::to_string(run.ranks_per_gpu), mode_of(run)});
    command.insert(command.end(), run.collectives.begin(), run.collectives.end());
    ChildProcess child(command, environment_of(run));
    Deadline deadline = Clock::now() + worker.start_limit;
    while (!run.collectives.empty()) {
      const auto line = child.read_line(std::min(deadline, worker.end));
      if (!line) break;
      if (take(*line)) deadline = Clock::now() + worker.row_limit;
    }
    hung_ = !run.collectives.empty() && !child.has_ended();
  }

  [[nodiscard]] bool hung() const { return hung_; }
  [[nodiscard]] std::string failure() const {
    if (hung_) return "it passed its time limit";
    return (error_.empty() ? "its process died" : error_) + (warning_.empty() ? "" : " (" + warning_ + ")");
  }

 private:
  /// Whether the line shows progress. A finished collective leaves the run's list.
  bool take(const std::string& line) {
    std::istringstream fields(line);
    std::string word;
    fields >> word;
    if (std::pair<std::size_t, double> row; word == "row" && fields >> row.first >> row.second) {
      rows_.push_back(row);
    } else if (word == "done") {
      samples_.curves.push_back({run_, run_.collectives.front(), std::exchange(rows_, {})});
      run_.collectives.erase(run_.collectives.begin());
    } else if (word == "error") {
      std::getline(fields >> std::ws, error_);
    } else if (word.rfind('<', 0) == 0) {
      topology_ += line + "\n";
      // The first run has all the GPUs.
      if (word == "</system>" && samples_.topology.empty()) samples_.topology = topology_;
    } else if (const std::size_t at = line.find("NCCL WARN"); at != std::string::npos) {
      warning_ = line.substr(at);
    }
    return word == "ready" || word == "row";
  }

  NcclRun& run_;
  NcclSamples& samples_;
  std::vector<std::pair<std::size_t, double>> rows_;
  std::string topology_;
  std::string error_;
  std::string warning_;
  bool hung_ = false;
};

/// Now and then a run hangs for no known cause, so what it left gets a second process.
void time_run(const NcclWorker& worker, NcclRun run, Samples& samples, std::ostream& progress) {
  for (const bool last : {false, true}) {
    const Attempt attempt(worker, run, samples.nccl);
    if (run.collectives.empty()) return;
    if (last || !attempt.hung() || Clock::now() >= worker.end) {
      samples.skipped.push_back("NCCL's run with " + run.name + " stopped at " + run.collectives.front() +
                                ": " + attempt.failure());
      return;
    }
    progress << "collsim-probe: " << run.collectives.front() << " hangs; trying once more\n";
  }
}

}  // namespace

void measure_nccl(const NcclHost& host, const NcclWorker& worker, Samples& samples, std::ostream& progress) {
  const std::string version = samples.nccl.version = version_name(host.version);
  const std::vector<NcclRun> runs = plan_nccl_runs(as_nccl_will_use(host));
  if (host.brief && runs.empty()) return;
  if (runs.empty()) {
    samples.skipped.push_back(kNcclSkipped + ("a lone GPU needs NCCL 2.30 or later, and this is " + version) +
                              "; " + kHowToNameNccl);
  } else if (const std::string why = wire_obstacle(host, kMostWireNodes); !why.empty() && !host.brief) {
    samples.skipped.push_back("runs of NCCL as emulated nodes were left out: " + why);
  }
  int fruitless = 0;
  // A wire that fails says nothing about the other runs, but would fail again.
  std::set<WireMemory> broken;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (fruitless == kMostFruitlessRuns || Clock::now() >= worker.end) {
      samples.skipped.push_back(
          std::to_string(runs.size() - i) + " of NCCL's " + std::to_string(runs.size()) +
          " runs were left out, since " +
          (fruitless == kMostFruitlessRuns ? "those before them failed" : "the time was up"));
      return;
    }
    if (broken.count(runs[i].wire) > 0) continue;
    progress << "collsim-probe: NCCL " << version << " [" << i + 1 << '/' << runs.size() << "] "
             << runs[i].name << '\n';
    const std::size_t before = samples.nccl.curves.size();
    time_run(worker, with_users_variables(runs[i]), samples, progress);
    const bool failed = samples.nccl.curves.size() == before;
    if (runs[i].wire == WireMemory::NoWire) {
      fruitless = failed ? fruitless + 1 : 0;
    } else if (failed) {
      broken.insert(runs[i].wire);
      samples.skipped.back() += "; further runs of its kind were left out";
    }
  }
}

}  // namespace probe
