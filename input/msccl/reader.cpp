#include "input/msccl/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/msccl/connections.hpp"
#include "input/msccl/runtime_rules.hpp"
#include "input/workloads/traces/gzip_file.hpp"

namespace collsim::detail {
namespace {

constexpr Bytes kLargestMscclFile = kMiB * 64;
constexpr int kMostMscclChannels = 32;
constexpr int kMostMscclBlocks = 1024;
/// Of one buffer. The runtimes hold offsets in 16 bits.
constexpr int kMostMscclChunks = 1 << 15;
/// The proof keeps a value for each chunk of all ranks' buffers, and for each chunk of each step.
constexpr int kMostChunksHeld = 1 << 22;
constexpr int kMostChunksMoved = 1 << 21;

class MscclReader {
 public:
  MscclReader(std::string_view text, const std::string& origin) {
    schedule_.origin = origin;
    const auto result = document_.load_buffer(text.data(), text.size());
    // pugixml counts its offsets in the text that it has decoded.
    const bool wide =
        result.encoding == pugi::encoding_utf16_le || result.encoding == pugi::encoding_utf16_be;
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n', end + 1))
      line_ends_.push_back(static_cast<std::ptrdiff_t>(wide ? end / 2 : end));
    if (!result && result.status != pugi::status_no_document_element) {
      throw Error(fmt::format("{}:{}", origin, line_at(result.offset)),
                  "not valid XML, or cut off: " + to_lower(result.description()));
    }
  }

  UserSchedule read() && {
    const pugi::xml_node algo = document_.child("algo");
    if (!algo) throw Error(schedule_.origin, "not an MSCCL schedule: expected XML with an <algo> element");
    if (const pugi::xml_node second = algo.next_sibling("algo")) fail(second, "a file holds one <algo>");
    read_collective(algo);
    read_selection(algo);
    const std::vector<pugi::xml_node> gpus = numbered(algo, "gpu", "id", schedule_.ranks);
    if (std::ssize(gpus) < schedule_.ranks)
      fail(algo, fmt::format("ngpus is {}, but there is no <gpu> with id {}", schedule_.ranks, gpus.size()));
    for (const pugi::xml_node& gpu : gpus) add_rank(gpu);
    if (chunks_moved_ == 0) fail(algo, "the schedule has no step that moves data");
    connect_steps(schedule_);
    check_runtime_rules(schedule_);
    return std::move(schedule_);
  }

 private:
  using Buffer = UserSchedule::Buffer;

  [[nodiscard]] int line_at(std::ptrdiff_t offset) const {
    return static_cast<int>(std::ranges::lower_bound(line_ends_, offset) - line_ends_.begin()) + 1;
  }

  [[noreturn]] void fail(const pugi::xml_node& element, const std::string& cause) const {
    std::string within;
    for (pugi::xml_node node = element; !node.empty(); node = node.parent()) {
      const std::string_view kind = node.name();
      const auto number = parse_integer(trim(node.attribute(kind == "step" ? "s" : "id").value()));
      if (!number || kind == "algo") continue;
      within = fmt::format("{} {}{}{}", kind == "gpu" ? "rank" : (kind == "tb" ? "block" : kind), *number,
                           within.empty() ? ": " : ", ", within);
    }
    throw Error(fmt::format("{}:{}", schedule_.origin, line_at(element.offset_debug())), within + cause);
  }

  [[nodiscard]] std::string_view text(const pugi::xml_node& element, const char* name) const {
    if (!element.attribute(name)) fail(element, fmt::format("<{}> lacks {}", element.name(), name));
    return trim(element.attribute(name).value());
  }

  template <typename Number = int>
  [[nodiscard]] Number number(const pugi::xml_node& element, const char* name, std::int64_t least,
                              std::int64_t most, std::optional<Number> otherwise = {}) const {
    if (otherwise && !element.attribute(name)) return *otherwise;
    const auto value = parse_integer(text(element, name));
    if (!value || *value < least || *value > most) {
      fail(element, fmt::format("{}={} is not a whole number from {} to {}", name, quote(text(element, name)),
                                least, most));
    }
    return static_cast<Number>(*value);
  }

  [[nodiscard]] std::size_t choice(const pugi::xml_node& element, const char* name,
                                   const std::vector<std::string>& known) const {
    const auto found = std::ranges::find(known, text(element, name));
    if (found == known.end()) fail(element, unknown_name(name, text(element, name), known));
    return found - known.begin();
  }

