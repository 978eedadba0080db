#include "report/export/slurm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "analysis/variables/site_variables.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/nccl_log/trouble.hpp"
#include "input/scenario/load.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

constexpr int kRunMinutes = 15;
/// How long srun may outlast a run's limit. It waits for a dead node until Slurm gives that node up.
constexpr int kGraceMinutes = 2;
constexpr int kJudgingMinutes = 15;

constexpr std::string_view kScriptStart = R"script(#!/bin/bash
#SBATCH --job-name=collsim-accept
#SBATCH --nodes={nodes}
#SBATCH --ntasks-per-node={tasks}
#SBATCH --gpus-per-node={gpus}
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time={job_minutes}
#SBATCH --no-kill
#SBATCH --no-requeue
{nodelist}
# Written by `collsim accept`. It exits with 0 only if every run reaches its pass mark. It reads:
#   NCCL_TESTS_DIR  the folder of nccl-tests' programs, built with MPI=1, if they are not on the PATH
#   SRUN_FLAGS      further flags for srun, such as --mpi=pmix
#   RUN_MINUTES     the time limit of one run ({run_minutes}); with a longer one, also give sbatch a longer --time
#   ACCEPT_DIR      a new folder for the logs and the report (accept-JOBID)
#   COLLSIM         the collsim program, if it is not on the PATH
set -u

# Slurm ends a batch job with the node that runs its script. Run on a login node, it outlives any of them.
if [[ ! ${{SLURM_JOB_NODELIST:-}} ]]; then
  mapfile -t request < <(sed -n '/requeue/d; s/^#SBATCH //p' -- "$0")
  exec salloc "${{request[@]}}" "$@" bash -- "$0"
