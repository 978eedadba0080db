#include "input/workloads/traces/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/parts/catalogue.hpp"
#include "input/text/scan.hpp"
#include "input/workloads/traces/calls.hpp"
#include "input/workloads/traces/kernels.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

/// Of each kind of event that is kept. This many need most of a gigabyte.
constexpr std::size_t kMostTraceEvents = 5'000'000;
constexpr std::size_t kMostTraceStreams = 256;
constexpr std::size_t kMostTraceThreads = 4096;
constexpr std::size_t kMostTraceCalls = 200'000;
/// Microseconds: far beyond any clock, and beyond any step.
constexpr double kLatestTraceTime = 1e17;
constexpr double kLongestTraceEvent = 1e12;
/// How many of the annotations that began before a launch may still enclose it.
constexpr int kDeepestAnnotation = 8;
/// A call of CUDA that takes longer has waited for the GPU, or for room in its queue.
constexpr Duration kLongestUnblockedCall = Duration::from_us(30);

using Activity = ProfilerTrace::Activity;
using Call = ProfilerTrace::Call;

class TraceCollector {
 public:
  explicit TraceCollector(const std::string& origin) : trace_{.origin = origin} {}

  void take(const TraceEvent& event) {
    if (!event.start) return;
    const std::string category = to_lower(event.category);
    if (category == "kernel" || category.ends_with("memcpy") || category.ends_with("memset")) {
      take_activity(event);
    } else if (category.ends_with("runtime") || category == "cuda_driver") {
      take_cuda_call(event);
    } else if (category.starts_with("gpu_")) {
      return;
    } else if (event.name.starts_with("ProfilerStep#")) {
      keep(steps_, span_of(event));
    } else if (event.name.starts_with("nccl:") || event.name == "record_param_comms") {
      keep(annotations_, {span_of(event), thread_of(event), index_of(call_described_by(event)),
                          event.name == "nccl:coalesced"});
    }
  }

  ProfilerTrace finish(const TraceHeader& header) && {
    if (!header.has_events) fail("this is not a profiler's trace, for it has no \"traceEvents\"");
    std::ranges::sort(launches_, {}, &HostLaunch::correlation);
    std::ranges::sort(annotations_, {},
                      [](const Annotation& each) { return std::pair(each.thread, each.span.start); });
    gather_batches();
    collect_activities();
    cover_steps();
    measure_host();
    collect_waits();
    read_header(header);
    return std::move(trace_);
  }

 private:
  struct Span {
    Duration start;
    Duration end;
  };
  struct GpuEvent {
    Span span;
    /// Negative if it has none.
    double correlation = -1;
    int stream = 0;
    int call = Activity::kCompute;
    KernelBound bound = KernelBound::Fixed;
  };
  struct HostLaunch {
    double correlation = 0;
    Duration time;
    int thread = 0;
  };
  struct Annotation {
    Span span;
    int thread = 0;
    int call = 0;
    bool ends_batch = false;
    bool starts_collective = false;
  };
  struct StreamWait {
    Duration time;
    int thread = 0;
  };

  [[noreturn]] void fail(const std::string& cause) const { throw Error(trace_.origin, cause); }

  void require_room(std::size_t count, std::size_t most, std::string_view what) const {
    if (count > most)
      fail(fmt::format("the trace has more than the limit of {} {}; record fewer steps", most, what));
  }

  template <typename List>
  void keep(List& list, const typename List::value_type& item) const {
    list.push_back(item);
    require_room(list.size(), kMostTraceEvents, "kernels, launches or annotations");
  }

  /// From the first event's time, so that sums keep their nanoseconds.
  Span span_of(const TraceEvent& event) {
    const double start = event.start.value_or(0);
    if (std::abs(start) > kLatestTraceTime || event.duration < 0 || event.duration > kLongestTraceEvent)
      fail(fmt::format("the event {} has an impossible time", quote(event.name)));
    if (!epoch_) epoch_ = start;
    return {Duration::from_us(start - *epoch_), Duration::from_us(start - *epoch_ + event.duration)};
  }

  int thread_of(const TraceEvent& event) {
    const int thread = threads_.try_emplace(event.thread.substr(0, 64), threads_.size()).first->second;
    require_room(threads_.size(), kMostTraceThreads, "threads");
    return thread;
  }

  int index_of(const Call& call) {
    const auto [entry, is_new] = call_indices_.try_emplace(call, trace_.calls.size());
    if (is_new) trace_.calls.push_back(call);
    require_room(trace_.calls.size(), kMostTraceCalls, "distinct NCCL calls");
    return entry->second;
  }

