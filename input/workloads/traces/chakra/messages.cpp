// The field numbers are those of et_def.proto in MLCommons' Chakra, from its schema 0.0.4 on.
#include "input/workloads/traces/chakra/messages.hpp"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/quantities.hpp"

namespace collsim::detail {
namespace {

using google::protobuf::io::CodedInputStream;

constexpr Bytes kLargestChakraMessage = kMiB * 64;

struct MalformedMessage {};

struct ProtobufField {
  enum class Wire { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };
  std::uint32_t number = 0;
  Wire wire = Wire::Varint;
  std::uint64_t value = 0;
  std::string_view bytes;
};

void require_well_formed(bool is_so) {
  if (!is_so) throw MalformedMessage();
}

CodedInputStream coded(std::string_view bytes) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): Protobuf takes unsigned bytes
  return CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

template <typename Take>
void for_each_field(std::string_view message, const Take& take) {
  using enum ProtobufField::Wire;
  CodedInputStream input = coded(message);
  while (!input.ExpectAtEnd()) {
    const std::uint32_t tag = input.ReadTag();
    ProtobufField field{tag >> 3U, static_cast<ProtobufField::Wire>(tag & 7U)};
    require_well_formed(field.number > 0);
    std::uint32_t half = 0;
    int length = 0;
    switch (field.wire) {
      case Varint: require_well_formed(input.ReadVarint64(&field.value)); break;
      case Fixed64: require_well_formed(input.ReadLittleEndian64(&field.value)); break;
      case Fixed32:
        require_well_formed(input.ReadLittleEndian32(&half));
        field.value = half;
        break;
      case Bytes:
        require_well_formed(input.ReadVarintSizeAsInt(&length) && input.Skip(length));
        field.bytes = message.substr(input.CurrentPosition() - length, length);
        break;
      default: throw MalformedMessage();
    }
    take(field);
  }
}

/// A repeated field may be packed or not.
void append_integers(const ProtobufField& field, std::vector<std::uint64_t>& list) {
  if (field.wire != ProtobufField::Wire::Bytes) return list.push_back(field.value);
  for (CodedInputStream input = coded(field.bytes); !input.ExpectAtEnd();)
    require_well_formed(input.ReadVarint64(&list.emplace_back()));
}

/// An attribute's field number tells the type of its value.
double number_in(const ProtobufField& field) {
  enum : std::uint32_t {
    kDouble = 3,
    kFloat = 5,
    kInt32 = 7,
    kInt64 = 9,
    kSint32 = 15,
    kSint64 = 17,
    kSfixed32 = 23,
    kSfixed64 = 25
  };
  const std::uint64_t bits = field.value;
  switch (field.number) {
    case kDouble: return std::bit_cast<double>(bits);
    case kFloat: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case kInt32:
    case kSfixed32: return static_cast<std::int32_t>(bits);
    case kInt64:
    case kSfixed64: return static_cast<double>(static_cast<std::int64_t>(bits));
    case kSint32:
    case kSint64: return static_cast<double>(static_cast<std::int64_t>((bits >> 1U) ^ -(bits & 1U)));
    default: return static_cast<double>(bits);
  }
}

void read_attribute(std::string_view bytes, ChakraMessage& node) {
  enum : std::uint32_t { kName = 1, kBoolList = 28, kString = 29, kBytes = 31 };
  std::string_view name;
  ChakraMessage::Attribute attribute;
  for_each_field(bytes, [&](const ProtobufField& field) {
    if (field.number == kName) {
      name = field.bytes;
    } else if (field.number == kString || field.number == kBytes) {
      attribute.text = field.bytes;
    } else if (field.number == kBoolList) {
      std::vector<std::uint64_t> values;
      for_each_field(field.bytes, [&](const ProtobufField& list) { append_integers(list, values); });
      attribute.has_false = std::ranges::count(values, 0) > 0;
    } else if (field.wire != ProtobufField::Wire::Bytes) {
      attribute.number = number_in(field);
    }
  });
  node.attributes.insert_or_assign(std::string(name), std::move(attribute));
}

ChakraMessage node_message(std::string_view bytes) {
  enum : std::uint32_t {
    kId = 1,
    kName = 2,
    kType = 3,
    kCtrlDeps = 4,
    kDataDeps = 5,
    kDuration = 7,
    kInputs = 8,
    kOutputs = 9,
    kAttribute = 10
  };
  ChakraMessage node;
  for_each_field(bytes, [&](const ProtobufField& field) {
    switch (field.number) {
      case kId: node.id = field.value; break;
      case kName: node.name = field.bytes; break;
      case kType: node.type = field.value; break;
      case kCtrlDeps: append_integers(field, node.ctrl_deps); break;
      case kDataDeps: append_integers(field, node.data_deps); break;
      case kDuration: node.duration_micros = field.value; break;
      case kInputs:
      case kOutputs:
        for_each_field(field.bytes, [&](const ProtobufField& part) {
          if (part.number == 1) (field.number == kInputs ? node.inputs : node.outputs) = part.bytes;
        });
        break;
      case kAttribute: read_attribute(field.bytes, node); break;
      default: break;
    }
  });
  return node;
}

/// Each message follows its length.
class DelimitedMessages {
 public:
  DelimitedMessages(std::streambuf& bytes, const std::string& origin) : bytes_(bytes), origin_(origin) {}

  /// Empty at the end of the file. It is valid until the next call.
  std::optional<std::string_view> next() {
    start_ = end_;
    if (bytes_.sgetc() == std::streambuf::traits_type::eof()) return std::nullopt;
    constexpr std::size_t kLongestVarint = 10;
    buffer_.clear();
    while (buffer_.empty() ||
           (static_cast<std::int8_t>(buffer_.back()) < 0 && buffer_.size() < kLongestVarint))
      read(1);
    std::uint64_t length = 0;
    require_well_formed(coded(buffer_).ReadVarint64(&length));
    if (std::cmp_greater(length, kLargestChakraMessage.count()))
      throw Error(place(), "a message is longer than the limit of " + format_size(kLargestChakraMessage));
    buffer_.clear();
    read(static_cast<std::streamsize>(length));
    return buffer_;
  }

  [[nodiscard]] std::string place() const { return fmt::format("{}: byte {}", origin_, start_); }

 private:
  void read(std::streamsize count) {
    buffer_.resize(buffer_.size() + count);
    if (bytes_.sgetn(buffer_.data() + buffer_.size() - count, count) < count)
      throw Error(place(), "the trace is cut off within the message that begins here");
    end_ += count;
  }

  std::streambuf& bytes_;
  const std::string& origin_;
  std::string buffer_;
  std::int64_t start_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace

ChakraMessage read_chakra_messages(std::streambuf& bytes, const std::string& origin,
                                   const std::function<void(const ChakraMessage&)>& take) {
  DelimitedMessages messages(bytes, origin);
  try {
    constexpr std::uint32_t kAttribute = 2;
    ChakraMessage metadata;
    for_each_field(messages.next().value_or(""), [&](const ProtobufField& field) {
      if (field.wire != ProtobufField::Wire::Bytes)
        throw Error(origin, "does not begin with the GlobalMetadata of Chakra's schema 0.0.4 or later");
      if (field.number == kAttribute) read_attribute(field.bytes, metadata);
    });
    while (const auto message = messages.next()) take(node_message(*message));
    return metadata;
  } catch (const MalformedMessage&) {
    throw Error(messages.place(), "this is no message of a Chakra trace");
  }
}

}  // namespace collsim::detail
