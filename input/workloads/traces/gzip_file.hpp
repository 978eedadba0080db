// A file as a stream of text, whether gzip has packed it or not.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

struct gzFile_s;

namespace collsim::detail {

/// Reading throws Error for a file that is cut off, damaged or above the limits.
class GzipFile : public std::streambuf {
 public:
  enum class Content { Json, Binary };

  /// `progress` gets the share that has been read, unless the file is a pipe.
  explicit GzipFile(const std::filesystem::path& path, std::function<void(double)> progress = {},
                    Content content = Content::Json);

  /// Some of the text that comes next. It is not used up.
  std::string_view peek();
  /// The rest of the text. It stops soon after `most`, so a longer result tells that the file is too large.
  std::string read_rest(Bytes most);

 protected:
  int_type underflow() override;

 private:
  std::string origin_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> buffer_;
  std::function<void(double)> progress_;
  Content content_;
  std::uintmax_t packed_size_ = 0;
  std::int64_t buffers_read_ = 0;
  std::int64_t buffers_without_quote_ = 0;
};

}  // namespace collsim::detail
