// The plugin, loaded and called as NCCL does. The declarations here are apart from the plugin's on purpose.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdlib>
#include <future>

#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

namespace {

enum Function { Broadcast, Reduce, AllGather, ReduceScatter, AllReduce };
enum Algo { Tree, Ring, CollNetDirect, CollNetChain, Nvls, NvlsTree, Pat };
enum Proto { LL, LL128, Simple };
constexpr int kInvalidUsage = 5;

using Logger = void (*)(int, unsigned long, const char*, int, const char*, ...);
using InitV4 = int (*)(std::size_t, std::size_t, Logger, void**);
using InitV5 = int (*)(void**, std::uint64_t, std::size_t, std::size_t, Logger, void*, void*);

struct Exported {
  const char* name;
  void* init;
  int (*get_coll_info)(void*, int, std::size_t, int, float**, int, int, int, int*);
  int (*finalize)(void*);
  /// From version 6.
  void* get_chunk_size;
};

const Exported& exported(int version) {
  static void* const library = dlopen("libnccl-tuner-collsim.so", RTLD_NOW | RTLD_LOCAL);
  void* symbol = dlsym(library, fmt::format("ncclTunerPlugin_v{}", version).c_str());
  if (symbol == nullptr) throw std::runtime_error(dlerror());
  return *static_cast<const Exported*>(symbol);
}

thread_local std::string last_warning;

void log_warnings(int level, unsigned long /*flags*/, const char* /*file*/, int /*line*/, const char* format,
                  ...) {
  std::array<char, 1024> text{};
  va_list values;
  va_start(values, format);
  std::vsnprintf(text.data(), text.size(), format, values);
  va_end(values);
  if (level == 2) last_warning = text.data();
}

/// What NCCL hands to a tuner for one call, and reads back.
struct Call {
  std::array<float, 21> costs{};
  int channels = 0;

