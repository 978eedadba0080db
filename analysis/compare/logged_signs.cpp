#include "analysis/compare/logged_signs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "analysis/compare/logged_links.hpp"
#include "analysis/explain/devices.hpp"
#include "analysis/faults/catalog.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "planner/filters.hpp"
#include "spec/port_matching.hpp"

namespace collsim::detail {
namespace {

using ObservedHosts = std::map<std::string, Observed>;

bool uses_rdma(const Observed& seen) { return seen.network != "Socket" && seen.uses_network(); }

/// The host whose value most hosts have; among equally common values the greatest, which is the better one.
template <typename ValueOf>
const Observed* usual_host(const ObservedHosts& hosts, const ValueOf& value_of) {
  using Value = typename std::invoke_result_t<ValueOf, const Observed&>::value_type;
  std::map<Value, std::pair<int, const Observed*>, std::greater<>> votes;
  for (const auto& [host, seen] : hosts) {
    if (const auto value = value_of(seen)) ++votes.try_emplace(*value, 0, &seen).first->second.first;
  }
  if (votes.empty()) return nullptr;
  return std::ranges::max_element(votes, {}, [](auto& vote) { return vote.second.first; })->second.second;
}

/// Whether NCCL's messages may show the fault as a finding with this code. A switch's may be at either
/// device.
bool shows_as(const Fault& fault, std::string_view code) {
  if (!fault.fabric_switch.empty()) return false;
  const bool at_gpu = !fault.device.starts_with("nic");
  const bool at_nic = !fault.device.starts_with("gpu");
  if (code == kGpuLinkCode) return at_gpu && fault.link;
  if (code == kNvlinksCode) return at_gpu && (fault.nvlinks || fault.down);
  // A slower NIC for storage counts in the place of one that is down.
  return at_nic &&
         (fault.down || (code == kNicLinkCode && fault.link) || (code == kPortRateCode && fault.speed));
}

class SignReader {
 public:
  SignReader(const Scenario& system, const Comparison& result, Predictor& predictor)
      : system_(system),
        runs_(result.runs),
        job_(result.observed.job),
        hosts_(result.observed.hosts),
        pass_marks_(result.pass_marks),
        predictor_(predictor) {}

  LoggedSigns read(const std::vector<LogTrouble>& troubles) && {
    compare_transports();
    compare_nics();
    compare_gdr();
    check_links();
    compare_channels_and_releases();
    for (const auto& [difference, hosts] : differences_)
      result_.notes.conclude("hosts-differ",
                             fmt::format("NCCL's messages show that {} {}.", in_words(hosts), difference));
    check_network();
    check_cores();
    describe_warnings(troubles);
    return std::move(result_);
  }

 private:
  void differs(const std::string& host, const std::string& how) { differences_[how].push_back(host); }

  void lacks(const std::string& host, std::string_view code, const std::string& how) {
    differs(host, how);
    result_.lacking.push_back({host, how});
    result_.signs.push_back({code, host});
  }

  /// Whether the system states a fault of this kind on one of these hosts.
  [[nodiscard]] bool has_stated_fault(std::string_view code, const HostIndex& hosts) const {
    return std::ranges::any_of(system_.faults, [&](const Fault& fault) {
      if (!shows_as(fault, code)) return false;
      if (!fault.host.empty()) return hosts.find(fault.host).has_value();
      // A node's number is its place in a run.
      const auto may_be_one = [&](const ComparedRun& run) {
        return fault.node < std::ssize(run.hosts) ? hosts.find(run.hosts[*fault.node]).has_value()
                                                  : run.hosts.empty();
      };
      return !fault.node || runs_.empty() || std::ranges::any_of(runs_, may_be_one);
    });
  }

  void compare_transports() {
    const Observed* usual = usual_host(hosts_, [](const Observed& seen) {
      return seen.network && seen.uses_network() ? std::optional(std::pair(uses_rdma(seen), *seen.network))
                                                 : std::nullopt;
    });
    for (const auto& [host, seen] : hosts_) {
      if (usual == nullptr || !seen.network || seen.network == usual->network) continue;
      const auto how =
          fmt::format("used the network {}, where the rest used {}", *seen.network, *usual->network);
      if (seen.network == "Socket") {
        lacks(host, kSocketsCode, how);
      } else {
        differs(host, how);
      }
    }
  }

