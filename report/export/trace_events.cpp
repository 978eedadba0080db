#include "report/export/trace_events.hpp"

#include <fmt/format.h>

#include <cmath>

#include "input/text/json/text.hpp"

namespace collsim::detail {

void TraceEvents::add(const std::string& fields) {
  text_ += fmt::format("{}{{{}}}", text_.empty() ? "" : ",\n", fields);
}

void TraceEvents::name(std::string_view what, std::size_t process, std::size_t thread,
                       const std::string& name) {
  add(fmt::format(R"("ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}})", what, process,
                  thread, json_string(name)));
}

void TraceEvents::cut(const std::string& text, Notes& notes) {
  truncated_ = true;
  notes.warn("trace-cut", text);
  add(fmt::format(R"("ph":"i","s":"g","name":{},"pid":0,"tid":0,"ts":0)", json_string(text)));
}

std::string TraceEvents::document(const std::string& facts) const {
  return fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"version":1,"truncated":{},{}}},)"
                     "\n\"traceEvents\":[\n{}\n]}}\n",
                     truncated_, facts, text_);
}

double trace_time(Duration time) { return std::round(time.us() * 1e3) / 1e3; }

}  // namespace collsim::detail
