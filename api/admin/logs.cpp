// `/admin/logs/NAMESPACE/NAME` and `/admin/builds/NAMESPACE/NAME`. The lines are with the launcher,
// on whichever node has it.

#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "api/other_nodes.hpp"
#include "base/text.hpp"
#include "messages/protocols/peers.hpp"
#include "resources/builds.hpp"

#include "api/rights.hpp"
#include <thread>

namespace troupe::api {

namespace {

constexpr duration follow_interval = 100ms;
/// Longer, since each poll of a build also reads its package.
constexpr duration build_follow_interval = 200ms;
constexpr duration failover_limit = 15s;
/// How often a followed log that is silent checks whether its function was made again.
constexpr duration successor_interval = 1s;

std::string to_json_line(const log_line& line) {
  json::object entry{{"time", precise_timestamp(wall_time{line.time * 1ms})},
                     {"worker", line.worker},
                     {"text", line.text},
                     {"sequence", line.sequence}};
  if (!line.request_id.empty())
    entry["requestId"] = line.request_id;
  if (line.level != line_level::none)
    entry["level"] = line_level_names.at(static_cast<std::size_t>(line.level));
  if (auto fields = line.text.starts_with('{') ? json_or_null(line.text) : nullptr;
      fields.is_object())
    entry["fields"] = std::move(fields);
  return to_compact_json(entry) + '\n';
}

/// Sends a log to a client, page by page.
class log_reader {
public:
  log_reader(const context& api, request& call, read_log query)
      : api_{api}, call_{call}, query_{std::move(query)} {}

  /// Sends the lines that are new since the last call. Returns whether there were any.
  bool send_new() { return query_.tail > 0 ? send_tail() : send_forwards(); }

  /// Goes on with the log of the function that has this uid now, from its first line.
  void switch_to(const std::string& uid) {
    if (std::exchange(query_.function_uid, uid) != uid)
      query_.after = 0;
  }

private:
  /// A tail of one page is sent as it was found. A longer one is read again from its first line, so
  /// that it is never in memory whole.
  bool send_tail() {
    auto page = fetch();
    const auto newest = page.newest;
    auto has_sent = !page.lines.empty();
    if (!page.has_more) {
      std::ranges::reverse(page.lines);
      send(page.lines);
    } else {
      auto oldest = newest + 1;
      for (;; page = fetch()) {
        oldest = page.lines.empty() ? oldest : page.lines.back().sequence;
        query_.before = page.reached;
        query_.tail -= page.lines.size();
        if (!page.has_more || call_.stream().peer_closed())
          break;
      }
      query_.after = oldest - 1;
      query_.before = newest + 1;
      has_sent = send_forwards();
    }
    query_.before = query_.tail = 0;
    query_.after = std::max(query_.after, newest);
    return has_sent;
  }

  bool send_forwards() {
    query_.tail = 0;
    auto has_sent = false;
    for (auto has_more = true; has_more;) {
      const auto page = fetch();
      query_.after = std::max(query_.after, page.reached);
      send(page.lines);
      has_sent |= !page.lines.empty();
      has_more = page.has_more && !call_.stream().peer_closed();
    }
    return has_sent;
  }

  void send(const std::vector<log_line>& lines) {
    if (!call_.has_begun())
      call_.begin("application/x-ndjson");
    std::string text;
    for (const auto& line : lines)
      text += to_json_line(line);
    call_.send(text);
  }

  log_lines fetch() {
    for (const auto deadline = steady_clock::now() + failover_limit;;
         std::this_thread::sleep_for(follow_interval)) {
      try {
        return fetch_from_holder();
      } catch (const error& problem) {
        if (problem.code() != errc::unavailable || steady_clock::now() >= deadline)
          throw;
      }
    }
  }

  log_lines fetch_from_holder() {
    const auto known = api_.node.nodes();
    const auto holder = std::find_if(known.nodes.begin(), known.nodes.end(), [&](const auto& one) {
      return one.identity.name == known.pool_node;
    });
    if (holder == known.nodes.end())
      throw error{errc::unavailable, "no node holds the pool role, which keeps the logs"};
    // Each holder of the pool role numbers the lines by its own clock.
    if (const auto last = std::exchange(term_number_, holder->holds.pool);
        last != 0 && last != term_number_)
      query_.after = 0;
    return caf::get<log_lines>(ask(api_, known.pool_node, query_));
  }

  const context& api_;
  request& call_;
  read_log query_;
  term term_number_ = 0;
};

std::int64_t since_of(const request& call) {
  const auto text = call.parameter("since");
  if (text.empty())
    return 0;
  const auto age = parse_long_duration(text);
  const auto time =
      age ? std::chrono::floor<wall_time::duration>(wall_now() - *age) : parse_timestamp(text);
  if (!time)
    throw error{errc::bad_request, "since must be an age such as 90m or 2d, or a time such as "
                                   "2026-03-01T08:00:00Z, not '" +
                                       text + "'"};
  return time->time_since_epoch().count();
}

read_log query_of(const request& call, std::string uid) {
  const auto levels = chosen(call, "level", {line_level_names.begin() + 1, line_level_names.end()});
  const auto* level = std::ranges::find(line_level_names, levels.empty() ? "" : levels.front());
  return {.function_uid = std::move(uid),
          .after = call.number("after"),
          .tail = call.number("tail"),
          .worker = call.parameter("worker"),
          .since = since_of(call),
          .pattern = call.parameter("grep"),
          .request_id = call.parameter("requestId"),
          .least_level = static_cast<line_level>(level - line_level_names.begin())};
}

stored_object get_if_served(const context& api, kind what, const object_key& key) {
  // Refuses a namespace that is not served, of which the store would only say that it is forbidden.
  if (api.config.can.hold_foreign_objects)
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
    const auto seen = parse_as<package>(kind::package, stored.json);
    const auto is_over = is_build_over(seen);
    // Until this build runs, the log holds the previous build's lines.
    if (!log && !is_over && seen.spec.build->status.phase == build_phase::running &&
        seen.spec.build->observed_generation == seen.meta.generation)
      log.emplace(api, call, read_log{seen.meta.uid});
    has_lines |= log && log->send_new();
    if (is_over && !has_lines)
      call.send(stored_build_log(stored));
    if (is_over || !call.flag("follow") || must_end(api, call) ||
        call.stream().peer_closed(build_follow_interval))
      return call.end();
  }
}

log_lines answer(const context& api, const read_log& query) {
  return api.node.read(query);
}

void serve_log(const context& api, request& call) {
  const auto stored = parse_json(get_if_served(api, kind::function, key_in_path(call)).json);
  log_reader log{api, call, query_of(call, text_at(stored, {"metadata", "uid"}))};
  log.send_new();
  auto due = steady_clock::now() + successor_interval;
  while (call.flag("follow") && !call.stream().peer_closed(follow_interval) &&
         !must_end(api, call)) {
    if (log.send_new() || steady_clock::now() < due)
      continue;
    const auto current =
        attempt([&] { return find_function(*api.node.catalog(), key_in_path(call)); });
    if (const auto* function = std::get_if<function_ptr>(&current);
        function != nullptr && *function)
      log.switch_to((*function)->meta().uid);
    due = steady_clock::now() + successor_interval;
  }
  call.end();
}

} // namespace troupe::api
