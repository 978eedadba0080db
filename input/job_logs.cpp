#include "input/job_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

struct LogPath {
  std::filesystem::path path;
  bool from_folder = false;
  JobLogs content;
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

void read_log_path(LogPath& file) {
  const std::string name = file.path.string();
  try {
    file.content.add(read_text_file(file.path), name);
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

void JobLogs::add(std::string_view text, const std::string& origin) {
  if (LogTrouble trouble = read_trouble(text, origin); !trouble.empty())
    troubles.push_back(std::move(trouble));
  info.push_back(parse_info_log(text, origin));
  if (!info.back().processes.empty() && !looks_like_nccl_log(text)) return;
  for (MeasuredRun& run : parse_nccl_log(text, origin)) runs.push_back(std::move(run));
}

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
  for (auto& [path, from_folder, content] : files) {
    if (from_folder && !content.unread.empty() && !log_endings.contains(path.extension())) {
      others.push_back(path.string());
    } else {
      move_to_end(content.unread, logs.unread);
    }
    move_to_end(content.runs, logs.runs);
    move_to_end(content.info, logs.info);
    move_to_end(content.troubles, logs.troubles);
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
