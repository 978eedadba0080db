#include "samples.hpp"

#include <iomanip>
#include <sstream>
#include <stdexcept>

namespace probe {
namespace {

void write(std::ostream& out, double number) { out << number; }

void write(std::ostream& out, const std::string& text) {
  out << '"';
  for (const char each : text) {
    if (each == '\n') {
      out << "\\n";
    } else if (each == '"' || each == '\\') {
      out << '\\' << each;
    } else {
      // A message from NCCL or the loader need not be valid UTF-8.
      out << (each >= ' ' && each <= '~' ? each : ' ');
    }
  }
  out << '"';
}

void write(std::ostream& out, const std::pair<std::size_t, double>& row) {
  out << '[' << row.first << ',' << row.second << ']';
}

void write(std::ostream& out, const GpuIdentity& gpu);
void write(std::ostream& out, const Series& series);
void write(std::ostream& out, const NcclCurve& curve);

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
  if (series.threads > 0) out << R"(, "threads": )" << series.threads;
  if (!series.alongside.empty()) write_list(out << R"(, "alongside": )", series.alongside);
  write_list(out << R"(, "us": )", series.us);
  out << '}';
}

/// "job" is that of a scenario.
void write(std::ostream& out, const NcclCurve& curve) {
  const NcclRun& run = curve.run;
  write(out << R"({"id": )", curve.collective + ", " + run.name);
  const bool wired = run.wire != WireMemory::NoWire;
  if (wired) {
    out << R"(, "wire": {"nodes": )" << run.ranks_per_gpu << R"(, "speed": ")" << kWireGbits
        << R"(Gb/s", "latency_us": )" << kWireLatencyUs << R"(, "gdr": )" << std::boolalpha
        << (run.wire == WireMemory::Gpu) << '}';
  }
  const int ranks_per_gpu = wired ? 1 : run.ranks_per_gpu;
  write(out << R"(, "job": {"collective": )", curve.collective);
  out << R"(, "gpus_per_node": )" << run.gpus << R"(, "ranks_per_gpu": )" << ranks_per_gpu
      << R"(, "threads_per_process": )" << run.gpus * ranks_per_gpu << R"(, "iterations": )"
      << kNcclIterations << R"(, "cuda_graph": )" << std::boolalpha << run.graph << R"(, "env": {)";
  const char* separator = "";
  for (const auto& [name, value] : run.variables) {
    write(out << std::exchange(separator, ", "), name);
    write(out << ": ", value);
  }
  write_list(out << "}},\n   \"rows\": ", curve.rows);
  out << '}';
}

}  // namespace

void skip_on_failure(const std::string& what, Samples& samples, const std::function<void()>& measure) {
  const std::size_t before = samples.series.size();
  try {
    measure();
  } catch (const std::runtime_error& error) {
    samples.series.resize(before);
    samples.skipped.push_back(what + " was skipped: " + error.what());
  }
}

std::string to_json(const Samples& samples) {
  const Identity& identity = samples.identity;
  std::ostringstream out;
  out << std::setprecision(5) << R"({"version": 1, "tool": "collsim-probe", "date": )"
      << std::quoted(identity.date) << R"(, "driver": )" << std::quoted(identity.driver)
      << R"(, "cuda_runtime": )" << std::quoted(identity.cuda_runtime);
  out << ",\n \"cpu\": " << std::quoted(identity.cpu.name) << R"(, "cpu_ids": {"arch": )"
      << std::quoted(identity.cpu.arch) << R"(, "vendor": )" << std::quoted(identity.cpu.vendor)
      << R"(, "family": )" << identity.cpu.family << R"(, "model": )" << identity.cpu.model << '}';
  write_list(out << ",\n \"gpus\": ", identity.gpus, "\n  ");
  write_list(out << ",\n \"skipped\": ", samples.skipped, "\n  ");
  write_list(out << ",\n \"series\": ", samples.series, "\n  ");
  if (!samples.nccl.curves.empty()) {
    write(out << ",\n \"nccl\": {\"version\": ", samples.nccl.version);
    if (!samples.nccl.topology.empty()) write(out << ",\n \"topology\": ", samples.nccl.topology);
    write_list(out << ",\n \"curves\": ", samples.nccl.curves, "\n  ");
    out << '}';
  }
  out << "}\n";
  return out.str();
}

}  // namespace probe
