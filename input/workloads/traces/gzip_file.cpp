#include "input/workloads/traces/gzip_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/parallel.hpp"
#include "core/quantities.hpp"

namespace collsim::detail {
namespace {

constexpr Bytes kGzipBuffer = kKiB * 256;
constexpr Bytes kMostUnpacked = kGiB * 16;
/// A JSON parser holds on to a whole string, and to the blanks before a value.
constexpr Bytes kLongestWithoutQuote = kMiB * 16;

}  // namespace

GzipFile::GzipFile(const std::filesystem::path& path, std::function<void(double)> progress, Content content)
    : origin_(path.string()),
      file_(gzopen(path.c_str(), "rb"), &gzclose),
      buffer_(kGzipBuffer.count()),
      progress_(std::move(progress)),
      content_(content) {
  if (!file_) throw Error(origin_, "cannot be read: " + std::generic_category().message(errno));
  note_input(path);
  if (std::filesystem::is_regular_file(path)) packed_size_ = std::filesystem::file_size(path);
}

std::string_view GzipFile::peek() {
  sgetc();
  return {gptr(), egptr()};
}

std::string GzipFile::read_rest(Bytes most) {
  std::string text;
  while (std::ssize(text) <= most.count() && !peek().empty()) {
    text += peek();
    setg(eback(), egptr(), egptr());
  }
  return text;
}

GzipFile::int_type GzipFile::underflow() {
  throw_if_stopped();
  const int count = gzread(file_.get(), buffer_.data(), buffer_.size());
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) throw Error(origin_, "cannot be read: " + std::generic_category().message(errno));
  if (status == Z_BUF_ERROR)
    throw Error(origin_, "the file is cut off: its gzip data ends early, at byte " +
                             std::to_string(gzoffset(file_.get())));
  if (status != Z_OK) throw Error(origin_, "its gzip data is damaged");
  if (count == 0) return traits_type::eof();

  if (progress_ && packed_size_ > 0)
    progress_(static_cast<double>(gzoffset(file_.get())) / static_cast<double>(packed_size_));
  setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
  if (++buffers_read_ > kMostUnpacked / kGzipBuffer)
    throw Error(origin_, "holds more than the limit of " + format_size(kMostUnpacked));
  buffers_without_quote_ = std::find(gptr(), egptr(), '"') == egptr() ? buffers_without_quote_ + 1 : 0;
  if (content_ == Content::Json && buffers_without_quote_ > kLongestWithoutQuote / kGzipBuffer)
    throw Error(origin_, "has a value that is longer than the limit of " + format_size(kLongestWithoutQuote));
  return traits_type::to_int_type(buffer_.front());
}

}  // namespace collsim::detail
