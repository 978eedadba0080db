#include "samples.hpp"

#include <iomanip>
#include <sstream>

namespace probe {
namespace {

void write(std::ostream& out, double number) { out << number; }
void write(std::ostream& out, const std::string& text) { out << std::quoted(text); }
void write(std::ostream& out, const GpuIdentity& gpu);
void write(std::ostream& out, const Series& series);

template <class Item>
void write_list(std::ostream& out, const std::vector<Item>& items, const char* before_item = "") {
  out << '[';
  for (const Item& item : items) {
    out << (&item == items.data() ? "" : ",") << before_item;
    write(out, item);
  }
  out << ']';
}

void write(std::ostream& out, const GpuIdentity& gpu) {
  out << R"({"name": )" << std::quoted(gpu.name) << R"(, "bus_id": )" << std::quoted(gpu.bus_id)
      << R"(, "sm": )" << gpu.sm << R"(, "multiprocessors": )" << gpu.multiprocessors
      << R"(, "memory_bytes": )" << gpu.memory_bytes;
  if (gpu.pcie_generation > 0 && gpu.pcie_lanes > 0) {
    out << R"(, "pcie": "gen)" << gpu.pcie_generation << 'x' << gpu.pcie_lanes << '"';
  }
  out << '}';
}

void write(std::ostream& out, const Series& series) {
  out << R"({"test": )" << std::quoted(series.test) << R"(, "link": )" << std::quoted(series.link)
      << R"(, "gpu": )" << series.gpu;
  if (series.peer >= 0) out << R"(, "peer": )" << series.peer;
  if (series.bytes > 0) out << R"(, "bytes": )" << series.bytes;
  if (series.blocks > 0) out << R"(, "blocks": )" << series.blocks;
  if (!series.alongside.empty()) write_list(out << R"(, "alongside": )", series.alongside);
  write_list(out << R"(, "us": )", series.us);
  out << '}';
}

}  // namespace

std::string to_json(const Samples& samples) {
  const Identity& identity = samples.identity;
  std::ostringstream out;
  out << std::setprecision(5) << R"({"version": 1, "tool": "collsim-probe", "date": )"
      << std::quoted(identity.date) << R"(, "driver": )" << std::quoted(identity.driver)
      << R"(, "cuda_runtime": )" << std::quoted(identity.cuda_runtime);
  out << ",\n \"cpu\": " << std::quoted(identity.cpu);
  write_list(out << ",\n \"gpus\": ", identity.gpus, "\n  ");
  write_list(out << ",\n \"skipped\": ", samples.skipped, "\n  ");
  write_list(out << ",\n \"series\": ", samples.series, "\n  ");
  out << "}\n";
  return out.str();
}

}  // namespace probe
