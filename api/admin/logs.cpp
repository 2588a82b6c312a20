// `/admin/logs/NAMESPACE/NAME` and `/admin/builds/NAMESPACE/NAME`. The lines are with the launcher,
// on whichever node has it.

#include "api/admin/handlers.hpp"
#include "messages/builds.hpp"
#include "messages/protocols/peers.hpp"
#include "messages/text.hpp"

#include <thread>

namespace troupe::api {

namespace {

constexpr duration follow_interval = 100ms;
/// Each look at a build costs a read of its package.
constexpr duration build_follow_interval = 200ms;
constexpr duration failover_limit = 15s;

std::string lines_here(const node_client& node, const read_log& query) {
  std::string text;
  for (const auto& line : node.read(query).lines) {
    text += json::serialize(json::object{{"time", line.time},
                                         {"worker", line.worker},
                                         {"text", line.text},
                                         {"sequence", line.sequence}});
    text += '\n';
  }
  return text;
}

class log_reader {
public:
  log_reader(const node_client& node, read_log query) : node_{node}, query_{std::move(query)} {}

  /// The lines that are new since the last call, as JSON.
  std::string next() {
    for (const auto deadline = steady_clock::now() + failover_limit;;
         std::this_thread::sleep_for(follow_interval)) {
      try {
        return advance_over(fetch());
      } catch (const error& problem) {
        if (problem.code() != errc::unavailable || steady_clock::now() >= deadline)
          throw;
      }
    }
  }

private:
  std::string fetch() {
    const auto known = node_.nodes();
    const auto holder = std::find_if(known.nodes.begin(), known.nodes.end(), [&](const auto& one) {
      return one.identity.name == known.pool_node;
    });
    if (holder == known.nodes.end())
      throw error{errc::unavailable, "no node holds the pool role, which keeps the logs"};
    // Each term numbers its lines anew.
    if (std::exchange(tenure_, holder->holds.pool) != holder->holds.pool)
      query_.after = 0;
    if (known.pool_node == known.own_name)
      return lines_here(node_, query_);
    return node_.fetch_from(known.pool_node,
                            "/admin/logs?uid=" + percent_encode(query_.function_uid) +
                                "&after=" + std::to_string(query_.after) +
                                "&tail=" + std::to_string(query_.tail) +
                                "&worker=" + percent_encode(query_.worker),
                            effect_limit);
  }

  std::string advance_over(std::string text) {
    query_.tail = 0;
    if (!text.empty())
      query_.after = static_cast<std::uint64_t>(
          number_at(parse_json(split(trim(text), '\n').back()), {"sequence"}));
    return text;
  }

  const node_client& node_;
  read_log query_;
  term tenure_ = 0;
};

stored_object get_if_served(const context& api, kind what, const object_key& key) {
  // Refuses a namespace that is not served, of which the store would only say that it is forbidden.
  if (api.config.where == platform::cluster)
    api.node.await_effect(what, {key.ns, {}}, 0, effect_limit);
  return api.node.get({what, key});
}

std::string stored_build_log(const stored_object& stored) {
  const auto log = text_at(parse_json(stored.json), {"status", "buildlog"});
  std::string lines;
  if (!log.empty())
    for (const auto line :
         split(std::string_view{log}.substr(0, log.find_last_not_of('\n') + 1), '\n'))
      lines += json::serialize(json::object{{"text", line}}) + '\n';
  return lines;
}

} // namespace

void serve_build_log(const context& api, request& call) {
  const auto code = key_in_path(call);
  auto stored = get_if_served(api, kind::package, code);
  call.begin("application/x-ndjson");
  std::optional<log_reader> log;
  for (auto has_lines = false;; stored = api.node.get({kind::package, code})) {
    const auto seen = std::get<package>(parse_resource(kind::package, stored.json));
    const auto is_over = is_build_over(seen);
    // Before it runs, the lines in memory are its predecessor's.
    if (!log && !is_over && seen.spec.build->status.phase == build_phase::running &&
        seen.spec.build->observed_generation == seen.meta.generation)
      log.emplace(api.node, read_log{seen.meta.uid});
    const auto lines = log ? log->next() : "";
    has_lines |= !lines.empty();
    call.send(is_over && !has_lines ? stored_build_log(stored) : lines);
    if (is_over || !call.flag("follow") || api.stopping ||
        call.stream().peer_closed(build_follow_interval))
      return call.end();
  }
}

void serve_own_log(const context& api, request& call) {
  const auto text = lines_here(api.node, {call.parameter("uid"), call.number("after"),
                                          call.number("tail"), call.parameter("worker")});
  call.begin("application/x-ndjson", text.size());
  call.send(text);
}

void serve_log(const context& api, request& call) {
  const auto stored = parse_json(get_if_served(api, kind::function, key_in_path(call)).json);
  log_reader log{
      api.node,
      {text_at(stored, {"metadata", "uid"}), 0, call.number("tail"), call.parameter("worker")}};
  const auto first = log.next();
  call.begin("application/x-ndjson");
  call.send(first);
  while (call.flag("follow") && !api.stopping && !call.stream().peer_closed(follow_interval))
    call.send(log.next());
  call.end();
}

} // namespace troupe::api
