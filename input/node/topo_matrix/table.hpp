// The cells of `nvidia-smi topo -m`, before they are turned into wiring.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::detail {

/// How far apart two devices are on PCIe, nearest first.
enum class PcieDistance { Self, Pix, Pxb, Phb, Node, Sys };

struct MatrixCell {
  /// Absent behind an NVLink, and where the rows of NICs are missing.
  std::optional<PcieDistance> distance;
  int nvlinks = 0;
  bool operator==(const MatrixCell&) const = default;
};

struct MatrixDevice {
  /// As in the header.
  std::string label;
  std::optional<int> gpu;
  /// Of a NIC; empty if no legend gives it.
  std::string name;
  /// The columns after the cells: CPU affinity, NUMA affinity and the GPU's own NUMA id.
  std::vector<std::string> affinity;
  /// 0 if it has no row.
  int line = 0;
};

struct MatrixTable {
  std::vector<MatrixDevice> devices;
  /// Symmetric.
  std::vector<std::vector<MatrixCell>> cells;
  /// The text also holds the output of `nvidia-smi topo -p2p`.
  bool has_p2p_table = false;
};

MatrixTable parse_matrix_table(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
