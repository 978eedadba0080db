// What NCCL and a tuner plugin agree on, so that the plugin builds without NCCL. The layouts and numbers are
// those of NCCL's src/include/plugin/tuner/tuner_v4.h to tuner_v7.h, and nccl_common.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { kNcclSuccess = 0, kNcclSystemError = 2, kNcclInvalidUsage = 5 };
enum { kNcclLogWarn = 2, kNcclLogInfo = 3 };
enum { kNcclTopicInit = 0x1, kNcclTopicTuning = 0x40, kNcclTopicAll = -1 };
enum { kNcclRing = 1 };

typedef void (*NcclLogger)(int level, unsigned long topics, const char* file, int line, const char* format,
                           ...);

/// Lowers the cost of what the call should use. NCCL declares `costs` as float**, but passes one flat table
/// of `algorithms` rows by `protocols`. A negative cost rules an entry out. `channels` is 0 unless it is set.
typedef int (*NcclAdvise)(void* context, int collective, size_t bytes, int grouped_calls, float* costs,
                          int algorithms, int protocols, int registered, int* channels);

/// NCCL 2.27.
typedef struct {
  const char* name;
  int (*open)(size_t ranks, size_t nodes, NcclLogger log, void** context);
  NcclAdvise advise;
  int (*close)(void* context);
} NcclTunerV4;

/// NCCL 2.28 and 2.29.
typedef struct {
  const char* name;
  int (*open)(void** context, uint64_t communicator, size_t ranks, size_t nodes, NcclLogger log,
              void* nvlink_domains, void* model_constants);
  NcclAdvise advise;
  int (*close)(void* context);
} NcclTunerV5;

/// NCCL 2.30 and later. Version 7 differs only in what `model_constants` points to.
typedef struct {
  NcclTunerV5 as_before;
  /// Null leaves the chunks to NCCL.
  void (*choose_chunk)(void);
} NcclTunerV6;
