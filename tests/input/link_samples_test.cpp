#include "input/link_tools/link_samples.hpp"

#include "core/files.hpp"
#include "core/text.hpp"
#include "input/curves.hpp"
#include "input/link_tools/rdma_memory.hpp"
#include "input/profile.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

double gbytes_of(const LinkSample& sample) { return (sample.size / sample.times.at(0)).gbytes(); }

std::string link_fixture(const std::string& name) { return read_text_file("tests/data/links/" + name); }

std::string with_stamps(const std::string& text) {
  std::string stamped;
  for (const auto line : split(text, '\n')) stamped += "2026-01-05 10:00:01 " + std::string(line) + "\n";
  return stamped;
}

std::string with_swap(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace

TEST_CASE("ib_write_bw's rows are read in its own units") {
  const std::string text = link_fixture("ib_write_bw.txt");
  const auto read = read_ib_write_bw(GENERATE(false, true) ? with_stamps(text) : text, "ib.txt");
  REQUIRE(read.samples.size() == 4);
  CHECK(read.nic == "mlx5_2");
  CHECK(read.samples.back().link == LinkSample::Link::InfiniBand);
  CHECK(read.samples.back().size == kMiB * 8);
  CHECK(gbytes_of(read.samples.back()) == Approx(44000 * 1.048576 / 1000));
  CHECK(read.notes.warnings.empty());
}

TEST_CASE("ib_write_bw's settings change what its rows mean") {
  const std::string text = link_fixture("ib_write_bw.txt");
  const auto last = [&](const std::string& from, const std::string& to) {
    return read_ib_write_bw(with_swap(text, from, to), "ib.txt").samples.back();
  };
  CHECK(gbytes_of(last("average[MB/sec]", "average[Gb/sec]")) == Approx(44000.0 / 8));
  CHECK(gbytes_of(last("Write BW", "Write Bidirectional BW")) == Approx(22000 * 1.048576 / 1000));
  CHECK(last("Link type       : IB", "Link type       : Ethernet").link == LinkSample::Link::Ethernet);
  CHECK_THROWS_WITH(last("RDMA_Write", "RDMA_Read"), ContainsSubstring("run ib_write_bw"));
  CHECK_THROWS_WITH(last("44000.00    0.005500", "440"), ContainsSubstring("ib.txt:13: expected the five"));
  const auto loopback = read_ib_write_bw(with_swap(text, "0x22", "0x21"), "ib.txt");
  CHECK_THAT(loopback.notes.warnings.at(0).text, ContainsSubstring("loopback"));
}

TEST_CASE("nvbandwidth's one-way tables are read, and the others named as unused") {
  const std::string text = link_fixture("nvbandwidth.txt");
  const auto read = read_nvbandwidth(GENERATE(false, true) ? with_stamps(text) : text, "nv.txt");
  CHECK(read.driver == "570.1.2");
  CHECK(read.gpus.at(1).name == "NVIDIA H100 80GB HBM3");
  REQUIRE(read.samples.size() == 4);
  CHECK(read.samples[1].operation == LinkSample::Operation::EngineRead);
  CHECK(read.samples[1].gpu == 1);
  CHECK(gbytes_of(read.samples[1]) == Approx(50.2));
  CHECK(read.samples[2].operation == LinkSample::Operation::KernelWrite);
  CHECK(read.samples[2].peer == 0);
  CHECK_THAT(read.notes.warnings.at(0).text, ContainsSubstring("1 of the tables"));
  CHECK_THROWS_WITH(read_nvbandwidth(with_swap(text, "50.20", "5O.2"), "nv.txt"),
                    ContainsSubstring("nv.txt:10"));
  CHECK_THROWS_WITH(read_nvbandwidth(with_swap(text, "50.20", ""), "nv.txt"), ContainsSubstring("cut off"));
}

TEST_CASE("p2pBandwidthLatencyTest counts only pairs with peer access, one direction at a time") {
  const auto read = read_p2p_bandwidth_test(
      with_swap(link_fixture("p2p.txt"), "Bidirectional", "## Bidirectional"), "p2p.txt");
  CHECK(read.gpus.size() == 3);
  REQUIRE(read.samples.size() == 4);
  CHECK(gbytes_of(read.samples[0]) == Approx(23.0));
  CHECK(read.samples[2].duplex);
  CHECK(gbytes_of(read.samples[2]) == Approx(22.9));
}

TEST_CASE("The probe's samples are read with the hardware's identity") {
  const auto file = JsonValue::read_file("profiles/h100-samples.json");
  const auto read = read_probe_samples(file);
  CHECK(read.gpus.at(0).uplink == Uplink{.generation = 5, .lanes = 16});
  CHECK(gbytes_of(read.samples.at(0)) == Approx(48.8).epsilon(0.02));
  CHECK_THROWS_WITH(read_probe_samples(file.with({{"/series/0/us/0", "0", "edit"}})),
                    ContainsSubstring("a number from"));
  const auto relabelled = file.with({{"/series/0/link", "nvlink", "edit"}, {"/series/0/peer", "0", "edit"}});
  CHECK(read_probe_samples(relabelled).samples[0].link == LinkSample::Link::Self);
}

TEST_CASE("Curves share their file's scenario, and only scored ones count") {
  const auto file =
      JsonValue::parse(R"({"site": "lab", "scenario": {"node": {"preset": "dgx-a100"}, "nodes": 4},
    "curves": [{"id": "a", "scenario": {"nodes": 2}, "rows": [[8, 20.5], ["1G", 9000]], "nccl_estimate_us": [null, 8000]},
               {"id": "b", "grade": "faulty", "rows": [[8, 99]]}]})",
                       "lab.json");
  std::vector<std::string> passed_over;
  const auto curves = read_curves(file, ".", passed_over);
  REQUIRE(curves.size() == 1);
  CHECK(passed_over == std::vector<std::string>{"b"});
  CHECK(curves[0].site == "lab");
  CHECK(curves[0].scenario.nodes == 2);
  CHECK(curves[0].rows.at(1).size == kGiB);
  CHECK_FALSE(curves[0].nccl_estimates.at(0).has_value());
  CHECK(curves[0].nccl_estimates.at(1) == Duration::from_us(8000));
}