  void compare_nics() {
    const auto listed = [](const Observed& seen) { return uses_rdma(seen) && !seen.nics.empty(); };
    const Observed* usual = usual_host(hosts_, [&](const Observed& seen) {
      return listed(seen) ? std::optional(std::pair(seen.nics.size(), seen.nics)) : std::nullopt;
    });
    if (usual == nullptr) return;
    const std::size_t described = fabric_ports(system_.node).size();
    for (const auto& [host, seen] : hosts_) {
      if (!listed(seen)) continue;
      std::vector<std::string> missing;
      for (const auto& [name, speed] : usual->nics) {
        const auto own = seen.nics.find(name);
        if (own == seen.nics.end()) missing.push_back(name);
        if (own != seen.nics.end() && own->second > Bandwidth() && own->second < speed) {
          lacks(host, kPortRateCode,
                fmt::format("had {} at {:g} Gb/s, where the rest had {:g}", name, own->second.gbits(),
                            speed.gbits()));
        }
      }
      if (seen.nics.size() < usual->nics.size()) {
        lacks(host, kNicDownCode,
              fmt::format("had {} NIC(s), where the rest had {}: without {}", seen.nics.size(),
                          usual->nics.size(), in_words(missing)));
      } else if (!missing.empty()) {
        differs(host, fmt::format("had other NICs than the rest, and no {}", in_words(missing)));
      } else if (seen.nics.size() >= described) {
        result_.signs.push_back({kNicDownCode, host, false});
      }
    }
    check_usual_nics(*usual);
  }

  /// The design's cards, since NCCL may list the ports of one as a single device. NCCL_IB_HCA may leave some
  /// out, but under the pass marks only the system's.
  [[nodiscard]] std::vector<Bandwidth> ordered_nics(const Observed& usual) const {
    const PortFilter filter = PortFilter::of(system_.job);
    std::vector<Bandwidth> cards;
    for_each_item(system_.node, [&](const Item& item) {
      const auto counts = [&](const NetPort& port) { return port.port > 0 && filter.allows(port); };
      const auto port = std::ranges::find_if(item.ports, counts);
      if (port != item.ports.end()) cards.push_back(port->speed);
    });
    std::ranges::sort(cards, std::greater<>());
    const auto logged = job_.env.find("NCCL_IB_HCA");
    if (pass_marks_ || logged == job_.env.end()) return cards;
    const std::size_t listed = std::min(cards.size(), split(logged->second, ',').size());
    if (logged->second.starts_with('^')) cards.resize(cards.size() - listed);
    // A list that gives more NICs than it has entries holds a prefix, such as "mlx5".
    if (!logged->second.starts_with('^') && usual.nics.size() <= listed) cards.resize(listed);
    return cards;
  }

  void check_usual_nics(const Observed& usual) {
    using enum FabricSpec::Kind;
    // Other plugins group or hide their devices.
    if (system_.fabric.kind != InfiniBand && system_.fabric.kind != Roce) return;
    const HostIndex hosts(mapped(hosts_, [](const auto& entry) { return entry.first; }));
    const std::vector<Bandwidth> ordered = ordered_nics(usual);
    std::vector<Bandwidth> found = mapped(usual.nics, [](const auto& nic) { return nic.second; });
    std::ranges::sort(found, std::greater<>());
    if (found.size() < ordered.size() && !has_stated_fault(kNicDownCode, hosts)) {
      result_.signs.push_back({kNicDownCode, ""});
      result_.add_shortfall("nic-count",
                            fmt::format("NCCL's messages list {} on a host, where the system has {}.",
                                        count_of(found.size(), "NIC"), ordered.size()));
    }
    const auto [slow, due] = std::ranges::mismatch(found, ordered, std::not_fn(is_below_nominal));
    if (slow == found.end() || due == ordered.end() || found.back() == Bandwidth()) return;
    if (has_stated_fault(kPortRateCode, hosts)) return;
    result_.signs.push_back({slow == found.begin() ? kAllPortsRateCode : kPortRateCode, ""});
    result_.add_shortfall(
        "nic-rate",
        fmt::format("NCCL's messages list a NIC at {:g} Gb/s on most hosts, where the system has {:g}.",
                    slow->gbits(), due->gbits()));
  }