  /// The children in the order of their numbers, which run from 0 without gaps.
  [[nodiscard]] std::vector<pugi::xml_node> numbered(const pugi::xml_node& parent, const char* name,
                                                     const char* key, int most) const {
    const auto children = parent.children(name);
    std::vector<pugi::xml_node> sorted(std::distance(children.begin(), children.end()));
    for (const pugi::xml_node& child : children) {
      const int place = number(child, key, 0, most - 1);
      if (place >= std::ssize(sorted) || !sorted[place].empty())
        fail(child, fmt::format("each <{}> needs its own {}, from 0 and without gaps", name, key));
      sorted[place] = child;
    }
    return sorted;
  }

  void read_collective(const pugi::xml_node& algo) {
    using enum Collective;
    constexpr std::array kCollectives = {AllReduce, AllGather, ReduceScatter, ReduceScatter,
                                         AllToAll,  Broadcast, Reduce};
    const std::size_t named = choice(algo, "coll",
                                     {"allreduce", "allgather", "reducescatter", "reduce_scatter", "alltoall",
                                      "broadcast", "reduce", "custom"});
    if (named < kCollectives.size()) schedule_.collective = kCollectives.at(named);
    schedule_.name = algo.attribute("name").value();
    schedule_.protocol =
        static_cast<Protocol>(choice(algo, "proto", {kProtocolNames.begin(), kProtocolNames.end()}));
    schedule_.ranks = number(algo, "ngpus", 2, UserSchedule::kMostRanks);
    schedule_.channels = number(algo, "nchannels", 1, kMostMscclChannels);
    schedule_.chunks = number(algo, "nchunksperloop", 1, kMostMscclChunks);
    if (const int threads = number(algo, "nthreads", 0, 1024, std::optional(0)); threads > 0) {
      if (threads % 32 != 0) fail(algo, "nthreads must be a multiple of 32");
      schedule_.threads = threads;
    }
    if (schedule_.collective && has_part_per_rank(*schedule_.collective) &&
        schedule_.chunks % schedule_.ranks != 0)
      fail(algo, "each rank has a part of this collective, so nchunksperloop must be a multiple of ngpus");
  }

  /// Only files for the older runtime lack these attributes, so its defaults hold.
  void read_selection(const pugi::xml_node& algo) {
    schedule_.in_place = number<bool>(algo, "inplace", 0, 1);
    schedule_.out_of_place = number<bool>(algo, "outofplace", 0, 1, !schedule_.in_place);
    if (!schedule_.in_place && !schedule_.out_of_place) fail(algo, "inplace and outofplace are both 0");
    const auto size = [&](const char* name, Bytes otherwise) {
      return Bytes(number<std::int64_t>(algo, name, 0, INT64_MAX, otherwise.count()));
    };
    schedule_.min_size = size("minBytes", Bytes());
    schedule_.max_size = size("maxBytes", kMiB * 128);
    if (schedule_.max_size == Bytes() || schedule_.max_size > kLargestSize) {
      schedule_.max_size = kLargestSize;
    } else if (!algo.attribute("outofplace")) {
      schedule_.max_size = schedule_.max_size - Bytes(1);
    }
    if (schedule_.min_size > schedule_.max_size) fail(algo, "minBytes and maxBytes leave no size");
  }

  /// The collective says how large the user's buffers are. Files declare 0 for one that lies in the other.
  [[nodiscard]] std::array<int, 3> buffers_of(const pugi::xml_node& gpu) const {
    const auto declared = [&](const char* name) { return number(gpu, name, 0, kMostMscclChunks); };
    if (!schedule_.collective) return {declared("i_chunks"), declared("o_chunks"), declared("s_chunks")};
    const auto whole_unless = [&](Collective collective) {
      return schedule_.chunks / (schedule_.collective == collective ? schedule_.ranks : 1);
    };
    return {whole_unless(Collective::AllGather), whole_unless(Collective::ReduceScatter),
            declared("s_chunks")};
  }

  void add_rank(const pugi::xml_node& gpu) {
    const auto rank = static_cast<Rank>(schedule_.buffers.size());
    for (const int chunks : schedule_.buffers.emplace_back(buffers_of(gpu))) chunks_held_ += chunks;
    if (chunks_held_ > kMostChunksHeld)
      fail(gpu, fmt::format("the ranks' buffers have more than the limit of {} chunks", kMostChunksHeld));
    const std::size_t first_block = schedule_.blocks.size();
    std::vector<pugi::xml_node> steps;
    for (const pugi::xml_node& tb : numbered(gpu, "tb", "id", kMostMscclBlocks)) {
      const UserSchedule::Block block{.rank = rank,
                                      .number = static_cast<int>(schedule_.blocks.size() - first_block),
                                      .to = number(tb, "send", kNoRank, schedule_.ranks - 1),
                                      .from = number(tb, "recv", kNoRank, schedule_.ranks - 1),
                                      .channel = number(tb, "chan", 0, schedule_.channels - 1),
                                      .first_step = static_cast<int>(schedule_.steps.size())};
      if (block.to == rank || block.from == rank) fail(tb, "a block's peer cannot be its own rank");
      schedule_.blocks.push_back(block);
      for (const pugi::xml_node& step : tb.children("step")) add_step(steps.emplace_back(step));
      schedule_.blocks.back().end_step = static_cast<int>(schedule_.steps.size());
    }
    auto step = static_cast<int>(schedule_.steps.size() - steps.size());
    for (const pugi::xml_node& element : steps) find_awaited(step++, element, first_block);
  }

