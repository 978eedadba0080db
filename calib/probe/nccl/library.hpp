// The user's libnccl, loaded at run time, so that the build needs no nccl.h.
#pragma once

#include <stdexcept>
#include <string>

namespace probe {

class Nccl {
 public:
  /// `path` is the library or its folder; if it is empty, the dynamic loader searches. Throws if that is no
  /// NCCL.
  explicit Nccl(const std::string& path);

  /// The same library once more, with its own state.
  [[nodiscard]] Nccl another() const;

  /// 23007 for 2.30.7.
  [[nodiscard]] int version() const;

  /// The function with these parameters. Calling it throws unless NCCL reports success.
  template <class... Parameters>
  [[nodiscard]] auto function(const char* name) const {
    return [this, name, found = reinterpret_cast<int (*)(Parameters...)>(find(name))](
               Parameters... arguments) { check_result(name, found(arguments...)); };
  }

 private:
  [[nodiscard]] void* find(const char* name) const;
  void check_result(const char* name, int result) const;

  std::string file_;
  void* library_;
};

}  // namespace probe
