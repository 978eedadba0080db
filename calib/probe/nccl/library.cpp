#include "library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <filesystem>

namespace probe {
namespace {

constexpr const char* kNcclName = "libnccl.so.2";

std::string library_file(const std::filesystem::path& path) {
  if (path.empty()) return kNcclName;
  if (is_directory(path)) return absolute(path / kNcclName);
  return exists(path) ? absolute(path) : path;
}

}  // namespace

Nccl::Nccl(const std::string& path) : file_(library_file(path)), library_(dlopen(file_.c_str(), RTLD_NOW)) {
  if (library_ == nullptr) throw std::runtime_error(dlerror());
  static_cast<void>(version());
}

Nccl Nccl::another() const {
  // The loader opens a file only once, so it gets a copy. That stays open, or the next would get its name.
  link_map* loaded = nullptr;
  if (dlinfo(library_, RTLD_DI_LINKMAP, &loaded) != 0) throw std::runtime_error(dlerror());
  const std::string copy = "/proc/self/fd/" + std::to_string(memfd_create(kNcclName, 0));
  std::filesystem::copy_file(loaded->l_name, copy, std::filesystem::copy_options::overwrite_existing);
  return Nccl(copy);
}

int Nccl::version() const {
  int code = 0;
  function<int*>("ncclGetVersion")(&code);
  // Until 2.8 the minor version had one digit.
  return code < 10000 ? code / 1000 * 10000 + code % 1000 : code;
}

void* Nccl::find(const char* name) const {
  void* const found = dlsym(library_, name);
  if (found == nullptr) throw std::runtime_error(file_ + " has no function " + name);
  return found;
}

void Nccl::check_result(const char* name, int result) const {
  if (result == 0) return;
  const auto describe = reinterpret_cast<const char* (*)(int)>(find("ncclGetErrorString"));
  throw std::runtime_error(std::string(name) + ": " + describe(result));
}

}  // namespace probe
