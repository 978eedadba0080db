#include <cstdio>
#include <fstream>
#include <iostream>

#include "suites.hpp"

namespace probe {
namespace {

enum Status { kDone = 0, kFailed = 1, kBadInput = 2, kNoGpu = 3 };

constexpr const char* kUsage =
    "Usage: collsim-probe [--output SAMPLES.json]\n"
    "Measures the visible GPUs and their links, in about a minute at most, and writes the raw samples as\n"
    "JSON (default: to standard output). Fit them with: collsim calibrate --from SAMPLES.json\n";

Samples measure_all(int gpus) {
  Samples samples{identify(gpus), {}, {}};
  const int steps = 2 * gpus + 2;
  int step = 0;
  const auto announce = [&](const std::string& work) {
    std::cerr << "collsim-probe: [" << ++step << '/' << steps << "] " << work << '\n';
  };
  const Rig rig(gpus);
  const auto& known = samples.identity.gpus;
  announce("thread blocks, launches and hops");
  for (int gpu = 0; gpu < gpus; ++gpu) {
    if (gpu == 0 || known[gpu].name != known[gpu - 1].name) measure_gpu(rig, gpu, samples);
  }
  for (int gpu = 0; gpu < gpus; ++gpu) {
    const std::string name = "GPU " + std::to_string(gpu) + " (" + known[gpu].name + ")";
    announce(name + " to host memory");
    measure_host_link(rig, gpu, samples);
    announce(name + (gpus == 1 ? " to itself, for want of a peer" : " to its peers"));
    for (int peer = 0; peer < gpus; ++peer) {
      if (peer != gpu || gpus == 1) measure_pair(rig, gpu, peer, samples);
    }
  }
  announce("several transfers at once");
  measure_sharing(rig, samples);
  return samples;
}

/// The file appears whole or not at all.
bool save(const std::string& path, const std::string& text) {
  const std::string partial = path + ".partial";
  std::ofstream file(partial);
  file << text;
  file.close();
  if (file && std::rename(partial.c_str(), path.c_str()) == 0) return true;
  std::remove(partial.c_str());
  return false;
}

bool can_save(const std::string& path) {
  const std::string partial = path + ".partial";
  return std::ofstream(partial).good() && std::remove(partial.c_str()) == 0;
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
  const bool to_file = arguments.size() == 2 && arguments[0] == "--output";
  if (!arguments.empty() && !to_file) return fail(kBadInput, std::string("wrong arguments\n") + kUsage);
  if (to_file && !can_save(arguments[1])) return fail(kBadInput, "cannot write " + arguments[1]);

  int gpus = 0;
  const cudaError_t status = cudaGetDeviceCount(&gpus);
  if (status != cudaSuccess || gpus == 0) {
    return fail(kNoGpu, std::string("no usable NVIDIA GPU or driver (") + cudaGetErrorString(status) + ")");
  }
  const std::string json = to_json(measure_all(gpus));
  if (to_file && save(arguments[1], json)) return kDone;
  std::cout << json << std::flush;
  if (to_file) return fail(kFailed, "cannot write " + arguments[1] + "; the samples went to standard output");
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
