#include "core/binary_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

using namespace std::string_view_literals;

struct BinaryFormat {
  std::string_view magic;
  std::string_view name;
  std::string_view instead;
  /// Tells apart the formats that share a container.
  std::string_view holds = {};
  std::size_t offset = 0;
};

constexpr std::string_view kUnpack = "unpack it, and give what it holds";
constexpr std::string_view kGiveText = "give the tool's own output, saved as plain text";
constexpr std::string_view kGiveTrace =
    "for a training step give the PyTorch profiler's trace, from export_chrome_trace";
constexpr std::string_view kZip = "PK\x03\x04";
constexpr std::string_view kFlightRecorder = "a dump of PyTorch's flight recorder (a Python pickle)";

/// The first that fits counts.
constexpr auto kBinaryFormats = std::to_array<BinaryFormat>({
    {"\xFF\xFE", "UTF-16 or UTF-32 text", "save it as UTF-8"},
    {"\xFE\xFF", "UTF-16 text", "save it as UTF-8"},
    {"\0\0\xFE\xFF"sv, "UTF-32 text", "save it as UTF-8"},
    {"\x1F\x8B", "packed with gzip", "unpack it with gunzip"},
    {"BZh", "packed with bzip2", "unpack it with bunzip2", "1AY&SY"},
    {"\xFD\x37zXZ", "packed with xz", "unpack it with unxz"},
    {"\x28\xB5\x2F\xFD", "packed with zstd", "unpack it with unzstd"},
    {"\x04\x22\x4D\x18", "packed with lz4", "unpack it with unlz4"},
    {"7z\xBC\xAF", "a 7-Zip archive", kUnpack},
    {"Rar!\x1A", "a RAR archive", kUnpack},
    {"ustar", "a tar archive", kUnpack, "\0"sv, 257},
    {kZip, "an Excel spreadsheet (xlsx)", kGiveText, "xl/work"},
    {kZip, "a Word document (docx)", kGiveText, "word/document"},
    {kZip, "a PowerPoint presentation (pptx)", kGiveText, "ppt/"},
    {kZip, "an OpenDocument spreadsheet (ods)", kGiveText, "opendocument.spreadsheet"},
    {kZip, "an OpenDocument file", kGiveText, "opendocument"},
    {kZip, "a zip archive of NumPy arrays (npz)", "save the numbers as text", ".npy"},
    {kZip, "a PyTorch checkpoint (a zip archive)", "give the model's config.json", "data.pkl"},
    {kZip, "a zip archive", kUnpack},
    {"\xD0\xCF\x11\xE0", "an Excel spreadsheet or Word document of the old kind", kGiveText},
    {"%PDF-", "a PDF document", kGiveText},
    {"{\\rtf", "an RTF document", kGiveText},
    {"\x89PNG", "a PNG image", kGiveText},
    {"\xFF\xD8\xFF", "a JPEG image", kGiveText},
    {"GIF8", "a GIF image", kGiveText, "\0"sv},
    {"RIFF", "a WebP image", kGiveText, "WEBP"},
    {"II*\0"sv, "a TIFF image", kGiveText},
    {"MM\0*"sv, "a TIFF image", kGiveText},
    {"BM", "a BMP image", kGiveText, "\0\0\0\0"sv},
    {"ftyp", "a HEIC image or a video", kGiveText, "\0"sv, 4},
    {"\x93NUMPY", "a NumPy array (npy)", "save the numbers as text"},
    {"\x89HDF", "an HDF5 file", kGiveText},
    {"PAR1\x15", "a Parquet table", kGiveText},
    {"\x80", kFlightRecorder, kGiveTrace, "pg_config"},
    {"\x80", kFlightRecorder, kGiveTrace, "profiling_name"},
    {"\x80\x02", "a Python pickle", kGiveTrace},
    {"\x80\x03", "a Python pickle", kGiveTrace},
    {"\x80\x04", "a Python pickle", kGiveTrace},
    {"\x80\x05", "a Python pickle", kGiveTrace},
    {"SQLite format 3", "an SQLite database, such as Nsight Systems (nsys) exports", kGiveTrace},
    {"NVIDIA Tegra Profiler Report", "a report of Nsight Systems (nsys)", kGiveTrace},
    {"NVR\0"sv, "a report of Nsight Compute", kGiveTrace},
    {"\x2B\x83\xE7\x8F", "ibnetdiscover's binary cache",
     "give what `ibnetdiscover --load-cache FILE` prints"},
    {"\xD4\xC3\xB2\xA1", "a packet capture (pcap)", kGiveText},
    {"\x7F\x45LF", "a program or a library (ELF)", "give what it prints"},
    {"version https://git-lfs", "a Git LFS pointer", "get the file itself with `git lfs pull`"},
});

/// Protobuf has no magic number.
constexpr auto kProtobufEndings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {".et", "a Chakra trace (Protobuf)"},
    {".pftrace", "a Perfetto trace (Protobuf)"},
    {".perfetto-trace", "a Perfetto trace (Protobuf)"},
    {".onnx", "an ONNX model (Protobuf)"},
    {".pb", "a Protobuf message"},
});

bool is_control_byte(unsigned char byte) { return byte < '\a' || (byte > '\r' && byte < '\x1B'); }

/// Without a byte-order mark, every other byte of ASCII's letters is zero.
bool looks_like_utf16(std::string_view head) {
  constexpr std::size_t kSample = 16;
  head = head.substr(0, kSample);
  const auto both_zero_or_not = [](char a, char b) { return (a == '\0') == (b == '\0'); };
  return head.size() > 1 && std::ranges::adjacent_find(head, both_zero_or_not) == head.end();
}

}  // namespace

void refuse_binary(std::string_view head, const std::filesystem::path& path) {
  const auto refuse = [&](std::string_view name, std::string_view instead) {
    throw Error(path.string(), fmt::format("is {}, which is not read; {}", name, instead));
  };
  for (const BinaryFormat& format : kBinaryFormats) {
    const bool starts_so = head.substr(std::min(format.offset, head.size())).starts_with(format.magic);
    if (starts_so && head.find(format.holds) != std::string_view::npos) refuse(format.name, format.instead);
  }
  if (looks_like_utf16(head)) refuse("UTF-16 text", "save it as UTF-8");
  const auto controls = static_cast<std::size_t>(std::ranges::count_if(head, is_control_byte));
  const std::filesystem::path unpacked = path.extension() == ".gz" ? path.stem() : path;
  for (const auto& [ending, name] : kProtobufEndings) {
    if (controls > 0 && to_lower(unpacked.extension().string()) == ending) refuse(name, kGiveTrace);
  }
  // A terminal's log may hold a few such bytes, but one in twelve of random ones is such.
  constexpr std::size_t kMostlyText = 32;
  const auto zeros = static_cast<std::size_t>(std::ranges::count(head, '\0'));
  if ((controls - zeros) * kMostlyText > head.size() || head.starts_with('\0'))
    refuse("a binary file", kGiveText);
}

}  // namespace collsim::detail
