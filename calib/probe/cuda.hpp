// Checked CUDA calls, and owners of what they create.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

#define PROBE_CHECK(call) ::probe::check((call), #call)

namespace probe {

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  // Otherwise the next launch would be blamed for it.
  static_cast<void>(cudaGetLastError());
  throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status));
}

/// Releases a handle. A failure here can only repeat an error that was already thrown.
template <auto Release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    static_cast<void>(Release(handle));
  }
};

using DeviceMemory = std::unique_ptr<float, Releaser<cudaFree>>;
using PinnedMemory = std::unique_ptr<float, Releaser<cudaFreeHost>>;
using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;
using Graph = std::unique_ptr<CUgraph_st, Releaser<cudaGraphDestroy>>;
using GraphExec = std::unique_ptr<CUgraphExec_st, Releaser<cudaGraphExecDestroy>>;

inline DeviceMemory device_memory(std::size_t bytes) {
  void* memory = nullptr;
  PROBE_CHECK(cudaMalloc(&memory, bytes));
  return DeviceMemory(static_cast<float*>(memory));
}

/// Every GPU can address it.
inline PinnedMemory pinned_memory(std::size_t bytes) {
  void* memory = nullptr;
  PROBE_CHECK(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped));
  return PinnedMemory(static_cast<float*>(memory));
}

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  PROBE_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

inline Event make_event() {
  cudaEvent_t event = nullptr;
  PROBE_CHECK(cudaEventCreate(&event));
  return Event(event);
}

/// What `queue` puts on the stream, ready to be launched.
template <class Queue>
GraphExec capture(cudaStream_t stream, const Queue& queue) {
  cudaGraph_t captured = nullptr;
  PROBE_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  queue();
  PROBE_CHECK(cudaStreamEndCapture(stream, &captured));
  const Graph graph(captured);
  cudaGraphExec_t instance = nullptr;
  PROBE_CHECK(cudaGraphInstantiateWithFlags(&instance, graph.get(), 0));
  GraphExec executable(instance);
  PROBE_CHECK(cudaGraphUpload(instance, stream));
  PROBE_CHECK(cudaStreamSynchronize(stream));
  return executable;
}

}  // namespace probe
