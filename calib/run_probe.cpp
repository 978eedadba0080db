#include "calib/run_probe.hpp"

#include <algorithm>

#include "calib/evidence/sampled_link.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/process.hpp"
#include "core/text.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kProbeName = "collsim-probe";
constexpr int kProbeRefusedArguments = 2;
constexpr int kProbeFoundNoGpu = 3;

[[noreturn]] void fail_without_hardware(const std::string& cause) {
  throw Error(cause +
                  ". Run collsim-probe on a GPU host and fit its samples here with --from FILE, which also "
                  "takes the output of nccl-tests, nvbandwidth and ib_write_bw",
              Error::Kind::MissingHardware);
}

std::string probe_program() {
  std::error_code error;
  const auto beside = own_program().parent_path() / kProbeName;
  return beside.has_parent_path() && exists(beside, error) ? beside.string() : std::string(kProbeName);
}

void take_brief_samples(const JsonValue& file, Machine& machine) {
  std::vector<std::string> bus_ids;
  for (const JsonValue& gpu : file.at("gpus").items())
    bus_ids.push_back(scan::bus_id_text(gpu.at("bus_id").parsed_by(parse_bus_id)));
  // A sandbox may show CUDA another address than NVML.
  if (bus_ids.size() == 1 && machine.gpus.size() == 1) bus_ids = {machine.gpus.front().bus_id};
  for (const LinkSample& sample : read_probe_samples(file).samples) {
    if (sample.link != LinkSample::Link::Host || sample.gpu >= std::ssize(bus_ids)) continue;
    const auto gpu = std::ranges::find(machine.gpus, bus_ids[sample.gpu], &Machine::Gpu::bus_id);
    if (gpu != machine.gpus.end())
      gpu->copy_rate = std::max(gpu->copy_rate.value_or(Bandwidth()), sample.size / typical_time(sample));
  }
  if (const auto rows = file.follow("/nccl/curves/0/rows"); rows && !rows->items().empty()) {
    const JsonValue last = rows->items().back();
    if (last.items().size() != 2) last.fail("expected bytes and microseconds");
    machine.all_reduce = {bus_ids, last.items()[0].as_size(),
                          Duration::from_us(last.items()[1].as_number(1e-3, 1e9))};
  } else if (bus_ids.size() > 1 && machine.nccl_library.empty()) {
    machine.unmeasured = "NCCL was not found";
  } else if (bus_ids.size() > 1) {
    for (const JsonValue& reason : file.at("skipped").items()) machine.unmeasured = reason.as_string();
  } else if (machine.gpus.size() > 1) {
    machine.unmeasured = "CUDA shows only one GPU";
  }
}

}  // namespace

EvidenceFile run_probe(const std::string& libnccl) {
  std::vector<std::string> command = {probe_program()};
  if (!libnccl.empty()) command.insert(command.end(), {"--nccl", libnccl});
  FinishedProcess probe = run_process(std::move(command));
  throw_if_stopped();
  if (probe.start_error) {
    fail_without_hardware(
        "no GPU can be measured: collsim-probe, which is built only where nvcc is installed, "
        "did not start (" +
        probe.start_error.message() + ")");
  }
  if (probe.exit_code == kProbeFoundNoGpu) fail_without_hardware("this machine has no GPU to measure");
  if (probe.exit_code == kProbeRefusedArguments && !libnccl.empty())
    throw Error(libnccl, "collsim-probe cannot use this as NCCL's library");
  if (probe.exit_code != 0) fail_without_hardware("collsim-probe could not finish its measurements");
  return {std::string(kProbeName), std::move(probe.output)};
}

void measure_briefly(const std::string& program, Machine& machine) {
  if (machine.gpus_are_busy) {
    machine.unmeasured = "a job is running on the GPUs";
    return;
  }
  const FinishedProcess probe = run_process({program.empty() ? probe_program() : program, "--brief", "--nccl",
                                             machine.nccl_library.empty() ? "none" : machine.nccl_library});
  throw_if_stopped();
  if (probe.start_error && !program.empty()) throw Error(program, probe.start_error.message());
  try {
    if (probe.start_error) throw Error("collsim-probe is neither beside collsim nor on the PATH");
    if (probe.exit_code == kProbeFoundNoGpu) throw Error("CUDA finds no usable GPU");
    if (probe.exit_code != 0) throw Error("collsim-probe could not finish");
    take_brief_samples(JsonValue::parse(probe.output, std::string(kProbeName)), machine);
  } catch (const Error& error) {
    machine.unmeasured = error.what();
  }
}

}  // namespace collsim::detail
