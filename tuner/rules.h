// The file that `collsim tune` writes, as docs/tune.md describes it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { kAnyCount = -1, kMostRules = 4096 };

/// The collective, algorithm and protocol are NCCL's numbers.
typedef struct {
  int collective;
  int64_t min_bytes;
  int64_t max_bytes;
  int algorithm;
  int protocol;
  /// 0 leaves the number to NCCL.
  int channels;
} Rule;

typedef struct {
  int count;
  Rule rules[kMostRules];
} Rules;

typedef struct {
  int line;
  char cause[200];
} RulesError;

/// Checks the whole file, and keeps the rules for a communicator of so many nodes and ranks, in their order.
__attribute__((visibility("hidden"))) bool read_rules(FILE* file, int64_t nodes, int64_t ranks, Rules* kept,
                                                      RulesError* error);
