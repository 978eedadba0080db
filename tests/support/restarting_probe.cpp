// Stands in for collsim-probe, which starts itself again only on a host with a GPU.
#include <chrono>
#include <cstdio>

#include "nccl/child_process.hpp"

int main(int argc, char** /*argv*/) {
  if (argc > 1) return std::puts("the worker started") < 0 ? 1 : 0;
  probe::ChildProcess worker({probe::own_program(), "--nccl-worker"}, probe::own_environment());
  const auto line = worker.read_line(std::chrono::steady_clock::now() + std::chrono::minutes(1));
  std::fprintf(stderr, "%s\n", line.value_or("").c_str());
  return 1;
}