  /// No host is blamed for what all have, nor for the tree of a whole NVLink domain.
  void check_links() {
    std::map<std::pair<std::string_view, std::string>, std::vector<std::string>> hosts_by_flaw;
    std::size_t with_tree = 0;
    bool of_domain = false;
    for (const auto& [host, seen] : hosts_) {
      if (seen.devices.empty()) continue;
      ++with_tree;
      of_domain = of_domain || seen.devices.begin()->first.first != seen.devices.rbegin()->first.first;
    }
    for (const auto& [host, code, text] : short_links(system_, hosts_, job_)) {
      if (!has_stated_fault(code, HostIndex(std::vector{host}))) hosts_by_flaw[{code, text}].push_back(host);
    }
    for (const auto& [flaw, hosts] : hosts_by_flaw) {
      if (of_domain || (with_tree > 1 && hosts.size() == with_tree)) {
        result_.signs.push_back({flaw.first, ""});
        result_.add_shortfall(
            "short-link", fmt::format("The trees that NCCL printed on {} {}.", in_words(hosts), flaw.second));
      } else {
        for (const std::string& host : hosts) lacks(host, flaw.first, flaw.second);
      }
    }
  }

  void compare_gdr() {
    // A torn line may lose its flag, so a host must be clearly short.
    constexpr double kShortOfUsual = 0.9;
    const auto share = [](const Observed& seen) {
      if (seen.connections == 0 || !uses_rdma(seen)) return std::optional<double>();
      return std::optional(static_cast<double>(seen.gdr_connections) / seen.connections);
    };
    const Observed* usual = usual_host(hosts_, share);
    for (const auto& [host, seen] : hosts_) {
      if (!share(seen) || *share(seen) >= kShortOfUsual * share(*usual).value()) continue;
      if (seen.gdr_connections == 0) {
        lacks(host, kGdrOffCode, "used no GPUDirect RDMA, where the rest did");
      } else if (usual->gdr() == "all") {
        lacks(host, kGdrOffCode, "used GPUDirect RDMA on only some connections, where the rest did on all");
      }
    }
  }

  void compare_channels_and_releases() {
    const Observed* channels = usual_host(hosts_, [&](const Observed& seen) {
      return seen.ranks == job_.ranks ? seen.coll_channels : std::nullopt;
    });
    const Observed* release = usual_host(hosts_, [](const Observed& seen) { return seen.nccl; });
    for (const auto& [host, seen] : hosts_) {
      if (seen.coll_channels && seen.ranks == job_.ranks && seen.coll_channels != channels->coll_channels) {
        differs(host, fmt::format("got {} channels, where the rest got {}", *seen.coll_channels,
                                  *channels->coll_channels));
      }
      if (seen.nccl && seen.nccl != release->nccl)
        differs(host, fmt::format("ran NCCL {}, where the rest ran {}", *seen.nccl, *release->nccl));
    }
  }

  /// Whether the design would use what the fault turns off, in the first run on the network or else in a
  /// pair.
  [[nodiscard]] bool would_lose_by(const FaultEdit& fault) const {
    constexpr double kLeastLoss = 0.02;
    const auto run = std::ranges::find_if(
        runs_, [](const ComparedRun& each) { return each.ratio && each.scenario->nodes > 1; });
    Scenario scenario = run == runs_.end() ? system_ : *run->scenario;
    if (run == runs_.end()) scenario.nodes = 2;
    const auto simulated = simulated_loss(fault, {}, {&scenario, kGiB}, Engine::Fast, predictor_);
    return simulated && simulated->loss > kLeastLoss;
  }

  void check_network() {
    if (!job_.uses_network() || system_.fabric.kind == FabricSpec::Kind::Tcp) return;
    if (job_.network == "Socket") {
      const std::string text = "NCCL's messages show that it used TCP sockets, though the system has RDMA.";
      result_.notes.conclude("sockets", text);
      const auto asks_for_tcp = [](const auto& env) {
        return (env.contains("NCCL_IB_DISABLE") && env.at("NCCL_IB_DISABLE") != "0") ||
               (env.contains("NCCL_NET") && to_lower(env.at("NCCL_NET")) == "socket");
      };
      const auto is_meant = [&](const ComparedRun& run) {
        return run.scenario && asks_for_tcp(run.scenario->job.env);
      };
      if (!asks_for_tcp(system_.job.env) && std::ranges::none_of(runs_, is_meant))
        result_.short_of_design = true;
    } else if (system_.node.gdr && job_.gdr_connections < job_.connections && result_.lacking.empty()) {
      result_.notes.conclude("gdr-partial",
                             fmt::format("NCCL's messages show GPUDirect RDMA on {} of {} connections.",
                                         job_.gdr_connections, job_.connections));
      const FaultEdit without_gdr = [](Scenario& scenario, const FaultPlace&) {
        scenario.faults.push_back({.gdr = false});
      };
      if (job_.gdr_connections == 0 && would_lose_by(without_gdr)) result_.short_of_design = true;
    }
  }

