#include "spec/numa.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/error.hpp"

namespace collsim::detail {
namespace {

/// The root ports of each domain. What stands outside any domain forms one more.
std::vector<std::vector<Item>> ports_by_domain(const std::vector<Item>& socket) {
  std::vector<std::vector<Item>> domains;
  std::optional<std::size_t> own;
  for (const Item& item : socket) {
    if (item.kind == Item::Kind::Numa) {
      domains.push_back(item.children);
      continue;
    }
    if (!own) own = domains.size();
    if (*own == domains.size()) domains.emplace_back();
    domains[*own].push_back(item);
  }
  return domains;
}

int shown_numa_per_socket(const NodeSpec& node) {
  std::size_t listed = 1;
  for (const auto& socket : node.sockets) listed = std::max(listed, ports_by_domain(socket).size());
  if (!is_epyc(node.cpu)) return static_cast<int>(listed);
  // Domains without devices are left out, but the ids count them. An EPYC server has at most two sockets.
  std::size_t ids = 1;
  for_each_item(node, [&](const Item& item) {
    if (item.kind == Item::Kind::Numa) ids = std::max(ids, static_cast<std::size_t>(item.number) + 1);
  });
  const std::size_t by_ids = std::bit_ceil(ids) / std::max<std::size_t>(2, node.sockets.size());
  return static_cast<int>(std::min<std::size_t>(kQuadrants, std::bit_ceil(std::max(listed, by_ids))));
}

bool leads_to_gpu(const Item& item) {
  return item.kind == Item::Kind::Gpu || std::ranges::any_of(item.children, leads_to_gpu);
}

/// `wanted` domains, some perhaps empty, from a socket that is set to `shown`.
std::vector<std::vector<Item>> regroup(const std::vector<Item>& socket, int shown, int wanted) {
  const std::vector<std::vector<Item>> before = ports_by_domain(socket);
  const int listed = static_cast<int>(before.size());
  std::vector<std::vector<Item>> after(wanted);
  for (int domain = 0; domain < listed; ++domain) {
    const std::vector<Item>& ports = before[domain];
    std::vector<bool> has_gpu(ports.size());
    std::transform(ports.begin(), ports.end(), has_gpu.begin(), leads_to_gpu);
    const std::vector<int> parts = deal_root_ports(has_gpu, std::max(1, wanted / std::max(shown, listed)));
    for (std::size_t i = 0; i < ports.size(); ++i)
      after[domain * wanted / listed + parts[i]].push_back(ports[i]);
  }
  return after;
}

}  // namespace

void check_numa_per_socket(int domains, const CpuPart& cpu) {
  const auto refuse = [&](std::string_view possible) {
    throw Error(fmt::format("numa_per_socket is {}, but a socket of {} has {}", domains, cpu.name, possible));
  };
  if (is_epyc(cpu)) {
    if (domains != 1 && domains != 2 && domains != kQuadrants) refuse("1, 2 or 4 NUMA domains");
  } else if (const int most = design_of(cpu).most_numa_domains; domains < 1 || domains > most) {
    refuse(most == 1 ? "one NUMA domain" : fmt::format("from 1 to {} NUMA domains", most));
  }
}

int numa_per_socket(const NodeSpec& node) {
  return node.bios.numa_per_socket ? *node.bios.numa_per_socket : shown_numa_per_socket(node);
}

std::vector<int> deal_root_ports(const std::vector<bool>& has_gpu, int parts) {
  const auto total = static_cast<int>(std::count(has_gpu.begin(), has_gpu.end(), true));
  std::vector<int> dealt;
  int seen = 0;
  int part = 0;
  for (const bool gpu : has_gpu) {
    if (gpu) part = seen++ * parts / total;
    dealt.push_back(part);
  }
  return dealt;
}

NodeSpec with_stated_numa(NodeSpec node) {
  if (!node.bios.numa_per_socket) return node;
  const int wanted = *node.bios.numa_per_socket;
  const int shown = shown_numa_per_socket(node);
  if (wanted == shown) return node;
  int id = 0;
  for (auto& socket : node.sockets) {
    std::vector<std::vector<Item>> domains = regroup(socket, shown, wanted);
    socket.clear();
    for (std::vector<Item>& ports : domains) {
      if (!ports.empty())
        socket.push_back({.kind = Item::Kind::Numa, .number = id, .children = std::move(ports)});
      ++id;
    }
  }
  return node;
}

}  // namespace collsim::detail
