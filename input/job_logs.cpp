#include "input/job_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/parallel.hpp"
#include "input/inspector/reader.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

struct LogPath {
  std::filesystem::path path;
  bool from_folder = false;
  JobLogs content;
  InspectedJob inspected;
};

void add_log_path(std::vector<LogPath>& files, const std::filesystem::path& path, bool from_folder) {
  if (files.size() == kMostLogFiles)
    throw Error(path.string(), fmt::format("more than the limit of {} logs", kMostLogFiles));
  files.push_back({path, from_folder});
}

/// Leaves out hidden files, and pages: the last report may lie among the logs.
void add_log_folder(std::vector<LogPath>& files, const std::filesystem::path& folder) {
  const auto first = std::ssize(files);
  try {
    for (auto entry = std::filesystem::recursive_directory_iterator(folder); entry != end(entry); ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file() && entry->path().extension() != ".html") {
        add_log_path(files, entry->path(), true);
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error(error.path1().empty() ? folder.string() : error.path1().string(),
                "cannot be read: " + error.code().message());
  }
  if (std::ssize(files) == first) throw Error(folder.string(), "the folder holds no log");
  std::sort(files.begin() + first, files.end(), [](auto& a, auto& b) { return a.path < b.path; });
}

/// Throws Error for a text that is none of the logs.
void read_log_text(std::string_view text, const std::string& origin, LogPath& file) {
  JobLogs& logs = file.content;
  if (LogTrouble trouble = read_trouble(text, origin); !trouble.empty())
    logs.troubles.push_back(std::move(trouble));
  logs.info.push_back(parse_info_log(text, origin));
  if (is_inspector_log(text)) file.inspected = InspectedJob::parse(text, origin);
  const bool has_other_use = file.inspected.has_files() || !logs.info.back().processes.empty();
  if (!has_other_use || looks_like_nccl_log(text)) logs.runs = parse_nccl_log(text, origin);
}

/// The Inspector leaves an empty file for a process that made no call.
bool is_idle_process(const std::filesystem::path& path) {
  std::error_code ignored;
  return shape_of_name(path.filename().string()).ends_with("-pid#.log") && is_empty(path, ignored);
}

void read_log_path(LogPath& file) {
  const std::string name = file.path.string();
  try {
    if (!is_idle_process(file.path)) read_log_text(read_text_file(file.path), name, file);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::BadInput || !std::filesystem::exists(file.path)) throw;
    file.content.info.clear();
    file.content.unread.push_back({name, error.what()});
  }
}

template <typename Value>
void move_to_end(std::vector<Value>& from, std::vector<Value>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

}  // namespace

JobLogs read_job_logs(const std::vector<std::string>& paths, int threads) {
  std::vector<LogPath> files;
  for (const std::string& path : paths) {
    std::error_code unreadable;
    if (std::filesystem::is_directory(path, unreadable)) {
      add_log_folder(files, path);
    } else {
      add_log_path(files, path, false);
    }
  }
  parallel_for(files.size(), threads, [&](std::size_t at) { read_log_path(files[at]); });

  std::set<std::filesystem::path> log_endings = {".log"};
  for (const LogPath& file : files) {
    if (!file.content.runs.empty()) log_endings.insert(file.path.extension());
  }
  JobLogs logs;
  std::vector<std::string> others;
  InspectedJob job;
  for (auto& [path, from_folder, content, inspected] : files) {
    job.merge(std::move(inspected));
    if (from_folder && !content.unread.empty() && !log_endings.contains(path.extension())) {
      others.push_back(path.string());
    } else {
      move_to_end(content.unread, logs.unread);
    }
    move_to_end(content.runs, logs.runs);
    move_to_end(content.info, logs.info);
    move_to_end(content.troubles, logs.troubles);
  }
  // With NCCL_DEBUG_FILE, each process's lines are in a file of their own.
  for (const InfoLog& info : logs.info) {
    if (logs.runs.size() == 1 && info.file != logs.runs[0].file) logs.runs[0].decisions.add(info.decisions);
  }
  std::ranges::move(job.runs(), std::back_inserter(logs.runs));
  logs.notes.merge(job.notes());
  if (job.has_files() && logs.runs.empty()) {
    throw Error(paths.front(),
                "the Inspector's records hold no collective of several ranks that was timed on "
                "the GPU; sends cannot be judged");
  }
  if (logs.info.empty() && !logs.unread.empty()) throw Error(logs.unread.front().error);
  if (logs.info.empty()) throw Error(paths.front(), "no nccl-tests output found in the folder");
  if (!others.empty()) {
    logs.notes.assume("not-a-log", fmt::format("{} file(s) without a run, such as {}, are no logs",
                                               others.size(), others.front()));
  }
  return logs;
}

}  // namespace collsim::detail