  /// Tree with LL is the cheapest.
  Call() {
    for (std::size_t entry = 0; entry < costs.size(); ++entry)
      costs.at(entry) = 50.F + static_cast<float>(entry);
  }
  float& cost(Algo algo, Proto proto) { return costs.at(3 * algo + proto); }
  [[nodiscard]] bool runs(Algo algo, Proto proto, int count) const {
    const auto* best =
        std::ranges::min_element(costs, {}, [](float cost) { return cost < 0 ? 1e30F : cost; });
    return best - costs.data() == 3 * algo + proto && channels == count;
  }
  bool operator==(const Call&) const = default;
};

class Communicator {
 public:
  Communicator(int version, std::size_t nodes, std::size_t ranks) : tuner_(exported(version)) {
    // Version 4 takes its context last.
    status = version == 4 ? reinterpret_cast<InitV4>(tuner_.init)(ranks, nodes, log_warnings, &context_)
                          : reinterpret_cast<InitV5>(tuner_.init)(&context_, 7, ranks, nodes, log_warnings,
                                                                  nullptr, nullptr);
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  /// NCCL also does this after a failed start.
  ~Communicator() { tuner_.finalize(context_); }

  [[nodiscard]] Call ask(Function function, std::size_t bytes, Call call = {}) const {
    if (status != 0 ||
        tuner_.get_coll_info(context_, function, bytes, 1, reinterpret_cast<float**>(call.costs.data()), 7, 3,
                             0, &call.channels) != 0)
      throw std::runtime_error("the tuner failed: " + last_warning);
    return call;
  }

  int status = 0;

 private:
  const Exported& tuner_;
  void* context_ = nullptr;
};

void use_file(const std::string& path) { setenv("NCCL_TUNER_CONFIG_FILE", path.c_str(), 1); }

void use_rules(std::string_view text) {
  static ScratchFolder folder;
  use_file(folder.write("tuner.conf", text));
}

}  // namespace

TEST_CASE("under every interface, a rule takes its calls and no other") {
  const int version = GENERATE(4, 5, 6, 7);
  CAPTURE(version);
  CHECK(std::string(exported(version).name) == "collsim");
  if (version >= 6) CHECK(exported(version).get_chunk_size == nullptr);
  use_rules("allgather,1000,5000000000,ring,ll128,8,2,16\nallreduce,0,10,nvls_tree,simple,0,-1,-1\n");
  const Communicator tuned(version, 2, 16);
  CHECK(tuned.ask(AllGather, 1000).runs(Ring, LL128, 8));
  CHECK(tuned.ask(AllGather, 5000000000).runs(Ring, LL128, 8));
  CHECK(tuned.ask(AllReduce, 4).runs(NvlsTree, Simple, 0));
  CHECK(tuned.ask(AllGather, 999) == Call());
  CHECK(tuned.ask(AllGather, 5000000001) == Call());
  CHECK(tuned.ask(ReduceScatter, 1000) == Call());
  CHECK(Communicator(version, 4, 16).ask(AllGather, 1000) == Call());
  CHECK(Communicator(version, 2, 8).ask(AllGather, 1000) == Call());
  CHECK(Communicator(version, 1, 8).ask(AllReduce, 4).runs(NvlsTree, Simple, 0));
}

TEST_CASE("each word stands for NCCL's number") {
  use_rules(
      "broadcast,1,1,tree,ll128,1,1,2\nreduce,1,1,ring,ll,2,1,2\nallgather,1,1,collnet_direct,simple,3,1,2\n"
      "reducescatter,1,1,pat,simple,4,1,2\nallreduce,1,1,collnet_chain,simple,5,1,2\n"
      "allreduce,2,2,nvls,simple,-1,1,2\n");
  const Communicator tuned(4, 1, 2);
  CHECK(tuned.ask(Broadcast, 1).runs(Tree, LL128, 1));
  CHECK(tuned.ask(Reduce, 1).runs(Ring, LL, 2));
  CHECK(tuned.ask(AllGather, 1).runs(CollNetDirect, Simple, 3));
  CHECK(tuned.ask(ReduceScatter, 1).runs(Pat, Simple, 4));
  CHECK(tuned.ask(AllReduce, 1).runs(CollNetChain, Simple, 5));
  CHECK(tuned.ask(AllReduce, 2).runs(Nvls, Simple, 0));
}

TEST_CASE("what NCCL has ruled out stays out") {
  use_rules("allreduce,0,99,nvls,simple,16,-1,-1\nallreduce,0,9,ring,ll,2,-1,-1\n");
  const Communicator tuned(5, 2, 16);
  Call call;
  CHECK(tuned.ask(AllReduce, 9, call).runs(Nvls, Simple, 16));
  call.cost(Nvls, Simple) = -1;
  CHECK(tuned.ask(AllReduce, 9, call).runs(Ring, LL, 2));
  CHECK(tuned.ask(AllReduce, 99, call) == call);

  SECTION("so does a long ring for fp8, unless nothing else is left") {
    for (const Proto proto : {LL, LL128, Simple}) call.cost(Ring, proto) *= 1024;
    CHECK(tuned.ask(AllReduce, 9, call) == call);
    CHECK(Communicator(5, 1, 8).ask(AllReduce, 9, call).runs(Ring, LL, 2));
    std::ranges::replace_if(
        call.costs, [](float cost) { return cost < 1024; }, -1);
    CHECK(tuned.ask(AllReduce, 9, call).runs(Ring, LL, 2));
  }
}

TEST_CASE("the rows for NCCL's example plugin change no call, also in files of release 0.1") {
  const std::string released = collsim::detail::read_text_file("tests/data/tuner/released.conf");
  use_rules(released + "reduce,0,9,ring,simple,3,1,4\n");
  CHECK(Communicator(4, 2, 16).ask(AllGather, 1 << 20).channels > 0);
  const Communicator other(4, 1, 4);
  CHECK(other.ask(Reduce, 9).runs(Ring, Simple, 3));
  for (const Function function : {Broadcast, Reduce, AllGather, ReduceScatter, AllReduce}) {
    for (std::size_t bytes = 16; bytes < std::size_t{1} << 40; bytes *= 4)
      CHECK(other.ask(function, bytes) == Call());
  }
}

TEST_CASE("a file is read as editors save it") {
  const std::string end = GENERATE("\n", "\r\n", "\r");
  use_rules(fmt::format("\xEF\xBB\xBF# mine{0}{0}  # more{0} reduce , 0,\t9,ring,simple,3,1,4 ", end));
  CHECK(Communicator(6, 1, 4).ask(Reduce, 9).runs(Ring, Simple, 3));
}

TEST_CASE("a file is read as spreadsheets save it") {
  use_rules(GENERATE("\"# mine, all\",,,\n,,,\nReduce,0,9,Ring,SIMPLE,3,1,4,\n",
                     "# mine;;\nreduce;0;9;ring;simple;3;1;4\n", "reduce\t0\t9\tring\tsimple\t3\t1\t4\n",
                     R"("reduce","0","9","ring","simple","3","1","4")"));
  CHECK(Communicator(6, 1, 4).ask(Reduce, 9).runs(Ring, Simple, 3));
}

TEST_CASE("a bad file fails every communicator, and the log names the place and the cause") {
  using Case = std::pair<std::string, std::string>;
  const auto [row, cause] = GENERATE(
      Case{"alltoall,0,9,ring,ll,1,1,4", "the collective is \"alltoall\"; expected one of broadcast reduce"},
      Case{"reduce,0,9,%s,ll,1,1,4", "the algorithm is \"%s\""},
      Case{"reduce,0,9,ring,,1,1,4", "the protocol is \"\""},
      Case{"reduce,0,1M,ring,ll,1,1,4", "max_bytes is \"1M\""},
      Case{"reduce,10,9,ring,ll,1,1,4", "max_bytes is \"9\"; expected a whole number from 10"},
      Case{"reduce,0,99999999999999999999,ring,ll,1,1,4", "max_bytes is"},
      Case{"reduce,-1,9,ring,ll,1,1,4", "min_bytes is"},
      Case{"reduce,0,9,ring,ll,65,1,4", "channels is \"65\""},
      Case{"reduce,0,9,ring,ll,1,1", "expected the 8 fields"},
      Case{"reduce,0,9,ring,ll,1,1,4,1,1", "expected the 8 fields"},
      Case{std::string(1001, '#'), "the line is longer"},
      Case{std::string("r\0e\0", 4), "this is not UTF-8"});
  use_rules("# first\r\nallreduce,0,9,ring,ll,1,2,16\r\n" + row);
  CHECK(Communicator(GENERATE(4, 5), 2, 16).status == kInvalidUsage);
  CAPTURE(last_warning);
  CHECK(last_warning.find("tuner.conf:3: " + cause) != std::string::npos);
}

TEST_CASE("a rank without the rules fails, since it would choose otherwise than its peers") {
  const auto fails_with = [](const std::string& cause) {
    return Communicator(4, 1, 2).status == kInvalidUsage && last_warning.find(cause) != std::string::npos;
  };
  unsetenv("NCCL_TUNER_CONFIG_FILE");
  CHECK(fails_with("set NCCL_TUNER_CONFIG_FILE"));
  use_file("tests/data/tuner/none.conf");
  CHECK(fails_with("none.conf: cannot be read: No such file"));
  use_file("tests/data/tuner");
  CHECK(fails_with("Is a directory"));
  use_rules("\n");
  CHECK(fails_with("the file is empty"));
  std::string many;
  for (int rule = 0; rule <= 4096; ++rule) many += "reduce,0,9,ring,ll,1,1,2\n";
  use_rules(many);
  CHECK(fails_with("4097: more than 4096 rules"));
}

TEST_CASE("threads that start communicators at once each get their own rules") {
  constexpr int kThreads = 8;
  std::string rules;
  for (int bytes = 0; bytes < 100; ++bytes) {
    for (int ranks = 1; ranks <= kThreads; ++ranks)
      rules += fmt::format("reduce,{0},{0},ring,ll,{1},1,{1}\n", bytes, ranks);
  }
  use_rules(rules);
  std::array<std::future<int>, kThreads> taken;
  for (int ranks = 1; ranks <= kThreads; ++ranks) {
    taken.at(ranks - 1) = std::async(std::launch::async, [ranks] {
      int count = 0;
      for (int bytes = 0; bytes < 100; ++bytes)
        count += Communicator(4 + ranks % 4, 1, ranks).ask(Reduce, bytes).runs(Ring, LL, ranks) ? 1 : 0;
      return count;
    });
  }
  for (auto& count : taken) CHECK(count.get() == 100);
}
