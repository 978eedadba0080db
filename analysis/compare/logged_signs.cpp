#include "analysis/compare/logged_signs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "analysis/faults/catalog.hpp"
#include "core/in_words.hpp"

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

class SignReader {
 public:
  SignReader(const Scenario& system, const Observations& observed)
      : system_(system), job_(observed.job), hosts_(observed.hosts) {}

  LoggedSigns read(const std::vector<LogTrouble>& troubles) && {
    compare_transports();
    compare_nics();
    compare_gdr();
    compare_channels_and_releases();
    for (const auto& [difference, hosts] : differences_)
      result_.notes.conclude("hosts-differ",
                             fmt::format("NCCL's messages show that {} {}.", in_words(hosts), difference));
    if (result_.lacking.empty()) describe_job();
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
    const std::size_t described = net_ports(system_.node).size();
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
    if (usual->nics.size() >= described) return;
    result_.signs.push_back({kNicDownCode, ""});
    result_.notes.conclude("nic-count",
                           fmt::format("NCCL's messages list {} NIC(s) on a host, where the system has {}.",
                                       usual->nics.size(), described));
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

  void describe_job() {
    if (!job_.uses_network() || system_.fabric.kind == FabricSpec::Kind::Tcp) return;
    if (job_.network == "Socket") {
      result_.notes.conclude("sockets",
                             "NCCL's messages show that it used TCP sockets, though the system has RDMA.");
    } else if (system_.node.gdr && job_.gdr_connections < job_.connections) {
      result_.notes.conclude("gdr-partial",
                             fmt::format("NCCL's messages show GPUDirect RDMA on {} of {} connections.",
                                         job_.gdr_connections, job_.connections));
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
      result_.lost_sharp = system_.fabric.sharp;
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
  const Observed& job_;
  const ObservedHosts& hosts_;
  std::map<std::string, std::vector<std::string>> differences_;
  LoggedSigns result_;
};

}  // namespace

LoggedSigns read_signs(const Scenario& system, const Observations& observed,
                       const std::vector<LogTrouble>& troubles) {
  return SignReader(system, observed).read(troubles);
}

void add_cable_signs(const CabledHosts& cabled, const std::vector<std::string>& hosts, bool must_be_sound,
                     LoggedSigns& logged) {
  for (const std::string& host : hosts) {
    const auto flaw = cabled.flaw(host);
    if (flaw) logged.signs.push_back({flaw->code, host});
    if (flaw && must_be_sound) logged.lacking.push_back({host, flaw->text});
  }
  for (const std::string& flaw : cabled.flaws_in_words(hosts))
    logged.notes.conclude("cable-flaw", "In the fabric's file, " + flaw + ".");
}

}  // namespace collsim::detail
