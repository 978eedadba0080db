#include "input/node/topo_matrix/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/unread_formats.hpp"
#include "input/node/topo_matrix/words.hpp"
#include "spec/device_number.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

/// A status of `nvidia-smi topo -p2p`, whose table has the same frame.
bool is_p2p_status(std::string_view word) {
  constexpr std::array<std::string_view, 7> kStatuses = {"OK", "NS", "CNS", "GNS", "TNS", "DR", "U"};
  return std::ranges::find(kStatuses, word) != kStatuses.end();
}

struct MatrixLine {
  int number = 0;
  std::vector<std::string> fields;

  [[nodiscard]] bool has_cells() const { return fields.size() > 1 && parse_matrix_cell(fields[1]); }
  [[nodiscard]] bool is_p2p_row() const {
    return device_number(fields[0], "gpu") && fields.size() > 2 &&
           (is_p2p_status(fields[1]) || is_p2p_status(fields[2]));
  }
};

/// The lines that hold words. One that starts with a cell continues a row that was wrapped.
std::vector<MatrixLine> matrix_lines(std::string_view text) {
  std::vector<MatrixLine> lines;
  int number = 0;
  for (const auto line : split(text, '\n')) {
    auto fields = unglued_row(matrix_words(line));
    ++number;
    if (fields.empty()) continue;
    const bool is_legend = fields.size() > 1 && fields[1] == "=";
    if (!lines.empty() && lines.back().has_cells() && parse_matrix_cell(fields[0]) && !is_legend) {
      lines.back().fields.insert(lines.back().fields.end(), fields.begin(), fields.end());
    } else {
      lines.push_back({number, std::move(fields)});
    }
  }
  return lines;
}

class MatrixParser {
 public:
  explicit MatrixParser(const std::string& origin) : origin_(origin) {}

  MatrixTable parse(std::string_view text) {
    const std::vector<MatrixLine> lines = matrix_lines(text);
    for (auto line = lines.begin(); line != lines.end(); ++line) {
      line_ = line->number;
      const std::vector<std::string> labels = unglued_labels(line->fields);
      if (line->is_p2p_row()) {
        table_.has_p2p_table = true;
      } else if (!is_header(labels)) {
        read_body_line(*line);
      } else if (line + 1 != lines.end() && (line + 1)->is_p2p_row()) {
        continue;
      } else if (table_.devices.empty()) {
        read_header(labels);
      } else {
        fail("a second matrix starts here; save one node's output per file");
      }
    }
    if (table_.devices.empty()) {
      refuse_unread_format(text, origin_);
      throw Error(
          origin_,
          "not a scenario (JSON), an NCCL topology (XML) or log, `lspci -vvv` output (without -t), or "
          "`nvidia-smi topo -m` output, whose header line starts with GPU0");
    }
    for (const auto& device : table_.devices) {
      if (device.gpu && device.line == 0)
        fail(fmt::format("the row of {} is missing; the matrix seems to be cut off", device.label));
    }
    return std::move(table_);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw Error(fmt::format("{}:{}", origin_, line_), cause);
  }

  [[nodiscard]] bool is_header(const std::vector<std::string>& fields) const {
    if (!device_number(fields[0], "gpu")) return false;
    if (fields.size() == 1) return table_.devices.empty();
    const std::string second = to_upper(fields[1]);
    return device_number(second, "gpu") || second == "CPU" || second == "NIC0" || second.starts_with("MLX");
  }

  void read_header(const std::vector<std::string>& fields) {
    const std::string all = join(fields, " ");
    has_numa_column_ = all.find("NUMA Affinity") != std::string::npos;
    affinity_columns_ = 1 + (has_numa_column_ ? 1 : 0) + (all.find("NUMA ID") != std::string::npos ? 1 : 0);
    for (const auto& label : fields) {
      header_open_ = label.find_first_of("0123456789") != std::string::npos;
      if (!header_open_) break;
      if (find(label) != table_.devices.size())
        fail(fmt::format("the column {} appears twice", quote(label)));
      MatrixDevice device{.label = label, .gpu = device_number(label, "gpu")};
      if (device.gpu) device.label = fmt::format("GPU{}", *device.gpu);
      if (device.gpu && find(device.label) != table_.devices.size())
        fail(fmt::format("the column {} appears twice", device.label));
      if (!device.gpu && !device_number(label, "nic")) device.name = label;
      table_.devices.push_back(std::move(device));
      if (table_.devices.size() > kMaxGpusPerNode + kMaxPortsPerNode) {
        fail(fmt::format("more than the limit of {} GPUs and {} NICs", kMaxGpusPerNode, kMaxPortsPerNode));
      }
    }
    table_.cells.assign(table_.devices.size(), std::vector<MatrixCell>(table_.devices.size()));
  }

