#include "core/files.hpp"

#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <mutex>
#include <optional>
#include <set>
#include <system_error>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/unread_formats.hpp"

namespace collsim::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kMaxTextFileBytes = std::size_t{64} << 20;

std::string last_system_error() { return std::generic_category().message(errno); }

std::string decode_utf16(std::string wide, const fs::path& path) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw Error(path.string(), "is UTF-16 text, which this system cannot convert; save it as UTF-8");
  std::string text(wide.size() / 2 * 3, '\0');
  char* from = wide.data();
  char* to = text.data();
  std::size_t unread = wide.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) throw Error(path.string(), "begins as UTF-16 text, but is damaged; save it as UTF-8");
  text.resize(text.size() - room);
  return text;
}

bool write_all(const std::filesystem::path& path, std::string_view content) {
  std::ofstream stream(path, std::ios::binary);
  stream.write(content.data(), static_cast<std::streamsize>(content.size()));
  stream.close();
  return !stream.fail();
}

bool write_through(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written < 0) return false;
    content.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw Error(path.string(), "cannot be written: " + last_system_error());
}

/// The same under every name and link of a regular file.
using FileIdentity = std::pair<dev_t, ino_t>;

std::optional<FileIdentity> identity_of(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

std::mutex inputs_mutex;
int input_guards = 0;
std::set<FileIdentity> protected_inputs;

bool is_protected_input(const FileIdentity& identity) {
  const std::scoped_lock lock(inputs_mutex);
  return protected_inputs.contains(identity);
}

/// While it lives, the signals that would end the process wait, so that none leaves a temporary file behind.
/// A mask would not do, since any other thread could take the signal.
class PostponedSignals {
 public:
  PostponedSignals() {
    struct sigaction postpone {};
    postpone.sa_handler = [](int signal) { arrived |= 1U << signal; };
    postpone.sa_flags = SA_RESTART;
    for (std::size_t index = 0; index < kSignals.size(); ++index)
      sigaction(kSignals[index], &postpone, &before_[index]);
  }
  ~PostponedSignals() {
    for (std::size_t index = 0; index < kSignals.size(); ++index)
      sigaction(kSignals[index], &before_[index], nullptr);
    const unsigned pending = arrived.exchange(0);
    for (const int signal : kSignals) {
      if ((pending & (1U << signal)) != 0) kill(getpid(), signal);
    }
  }
  PostponedSignals(const PostponedSignals&) = delete;
  PostponedSignals& operator=(const PostponedSignals&) = delete;

 private:
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
  inline static std::atomic<unsigned> arrived{0};
  inline static std::mutex one_at_a_time;

  std::scoped_lock<std::mutex> lock_{one_at_a_time};
  std::array<struct sigaction, kSignals.size()> before_{};
};

struct Destination {
  /// Where the symbolic links end.
  fs::path file;
  std::optional<int> descriptor;
  /// A regular file is there.
  bool replaces = false;
};

Destination follow_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links) {
    const auto number = parse_integer(path.filename().string());
    if (number && fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
      return {.descriptor = static_cast<int>(*number)};
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return {.file = path};
}

Destination checked_destination(const fs::path& path) {
  const auto refuse = [&](const std::string& cause) {
    throw Error(path.string(), cause + "; name another file to write");
  };
  const auto identity = identity_of(path);
  if (identity && is_protected_input(*identity)) refuse("is also an input");
  Destination destination = follow_links(path);
  // Replacing the file that the shell opened would lose whatever else is printed.
  if (identity && !destination.descriptor && identity == identity_of("/dev/stdout"))
    destination.descriptor = STDOUT_FILENO;
  if (destination.descriptor) return destination;

  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) throw Error(path.string(), "cannot be written: " + error.message());
  if (fs::is_directory(status) || fs::is_block_file(status)) refuse("is a folder or a disk");
  if (destination.file.has_parent_path() && !fs::is_directory(destination.file.parent_path(), error))
    throw Error(path.string(), "cannot be written: its folder does not exist");
  destination.replaces = identity.has_value();
  // Renaming asks only for the folder's permission, and root passes every check.
  constexpr auto kAnyWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if (identity &&
      ((status.permissions() & kAnyWrite) == fs::perms::none || ::access(path.c_str(), W_OK) != 0))
    refuse("is read-only");
  return destination;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw Error(path.string(), "cannot be read: " + last_system_error());
  note_input(path);
  // In pieces, since a pipe has no size to ask for.
  std::string text;
  std::array<char, 65536> piece{};
  while (stream.read(piece.data(), piece.size()).gcount() > 0) {
    const auto count = static_cast<std::size_t>(stream.gcount());
    if (text.empty() && !has_utf16_mark({piece.data(), count})) refuse_binary({piece.data(), count}, path);
    if (text.size() + count > kMaxTextFileBytes) throw Error(path.string(), "is above the limit of 64 MiB");
    text.append(piece.data(), count);
  }
  if (stream.bad()) throw Error(path.string(), "cannot be read: " + last_system_error());
  if (has_utf16_mark(text)) text = decode_utf16(std::move(text), path);
  if (const auto zero = std::ranges::find(text, '\0'); zero != text.end()) {
    throw Error(
        path.string() + ":" + std::to_string(std::count(text.begin(), zero, '\n') + 1),
        "has a zero byte, so the file is binary or damaged; if it is text, `tr -d '\\0'` removes them");
  }

  std::size_t kept = 0;
  for (std::size_t i = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

InputGuard::InputGuard() {
  const std::scoped_lock lock(inputs_mutex);
  ++input_guards;
}

InputGuard::~InputGuard() {
  const std::scoped_lock lock(inputs_mutex);
  if (--input_guards == 0) protected_inputs.clear();
}

void note_input(const fs::path& path) {
  const std::scoped_lock lock(inputs_mutex);
  if (const auto identity = identity_of(path); identity && input_guards > 0)
    protected_inputs.insert(*identity);
}

std::string content_to_replace(const fs::path& path) {
  const Destination destination = checked_destination(path);
  if (!destination.replaces) return {};
  std::error_code ignored;
  std::string content(std::min<std::uintmax_t>(fs::file_size(path, ignored), kMaxTextFileBytes), '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content))) fail_to_write(path);
  return content.starts_with(kByteOrderMark) ? content.substr(kByteOrderMark.size()) : content;
}

void write_file(const fs::path& path, std::string_view content) {
  const Destination destination = checked_destination(path);
  if (destination.descriptor) {
    if (!write_through(*destination.descriptor, content)) fail_to_write(path);
    return;
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !destination.replaces) {
    if (!write_all(path, content)) fail_to_write(path);
    return;
  }
  const PostponedSignals postponed;
  const fs::path partial = destination.file.string() + ".partial" + std::to_string(::getpid());
  if (write_all(partial, content)) {
    if (destination.replaces) fs::permissions(partial, status.permissions(), error);
    fs::rename(partial, destination.file, error);
  } else {
    error = {errno, std::generic_category()};
  }
  if (!error) return;
  const std::string cause = error.message();
  fs::remove(partial, error);
  throw Error(path.string(), "cannot be written: " + cause);
}

}  // namespace collsim::detail
