#include "input/nccl_log/info_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/nccl_log/message.hpp"
#include "input/parts/gpu_names.hpp"
#include "input/text/json/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace info {
namespace {

constexpr std::size_t kMostLoggedRanks = 1 << 18;

bool is_of_rccl(std::string_view line) {
  constexpr std::array<std::string_view, 4> kMarks = {"RCCL version", "librccl", "+ XGMI[", "rccl-tests"};
  return std::ranges::any_of(kMarks, [&](auto mark) { return contains(line, mark); }) ||
         contains(after(line, "NCCL version "), "+hip");
}

/// "NCCL version 2.20.5+cuda12.4", which older releases print without a sender.
std::string_view release_in(std::string_view line) {
  const std::string_view rest = after(line, "NCCL version ");
  const std::string_view release = rest.substr(0, rest.find_first_not_of("0123456789."));
  const auto parts = split(release, '.');
  const bool whole = parts.size() == 3 && parts[0] == "2" && !parts[1].empty() && !parts[2].empty();
  return whole && parts[1].size() <= 2 && parts[2].size() <= 2 ? release : std::string_view();
}

/// "NCCL_ALGO set by environment to Ring." and "NCCL_IB_HCA set to mlx5_2".
void read_variable(std::string_view text, Process& process) {
  const std::string_view name = until(text, " ");
  const std::string_view rest = text.substr(name.size());
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (!std::ranges::all_of(name, is_plain)) return;
  if (!rest.starts_with(" set by environment to ") && !rest.starts_with(" set to ")) return;
  std::string_view value = trim(after(rest, " to "));
  if (value.ends_with('.')) value.remove_suffix(1);
  process.env.try_emplace(std::string(name), valid_utf8(value));
}

/// What follows "via NET/": "AWS Libfabric/0(2)/GDRDMA/Shared".
void read_connection(std::string_view route, Process& process) {
  const auto parts = split(route, '/');
  if (parts.size() < 2 || !parse_integer(until(parts[1], "( "))) return;
  const std::string_view flag = parts.size() > 2 ? until(parts[2], "( ") : "";
  if (parts.size() > 2 && flag != "GDRDMA" && flag != "Shared") return;
  if (process.network.empty()) process.network = valid_utf8(parts[0]);
  ++process.connections;
  if (flag == "GDRDMA") ++process.gdr_connections;
}

/// "Using [0]mlx5_0:1/IB [1]mlx5_1:1/RoCE [RO]; OOB eth0:10.0.0.1<0>".
void read_device_list(std::string_view list, Process& process) {
  list = until(list, ";");
  for (const auto word : words(list)) {
    const auto number = count_after(word, "[", kMaxDeviceNumber);
    if (number && contains(word, ":"))
      process.nets[*number].name = valid_utf8(until(after(word, "]"), ":={"));
  }
  if (contains(list, "/RoCE")) process.fabric = FabricSpec::Kind::Roce;
  if (contains(list, "/IB")) process.fabric = FabricSpec::Kind::InfiniBand;
}

/// "[0] mlx5_0:uverbs0:1/RoCE speed=100000 pciPath=/sys/devices/pci0000:4a/0000:4b:00.0", and the like.
void read_device(std::string_view text, Process& process) {
  const auto number = count_after(text, "[", kMaxDeviceNumber);
  const auto megabits = count_after(text, " speed=", 100000000);
  if (!number || !megabits) return;
  PluginDevice& device = process.nets[*number];
  device.name = valid_utf8(until(after(text, contains(text, " name=") ? " name=" : "] "), " :"));
  device.speed = Bandwidth::from_gbits(*megabits / 1e3);
  const std::string_view path = until(after(text, " pciPath="), " ");
  std::string address(path.substr(path.rfind('/') + 1));
  std::erase_if(address, [](char letter) { return letter == ':' || letter == '.'; });
  if (const auto bus_id = hex_number(address)) device.bus_id = bus_id;
}

void read_network_message(std::string_view text, Process& process) {
  if (contains(text, " : Using [")) {
    read_device_list(after(text, "Using "), process);
  } else if (const auto number = count_after(text, "abled for HCA ", kMaxDeviceNumber)) {
    // The plugins list each way to do it in other words; NCCL's own line has the outcome.
    if (contains(text, "GPU Direct RDMA Enabled")) process.nets[*number].gdr = true;
    if (contains(text, "GPU Direct RDMA Disabled")) process.nets[*number].gdr = false;
  } else if (const auto provider = after(text, "rovider is "); !provider.empty()) {
    if (provider.starts_with("efa")) process.fabric = FabricSpec::Kind::Efa;
    if (provider.starts_with("cxi")) process.fabric = FabricSpec::Kind::Slingshot;
  } else {
    read_device(text, process);
  }
}

/// "0-31,64-95", or up to NCCL 2.26 a mask such as "ff,ffff0000". Empty if it could be either.
std::optional<Cores> parse_cores(std::string_view text) {
  constexpr std::size_t kMaskDigits = 8;
  constexpr std::size_t kMostListDigits = 4;
  const auto groups = split(text, ',');
  const bool is_mask =
      !contains(text, "-") && (groups.back().size() > kMostListDigits || !parse_integer(groups.back()));
  if (!is_mask && parse_integer(text)) return std::nullopt;
  Cores cores;
  for (const std::string_view group : groups) {
    if (is_mask) {
      const auto bits = hex_number(group);
      if (!bits) return std::nullopt;
      cores = cores << kMaskDigits * 4 | Cores(*bits);
      continue;
    }
    const auto first = parse_integer(until(group, "-"));
    const auto last = contains(group, "-") ? parse_integer(after(group, "-")) : first;
    if (!first || !last || *first > *last || *last >= std::ssize(cores)) return std::nullopt;
    cores |= ~Cores() >> (cores.size() - 1 - (*last - *first)) << *first;
  }
  return cores.any() ? std::optional(cores) : std::nullopt;
}

/// "Setting affinity for GPU 1 to ff0000", "Affinity for GPU 1 is 0,112. (GPU affinity = 0-55,112-167 ; CPU
/// affinity = 0,112).", or the same with "is empty, ignoring."
void read_affinity(std::string_view text, Process& process) {
  const auto gpu = count_after(text, "ffinity for GPU ", kMaxDeviceNumber);
  if (!gpu) return;
  const std::string_view list = until(after(text, contains(text, " is ") ? " is " : " to "), ". ");
  // A container may hide which cores are near.
  const bool is_far = list == "empty," && !until(after(text, "GPU affinity = "), " )").empty();
  if (const auto cores = is_far ? Cores() : parse_cores(list)) process.cores[*gpu] = *cores;
}

void read_process_message(std::string_view text, Process& process) {
  if (text.starts_with("NCCL_")) return read_variable(text, process);
  if (text.starts_with("NET/")) return read_network_message(text, process);
  if (contains(text, "ffinity for GPU ")) return read_affinity(text, process);
  if (text.starts_with("Using network ")) process.network = valid_utf8(after(text, "Using network "));
  if (contains(text, " via NET/")) read_connection(after(text, " via NET/"), process);
  if (contains(text, "GPU Direct RDMA") && contains(text, "distance")) process.weighed_gdr = true;
  if (contains(text, " via P2P/")) process.p2p = true;
  if (!process.p2p &&
      (text.starts_with("P2P is disabled between") || text.starts_with("Could not enable P2P")))
    process.p2p = false;
}

/// "comm 0x5a20680 rank 1 nranks 2 cudaDev 0 nvmlDev 0 busId 81000 commId 0x58 - Init START".
void read_membership(std::string_view text, Membership& member) {
  const auto keep = [](auto& known, const auto& value) {
    if (value) known = value;
  };
  keep(member.rank, count_after(text, " rank ", kMaxGpus - 1));
  keep(member.ranks, count_after(text, contains(text, " nRanks ") ? " nRanks " : " nranks ", kMaxGpus));
  keep(member.nodes, count_after(text, " nNodes ", kMaxGpus));
  keep(member.device, count_after(text, " nvmlDev ", kMaxDeviceNumber));
  keep(member.bus_id, hex_number(until(after(text, " busId "), " ")));
  if (contains(text, " commId ")) member.communicator = until(after(text, " commId "), " ");
}

class InfoReader {
 public:
  InfoReader(const std::string& origin, bool has_senders) : log_{.file = origin}, has_senders_(has_senders) {}

