#include "ledger/schema.hpp"

#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace troupe::ledger {

namespace {

// `{0}` is the back end's type for bytes, and `{1}` that for a serial number. Times are
// milliseconds since 1970. A column that can be large comes last, so that SQLite reads the others
// without it.
constexpr std::string_view first_format = R"(
CREATE TABLE troupe_backlogs (
  serial {1} PRIMARY KEY, namespace {0}, function_name {0}, trigger_name {0},
  open_calls BIGINT, open_bytes BIGINT, dead_calls BIGINT, dead_bytes BIGINT,
  finished_calls BIGINT, finished_bytes BIGINT,
  accepted BIGINT, attempts BIGINT, succeeded BIGINT, died BIGINT,
  paused_until BIGINT, last_start BIGINT,
  UNIQUE (namespace, function_name, trigger_name));
CREATE TABLE troupe_calls (
  serial {1} PRIMARY KEY, backlog BIGINT, id {0} UNIQUE, accepted BIGINT,
  reader {0}, fingerprint {0}, qualifier {0}, actor {0},
  state BIGINT, due BIGINT, starts BIGINT, ended BIGINT,
  attempts BIGINT, failures BIGINT, deaths BIGINT, owner BIGINT, depth BIGINT,
  request_bytes BIGINT, answer_bytes BIGINT, repeat_key {0}, status BIGINT, reason {0}, cause {0});
CREATE INDEX troupe_calls_in_line ON troupe_calls (backlog, state, due, serial);
CREATE INDEX troupe_calls_by_age ON troupe_calls (backlog, starts) WHERE ended = 0;
CREATE INDEX troupe_calls_by_actor ON troupe_calls (actor, backlog, starts, serial)
  WHERE ended = 0 AND actor <> '';
CREATE UNIQUE INDEX troupe_calls_by_key ON troupe_calls (repeat_key, backlog)
  WHERE repeat_key <> '';
CREATE TABLE troupe_requests (
  serial {1} PRIMARY KEY, method {0}, path {0}, is_forwarded BIGINT, host {0}, mount {0},
  headers {0}, body {0});
CREATE TABLE troupe_answers (serial {1} PRIMARY KEY, headers {0}, body {0});
CREATE TABLE troupe_events (
  namespace {0}, topic {0}, sequence BIGINT, published BIGINT, content_type {0}, payload {0},
  PRIMARY KEY (namespace, topic, sequence));
CREATE INDEX troupe_events_by_age ON troupe_events (published);
CREATE TABLE troupe_keyspaces (
  namespace {0}, keyspace {0}, key_count BIGINT, deleted_version BIGINT,
  PRIMARY KEY (namespace, keyspace));
CREATE TABLE troupe_keys (
  namespace {0}, keyspace {0}, name {0}, version BIGINT, expires BIGINT, value {0},
  PRIMARY KEY (namespace, keyspace, name));
CREATE INDEX troupe_keys_by_expiry ON troupe_keys (expires) WHERE expires > 0;
CREATE TABLE troupe_actors (
  serial {1} PRIMARY KEY, namespace {0}, function_name {0}, name {0}, version BIGINT,
  field_count BIGINT, bytes BIGINT, updated BIGINT, alarm BIGINT, lifetime BIGINT, expires BIGINT,
  news BIGINT, is_pinned BIGINT, code {0},
  UNIQUE (namespace, function_name, name));
CREATE INDEX troupe_actors_by_expiry ON troupe_actors (expires) WHERE expires > 0 AND alarm = 0;
CREATE INDEX troupe_actors_by_pin ON troupe_actors (code, namespace) WHERE is_pinned = 1;
CREATE TABLE troupe_fields (
  actor BIGINT, name {0}, bytes BIGINT, value {0}, PRIMARY KEY (actor, name))
)";

constexpr std::array all_migrations{first_format};

} // namespace

std::span<const std::string_view> migrations() {
  return all_migrations;
}

std::unique_ptr<connection> open(const backend& chosen, const stop_flag& stop,
                                 std::span<const std::string_view> steps) {
  auto opened = chosen.connect(stop);
  const auto run = [&](std::string_view sql) { opened->query(std::string{sql}, {}, {}); };
  opened->begin(access::write);
  run("CREATE TABLE IF NOT EXISTS troupe_ledger "
      "(format BIGINT, last_serial BIGINT, dispatcher BIGINT)");
  std::uint64_t format = 0;
  opened->query("SELECT format FROM troupe_ledger", {},
                [&](const row& found) { format = found.number(0); });
  if (format > steps.size())
    throw error{errc::unsupported, fmt::format("the ledger has format {}, which is newer than this "
                                               "release reads ({}); upgrade troupe",
                                               format, steps.size())};
  if (format == 0)
    run("INSERT INTO troupe_ledger VALUES (0, 0, 0)");
  for (const auto step : steps.subspan(format)) {
    const auto script = fmt::format(fmt::runtime(step), chosen.bytes_type, chosen.serial_type);
    std::ranges::for_each(split(script, ';'), run);
    run("UPDATE troupe_ledger SET format = format + 1");
  }
  opened->commit();
  return opened;
}

} // namespace troupe::ledger