  void add_step(const pugi::xml_node& element) {
    static const auto names = mapped(kStepTypes, [](const StepType& type) { return std::string(type.name); });
    const UserSchedule::Block& block = schedule_.blocks.back();
    const std::int64_t place = std::ssize(schedule_.steps) - block.first_step;
    if (number(element, "s", 0, kMostChunksMoved) != place)
      fail(element, fmt::format("a block's steps run in the order of the file, so s must be {}", place));
    const StepType& type = kStepTypes.at(choice(element, "type", names));
    UserSchedule::Step step{.type = &type,
                            .block = static_cast<int>(schedule_.blocks.size() - 1),
                            .line = line_at(element.offset_debug())};
    if (type.sends && block.to == kNoRank) fail(element, "it sends, but its block has send=\"-1\"");
    if (type.receives && block.from == kNoRank) fail(element, "it receives, but its block has recv=\"-1\"");
    if (type.moves_data()) {
      step.count = number(element, "cnt", 1, UserSchedule::kMostCount);
      step.signals = number<bool>(element, "hasdep", 0, 1);
    }
    if (type.reads_source) step.source = first_chunk(element, "srcbuf", "srcoff", step.count);
    if (type.stores) step.destination = first_chunk(element, "dstbuf", "dstoff", step.count);
    schedule_.steps.push_back(step);

    chunks_moved_ += step.count;
    if (chunks_moved_ > kMostChunksMoved)
      fail(element, fmt::format("the steps move more than the limit of {} chunks", kMostChunksMoved));
    if (type.residuals > 0)
      schedule_.notes.warn("schedule-residuals", "what steps of type ra add is timed, but not checked");
  }

  [[nodiscard]] UserSchedule::Chunk first_chunk(const pugi::xml_node& step, const char* buffer_key,
                                                const char* offset_key, int count) const {
    static const std::vector<std::string> names = {"i", "o", "s"};
    const std::size_t buffer = choice(step, buffer_key, names);
    const int offset = number(step, offset_key, 0, kMostMscclChunks - 1);
    if (const int size = schedule_.buffers.back().at(buffer); offset + count > size) {
      fail(step, fmt::format("{} is beyond the end of a buffer of {}",
                             chunk_name({static_cast<Buffer>(buffer), offset + count - 1}),
                             count_of(size, "chunk")));
    }
    return {static_cast<Buffer>(buffer), offset};
  }

  /// A block's signal is the number of the last step that gave one, so a later step's serves as well.
  void find_awaited(int step, const pugi::xml_node& element, std::size_t first_block) {
    const int id = number(element, "depid", -1, static_cast<int>(schedule_.blocks.size() - first_block) - 1);
    if (id < 0) return;
    const UserSchedule::Block& block = schedule_.blocks[first_block + id];
    const int named = number(element, "deps", 0, kMostChunksMoved);
    int awaited = block.first_step + named;
    while (awaited < block.end_step && !schedule_.steps[awaited].signals) ++awaited;
    if (awaited >= block.end_step) {
      schedule_.blame(step, fmt::format("deadlocks: it waits for step {} of block {}, but from there on that "
                                        "block has no step that moves data and has hasdep=\"1\"",
                                        named, id));
    }
    schedule_.steps[step].awaited = awaited;
  }

  pugi::xml_document document_;
  std::vector<std::ptrdiff_t> line_ends_;
  UserSchedule schedule_;
  int chunks_held_ = 0;
  int chunks_moved_ = 0;
};

}  // namespace

UserSchedule read_msccl(std::string_view text, const std::string& origin) {
  if (std::ssize(text) > kLargestMscclFile.count())
    throw Error(origin, "holds more than the limit of " + format_size(kLargestMscclFile));
  return MscclReader(text, origin).read();
}

UserSchedule load_msccl(const std::string& source) {
  if (trim(source).starts_with('<')) return read_msccl(source, "schedule");
  return read_msccl(GzipFile(source).read_rest(kLargestMscclFile), source);
}

}  // namespace collsim::detail
