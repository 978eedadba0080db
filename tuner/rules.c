#include "rules.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { kFields = 8, kLongestLine = 1000, kMostLines = 1000000, kMostChannels = 64 };

// A word's position is NCCL's number for it.
static const char* const kCollectives[] = {"broadcast",     "reduce",    "allgather",
                                           "reducescatter", "allreduce", NULL};
static const char* const kAlgorithms[] = {
    "tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat", NULL};
static const char* const kProtocols[] = {"ll", "ll128", "simple", NULL};

static const char kByteOrderMark[] = "\xEF\xBB\xBF";
/// The rows below it that fit any communicator only spell out NCCL's own choices for its example plugin.
static const char kExampleRowsMark[] = "# Keep all rows below";

typedef struct {
  Rule rule;
  int64_t nodes;
  int64_t ranks;
} Row;

__attribute__((format(printf, 2, 3))) static bool fail(RulesError* error, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(error->cause, sizeof error->cause, format, values);
  va_end(values);
  return false;
}

static bool starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/// A spreadsheet puts fields in quotes, and fills a short row with separators.
static char* trimmed(char* text) {
  size_t length = strlen(text);
  while (length > 0 && strchr(" \t\",;", text[length - 1]) != NULL) text[--length] = '\0';
  return text + strspn(text, " \t\"");
}

static bool read_word(const char* field, const char* what, const char* const* words, int* position,
                      RulesError* error) {
  for (*position = 0; words[*position] != NULL; ++*position) {
    if (strcasecmp(field, words[*position]) == 0) return true;
  }
  fail(error, "the %s is \"%.40s\"; expected one of", what, field);
  for (; *words != NULL; ++words) {
    const size_t used = strlen(error->cause);
    snprintf(error->cause + used, sizeof error->cause - used, " %s", *words);
  }
  return false;
}

static bool read_number(const char* field, const char* what, long long least, long long most, int64_t* number,
                        RulesError* error) {
  char* end = NULL;
  errno = 0;
  *number = strtoll(field, &end, 10);
  if (errno == 0 && end != field && *end == '\0' && *number >= least && *number <= most) return true;
  return fail(error, "%s is \"%.40s\"; expected a whole number from %lld to %lld", what, field, least, most);
}

static bool read_row(char* line, Row* row, RulesError* error) {
  const char* fields[kFields];
  int count = 0;
  const char* separators = strpbrk(line, ",;") != NULL ? ",;" : "\t";
  for (char* next = line; next != NULL; ++count) {
    char* field = next;
    next = strpbrk(field, separators);
    if (next != NULL) *next++ = '\0';
    if (count < kFields) fields[count] = trimmed(field);
  }
  if (count != kFields) {
    return fail(
        error,
        "expected the 8 fields collective,min_bytes,max_bytes,algorithm,protocol,channels,nodes,ranks, "
        "not %d",
        count);
  }
  Rule* rule = &row->rule;
  int64_t channels = 0;
  const bool read =
      read_word(fields[0], "collective", kCollectives, &rule->collective, error) &&
      read_number(fields[1], "min_bytes", 0, INT64_MAX, &rule->min_bytes, error) &&
      read_number(fields[2], "max_bytes", rule->min_bytes, INT64_MAX, &rule->max_bytes, error) &&
      read_word(fields[3], "algorithm", kAlgorithms, &rule->algorithm, error) &&
      read_word(fields[4], "protocol", kProtocols, &rule->protocol, error) &&
      read_number(fields[5], "channels", kAnyCount, kMostChannels, &channels, error) &&
      read_number(fields[6], "nodes", kAnyCount, INT32_MAX, &row->nodes, error) &&
      read_number(fields[7], "ranks", kAnyCount, INT32_MAX, &row->ranks, error);
  rule->channels = channels == kAnyCount ? 0 : (int)channels;
  return read;
}

/// Takes a line that ends in LF, CR or both.
static bool read_line(FILE* file, char line[kLongestLine + 1], RulesError* error) {
  int length = 0;
  int letter = getc(file);
  for (; letter != EOF && letter != '\n' && letter != '\r'; letter = getc(file)) {
    if (letter == '\0') return fail(error, "this is not UTF-8 text");
    if (length == kLongestLine) return fail(error, "the line is longer than %d bytes", kLongestLine);
    line[length++] = (char)letter;
  }
  line[length] = '\0';
  if (letter == '\r' && (letter = getc(file)) != '\n') ungetc(letter, file);
  return !ferror(file) || fail(error, "%s", strerror(errno));
}

static bool fits(int64_t wanted, int64_t count) { return wanted == kAnyCount || wanted == count; }

bool read_rules(FILE* file, int64_t nodes, int64_t ranks, Rules* kept, RulesError* error) {
  kept->count = 0;
  bool below_mark = false;
  bool has_text = false;
  for (error->line = 1; !feof(file); ++error->line) {
    if (error->line > kMostLines) return fail(error, "the file has more than %d lines", kMostLines);
    char line[kLongestLine + 1];
    if (!read_line(file, line, error)) return false;
    char* text = trimmed(line + (starts_with(line, kByteOrderMark) ? strlen(kByteOrderMark) : 0));
    has_text = has_text || *text != '\0';
    below_mark = below_mark || starts_with(text, kExampleRowsMark);
    if (*text == '\0' || *text == '#') continue;

    Row row = {0};
    if (!read_row(text, &row, error)) return false;
    if (below_mark && row.rule.channels == 0 && row.nodes == kAnyCount && row.ranks == kAnyCount) continue;
    if (!fits(row.nodes, nodes) || !fits(row.ranks, ranks)) continue;
    if (kept->count == kMostRules) return fail(error, "more than %d rules fit one communicator", kMostRules);
    kept->rules[kept->count++] = row.rule;
  }
  // A copy that failed on one host would make its ranks choose otherwise than the rest.
  error->line = 1;
  return has_text || fail(error, "the file is empty");
}
