#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <optional>

#include "nccl/child_process.hpp"
#include "nccl/library.hpp"
#include "nccl/suite.hpp"
#include "nccl/worker.hpp"
#include "suites.hpp"

namespace probe {
namespace {

enum Status { kDone = 0, kFailed = 1, kBadInput = 2, kNoGpu = 3 };

constexpr const char* kUsage =
    "Usage: collsim-probe [--output SAMPLES.json] [--nccl PATH] [--brief]\n"
    "Measures the visible GPUs, their links and NCCL's collectives on them, in about three minutes at most.\n"
    "  --output FILE  Where the raw samples go, as JSON (default: standard output)\n"
    "  --nccl PATH    libnccl.so.2 or its folder, or `none` to leave NCCL out (default: where the loader "
    "finds it)\n"
    "  --brief        Only copies to the host and one all_reduce, in a minute at most, for `collsim doctor`\n"
    "Fit the samples with: collsim calibrate --from SAMPLES.json\n";

/// No run of NCCL goes on past this time from the start.
constexpr std::chrono::seconds kTimeForAll(170);
constexpr std::chrono::seconds kTimeIfBrief(55);
/// A brief run that hangs in CUDA is ended then.
constexpr unsigned kMostSecondsIfBrief = 60;
/// The first argument with which the program starts itself for one run of NCCL.
constexpr const char* kWorkerFlag = "--nccl-worker";
constexpr const char* kModuleLoading = "CUDA_MODULE_LOADING";

struct Request {
  std::string output;
  std::string nccl;
  bool brief = false;
};

/// Empty unless the arguments are known flags.
std::optional<Request> parse(const std::vector<std::string>& arguments) {
  Request request;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--brief") {
      request.brief = true;
      continue;
    }
    const std::size_t equals = arguments[i].find('=');
    const std::string flag = arguments[i].substr(0, equals);
    if (flag != "--output" && flag != "--nccl") return std::nullopt;
    if (equals == std::string::npos && ++i == arguments.size()) return std::nullopt;
    const std::string value = equals == std::string::npos ? arguments[i] : arguments[i].substr(equals + 1);
    if (value.empty()) return std::nullopt;
    (flag == "--output" ? request.output : request.nccl) = value;
  }
  return request;
}

Samples run_own_kernels(int gpus) {
  Samples samples{identify(gpus), {}, {}, {}};
  const int steps = 2 * gpus + 2;
  int step = 0;
  const auto announce = [&](const std::string& work) {
    std::cerr << "collsim-probe: [" << ++step << '/' << steps << "] " << work << '\n';
  };
  const Rig rig(gpus);
  const auto& known = samples.identity.gpus;
  announce("thread blocks, launches, hops and FIFOs in host memory");
  for (int gpu = 0; gpu < gpus; ++gpu) {
    if (gpu > 0 && known[gpu].name == known[gpu - 1].name) continue;
    measure_gpu(rig, gpu, samples);
    measure_host_fifos(rig, gpu, samples);
  }
  for (int gpu = 0; gpu < gpus; ++gpu) {
    const std::string name = "GPU " + std::to_string(gpu) + " (" + known[gpu].name + ")";
    announce(name + " to host memory");
    // A fault between two GPUs can leave one of them unusable for the rest of this process. No pair has run
    // before the first GPU, so its failure is its own.
    if (gpu == 0) {
      measure_host_link(rig, gpu, samples);
    } else {
      skip_on_failure(name + " to host memory", samples, [&] { measure_host_link(rig, gpu, samples); });
    }
    announce(name + (gpus == 1 ? " to itself, for want of a peer" : " to its peers"));
    for (int peer = 0; peer < gpus; ++peer) {
      if (peer == gpu && gpus > 1) continue;
      skip_on_failure("GPU " + std::to_string(gpu) + " to GPU " + std::to_string(peer), samples,
                      [&] { measure_pair(rig, gpu, peer, samples); });
    }
  }
  announce("several transfers at once");
  skip_on_failure("the test of transfers at once", samples, [&] { measure_sharing(rig, samples); });
  return samples;
}

Samples run_host_copies(int gpus) {
  Samples samples{identify(gpus), {}, {}, {}};
  const Rig rig(gpus);
  for (int gpu = 0; gpu < gpus; ++gpu) measure_host_copies(rig, gpu, samples);
  return samples;
}

/// Afterwards NCCL's processes need every socket's cores again, and GPUs in exclusive mode to themselves.
Samples measure_hardware(int gpus, bool brief) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof(cores), &cores);
  Samples samples = brief ? run_host_copies(gpus) : run_own_kernels(gpus);
  sched_setaffinity(0, sizeof(cores), &cores);
  for (int gpu = 0; gpu < gpus; ++gpu) {
    if (cudaSetDevice(gpu) == cudaSuccess) static_cast<void>(cudaDeviceReset());
  }
  return samples;
}

