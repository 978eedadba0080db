#include "calib/evidence/evidence.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/process.hpp"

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

}  // namespace collsim::detail