TEST_CASE("A profile applies whole or not at all") {
  ScratchFolder folder;
  Parameters parameters;
  Notes notes;
  const auto apply = [&](const std::string& entries) {
    const auto path = folder.write(
        "profile.json", R"({"version": 1, "parameters": {"host.launch": {"value": 9}, )" + entries + "}}");
    apply_profile(path, parameters, notes);
  };
  CHECK_THROWS_WITH(apply(R"("host.synchronise": 2)"),
                    ContainsSubstring("did you mean \"host.synchronize\""));
  CHECK_THROWS_WITH(apply(R"("infiniband.efficiency": 1.5)"),
                    ContainsSubstring("/parameters/infiniband.efficiency"));
  CHECK_THROWS_WITH(apply(R"("host.synchronize": {"value": 2, "unit": "ms"})"),
                    ContainsSubstring("given in us"));
  CHECK(parameters.value("host.launch") == Parameters().value("host.launch"));
  apply(R"("infiniband.efficiency": 0.9)");
  CHECK(parameters.value("host.launch") == 9);
  CHECK(parameters.value("infiniband.efficiency") == 0.9);
}

TEST_CASE("nvbandwidth over several nodes numbers each GPU as its own node does") {
  const std::string tag = GENERATE("", "[1,0]<stdout>:");
  const std::string plain = link_fixture("nvbandwidth-multinode.txt");
  std::string text;
  for (const auto line : split(plain, '\n')) text += tag + std::string(trim(line)) + "\n";
  const auto read = read_nvbandwidth(text, "nv.txt");
  CHECK(read.gpus.at(1).name == "NVIDIA GB200");
  REQUIRE(read.samples.size() == 6);
  CHECK(read.samples[5].link == LinkSample::Link::Nvlink);
  CHECK(read.samples[5].gpu == 1);
  CHECK(read.samples[5].peer == 0);
  CHECK(gbytes_of(read.samples[5]) == Approx(776));
}

TEST_CASE("ib_write_bw from GPU memory is kept apart, and not fitted where it is slow") {
  const std::string host = link_fixture("ib_write_bw.txt");
  const std::string slow = with_swap(with_swap(host, "44000.00", "25000.00"), "43960.00", "24000.00");
  const std::string gpu =
      GENERATE_COPY("initializing CUDA\n" + slow, "$ ib_write_bw --use_cuda=0 beta\n" + slow,
                    slow + "deallocating GPU buffer 00007f00\n");
  std::map<std::string, LinkSamples> files;
  SECTION("in one file") { files["gpu.txt"] = read_ib_write_bw(gpu + host, "gpu.txt"); }
  SECTION("in two") {
    files = {{"gpu.txt", read_ib_write_bw(gpu, "gpu.txt")}, {"host.txt", read_ib_write_bw(host, "host.txt")}};
  }
  CHECK(files["gpu.txt"].samples.at(0).test == "RDMA write from GPU memory");
  set_aside_slow_memory(files);
  CHECK_THAT(files["gpu.txt"].notes.warnings.at(0).text,
             ContainsSubstring("GPU memory reach 210 Gb/s, against 369"));
  CHECK(files["gpu.txt"].samples.size() + files["host.txt"].samples.size() == 4);
}
