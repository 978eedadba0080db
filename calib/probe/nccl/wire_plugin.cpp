#include "wire_plugin.hpp"

#include <chrono>
#include <climits>
#include <cstdint>
#include <cstring>
#include <deque>
#include <map>

#include "runs.hpp"
#include "wire.hpp"

namespace probe {
namespace {

constexpr int kSuccess = 0;
/// NCCL's kinds of memory.
constexpr int kHostMemory = 1;
constexpr int kGpuMemory = 2;

struct Request {
  /// Null for a send.
  WireConnection* receiving = nullptr;
  WireConnection::Message* message = nullptr;
};

/// One end of a connection.
struct End {
  explicit End(WireConnection* of) : connection(of) {}

  Request* open(Request request) { return &(requests[opened++ % requests.size()] = request); }

  WireConnection* connection;
  std::array<Request, WireConnection::kMostUnderWay> requests;
  std::size_t opened = 0;
};

struct Listener {
  WireNic* nic = nullptr;
  /// Set by the node that connects.
  std::atomic<WireConnection*> connection = nullptr;
};

/// Nothing is freed before the process ends.
struct Network {
  Wire wire{kWireGbits, kWireLatencyUs};
  bool gdr = false;
  std::atomic<bool> has_gpu_buffers = false;
  std::mutex mutex;
  /// Each node has its own copy of NCCL, and so its own function for logging.
  std::map<void*, WireNic> nic_by_logger;
  std::deque<Listener> listeners;
  std::deque<WireConnection> connections;
  std::deque<End> ends;
} network;

double now_us() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

template <class... Unused>
int succeed(Unused... /*unused*/) {
  return kSuccess;
}

/// The layout is that of version 11 of NCCL's interface, here and in NetPlugin.
struct NicProperties {
  const char* name = "wire0";
  const char* pci_path = nullptr;
  std::uint64_t guid = 1;
  int memories = network.gdr ? kHostMemory | kGpuMemory : kHostMemory;
  int registers_globally = 0;
  int forces_flush = 0;
  int mbits = kWireGbits * 1000;
  int port = 1;
  float latency_us = 0;
  int most_connections = 1 << 16;
  int most_grouped_receives = 1;
  std::array<int, 2> offload_type_and_version{};
  int fused_count = 1;
  std::array<int, 4> fused_devices{};
  std::size_t largest_send = INT_MAX;
  std::size_t largest_collective = INT_MAX;
  int most_grouped_requests = 1;
};

int open_nic(WireNic** nic, std::uint64_t /*communicator*/, void* /*config*/, void* logger,
             void* /*profiler*/) {
  const std::lock_guard lock(network.mutex);
  *nic = &network.nic_by_logger[logger];
  return kSuccess;
}

int count_nics(int* count) {
  *count = 1;
  return kSuccess;
}

int describe_nic(int /*device*/, NicProperties* properties) {
  *properties = {};
  return kSuccess;
}

/// NCCL takes the handle's bytes to the peer, which is in this process too.
int start_listening(WireNic* nic, int /*device*/, void* handle, Listener** listener) {
  const std::lock_guard lock(network.mutex);
  *listener = &network.listeners.emplace_back();
  (*listener)->nic = nic;
  std::memcpy(handle, listener, sizeof(void*));
  return kSuccess;
}

int connect_to_listener(WireNic* nic, int /*device*/, void* handle, End** sender, void** /*offload*/) {
  Listener* listener = nullptr;
  std::memcpy(&listener, handle, sizeof(void*));
  const std::lock_guard lock(network.mutex);
  listener->connection = &network.connections.emplace_back(network.wire, *nic, *listener->nic);
  *sender = &network.ends.emplace_back(listener->connection);
  return kSuccess;
}

/// NCCL asks again for as long as this, or a send, gives it null.
int accept_connection(Listener* listener, End** receiver, void** /*offload*/) {
  const std::lock_guard lock(network.mutex);
  WireConnection* const connection = listener->connection;
  *receiver = connection == nullptr ? nullptr : &network.ends.emplace_back(connection);
  return kSuccess;
}

int register_buffer(End* /*end*/, void* buffer, std::size_t /*bytes*/, int memory, void** registration) {
  if (memory == kGpuMemory) network.has_gpu_buffers = true;
  *registration = buffer;
  return kSuccess;
}

int post_send(End* end, void* data, std::size_t bytes, int /*tag*/, void* /*registration*/, void* /*profile*/,
              Request** request) {
  WireConnection::Message* const message = end->connection->send(data, bytes, now_us());
  *request = message == nullptr ? nullptr : end->open({nullptr, message});
  return kSuccess;
}

int post_receive(End* end, int /*count*/, void** data, std::size_t* /*bytes*/, int* /*tags*/,
                 void** /*registrations*/, void** /*profiles*/, Request** request) {
  *request = end->open({end->connection, &end->connection->offer(network.gdr ? nullptr : *data, now_us())});
  return kSuccess;
}

int flush_at_once(End* /*end*/, int /*count*/, void** /*data*/, int* /*bytes*/, void** /*registrations*/,
                  Request** request) {
  *request = nullptr;
  return kSuccess;
}

int test_request(Request* request, int* done, int* bytes) {
  const auto [receiving, message] = *request;
  const bool over =
      receiving != nullptr ? receiving->receive(*message, now_us()) : now_us() >= message->acknowledged;
  *done = over ? 1 : 0;
  if (over && bytes != nullptr) *bytes = static_cast<int>(message->bytes);
  return kSuccess;
}

}  // namespace

struct NetPlugin {
  const char* name = kWireName;
  decltype(&open_nic) init = open_nic;
  decltype(&count_nics) devices = count_nics;
  decltype(&describe_nic) properties = describe_nic;
  decltype(&start_listening) listen = start_listening;
  decltype(&connect_to_listener) connect = connect_to_listener;
  decltype(&accept_connection) accept = accept_connection;
  decltype(&register_buffer) register_memory = register_buffer;
  void* register_dma_buf = nullptr;
  int (*deregister_memory)(void*, void*) = succeed;
  decltype(&post_send) send = post_send;
  decltype(&post_receive) receive = post_receive;
  decltype(&flush_at_once) flush = flush_at_once;
  decltype(&test_request) test = test_request;
  int (*close_sender)(void*) = succeed;
  int (*close_receiver)(void*) = succeed;
  int (*close_listener)(void*) = succeed;
  std::array<void*, 3> offload_and_fusion{};
  int (*finalize)(void*) = succeed;
  int (*set_attributes)(void*, void*) = succeed;
};

extern "C" {
NetPlugin ncclNetPlugin_v11;
}

void plug_in_wire(bool gdr) { network.gdr = gdr; }

bool wire_has_gpu_buffers() { return network.has_gpu_buffers; }

}  // namespace probe
