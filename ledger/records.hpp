#pragma once

#include "messages/keys.hpp"
#include "messages/stored_calls.hpp"

#include <algorithm>
#include <array>
#include <tuple>

// A struct for each of the ledger's tables, which schema.cpp makes. `fields` follows `columns`.
namespace troupe::ledger {

/// The numbers are stored.
enum class call_state : std::uint8_t {
  waiting = 0,
  running = 1,
  dead = 2,
  succeeded = 3,
  failed = 4, ///< A topic's event that went to its error topic, or was dropped as asked.
  cancelled = 5,
};

inline constexpr auto state_names =
    std::to_array<std::pair<call_state, std::string_view>>({{call_state::waiting, "waiting"},
                                                            {call_state::running, "running"},
                                                            {call_state::dead, "dead"},
                                                            {call_state::succeeded, "succeeded"},
                                                            {call_state::failed, "failed"},
                                                            {call_state::cancelled, "cancelled"}});

[[nodiscard]] constexpr std::string_view name_of(call_state state) {
  return std::ranges::find(state_names, state, [](auto one) { return one.first; })->second;
}

/// When a call is due that waits for something else than the time: in the year 9000.
inline constexpr wall_time indefinitely{std::chrono::years{7030}};

/// The one row that describes the ledger.
struct header_record {
  static constexpr std::string_view table = "troupe_ledger";
  static constexpr std::string_view columns = "format, last_serial, dispatcher";

  std::uint64_t format = 0;
  std::uint64_t last_serial = 0;
  std::uint64_t dispatcher = 0; ///< The only process that may take calls.

  static auto fields(auto& x) { return std::tie(x.format, x.last_serial, x.dispatcher); }
  bool operator==(const header_record&) const = default;
};

struct tally {
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;

  bool operator==(const tally&) const = default;
};

struct backlog_record {
  static constexpr std::string_view table = "troupe_backlogs";
  static constexpr std::string_view columns =
      "serial, namespace, function_name, trigger_name, open_calls, open_bytes, dead_calls, "
      "dead_bytes, finished_calls, finished_bytes, accepted, attempts, succeeded, died, "
      "paused_until, last_start";

  std::uint64_t serial = 0;
  backlog_key key;
  tally open = {};
  tally dead = {};
  tally finished = {};
  // Running totals.
  std::uint64_t accepted = 0;
  std::uint64_t attempts = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t died = 0;
  wall_time paused_until = {}; ///< Where order matters, later calls wait with one that has failed.
  /// In microseconds, for the function's rate. Only the backlog without a trigger has it.
  std::uint64_t last_start = 0;

  static auto fields(auto& x) {
    return std::tie(x.serial, x.key.function.ns, x.key.function.name, x.key.trigger, x.open.calls,
                    x.open.bytes, x.dead.calls, x.dead.bytes, x.finished.calls, x.finished.bytes,
                    x.accepted, x.attempts, x.succeeded, x.died, x.paused_until, x.last_start);
  }
  bool operator==(const backlog_record&) const = default;
};

struct call_record {
  static constexpr std::string_view table = "troupe_calls";
  static constexpr std::string_view columns =
      "serial, backlog, id, accepted, reader, fingerprint, qualifier, actor, state, due, starts, "
      "ended, "
      "attempts, failures, deaths, owner, depth, request_bytes, answer_bytes, repeat_key, status, "
      "reason, cause";

  call_serial serial = 0;
  std::uint64_t backlog = 0;
  std::string id = {};
  wall_time accepted = {};
  std::string reader = {};      ///< Who may see its result, besides administrators.
  std::string fingerprint = {}; ///< Of the request, if a repeat must be the same.
  std::string qualifier = {};   ///< The alias or version that it names.
  std::string actor = {};       ///< The key that it is for, or the id of the run that it is.
  call_state state = call_state::waiting;
  /// Its place in line; zero if it keeps its order of arrival. Once it has ended, when it expires.
  wall_time due = {};
  wall_time starts = {}; ///< When it is first due.
  wall_time ended = {};
  std::uint32_t attempts = 0; ///< Those that may have reached a worker.
  std::uint32_t failures = 0; ///< Those of them that count against its limit.
  std::uint32_t deaths = 0;   ///< Those whose worker was lost.
  std::uint64_t owner = 0;    ///< The process that runs it.
  std::uint32_t depth = 0;
  std::uint64_t request_bytes = 0; ///< Zero once the request is no longer kept.
  std::uint64_t answer_bytes = 0;
  std::string repeat_key = {};
  std::uint32_t status = 0; ///< Of its last answer.
  std::string reason = {};  ///< Why it has ended badly, or that it is to be cancelled.
  std::string cause = {};