  [[nodiscard]] std::size_t find(std::string_view label) const {
    const std::string lower = to_lower(label);
    const auto found =
        std::find_if(table_.devices.begin(), table_.devices.end(),
                     [&](const MatrixDevice& device) { return to_lower(device.label) == lower; });
    return static_cast<std::size_t>(found - table_.devices.begin());
  }

  void read_body_line(const MatrixLine& line) {
    if (table_.devices.empty()) return;
    const std::vector<std::string>& fields = line.fields;
    const bool continues_header = header_open_ && !line.has_cells() &&
                                  find(fields[0]) == table_.devices.size() &&
                                  (fields[0].starts_with("NIC") || fields[0].starts_with("mlx"));
    if (continues_header) return read_header(unglued_labels(fields));
    header_open_ = false;
    const std::string_view first = fields[0];
    const bool is_legend = first.ends_with(':');
    const std::size_t index = find(is_legend ? first.substr(0, first.size() - 1) : first);
    if (index == table_.devices.size()) {
      if (device_number(first, "gpu") && line.has_cells())
        fail(fmt::format("the row {} has no column in the header", quote(first)));
    } else if (!is_legend) {
      // Text below the matrix may start with a label too.
      if (table_.devices[index].line == 0 || line.has_cells()) read_row(index, fields);
    } else if (fields.size() == 2) {
      table_.devices[index].name = fields[1];
    }
  }

  void read_row(std::size_t row, const std::vector<std::string>& fields) {
    MatrixDevice& device = table_.devices[row];
    const std::size_t count = table_.devices.size();
    if (device.line != 0) fail(fmt::format("{} already has a row, on line {}", device.label, device.line));
    if (fields.size() <= count) {
      fail(fmt::format("the row of {} has {} cells, but the header has {} devices", device.label,
                       fields.size() - 1, count));
    }
    for (std::size_t column = 0; column < count; ++column) set_cell(row, column, fields[column + 1]);
    device.affinity.assign(fields.begin() + 1 + static_cast<std::ptrdiff_t>(count), fields.end());
    if (!device.affinity.empty() && parse_matrix_cell(device.affinity.front())) {
      fail(fmt::format("the row of {} has more cells than the header's {} devices", device.label, count));
    }
    // The CPU list is blank where the shell may use none of that domain's CPUs.
    const bool lacks_cpus =
        has_numa_column_ && !device.affinity.empty() && device.affinity.size() < affinity_columns_ &&
        parse_integer(device.affinity.front()) <= kMaxNumaDomains && parse_integer(device.affinity.front());
    if (lacks_cpus) device.affinity.insert(device.affinity.begin(), "");
    device.line = line_;
  }

  void set_cell(std::size_t row, std::size_t column, const std::string& word) {
    const MatrixDevice& from = table_.devices[row];
    const MatrixDevice& to = table_.devices[column];
    const std::string where = fmt::format("{} to {} is {}", from.label, to.label, quote(word));
    const auto cell = parse_matrix_cell(word);
    if (!cell) fail(where + "; expected X, PIX, PXB, PHB, NODE, SYS or NV with a number");
    if ((cell->distance == PcieDistance::Self) != (row == column))
      fail(where + "; X belongs on the diagonal, and only there");
    if (cell->nvlinks > 0 && !(from.gpu && to.gpu)) fail(where + "; only GPUs have NVLinks");
    if (to.line != 0 && table_.cells[column][row] != *cell) {
      fail(fmt::format("the matrix is asymmetric: {}, but line {} says otherwise for {} to {}", where,
                       to.line, to.label, from.label));
    }
    table_.cells[row][column] = table_.cells[column][row] = *cell;
  }

  const std::string& origin_;
  MatrixTable table_;
  int line_ = 0;
  /// The header ended in a device, so a next line of labels is the rest of it.
  bool header_open_ = false;
  bool has_numa_column_ = false;
  std::size_t affinity_columns_ = 0;
};

}  // namespace

MatrixTable parse_matrix_table(std::string_view text, const std::string& origin) {
  return MatrixParser(origin).parse(text);
}

}  // namespace collsim::detail