  void take_activity(const TraceEvent& event) {
    const double number =
        std::clamp(event.stream.value_or(parse_number(event.thread).value_or(0)), -1e18, 1e18);
    const auto [entry, is_new] = stream_indices_.try_emplace({event.device, number}, devices_.size());
    if (is_new) {
      devices_.push_back(event.device);
      trace_.streams.push_back(static_cast<std::int64_t>(number));
      require_room(devices_.size(), kMostTraceStreams, "streams");
    }
    keep(gpu_events_, {span_of(event), event.correlation.value_or(-1), entry->second,
                       is_nccl_kernel(event.name) ? index_of(call_described_by(event)) : Activity::kCompute,
                       bound_of_kernel(event.name)});
  }

  void take_cuda_call(const TraceEvent& event) {
    const std::string& name = event.name;
    if (event.duration > kLongestUnblockedCall.us()) keep(blocked_, span_of(event));
    if (scan::contains(name, "StreamWaitEvent"))
      return keep(stream_waits_, {span_of(event).start, thread_of(event)});
    if (scan::contains(name, "Synchronize")) return keep(trace_.host_waits, span_of(event).end);
    if (event.correlation &&
        (scan::contains(name, "Launch") || scan::contains(name, "Memcpy") || scan::contains(name, "Memset")))
      keep(launches_, {*event.correlation, span_of(event).start, thread_of(event)});
  }

  /// Calls `visit` on each annotation of that thread around that time, innermost first.
  void for_each_around(int thread, Duration time, const std::function<void(Annotation&)>& visit) {
    auto each = std::ranges::upper_bound(
        annotations_, std::pair(thread, time), {},
        [](const Annotation& known) { return std::pair(known.thread, known.span.start); });
    for (int depth = 0; depth < kDeepestAnnotation && each != annotations_.begin(); ++depth) {
      --each;
      if (each->thread == thread && each->span.end >= time) visit(*each);
    }
  }

  /// PyTorch describes each send and receive of a batch as it is queued, and then launches one kernel for all
  /// under "nccl:coalesced". A send that has launched a kernel of its own is no part of a batch.
  void gather_batches() {
    for (const GpuEvent& event : gpu_events_) {
      if (const HostLaunch* launch = launch_of(event); launch != nullptr && event.call != Activity::kCompute)
        for_each_around(launch->thread, launch->time,
                        [](Annotation& around) { around.starts_collective = true; });
    }
    std::map<int, Call> queued_by_thread;
    for (Annotation& each : annotations_) {
      Call& batch = queued_by_thread[each.thread];
      const Call& call = trace_.calls[each.call];
      if (each.ends_batch) {
        if (batch.collective) each.call = index_of(batch);
        batch = {};
      } else if (call.collective == Collective::SendRecv && call.group_size > 0 && !each.starts_collective) {
        if (batch.collective) {
          batch.messages.insert(batch.messages.end(), call.messages.begin(), call.messages.end());
          batch.in = std::max({batch.in, call.in, call.out});
        } else {
          batch = call;
          batch.is_batch = true;
        }
      }
    }
  }

  [[nodiscard]] const HostLaunch* launch_of(const GpuEvent& event) const {
    const auto launch = std::ranges::lower_bound(launches_, event.correlation, {}, &HostLaunch::correlation);
    return launch == launches_.end() || launch->correlation != event.correlation ? nullptr : &*launch;
  }

  Activity activity_of(const GpuEvent& event) {
    Activity activity{event.span.start, event.span.end, event.span.start,
                      event.stream,     event.call,     event.bound};
    const HostLaunch* launch = launch_of(event);
    if (launch == nullptr) return activity;
    activity.launch = std::min(launch->time, activity.start);
    last_launch_ = std::max(last_launch_.value_or(activity.launch), activity.launch);
    if (event.call == Activity::kCompute) return activity;
    Call call = trace_.calls[event.call];
    for_each_around(launch->thread, launch->time, [&](const Annotation& annotation) {
      complete_call(call, trace_.calls[annotation.call]);
    });
    activity.call = index_of(call);
    return activity;
  }

  void collect_activities() {
    const auto first_call = std::ranges::find_if(
        gpu_events_, [](const GpuEvent& each) { return each.call != Activity::kCompute; });
    if (gpu_events_.empty())
      fail("the trace has no GPU kernel, and so none of NCCL's; record it with ProfilerActivity.CUDA");
    if (first_call == gpu_events_.end())
      fail("the trace has no NCCL kernel: the job communicates by other means, or not at all");
    const double device = devices_[first_call->stream];
    if (std::ranges::count(devices_, device) < std::ssize(devices_))
      trace_.notes.assume("trace-device",
                          fmt::format("of the trace's GPUs, device {} stands for all", device));
    for (; !gpu_events_.empty(); gpu_events_.pop_front()) {
      if (devices_[gpu_events_.front().stream] == device)
        trace_.activities.push_back(activity_of(gpu_events_.front()));
    }
    launches_ = {};
    std::ranges::sort(trace_.activities, {},
                      [](const Activity& each) { return std::pair(each.start, each.launch); });
  }

