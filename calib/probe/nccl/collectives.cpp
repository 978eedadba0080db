#include "collectives.hpp"

namespace probe {
namespace {

/// The values of NCCL's enumerations.
constexpr int kFloat = 7;
constexpr int kSum = 0;
constexpr int kRoot = 0;
/// A rank's share of a buffer is a multiple of this.
constexpr std::size_t kAlignment = 16;

/// A collective whose function takes `options` between the data type and the communicator.
template <class... Options>
std::function<void()> collective_call(const Nccl& nccl, const NcclRank& rank, const char* name,
                                      std::size_t bytes, Options... options) {
  const auto function =
      nccl.function<const void*, void*, std::size_t, int, Options..., void*, cudaStream_t>(name);
  return [=, &rank] {
    function(rank.input.get(), rank.output.get(), bytes / sizeof(float), kFloat, options...,
             rank.communicator, rank.stream.get());
  };
}

/// Part i of the input goes to `to[i]`, and part i of the output comes from `from[i]`.
std::function<void()> exchange_call(const Nccl& nccl, const NcclRank& rank, std::size_t part_bytes,
                                    const std::vector<int>& to, const std::vector<int>& from) {
  const auto start = nccl.function<>("ncclGroupStart");
  const auto end = nccl.function<>("ncclGroupEnd");
  const auto send = nccl.function<const void*, std::size_t, int, int, void*, cudaStream_t>("ncclSend");
  const auto receive = nccl.function<void*, std::size_t, int, int, void*, cudaStream_t>("ncclRecv");
  const std::size_t count = part_bytes / sizeof(float);
  return [=, &rank] {
    start();
    for (std::size_t i = 0; i < to.size(); ++i) {
      send(rank.input.get() + i * count, count, kFloat, to[i], rank.communicator, rank.stream.get());
      receive(rank.output.get() + i * count, count, kFloat, from[i], rank.communicator, rank.stream.get());
    }
    end();
  };
}

}  // namespace

NcclCall prepare_call(const NcclRank& rank, const std::string& collective, std::size_t bytes) {
  const Nccl& nccl = *rank.nccl;
  const int sum = rank.ranks * (rank.ranks + 1) / 2;
  if (collective == "all_reduce")
    return {bytes, collective_call(nccl, rank, "ncclAllReduce", bytes, kSum), bytes, {{sum}}};
  if (collective == "broadcast")
    return {bytes, collective_call(nccl, rank, "ncclBroadcast", bytes, kRoot), bytes, {{kRoot + 1}}};
  if (collective == "reduce") {
    return {bytes, collective_call(nccl, rank, "ncclReduce", bytes, kSum, kRoot), bytes,
            std::vector<Pattern>(rank.number == kRoot ? 1 : 0, {sum})};
  }
  if (collective == "sendrecv") {
    const int before = (rank.number + rank.ranks - 1) % rank.ranks;
    return {bytes,
            exchange_call(nccl, rank, bytes, {(rank.number + 1) % rank.ranks}, {before}),
            bytes,
            {{before + 1}}};
  }

  const std::size_t share = bytes / rank.ranks / kAlignment * kAlignment;
  const std::size_t whole = share * rank.ranks;
  const std::size_t own_start = rank.number * share / sizeof(float);
  if (collective == "reduce_scatter") {
    return {whole, collective_call(nccl, rank, "ncclReduceScatter", share, kSum), share, {{sum, own_start}}};
  }
  std::vector<int> peers;
  std::vector<Pattern> parts;
  for (int peer = 0; peer < rank.ranks; ++peer) {
    peers.push_back(peer);
    parts.push_back({peer + 1, collective == "alltoall" ? own_start : 0});
  }
  if (collective == "all_gather")
    return {whole, collective_call(nccl, rank, "ncclAllGather", share), share, parts};
  if (collective == "alltoall") return {whole, exchange_call(nccl, rank, share, peers, peers), share, parts};
  throw std::runtime_error("unknown collective " + collective);
}

}  // namespace probe
