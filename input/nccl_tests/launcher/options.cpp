#include "input/nccl_tests/launcher/options.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/text.hpp"
#include "input/nccl_tests/launcher/shell_words.hpp"
#include "input/text/scan.hpp"

namespace collsim::detail::launch {
namespace {

using enum LauncherKind;

/// Slurm's are those of srun, salloc and sbatch, and of the Pyxis plugin.
constexpr auto kLauncherOptions = std::to_array<LauncherOption>({
    {Slurm, Role::Processes, Values::One, "n ntasks"},
    {Slurm, Role::Nodes, Values::One, "N nodes"},
    {Slurm, Role::PerNode, Values::One, "ntasks-per-node tasks-per-node"},
    {Slurm, Role::PerSocket, Values::One, "ntasks-per-socket"},
    {Slurm, Role::PerGpu, Values::One, "ntasks-per-gpu"},
    {Slurm, Role::Gpus, Values::One, "G gpus"},
    {Slurm, Role::GpusPerNode, Values::One, "gpus-per-node"},
    {Slurm, Role::GpusPerProcess, Values::One, "gpus-per-task"},
    {Slurm, Role::ResourcesPerNode, Values::One, "gres"},
    {Slurm, Role::ResourcesPerProcess, Values::One, "tres-per-task"},
    {Slurm, Role::GpuBinding, Values::One, "gpu-bind tres-bind"},
    {Slurm, Role::Segment, Values::One, "segment"},
    {Slurm, Role::ByCores, Values::One,
     "B extra-node-info sockets-per-node cores-per-socket threads-per-core ntasks-per-core"},
    {Slurm, Role::ByCores, Values::None, "spread-job"},
    {Slurm, Role::Distribution, Values::One, "m distribution"},
    {Slurm, Role::Hosts, Values::One, "w nodelist"},
    {Slurm, Role::HostFile, Values::One, "F nodefile"},
    {Slurm, Role::ExcludedHosts, Values::One, "x exclude"},
    {Slurm, Role::Export, Values::One, "export"},
    {Slurm, Role::Command, Values::One, "wrap"},
    {Slurm, Role::Refused, Values::Attached,
     "multi-prog het-group pack-group r relative gpus-per-socket ntasks-per-tres export-file"},
    {Slurm, Role::None, Values::One,
     "A account accel-bind acctg-freq a array bb bbf bcast-exclude b begin D chdir cluster-constraint M "
     "clusters comment C constraint container container-id S core-spec cpu-bind cpu_bind cpu-freq "
     "cpus-per-gpu "
     "c cpus-per-task deadline delay-boot d dependency epilog e error extra gid gpu-freq gres-flags hint i "
     "input J job-name jobid L licenses mail-type mail-user mcs-label mem mem-bind mem_bind mem-per-cpu "
     "mem-per-gpu mincpus mpi msg-timeout network open-mode o output p partition power prefer priority "
     "profile "
     "prolog q qos reservation signal slurmd-debug switches task-epilog task-prolog thread-spec T threads t "
     "time time-min tmp uid W wait wckey container-image container-mounts container-workdir container-name "
     "container-save container-env environment"},
    {Slurm, Role::None, Values::Attached,
     "bcast compress exclusive I immediate K kill-on-bad-exit k no-kill nice oom-kill-step propagate pty "
     "resv-ports send-libs x11"},
    {Slurm, Role::None, Values::None,
     "contiguous X disable-status exact H hold l label Z no-allocate O overcommit overlap s oversubscribe E "
     "preserve-env Q quiet quit-on-interrupt reboot requeue no-requeue parsable stepmgr test-only u "
     "unbuffered "
     "use-min-nodes v verbose whole container-mount-home no-container-mount-home container-remap-root "
     "no-container-remap-root container-entrypoint no-container-entrypoint container-writable "
     "container-readonly"},

    {OpenMpi, Role::Processes, Values::One, "n np c"},
    {OpenMpi, Role::PerNode, Values::One, "N npernode"},
    {OpenMpi, Role::OnePerNode, Values::None, "pernode"},
    {OpenMpi, Role::PerSocket, Values::One, "npersocket"},
    {OpenMpi, Role::ByNode, Values::None, "bynode loadbalance"},
    {OpenMpi, Role::MapBy, Values::One, "map-by mapby"},
    {OpenMpi, Role::PerResource, Values::One, "ppr"},
    {OpenMpi, Role::RankBy, Values::One, "rank-by rankby"},
    {OpenMpi, Role::Hosts, Values::One, "H host"},
    {OpenMpi, Role::HostFile, Values::One, "hostfile machinefile default-hostfile"},
    {OpenMpi, Role::Variable, Values::One, "x"},
    {OpenMpi, Role::Parameter, Values::Two, "mca gmca omca prtemca"},
    {OpenMpi, Role::Refused, Values::Attached,
     "app rf rankfile tune am nolocal max-vm-size add-host add-hostfile cf cartofile"},
    {OpenMpi, Role::None, Values::Two, "pmixmca gpmixmca"},
    {OpenMpi, Role::None, Values::One,
     "bind-to bindto cpu-set cpu-list cpus-per-proc cpus-per-rank slot-list output output-filename stdin "
     "xml-file xterm path prefix preload-files wd wdir debugger timeout hnp max-restarts ompi-server "
     "personality report-events report-pid report-uri launch-agent display runtime-options tmpdir"},
    {OpenMpi, Role::None, Values::Maybe, "d s"},
    {OpenMpi, Role::None, Values::None,
     "allow-run-as-root oversubscribe nooversubscribe bycore byslot bysocket bind-to-core bind-to-socket "
     "bind-to-none report-bindings use-hwthread-cpus q quiet v verbose display-map display-allocation "
     "display-devel-map display-devel-allocation display-topo output-proctable dvm novm tag-output "
     "timestamp-output merge-stderr-to-stdout xml noprefix preload-binary set-cwd-to-session-dir debug "
     "debug-devel debug-daemons debug-daemons-file get-stack-traces tv continuous enable-recovery "
     "disable-recovery do-not-resolve index-argv-by-rank leave-session-attached report-state-on-timeout "
     "report-child-jobs-separately show-progress use-regexp gpu"},

    {Hydra, Role::Processes, Values::One, "n np"},
    {Hydra, Role::PerNode, Values::One, "ppn perhost grr"},
    {Hydra, Role::ByNode, Values::None, "rr"},
    {Hydra, Role::GpusPerProcess, Values::One, "gpus-per-proc"},
    {Hydra, Role::GpuBinding, Values::One, "gpu-bind"},
    {Hydra, Role::MapBy, Values::One, "map-by"},
    {Hydra, Role::Hosts, Values::One, "hosts host hostlist"},
    {Hydra, Role::HostFile, Values::One, "f hostfile machinefile machine"},
    {Hydra, Role::Variable, Values::Two, "genv env"},
    {Hydra, Role::OnlyVariables, Values::One, "genvlist envlist"},
    {Hydra, Role::OnlyVariables, Values::None, "genvnone envnone"},
    {Hydra, Role::Refused, Values::Attached,
     "configfile hosts-group skip-launch-node order-nodes soft genvexcl envexcl"},
    {Hydra, Role::None, Values::One,
     "bind-to binding membind mem-bind cpu-bind depth wdir gwdir path launcher launcher-exec bootstrap "
     "bootstrap-exec bootstrap-exec-args rmk topolib demux iface localhost nameserver usize prepend-pattern "
     "outfile-pattern errfile-pattern outfile errfile gtool gtoolfile branch-count pmi rlimits umask "
     "timeout"},
    {Hydra, Role::None, Values::Maybe, "d s"},
    {Hydra, Role::None, Values::None,
     "genvall envall enable-x disable-x v verbose l label prepend-rank print-rank-map print-all-exitcodes "
     "ordered-output profile pmi-port disable-auto-cleanup disable-hostname-propagation line-buffer transfer "
     "no-transfer no-vni single-node-vni abort-on-failure no-abort-on-failure shared exclusive"},

    {Alps, Role::Processes, Values::One, "n pes"},
    {Alps, Role::PerNode, Values::One, "N pes-per-node"},
    {Alps, Role::PerNumaDomain, Values::One, "S pes-per-numa-node"},
    {Alps, Role::Variable, Values::One, "e environment-override"},
    {Alps, Role::Refused, Values::Attached, "sl sn"},
    {Alps, Role::None, Values::One,
     "a cc cpu-binding cp d cpus-per-pe j cpus-per-cu F access-mode L node-list l node-list-file E "
     "exclude-node-list m memory-per-pe p protection-domain r specialized-cpus t cpu-time-limit D debug "
     "wdir"},
    {Alps, Role::None, Values::None, "b bypass-app-transfer B batch-args q quiet ss T sync-output"},
});

struct LauncherVariable {
  Role role;
  std::string_view names;
};

constexpr auto kSlurmVariables = std::to_array<LauncherVariable>({
    {Role::Processes, "SLURM_NTASKS SLURM_NPROCS"},
    {Role::Nodes, "SLURM_JOB_NUM_NODES SLURM_NNODES"},
    {Role::PerNode, "SLURM_NTASKS_PER_NODE"},
    {Role::PerGpu, "SLURM_NTASKS_PER_GPU"},
    {Role::Gpus, "SLURM_GPUS"},
    {Role::GpusPerNode, "SLURM_GPUS_PER_NODE"},
    {Role::GpusPerProcess, "SLURM_GPUS_PER_TASK"},
    {Role::Distribution, "SLURM_DISTRIBUTION"},
    {Role::HostFile, "SLURM_HOSTFILE"},
});

constexpr auto kMpiVariables = std::to_array<LauncherVariable>({
    {Role::PerNode, "I_MPI_PERHOST PALS_PPN rmaps_ppr_n_pernode"},
    {Role::Processes, "PALS_NRANKS"},
    {Role::HostFile, "HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE orte_default_hostfile prte_default_hostfile"},
    {Role::MapBy, "rmaps_base_mapping_policy rmaps_default_mapping_policy"},
    {Role::RankBy, "rmaps_base_ranking_policy rmaps_default_ranking_policy"},
    {Role::VariableList, "mca_base_env_list"},
    {Role::Refused,
     "rmaps rmaps_ppr_pattern rmaps_ppr_pernode rmaps_ppr_n_persocket rmaps_base_bynode rmaps_rank_file_path "
     "mca_base_param_files mca_base_envar_file_prefix rmaps_base_no_schedule_local orte_rankfile "
     "orte_set_default_slots MPICH_RANK_REORDER_FILE"},
});

using OptionIndex = std::map<std::pair<LauncherKind, std::string_view>, const LauncherOption*>;

const OptionIndex& option_index() {
  static const OptionIndex index = [] {
    OptionIndex all;
    for (const LauncherOption& option : kLauncherOptions) {
      for (const std::string_view name : words(option.names)) all[{option.kind, name}] = &option;
    }
    return all;
  }();
  return index;
}

}  // namespace

const LauncherOption* find_option(LauncherKind kind, std::string_view name) {
  const OptionIndex& index = option_index();
  const auto found = index.lower_bound({kind, name});
  const auto starts_so = [&](OptionIndex::const_iterator entry) {
    return entry != index.end() && entry->first.first == kind && entry->first.second.starts_with(name);
  };
  if (starts_so(found)) {
    const bool is_short_for_it = kind == Slurm && name.size() > 1 && !starts_so(std::next(found));
    if (found->first.second == name || is_short_for_it) return found->second;
  }
  if (kind != OpenMpi && kind != Hydra) return nullptr;
  const auto other = index.find({kind == Hydra ? OpenMpi : Hydra, name});
  return other == index.end() ? nullptr : other->second;
}

Role role_of_variable(LauncherKind kind, std::string_view name) {
  if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_")) name = scan::after(name, "_MCA_");
  const auto role_in = [&](const auto& table) {
    const auto* row =
        std::ranges::find_if(table, [&](const auto& each) { return is_among(name, each.names); });
    return row == table.end() ? Role::None : row->role;
  };
  return kind == Slurm ? role_in(kSlurmVariables) : role_in(kMpiVariables);
}

}  // namespace collsim::detail::launch