  /// The host marks the steps. A GPU that it runs ahead of may need longer for them.
  void cover_steps() {
    auto& activities = trace_.activities;
    Span host{activities.front().start, activities.front().start};
    if (steps_.empty()) {
      trace_.notes.assume("trace-one-step", "the trace has no ProfilerStep marks, so all of it is one step");
    } else {
      host = {std::ranges::min(steps_, {}, &Span::start).start, std::ranges::max(steps_, {}, &Span::end).end};
      trace_.steps = static_cast<int>(steps_.size());
      for (const Span& step : steps_) trace_.marked += step.end - step.start;
      std::erase_if(activities,
                    [&](const Activity& each) { return each.launch < host.start || each.launch > host.end; });
      if (std::ranges::count(activities, Activity::kCompute, &Activity::call) == std::ssize(activities))
        fail("the trace has no NCCL kernel within its ProfilerStep marks");
    }
    const Duration gpu_end = std::ranges::max(activities, {}, &Activity::end).end;
    trace_.end = std::max(host.end, gpu_end);
    trace_.begin = std::min(trace_.end - (host.end - host.start), activities.front().start);
    const Duration covered = trace_.end - trace_.begin;
    trace_.marked = steps_.empty() ? covered : std::min(trace_.marked, covered);
    if (trace_.marked <= Duration()) fail("the trace's steps take no time");
  }

  void measure_host() {
    if (!last_launch_) return;
    const Duration first = std::ranges::min(trace_.activities, {}, &Activity::launch).launch;
    const Duration last =
        std::min(*last_launch_, std::ranges::max(trace_.activities, {}, &Activity::launch).launch);
    Duration work = last - first;
    std::ranges::sort(blocked_, {}, &Span::start);
    // Several threads can be blocked at once.
    Duration counted_until = first;
    for (const Span& call : blocked_) {
      const Duration from = std::max(call.start, counted_until);
      const Duration until = std::min(call.end, last);
      if (until <= from) continue;
      work = work - (until - from);
      counted_until = until;
    }
    trace_.host_work = std::max(work, Duration());
  }

  void collect_waits() {
    for (const StreamWait& wait : stream_waits_) {
      bool starts_collective = false;
      for_each_around(wait.thread, wait.time,
                      [&](const Annotation& around) { starts_collective |= around.starts_collective; });
      if (!starts_collective) trace_.stream_waits.push_back(wait.time);
    }
    std::ranges::sort(trace_.stream_waits);
    std::ranges::sort(trace_.host_waits);
  }

  void read_header(const TraceHeader& header) {
    const auto as_rank = [](double number) {
      return static_cast<Rank>(std::clamp<double>(number, 0, kMaxGpus));
    };
    if (const auto entry = gpu_of_product(header.device_name)) trace_.gpu = entry->part;
    trace_.rank = as_rank(header.rank);
    if (header.world_size && *header.world_size >= 1) trace_.world_size = as_rank(*header.world_size);
    for (const auto& [name, ranks] : header.group_ranks) {
      std::vector<Rank>& members = trace_.group_ranks[name];
      std::ranges::transform(ranks, std::back_inserter(members), as_rank);
    }
  }

  ProfilerTrace trace_;
  std::optional<double> epoch_;
  std::deque<GpuEvent> gpu_events_;
  std::deque<HostLaunch> launches_;
  std::deque<Annotation> annotations_;
  std::deque<StreamWait> stream_waits_;
  std::deque<Span> steps_;
  std::deque<Span> blocked_;
  /// Absent if the host is not recorded.
  std::optional<Duration> last_launch_;
  std::map<std::string, int> threads_;
  std::map<Call, int> call_indices_;
  /// By device and number, and the device of each.
  std::map<std::pair<double, double>, int> stream_indices_;
  std::vector<double> devices_;
};

}  // namespace

ProfilerTrace read_profiler_trace(std::istream& text, const std::string& origin) {
  TraceCollector collector(origin);
  const TraceHeader header =
      read_trace_events(text, origin, [&](const TraceEvent& event) { collector.take(event); });
  return std::move(collector).finish(header);
}

}  // namespace collsim::detail