  void read_line(std::string_view line) {
    ++line_;
    if (is_of_rccl(line)) fail(amd_refusal("this is RCCL's log"));
    if (const auto release = release_in(line); !release.empty()) set_release(std::string(release));
    log_.decisions.read(line);
    if (const auto message = message_in(line)) return read_message(*message);
    read_test_header(line);
    // A tree is sometimes pasted without what starts each line.
    if (!has_senders_ && (starts_tree(line) || !log_.memberships.empty())) read_message({.text = line});
  }

  InfoLog finish() { return std::move(log_); }

 private:
  using Sender = std::pair<std::string_view, std::string_view>;
  /// A process and a thread id.
  using Thread = std::pair<std::size_t, std::string_view>;

  [[noreturn]] void fail(const std::string& cause) const {
    throw Error(fmt::format("{}:{}", log_.file, line_), cause);
  }

  void set_release(std::string release) {
    release_ = std::move(release);
    if (log_.nccl.empty()) log_.nccl = release_;
  }

  void read_test_header(std::string_view line) {
    if (const auto code = count_after(line, "nccl-library=", 29999); code > 20000 && has_senders_)
      set_release(fmt::format("2.{}.{}", *code / 100 % 100, *code % 100));
    // In a container, the next run's processes have the same ids.
    if (contains(line, "nThread ")) processes_.clear();
    if (contains(line, " Rank ") && contains(line, " device ")) {
      const std::string_view name = trim(after(after(line, " device "), "] "));
      if (!name.empty()) log_.gpu_names.try_emplace(std::string(until(trim(after(line, " on ")), " ")), name);
    }
  }

