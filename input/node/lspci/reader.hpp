#pragma once

#include <string>
#include <string_view>

#include "input/node/draft.hpp"
#include "input/node/lspci/functions.hpp"

namespace collsim::detail {
namespace lspci {

/// What a source knows beyond its PCI functions.
struct Particulars {
  /// For errors: what the source is called, and what writes it.
  std::string_view name = "lspci output";
  std::string_view command = "sudo lspci -vvv";
  CpuPart cpu;
  /// The socket of each NUMA domain.
  std::map<int, int> sockets;
  std::optional<GpuEntry> gpu;
  /// By their function, the ports that NCCL would use.
  std::optional<std::map<std::int64_t, std::vector<NetPort>>> ports;
  std::optional<FabricSpec::Kind> fabric;
  /// A link that is no GPU's is simulated at the speed that it trained to.
  bool is_live = false;
};

/// Also serves the other sources that list PCI functions.
NodeDraft draft_of_functions(Functions functions, const Particulars& known, const std::string& origin);

}  // namespace lspci

/// Saved `lspci -vvv` output, also with -n, -nn or -D. Errors name `origin` and the line.
NodeDraft read_lspci(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