NcclHost nccl_host(const Identity& identity, int version) {
  NcclHost host{version, static_cast<int>(identity.gpus.size()), identity.gpus[0].multiprocessors,
                identity.gpus[0].sm, true};
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof(cores), &cores);
  host.cores = CPU_COUNT(&cores);
  for (int peer = 1; peer < host.gpus; ++peer) host.nvlink = host.nvlink && link_between(0, peer) == "nvlink";
  return host;
}

/// A link, such as /dev/stdout, a pipe or a device is written to and never replaced.
bool is_plain_file_or_absent(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

bool is_descriptor_name(const std::string& path) {
  return path.rfind("/dev/", 0) == 0 || path.rfind("/proc/", 0) == 0;
}

/// A plain file appears whole or not at all.
bool save(const std::string& path, const std::string& text) {
  if (!is_plain_file_or_absent(path))
    return (std::ofstream(path, is_descriptor_name(path) ? std::ios::app : std::ios::trunc)
            << text << std::flush)
        .good();
  // The program is about to end anyway, and must not leave the partial file.
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  const std::string partial = path + ".partial" + std::to_string(getpid());
  std::ofstream file(partial);
  file << text;
  file.close();
  if (file && std::rename(partial.c_str(), path.c_str()) == 0) return true;
  std::remove(partial.c_str());
  return false;
}

/// Of the files that exist, only earlier samples that are not read-only may be replaced.
bool can_save(const std::string& path) {
  const bool plain = is_plain_file_or_absent(path);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && (plain || !is_descriptor_name(path))) {
    std::string start(256, ' ');
    std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
    const bool is_samples = start.find(R"({"version": 1, "tool": "collsim-probe")") == 0;
    if ((status.st_mode & S_IWUSR) == 0 || (status.st_size > 0 && !is_samples)) return false;
  }
  if (!plain) return !S_ISDIR(status.st_mode);
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  return access(folder.c_str(), W_OK) == 0;
}

Status fail(Status status, const std::string& message) {
  std::cerr << "collsim-probe: " << message << '\n';
  return status;
}

Status run(const std::vector<std::string>& arguments) {
  if (arguments.size() == 1 && (arguments[0] == "--help" || arguments[0] == "-h")) {
    std::cout << kUsage;
    return kDone;
  }
  if (!arguments.empty() && arguments[0] == kWorkerFlag)
    run_nccl_worker({arguments.begin() + 1, arguments.end()});
  const std::optional<Request> request = parse(arguments);
  if (!request) return fail(kBadInput, std::string("wrong arguments\n") + kUsage);
  const auto end = std::chrono::steady_clock::now() + (request->brief ? kTimeIfBrief : kTimeForAll);
  if (request->brief) alarm(kMostSecondsIfBrief);
  const bool to_file = !request->output.empty();
  if (to_file && !can_save(request->output))
    return fail(kBadInput, "cannot write " + request->output + "; name a new file in a folder that exists");

  std::optional<Nccl> nccl;
  std::string why_no_nccl = "it was left out with `none`";
  try {
    if (request->nccl != "none") nccl.emplace(request->nccl);
  } catch (const std::runtime_error& error) {
    if (!request->nccl.empty() && !request->brief)
      return fail(kBadInput, std::string("cannot load NCCL: ") + error.what());
    why_no_nccl = error.what() + std::string("; ") + kHowToNameNccl;
  }

  const char* users_loading = std::getenv(kModuleLoading);
  const std::string loading = users_loading == nullptr ? "" : users_loading;
  // Loading a kernel waits for those that run, and a hop's first kernel waits for its second.
  setenv(kModuleLoading, "EAGER", 1);
  int gpus = 0;
  const cudaError_t status = cudaGetDeviceCount(&gpus);
  if (status != cudaSuccess || gpus == 0) {
    return fail(kNoGpu, std::string("no usable NVIDIA GPU or driver (") + cudaGetErrorString(status) + ")");
  }
  NcclHost host = nccl_host(identify(gpus), nccl ? nccl->version() : 0);
  host.brief = request->brief;
  Samples samples = measure_hardware(gpus, request->brief);
  // Ranks on GPUs of their own need not load all of NCCL's kernels on each.
  loading.empty() ? unsetenv(kModuleLoading) : setenv(kModuleLoading, loading.c_str(), 1);
  if (nccl) {
    measure_nccl(host, {{own_program(), kWorkerFlag, request->nccl}, end}, samples, std::cerr);
  } else {
    samples.skipped.push_back(kNcclSkipped + why_no_nccl);
  }
  for (const std::string& reason : samples.skipped) {
    if (!request->brief) std::cerr << "collsim-probe: " << reason << '\n';
  }
  const std::string json = to_json(samples);
  if (to_file && save(request->output, json)) return kDone;
  std::cout << json << std::flush;
  if (to_file)
    return fail(kFailed, "cannot write " + request->output + "; the samples went to standard output");
  return std::cout ? kDone : fail(kFailed, "cannot write to standard output");
}

}  // namespace
}  // namespace probe

int main(int argc, char** argv) {
  try {
    return probe::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    return probe::fail(probe::kFailed, error.what());
  }
}