  void check_count(std::size_t count, std::string_view what) const {
    if (count > kMostLoggedRanks) fail(fmt::format("more than the limit of {} {}", kMostLoggedRanks, what));
  }

  Membership& membership(const Thread& thread) {
    const auto [known, is_new] = threads_.try_emplace(thread, log_.memberships.size());
    if (is_new) log_.memberships.push_back({.process = thread.first});
    check_count(log_.memberships.size(), "ranks of communicators");
    if (log_.processes[thread.first].nccl.empty()) log_.processes[thread.first].nccl = release_;
    return log_.memberships[known->second];
  }

  Membership* begun(const Thread& thread) {
    const auto known = threads_.find(thread);
    return known == threads_.end() ? nullptr : &log_.memberships[known->second];
  }

  void read_message(const Message& message) {
    const auto [known, is_new] = processes_.try_emplace({message.host, message.pid}, log_.processes.size());
    if (is_new)
      log_.processes.push_back({.host = std::string(message.host), .pid = std::string(message.pid)});
    check_count(log_.processes.size(), "processes");
    Process& process = log_.processes[known->second];
    const std::string_view text = trim(message.text);
    ++process.messages;
    if (!release_in(text).empty()) process.nccl = release_;
    read_process_message(text, process);
    read_thread_message(message.text, {known->second, message.tid});
  }

  void read_thread_message(std::string_view indented, const Thread& thread) {
    const std::string_view text = trim(indented);
    Membership* current = begun(thread);
    const bool completes = contains(text, "- Init COMPLETE");
    if (starts_tree(text)) {
      if (current != nullptr && current->tree) threads_.erase(thread);
      membership(thread).tree = {.line = line_};
    } else if (contains(text, "comm 0x") && (contains(text, " nranks ") || contains(text, " nRanks "))) {
      if (contains(text, "- Init START")) threads_.erase(thread);
      // A line must reach its end to count, since a number may have lost its digits.
      if (completes || contains(text, "- Init START") || contains(text, " localRanks "))
        read_membership(text, membership(thread));
      if (completes) threads_.erase(thread);
    } else if (contains(text, " coll channels,")) {
      const auto count = parse_integer(until(text, " "));
      if (count > 0 && count <= kMaxDeviceNumber) membership(thread).coll_channels = static_cast<int>(*count);
    } else if (current != nullptr && current->tree) {
      current->tree->read(indented, line_);
    }
  }

  InfoLog log_;
  bool has_senders_;
  int line_ = 0;
  std::string release_;
  std::map<Sender, std::size_t> processes_;
  /// The membership that each thread is setting up.
  std::map<Thread, std::size_t> threads_;
};

}  // namespace
}  // namespace info

InfoLog parse_info_log(std::string_view text, const std::string& origin) {
  info::InfoReader reader(origin, info::contains(text, "NCCL INFO "));
  while (!text.empty()) reader.read_line(scan::take_line(text));
  return reader.finish();
}

}  // namespace collsim::detail