  static auto fields(auto& x) {
    return std::tie(x.serial, x.backlog, x.id, x.accepted, x.reader, x.fingerprint, x.qualifier,
                    x.actor, x.state, x.due, x.starts, x.ended, x.attempts, x.failures, x.deaths,
                    x.owner, x.depth, x.request_bytes, x.answer_bytes, x.repeat_key, x.status,
                    x.reason, x.cause);
  }
  [[nodiscard]] std::uint64_t bytes() const { return request_bytes + answer_bytes; }
  [[nodiscard]] bool is_open() const { return state <= call_state::running; }
  /// A dead letter is not, since it can be redriven.
  [[nodiscard]] bool is_over() const { return !is_open() && state != call_state::dead; }
};

/// Apart from its call, so that a change of state rewrites no body.
struct request_record {
  static constexpr std::string_view table = "troupe_requests";
  static constexpr std::string_view columns =
      "serial, method, path, is_forwarded, host, mount, headers, body";

  call_serial serial = 0;
  std::string method = "POST";
  std::string path = {};
  bool is_forwarded = false; ///< As in `call_attempt`, like the next two.
  std::string host = {};
  std::string mount = {};
  std::string headers = {}; ///< See `pack_headers`.
  std::string body = {};

  static auto fields(auto& x) {
    return std::tie(x.serial, x.method, x.path, x.is_forwarded, x.host, x.mount, x.headers, x.body);
  }
  [[nodiscard]] std::uint64_t size() const {
    return path.size() + mount.size() + headers.size() + body.size();
  }
};

struct answer_record {
  static constexpr std::string_view table = "troupe_answers";
  static constexpr std::string_view columns = "serial, headers, body";

  call_serial serial = 0;
  std::string headers = {};
  std::string body = {};

  static auto fields(auto& x) { return std::tie(x.serial, x.headers, x.body); }
  [[nodiscard]] std::uint64_t size() const { return headers.size() + body.size(); }
};

/// An excerpt of a topic's event, for `peek`. Its receivers have stored calls of their own.
struct event_record {
  static constexpr std::string_view table = "troupe_events";
  static constexpr std::string_view columns =
      "namespace, topic, sequence, published, content_type, payload";

  object_key topic;
  std::uint64_t sequence = 0;
  wall_time published = {};
  std::string content_type = {};
  std::string payload = {};

  static auto fields(auto& x) {
    return std::tie(x.topic.ns, x.topic.name, x.sequence, x.published, x.content_type, x.payload);
  }
};

struct keyspace_record {
  static constexpr std::string_view table = "troupe_keyspaces";
  static constexpr std::string_view columns = "namespace, keyspace, key_count, deleted_version";

  object_key key;
  std::uint64_t keys = 0;
  /// The highest of any deleted key. A new key begins above it, so no stale compare can succeed.
  std::uint64_t deleted_version = 0;

  static auto fields(auto& x) { return std::tie(x.key.ns, x.key.name, x.keys, x.deleted_version); }
};

struct key_record {
  static constexpr std::string_view table = "troupe_keys";
  static constexpr std::string_view columns = "namespace, keyspace, name, version, expires, value";

  object_key keyspace;
  std::string name = {};
  std::uint64_t version = 0;
  wall_time expires = {}; ///< Zero is never.
  std::string value = {};

  static auto fields(auto& x) {
    return std::tie(x.keyspace.ns, x.keyspace.name, x.name, x.version, x.expires, x.value);
  }
};

/// A keyed function's key, or a workflow's run. It exists while it has a field or an alarm.
struct actor_record {
  static constexpr std::string_view table = "troupe_actors";
  static constexpr std::string_view columns =
      "serial, namespace, function_name, name, version, field_count, bytes, updated, alarm, "
      "lifetime, expires, news, is_pinned, code";
  static constexpr std::uint64_t for_ever = std::numeric_limits<std::int64_t>::max();

  std::uint64_t serial = 0; ///< Zero until it is stored.
  actor_id id;
  /// No two states ever have the same, even of a key that was deleted between. Zero is no state.
  std::uint64_t version = 0;
  std::uint64_t field_count = 0;
  std::uint64_t bytes = 0;
  wall_time updated = {};
  wall_time alarm = {};       ///< As in its stored call. Zero is none.
  std::uint64_t lifetime = 0; ///< In milliseconds, if it has one of its own.
  wall_time expires = {};     ///< Zero is never.
  std::uint64_t news = 0;     ///< How many fields have come to a run from outside.
  bool is_pinned = false;     ///< The run still needs that version.
  std::string code = {};      ///< What a run is on. See `code_of`.

  static auto fields(auto& x) {
    return std::tie(x.serial, x.id.function.ns, x.id.function.name, x.id.key, x.version,
                    x.field_count, x.bytes, x.updated, x.alarm, x.lifetime, x.expires, x.news,
                    x.is_pinned, x.code);
  }
  /// Only a turn sets `updated`, and a run's also sets `code`.
  [[nodiscard]] bool is_key() const { return updated != wall_time{} && code.empty(); }
};

/// A line `name:value` for each header that can stand on one.
[[nodiscard]] std::string pack_headers(const header_list& headers);
[[nodiscard]] header_list unpack_headers(std::string_view lines);

[[nodiscard]] request_record request_of(function_call call);

} // namespace troupe::ledger
