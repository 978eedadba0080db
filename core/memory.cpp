#include "core/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace collsim::detail {

Bytes memory_limit() {
  auto limit = static_cast<rlim_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<rlim_t>(sysconf(_SC_PAGESIZE));
  if (rlimit own{}; getrlimit(RLIMIT_AS, &own) == 0) limit = std::min(limit, own.rlim_cur);
  if (rlim_t container = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> container)
    limit = std::min(limit, container);
  return Bytes(static_cast<std::int64_t>(limit));
}

}  // namespace collsim::detail
