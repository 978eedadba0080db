#include "report/export/slurm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "core/text.hpp"
#include "input/nccl_log/trouble.hpp"
#include "input/scenario/load.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kScriptStart = R"script(#!/bin/bash
#SBATCH --job-name=collsim-accept
#SBATCH --nodes={nodes}
#SBATCH --ntasks-per-node={tasks}
#SBATCH --gpus-per-node={gpus}
#SBATCH --exclusive
#SBATCH --mem=0
{nodelist}
# Written by `collsim accept`. It exits with 0 only if every run reaches its pass mark. It reads:
#   NCCL_TESTS_DIR  the folder of nccl-tests' programs, built with MPI=1, if they are not on the PATH
#   SRUN_FLAGS      further flags for srun, such as --mpi=pmix
#   RUN_MINUTES     the time limit of one run (15)
#   ACCEPT_DIR      a new folder for the logs and the report (accept-JOBID)
#   COLLSIM         the collsim program, if it is not on the PATH
set -u

{hosts}
if ((${{#hosts[@]}} != {nodes})); then
  echo "the plan is for {nodes} nodes, and the job has ${{#hosts[@]}}" >&2
  exit 2
fi
read -ra srun_flags <<<"${{SRUN_FLAGS:-}}"
folder=${{ACCEPT_DIR:-accept-${{SLURM_JOB_ID:-$$}}}}
mkdir -- "$folder" "$folder/logs" || exit 2

# Usage: run LOG INDEX...; runs the current test on those hosts.
run() {{
  local log=$1 index names=()
  shift
  for index; do names+=("${{hosts[index]}}"); done
  {{
    printf '%s\n' "{mark} ${{names[*]}}" "$heading"
    env "${{variables[@]}}" srun --nodes=$# --ntasks=$(($# * {tasks})) --ntasks-per-node={tasks} \
      --nodelist="$(IFS=,; printf %s "${{names[*]}}")" --kill-on-bad-exit=1 --time="${{RUN_MINUTES:-15}}" \
      "${{srun_flags[@]}}" "${{NCCL_TESTS_DIR:+$NCCL_TESTS_DIR/}}$program" "${{arguments[@]}}"
  }} >"$folder/logs/$log.log" 2>&1 </dev/null
}}
)script";

bool is_plain_word(std::string_view word, std::string_view marks) {
  return !word.empty() && std::ranges::all_of(word, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           marks.find(letter) != std::string_view::npos;
  });
}

/// One word that a shell takes as it stands.
std::string shell_word(std::string_view text) {
  if (is_plain_word(text, "_-.,/:=")) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

std::string shell_words(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), shell_word);
  return join(quoted, " ");
}

std::map<std::string, std::string> variables_of(const Scenario& scenario) {
  std::map<std::string, std::string> variables = scenario.job.env;
  if (scenario.job.devices != gpu_numbers(scenario.node))
    variables.try_emplace("CUDA_VISIBLE_DEVICES", fmt::format("{}", fmt::join(scenario.job.devices, ",")));
  return variables;
}

std::string test_section(const AcceptanceTest& test, int number) {
  auto variables = variables_of(test.scenario);
  // Without it, a SHARP job that fails leaves no trace.
  variables.try_emplace("NCCL_DEBUG", "WARN");
  std::vector<std::string> assignments;
  assignments.reserve(variables.size());
  for (const auto& [name, value] : variables) assignments.push_back(fmt::format("{}={}", name, value));
  std::string text = fmt::format("\n# {}: expect {:.4g} GB/s, pass mark {:.4g}\n", test.name,
                                 test.expected.busbw.gbytes(), test.least.gbytes());
  text += fmt::format("heading={}\nvariables=({})\nprogram={}\narguments=({})\n",
                      shell_word(command_line_of(test)), shell_words(assignments), test.command.front(),
                      shell_words({test.command.begin() + 1, test.command.end()}));
  for (int run = 0; const auto& round : test.rounds) {
    for (const NodeList& nodes : round)
      text += fmt::format("run test{}-run{:04} {} &\n", number, ++run, fmt::join(nodes, " "));
    text += "wait\n";
  }
  return text;
}

}  // namespace

std::string command_line_of(const AcceptanceTest& test) {
  std::string line;
  for (const auto& [name, value] : variables_of(test.scenario))
    line += fmt::format("{}={} ", shell_word(name), shell_word(value));
  return line + shell_words(test.command);
}

std::string slurm_script(const AcceptancePlan& plan, const std::vector<std::string>& profiles) {
  const Scenario& system = plan.system;
  const std::vector<std::string> hosts = job_hosts(system);
  // sbatch reads its lines with rules of its own, so only plain names go there.
  const bool plain =
      std::ranges::all_of(hosts, [](const std::string& host) { return is_plain_word(host, "_-."); });
  std::string text = fmt::format(
      fmt::runtime(kScriptStart), fmt::arg("nodes", system.nodes),
      fmt::arg("tasks", system.job.ranks_per_node()), fmt::arg("gpus", gpu_numbers(system.node).size()),
      fmt::arg("mark", kHostsMark),
      fmt::arg("nodelist", plain && !hosts.empty() ? "#SBATCH --nodelist=" + join(hosts, ",") + "\n" : ""),
      fmt::arg(
          "hosts",
          hosts.empty()
              ? R"(mapfile -t hosts < <(scontrol show hostnames "${SLURM_JOB_NODELIST:?submit this with sbatch}"))"
              : "hosts=(" + shell_words(hosts) + ")"));
  for (int number = 0; const AcceptanceTest& test : plan.tests) text += test_section(test, ++number);
  // No line of JSON is a bare word, so none ends the document.
  text +=
      fmt::format("\ncat >\"$folder/system.json\" <<'SYSTEM'\n{}\nSYSTEM\n", trim(scenario_to_json(system)));
  text +=
      R"("${COLLSIM:-collsim}" compare --strict --pass-marks "$folder/system.json" "$folder/logs" --report "$folder/report.html")";
  for (const std::string& profile : profiles)
    text += " --profile " + shell_word(std::filesystem::absolute(profile).string());
  return text + '\n';
}

}  // namespace collsim::detail
