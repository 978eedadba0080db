#include "core/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "core/error.hpp"

namespace collsim::detail {
namespace {
thread_local const StopScope* current_stop_scope = nullptr;
}  // namespace

int core_count() { return std::max(1, static_cast<int>(std::thread::hardware_concurrency())); }

void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next{0};
  std::atomic<bool> failed{false};
  std::vector<std::exception_ptr> errors(count);
  const auto work = [&, scope = current_stop_scope] {
    current_stop_scope = scope;
    while (!failed) {
      const std::size_t index = next++;
      if (index >= count) return;
      try {
        throw_if_stopped();
        task(index);
      } catch (...) {
        errors[index] = std::current_exception();
        failed = true;
      }
    }
  };
  {
    const std::size_t wanted = threads > 0 ? threads : core_count();
    std::vector<std::jthread> helpers;
    for (std::size_t i = 1; i < std::min(wanted, count); ++i) helpers.emplace_back(work);
    work();
  }
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

StopScope::StopScope(const StopFlag& flag) : flag_(flag), outer_(std::exchange(current_stop_scope, this)) {}

StopScope::~StopScope() { current_stop_scope = outer_; }

void throw_if_stopped() {
  if (current_stop_scope != nullptr && current_stop_scope->stopped())
    throw Error("interrupted", Error::Kind::Interrupted);
}

}  // namespace collsim::detail
