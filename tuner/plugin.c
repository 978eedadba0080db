// A tuner plugin for NCCL that applies the rules of `collsim tune`, and leaves every other call alone.
// To build it for another kind of CPU: cc -O2 -shared -fPIC plugin.c rules.c -o libnccl-tuner-collsim.so
//
// Each communicator has its own copy of the rules, which never changes, so threads share no state.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "interface.h"
#include "rules.h"

#define EXPORTED __attribute__((visibility("default")))
#define LOG(log, level, topics, ...) log(level, topics, __FILE__, __LINE__, "TUNER/collsim: " __VA_ARGS__)

typedef struct {
  size_t ranks;
  Rules rules;
} Tuner;

static bool load_rules(size_t ranks, size_t nodes, NcclLogger log, Rules* rules) {
  const char* path = getenv("NCCL_TUNER_CONFIG_FILE");
  if (path == NULL || *path == '\0') {
    LOG(log, kNcclLogWarn, kNcclTopicAll, "set NCCL_TUNER_CONFIG_FILE to the file of `collsim tune`");
    return false;
  }
  FILE* file = fopen(path, "re");
  if (file == NULL) {
    LOG(log, kNcclLogWarn, kNcclTopicAll, "%s: cannot be read: %s", path, strerror(errno));
    return false;
  }
  RulesError error;
  const bool read = read_rules(file, (int64_t)nodes, (int64_t)ranks, rules, &error);
  fclose(file);
  if (read) {
    LOG(log, kNcclLogInfo, kNcclTopicInit | kNcclTopicTuning, "%s: rules for nNodes %zu nRanks %zu: %d", path,
        nodes, ranks, rules->count);
  } else {
    LOG(log, kNcclLogWarn, kNcclTopicAll, "%s:%d: %s", path, error.line, error.cause);
  }
  return read;
}

/// A bad file fails the communicator. A rank that went on without the rules would choose otherwise than its
/// peers, and the job would hang.
static int open_v4(size_t ranks, size_t nodes, NcclLogger log, void** context) {
  *context = NULL;
  Tuner* tuner = malloc(sizeof *tuner);
  if (tuner == NULL) return kNcclSystemError;
  if (!load_rules(ranks, nodes, log, &tuner->rules)) {
    free(tuner);
    return kNcclInvalidUsage;
  }
  tuner->ranks = ranks;
  *context = tuner;
  return kNcclSuccess;
}

static int open_v5(void** context, uint64_t communicator, size_t ranks, size_t nodes, NcclLogger log,
                   void* nvlink_domains, void* model_constants) {
  (void)communicator, (void)nvlink_domains, (void)model_constants;
  return open_v4(ranks, nodes, log, context);
}

static int close_tuner(void* context) {
  free(context);
  return kNcclSuccess;
}

/// Negative if all are ruled out.
static float least_cost(const float* costs, int count) {
  float least = -1;
  for (int entry = 0; entry < count; ++entry) {
    if (costs[entry] >= 0 && (least < 0 || costs[entry] < least)) least = costs[entry];
  }
  return least;
}

/// An fp8 sum loses precision along a ring of more than 8 ranks, so NCCL multiplies Ring's costs by 1024. A
/// tuner is not told the data type. It sees the factor, though: where Ring is worth a rule, NCCL's honest
/// estimates are far closer together than the factor's square root.
static bool shuns_ring(const Tuner* tuner, const float* costs, int algorithms, int protocols) {
  enum { kLongestExactRing = 8, kRootOfFactor = 32 };
  return tuner->ranks > kLongestExactRing && least_cost(costs + kNcclRing * protocols, protocols) >
                                                 kRootOfFactor * least_cost(costs, algorithms * protocols);
}

static int advise(void* context, int collective, size_t bytes, int grouped_calls, float* costs,
                  int algorithms, int protocols, int registered, int* channels) {
  (void)grouped_calls, (void)registered;
  const Tuner* tuner = context;
  for (int index = 0; index < tuner->rules.count; ++index) {
    const Rule* rule = &tuner->rules.rules[index];
    if (rule->collective != collective || bytes < (size_t)rule->min_bytes || bytes > (size_t)rule->max_bytes)
      continue;
    if (rule->algorithm >= algorithms || rule->protocol >= protocols) continue;
    float* cost = &costs[rule->algorithm * protocols + rule->protocol];
    if (*cost < 0 || (rule->algorithm == kNcclRing && shuns_ring(tuner, costs, algorithms, protocols)))
      continue;
    // It only just wins, since later releases go on to weigh the winner against their symmetric kernels.
    *cost = 0.99F * least_cost(costs, algorithms * protocols);
    if (rule->channels > 0) *channels = rule->channels;
    break;
  }
  return kNcclSuccess;
}

// NCCL takes the newest of these that it knows.
EXPORTED const NcclTunerV4 ncclTunerPlugin_v4 = {"collsim", open_v4, advise, close_tuner};
EXPORTED const NcclTunerV5 ncclTunerPlugin_v5 = {"collsim", open_v5, advise, close_tuner};
EXPORTED const NcclTunerV6 ncclTunerPlugin_v6 = {{"collsim", open_v5, advise, close_tuner}, NULL};
EXPORTED const NcclTunerV6 ncclTunerPlugin_v7 = {{"collsim", open_v5, advise, close_tuner}, NULL};