  /// The GPUs whose threads have no core near them, or only cores that the other socket's GPUs have.
  [[nodiscard]] std::vector<int> gpus_on_far_cores(const Observed& seen) const {
    std::map<int, std::size_t> socket_of;
    for (std::size_t socket = 0; socket < system_.node.sockets.size(); ++socket) {
      for_each_below(system_.node.sockets[socket], [&](const Item& item) {
        if (item.kind == Item::Kind::Gpu) socket_of[item.number] = socket;
      });
    }
    std::vector<int> far;
    for (const auto& [gpu, cores] : seen.cores) {
      int near_sharers = 0;
      int far_sharers = 0;
      for (const auto& [other, others_cores] : seen.cores) {
        if (other != gpu && socket_of.contains(gpu) && socket_of.contains(other) &&
            (cores & others_cores).any())
          ++(socket_of.at(gpu) == socket_of.at(other) ? near_sharers : far_sharers);
      }
      if (cores.none() || (near_sharers == 0 && far_sharers > 0)) far.push_back(gpu);
    }
    return far;
  }

  void check_cores() {
    std::map<std::string, std::vector<std::string>> hosts_by_gpus;
    for (const auto& [host, seen] : hosts_) {
      const std::vector<int> far = gpus_on_far_cores(seen);
      if (far.empty()) continue;
      hosts_by_gpus[gpus_in_words(far)].push_back(host);
      result_.signs.push_back({.code = "cpu-affinity",
                               .host = host,
                               .cause = "CPU affinity: the threads of " + gpus_in_words(far) +
                                        " run on the other socket, or in the wrong NUMA domain",
                               .confirm = "hold the log's lines 'Affinity for GPU' against `nvidia-smi topo "
                                          "-m`, and run again with each "
                                          "rank bound to its GPU's cores"});
    }
    for (const auto& [gpus, hosts] : hosts_by_gpus) {
      result_.notes.conclude(
          "cpu-affinity",
          fmt::format("NCCL's affinity lines show that on {}, the threads of {} run on the other "
                      "socket or in the wrong NUMA domain.",
                      in_words(hosts), gpus));
    }
  }

  void describe_warnings(const std::vector<LogTrouble>& troubles) {
    constexpr std::size_t kMostWarningsNamed = 2;
    std::map<std::string_view, std::set<std::string>> warnings;
    const LogTrouble* sharp = nullptr;
    for (const LogTrouble& trouble : troubles) {
      for (const auto& [text, hosts] : trouble.warnings) {
        if (text != trouble.sharp_failure) warnings[text].insert(hosts.begin(), hosts.end());
      }
      if (sharp == nullptr && !trouble.sharp_failure.empty()) sharp = &trouble;
    }
    if (sharp != nullptr) {
      result_.signs.push_back({kSharpUnusedCode, ""});
      result_.short_of_design = result_.short_of_design || system_.fabric.sharp;
      result_.notes.conclude(
          "sharp-failed",
          fmt::format("SHARP failed to start in {}, whatever the lines 'via COLLNET' say: \"{}\". Check that "
                      "sharp_am runs.",
                      sharp->file, sharp->sharp_failure));
    }
    for (std::size_t named = 0; const auto& [text, hosts] : warnings) {
      const std::size_t left = warnings.size() - ++named;
      result_.notes.conclude(
          "nccl-warned",
          fmt::format(
              "NCCL warned{}{}: \"{}\"{}.", hosts.empty() ? "" : " on ",
              in_words({hosts.begin(), hosts.end()}), text,
              named == kMostWarningsNamed && left > 0 ? fmt::format(", and of {} more things", left) : ""));
      if (named == kMostWarningsNamed) break;
    }
  }

  const Scenario& system_;
  const std::vector<ComparedRun>& runs_;
  const Observed& job_;
  const ObservedHosts& hosts_;
  bool pass_marks_;
  Predictor& predictor_;
  std::map<std::string, std::vector<std::string>> differences_;
  LoggedSigns result_;
};

}  // namespace

LoggedSigns read_signs(const Scenario& design, const Comparison& result,
                       const std::vector<LogTrouble>& troubles, Predictor& predictor) {
  return SignReader(design, result, predictor).read(troubles);
}

}  // namespace collsim::detail
