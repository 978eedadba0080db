#include "input/scenario/graph_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/text.hpp"
#include "spec/limits.hpp"
#include "spec/validate.hpp"
#include "spec/validate_fabric.hpp"

namespace collsim::detail {
namespace {

class GraphReader {
 public:
  SwitchGraph read(const JsonValue& value) && {
    value.allow_keys({"placement_only", "rate", "switches", "hosts", "trunks"});
    if (const auto only = value.find("placement_only")) graph_.placement_only = only->as_bool();
    if (const auto rate = value.find("rate")) usual_rate_ = rate->as_bandwidth();
    for (const JsonValue& name : items_of(value, "switches")) {
      index_of_.try_emplace(to_lower(name.as_string()), graph_.switches.size());
      graph_.switches.push_back(name.as_string());
    }
    last_ports_.resize(graph_.switches.size());
    for (const JsonValue& host : items_of(value, "hosts")) add_host(host);
    for (const JsonValue& trunk : items_of(value, "trunks")) add_trunks(trunk);
    try {
      validate_graph(graph_, Member());
    } catch (const InvalidMember& error) {
      value.fail(error.cause());
    }
    return std::move(graph_);
  }

 private:
  static std::vector<JsonValue> items_of(const JsonValue& value, std::string_view key) {
    const auto list = value.find(key);
    return list ? list->items() : std::vector<JsonValue>();
  }

  static std::string text_of(const JsonValue& value, std::string_view key) {
    const auto text = value.find(key);
    return text ? text->as_string() : "";
  }

  /// Without a number, the port after the highest so far.
  SwitchGraph::SwitchPort port_of(const JsonValue& name, const std::optional<JsonValue>& number,
                                  int offset = 0) {
    const auto found = index_of_.find(to_lower(name.as_string()));
    if (found == index_of_.end()) {
      name.fail(fmt::format("{} is not among \"switches\"{}", quote(name.as_string()),
                            suggestion(name.as_string(), graph_.switches)));
    }
    int& last = last_ports_[found->second];
    const int port = number ? number->as_int(kSwitchPortRange) + offset : last + 1;
    last = std::max(last, port);
    return {found->second, port};
  }

  [[nodiscard]] Bandwidth rate_of(const JsonValue& cable) const {
    const auto rate = cable.find("rate");
    if (graph_.placement_only && (rate || usual_rate_))
      cable.fail("a graph that is \"placement_only\" has no rates");
    if (rate) return rate->as_bandwidth();
    if (!usual_rate_ && !graph_.placement_only)
      cable.fail("a cable needs a \"rate\", here or for the whole graph");
    return usual_rate_.value_or(Bandwidth());
  }

  void add_host(const JsonValue& value) {
    value.allow_keys({"name", "block", "cables", "inactive"});
    SwitchGraph::Host host{.name = text_of(value, "name"), .block = text_of(value, "block")};
    for (const JsonValue& cable : items_of(value, "cables")) {
      cable.allow_keys({"adapter", "adapter_port", "switch", "port", "rate"});
      const auto own_port = cable.find("adapter_port");
      std::string adapter = text_of(cable, "adapter");
      if (adapter.empty() && !graph_.placement_only) adapter = fmt::format("adapter{}", host.cables.size());
      host.cables.push_back({std::move(adapter), own_port ? own_port->as_int(kSwitchPortRange) : 1,
                             port_of(cable.at("switch"), cable.find("port")), rate_of(cable)});
    }
    for (const JsonValue& adapter : items_of(value, "inactive")) host.inactive.push_back(adapter.as_string());
    graph_.hosts.push_back(std::move(host));
  }

  void add_trunks(const JsonValue& value) {
    value.allow_keys({"from", "from_port", "to", "to_port", "rate", "count"});
    const auto given = value.find("count");
    const int count = given ? given->as_int(1, kMaxCables) : 1;
    if (graph_.trunks.size() + count > kMaxCables)
      value.fail(fmt::format("the fabric has more than the limit of {} cables", kMaxCables));
    for (int nth = 0; nth < count; ++nth) {
      graph_.trunks.push_back({port_of(value.at("from"), value.find("from_port"), nth),
                               port_of(value.at("to"), value.find("to_port"), nth), rate_of(value)});
    }
  }

  SwitchGraph graph_;
  std::optional<Bandwidth> usual_rate_;
  std::unordered_map<std::string, int> index_of_;
  std::vector<int> last_ports_;
};

}  // namespace

SwitchGraph read_graph(const JsonValue& value) { return GraphReader().read(value); }

}  // namespace collsim::detail