fi

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
hosts=({hosts})
if ((${{#hosts[@]}} != {nodes})); then
  echo "the plan is for {nodes} nodes, and the job has ${{#hosts[@]}}" >&2
  exit 2
fi
minutes=${{RUN_MINUTES:-{run_minutes}}}
if [[ ! $minutes =~ ^[1-9][0-9]*$ ]]; then
  echo "RUN_MINUTES is $minutes; expected a whole number of minutes" >&2
  exit 2
fi
read -ra srun_flags <<<"${{SRUN_FLAGS:-}}"
folder=${{ACCEPT_DIR:-accept-${{SLURM_JOB_ID:-$$}}}}
mkdir -- "$folder" "$folder/logs" || exit 2

# A step that lost a node can stay on Slurm's books, and would keep later ones off its healthy nodes.
export SLURM_OVERLAP=1

# Usage: step TASKS_PER_NODE COUNT NODE,NODE... COMMAND...; with the current variables.
variables=()
step() {{
  env "${{variables[@]}}" timeout --kill-after=1m "$((minutes + {grace_minutes}))m" \
    srun --nodes="$2" --ntasks=$(($1 * $2)) --ntasks-per-node="$1" --nodelist="$3" --export=ALL \
    --kill-on-bad-exit=1 --time="$minutes" "${{srun_flags[@]}}" "${{@:4}}" </dev/null
}}

# Slurm goes by NodeNames and nccl-tests by host names. The plan may have either, and the logs get the plan's.
declare -A planned node_of
for host in "${{hosts[@]}}"; do planned[$host]=1; done
while read -r node name; do
  host=$name
  [[ ${{planned[$node]:-}} ]] && host=$node
  node_of[$host]=$node
  [[ $name == "$host" ]] || printf '%s %s\n' "$name" "$host" >>"$folder/renamed.txt"
done < <(for node in "${{nodes[@]}}"; do
  name=$(step 1 1 "$node" uname -n 2>/dev/null) && printf '%s %s\n' "$node" "${{name%%.*}}" &
done)

# Usage: rename_hosts LOG
rename_hosts() {{
  awk 'NR == FNR {{ planned[$1] = $2; next }}
       /^{mark}/ {{ print; next }}
       {{ for (rest = $0; match(rest, /[A-Za-z0-9_-]+/); rest = substr(rest, RSTART + RLENGTH)) {{
           word = substr(rest, RSTART, RLENGTH)
           printf "%s%s", substr(rest, 1, RSTART - 1), (word in planned ? planned[word] : word)
         }}
         print rest }}' <(cat -- "$folder/renamed.txt") - <"$1" >"$1.new" && mv -- "$1.new" "$1"
}}

# Usage: run LOG INDEX...; runs the current test on those hosts.
run() {{
  local log=$folder/logs/$1.log index host names=() list=
  shift
  for index; do
    host=${{hosts[index]}}
    names+=("$host")
    list+=,${{node_of[$host]:-$host}}
  done
  {{
    printf '%s\n' "{mark} ${{names[*]}}" "$heading"
    step {tasks} $# "${{list#,}}" {devices}"${{NCCL_TESTS_DIR:+$NCCL_TESTS_DIR/}}$program" "${{arguments[@]}}" ||
      echo "srun exited with non-zero status $?"
  }} >"$log" 2>&1
  [[ ! -e $folder/renamed.txt ]] || rename_hosts "$log"
}}
)script";

bool is_plain_word(std::string_view word, std::string_view marks) {
  return !word.empty() && std::ranges::all_of(word, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           marks.find(letter) != std::string_view::npos;
  });
}

std::string shell_words(const std::vector<std::string>& texts) {
  return join(mapped(texts, shell_word), " ");
}

std::map<std::string, std::string> variables_of(const Scenario& scenario) {
  std::map<std::string, std::string> variables = scenario.job.env;
  if (scenario.job.devices != gpu_numbers(scenario.node))
    variables.try_emplace("CUDA_VISIBLE_DEVICES", fmt::format("{}", fmt::join(scenario.job.devices, ",")));
  return variables;
}

/// Slurm sets CUDA_VISIBLE_DEVICES anew in each task, so the job's value has to be set inside the task.
std::string devices_prefix(const Scenario& system) {
  const auto variables = variables_of(system);
  const auto devices = variables.find("CUDA_VISIBLE_DEVICES");
  if (devices == variables.end()) return "";
  return fmt::format("env CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={} ",
                     shell_word(devices->second));
}

/// Enough for every round to run into its limit, so that hanging runs still end in a verdict.
std::size_t job_minutes(const AcceptancePlan& plan) {
  // The first round asks the nodes for their names.
  std::size_t rounds = 1;
  for (const AcceptanceTest& test : plan.tests) rounds += test.rounds.size();
  return rounds * (kRunMinutes + kGraceMinutes) + kJudgingMinutes;
}

std::string test_section(const AcceptanceTest& test, int number) {
  auto variables = variables_of(test.scenario);
  // Without it, a SHARP job that fails leaves no trace.
  variables.try_emplace("NCCL_DEBUG", "WARN");
  std::string text = fmt::format("\n# {}: expect {:.4g} GB/s, pass mark {:.4g}\n", test.name,
                                 test.expected.busbw.gbytes(), test.least.gbytes());
  text += fmt::format("heading={}\nvariables=({})\nprogram={}\narguments=({})\n",
                      shell_word(command_line_of(test)), shell_words(assignments(variables)),
                      test.command.front(), shell_words({test.command.begin() + 1, test.command.end()}));
  for (int run = 0; const auto& round : test.rounds) {
    for (const NodeList& nodes : round)
      text += fmt::format("run test{}-run{:04} {} &\n", number, ++run, fmt::join(nodes, " "));
    text += "wait\n";
  }
  return text;
}

}  // namespace

std::string shell_word(std::string_view text) {
  if (is_plain_word(text, "_-.,/:=")) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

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
      fmt::arg("hosts", hosts.empty() ? R"("${nodes[@]}")" : shell_words(hosts)),
      fmt::arg("devices", devices_prefix(system)), fmt::arg("job_minutes", job_minutes(plan)),
      fmt::arg("run_minutes", kRunMinutes), fmt::arg("grace_minutes", kGraceMinutes));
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
