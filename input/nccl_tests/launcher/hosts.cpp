#include "input/nccl_tests/launcher/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/nccl_tests/launcher/shell_words.hpp"
#include "input/text/host_list.hpp"
#include "input/text/output_prefix.hpp"
#include "input/text/scan.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::launch {
namespace {

void add_host_line(std::string_view line, std::vector<LauncherHost>& hosts) {
  const std::string_view list = scan::until(line, " \t");
  const std::size_t first = hosts.size();
  add_listed_hosts(list, hosts);
  std::string fields(line.substr(list.size()));
  std::ranges::replace(fields, '=', ' ');
  const auto parts = words(fields);
  int slots = parts.size() == 1 && parse_integer(parts[0]) ? launcher_count(parts[0]) : 0;
  if (slots == 0 && (parts.size() % 2 != 0 || (!parts.empty() && !scan::contains(line, "="))))
    throw Error(fmt::format("expected one host, as in `gpu01 slots=8` or `gpu01:8`, not {}", quote(line)));
  for (std::size_t key = 0; key + 1 < parts.size(); key += 2) {
    const bool is_limit = is_among(parts[key], "max_slots max-slots");
    if (is_among(parts[key], "slots cpu count") || (is_limit && slots == 0)) {
      slots = launcher_count(parts[key + 1]);
    } else if (!is_limit && !is_among(parts[key], "username user port ifhn binding")) {
      throw Error(unknown_name("key", parts[key], {"slots", "max_slots"}));
    }
  }
  for (std::size_t host = first; host < hosts.size() && slots > 0; ++host) hosts[host].slots = slots;
}

}  // namespace

int launcher_count(std::string_view text) {
  const auto number = parse_integer(text);
  if (number >= 1 && number <= kMaxGpus) return static_cast<int>(*number);
  throw Error(fmt::format("expected a whole number from 1 to {}, not {}", kMaxGpus, quote(text)));
}

void add_listed_hosts(std::string_view list, std::vector<LauncherHost>& hosts) {
  for (const std::string& entry : expand_host_list(list, kMaxGpus - hosts.size())) {
    if (entry.find_first_of("^!+=;\"") != std::string::npos)
      throw Error(fmt::format("{} is not a host's name; list the job's own hosts", quote(entry)));
    const std::string_view host = scan::until(entry, ":*");
    const std::string_view slots = std::string_view(entry).substr(std::min(host.size() + 1, entry.size()));
    hosts.push_back({std::string(host.substr(host.find('@') + 1)),
                     slots.empty() ? 0 : launcher_count(scan::until(slots, ":"))});
    if (hosts.back().name.empty()) throw Error(fmt::format("{} names no host", quote(entry)));
  }
}

std::vector<LauncherHost> parse_host_file(std::string_view text, const std::string& origin) {
  std::vector<LauncherHost> hosts;
  for (int number = 1; !text.empty(); ++number) {
    std::string line(scan::until(scan::take_line(text), "#"));
    replace_no_break_spaces(line);
    try {
      add_host_line(trim(line), hosts);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}", origin, number), error.what());
    }
  }
  if (hosts.empty()) throw Error(origin, "the host file names no host");
  return hosts;
}

std::vector<LauncherHost> merged_hosts(const std::vector<LauncherHost>& hosts) {
  std::vector<LauncherHost> merged;
  std::unordered_map<std::string_view, std::size_t> places;
  for (const LauncherHost& host : hosts) {
    const auto [known, is_new] = places.try_emplace(host.name, merged.size());
    if (is_new || host.name.empty()) {
      merged.push_back(host);
      continue;
    }
    int& slots = merged[known->second].slots;
    slots = std::min(kMaxGpus, std::max(slots, 1) + std::max(host.slots, 1));
  }
  return merged;
}

}  // namespace collsim::detail::launch
