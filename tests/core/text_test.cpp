#include "core/text.hpp"

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/quantities.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace collsim;
using namespace collsim::detail;

TEST_CASE("sizes have binary prefixes, as in nccl-tests") {
  CHECK(parse_size("8") == Bytes(8));
  CHECK(parse_size("64k") == Bytes(65536));
  CHECK(parse_size("1.5G") == Bytes(1610612736));
  for (const char* text : {"8G", "8GB", " 8 GiB ", "8gb", "8192M"}) CHECK(parse_size(text) == kGiB * 8);
  for (const char* text : {"", "G", "-1", "nan", "1e99", "8Gb", "8X", "1,5G", "2000T"}) {
    CHECK_THROWS_AS(parse_size(text), Error);
  }
  CHECK(format_size(Bytes(8)) == "8 B");
  CHECK(format_size(kMiB * 1536) == "1.5 GiB");
}

TEST_CASE("bits and bytes are never confused") {
  for (const char* text :
       {"200Gb/s", "200 Gbps", "200gbps", "200Gbit/s", "25GB/s", "25 GBps", "200000Mb/s", "0.2Tb/s"}) {
    CHECK(parse_bandwidth(text) == Bandwidth::from_gbytes(25));
  }
  for (const char* text : {"200", "200G", "200GBPS", "200GB/S", "0Gb/s", "-1Gb/s", "infGb/s", "1e30Gb/s"}) {
    CHECK_THROWS_AS(parse_bandwidth(text), Error);
  }
}

TEST_CASE("names are read as users spell them") {
  for (const char* text :
       {"all_reduce", "AllReduce", "all-reduce", "all_reduce_perf", "all_reduce_perf_mpi"}) {
    CHECK(parse_collective(text) == Collective::AllReduce);
  }
  CHECK(parse_collective("all_to_all") == Collective::AllToAll);
  CHECK_THROWS_WITH(parse_collective("all_gahter"), ContainsSubstring("did you mean \"all_gather\""));
  CHECK(suggestion("zzzzzz", {"nodes", "job"}).empty());
  CHECK(quote("a\x1b[2Jb") == "\"a?[2Jb\"");
}

TEST_CASE("text files lose their byte-order mark and carriage returns") {
  ScratchFolder folder;
  CHECK(read_text_file(folder.write("a", "\xEF\xBB\xBFone\r\ntwo\rthree\n")) == "one\ntwo\nthree\n");
  CHECK(read_text_file(folder.write("wide", std::string("\xFF\xFE{\0\xAC\x20\r\0\n\0", 10))) ==
        "{\xE2\x82\xAC\n");
  CHECK(read_text_file(folder.write("big", std::string("\xFE\xFF\0{", 4))) == "{");
  CHECK_THROWS_WITH(read_text_file(folder.write("cut", std::string("\xFF\xFE{\0}", 5))),
                    ContainsSubstring("UTF-8"));
  CHECK_THROWS_WITH(read_text_file(folder.path() / "absent"), ContainsSubstring("absent: cannot be read"));
  CHECK_THROWS_AS(read_text_file(folder.path()), Error);
}

TEST_CASE("writing a file replaces it whole, and leaves nothing else") {
  ScratchFolder folder;
  const std::string path = folder.write("result", "old");
  std::filesystem::create_symlink(path, folder.path() / "link");
  write_file(folder.path() / "link", "new");
  CHECK(read_text_file(path) == "new");
  CHECK_THROWS_WITH(write_file(folder.path() / "absent" / "result", "x"),
                    ContainsSubstring("cannot be written"));
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 2);
}
