#include "api/history.hpp"

#include "api/admin/activity.hpp"
#include "api/admin/series.hpp"
#include "base/text.hpp"

#include <spdlog/spdlog.h>

namespace troupe::api {

namespace {

constexpr std::uint64_t format_version = 1;

// The subject is a function's uid, empty for the whole node, or from `failures_of`.
constexpr const char* schema = R"(
  CREATE TABLE IF NOT EXISTS spans (
    subject TEXT NOT NULL, step INTEGER NOT NULL, start INTEGER NOT NULL, json TEXT NOT NULL,
    PRIMARY KEY (subject, step, start));
  CREATE INDEX IF NOT EXISTS by_age ON spans (step, start);
  PRAGMA user_version = 1;
)";

constexpr duration record_interval = 20s;
constexpr std::uint64_t max_bytes = 256U << 20U;
/// Of one function, in each of the longest spans.
constexpr std::size_t max_failures = 20;

constexpr auto longest = history::resolutions.back();

std::string failures_of(std::string_view uid) {
  return std::string{uid} + " failures";
}

std::uint64_t as_stored(wall_second second) {
  return static_cast<std::uint64_t>(std::max<wall_second>(second, 0));
}

/// By subject, step and start.
using span_map = std::map<std::tuple<std::string, wall_second, wall_second>, json::object>;

void add_to_file(database& file, span_map spans) {
  for (auto& [key, span] : spans) {
    const auto& [subject, step, start] = key;
    json::object sum;
    file.query("SELECT json FROM spans WHERE subject = ? AND step = ? AND start = ?",
               {subject, as_stored(step), as_stored(start)}, [&](const database::row& row) {
                 sum = members_at(json_or_null(row.view(0)), {});
                 return false;
               });
    merge_activity(sum, std::move(span));
    if (sum.contains("failures"))
      sum["failures"] = newest_first(items_at(sum, {"failures"}), max_failures);
    file.query("INSERT OR REPLACE INTO spans VALUES (?, ?, ?, ?)",
               {subject, as_stored(step), as_stored(start), json::serialize(sum)});
  }
}

} // namespace

history::history(const context& api)
    : api_{api}, file_{api.config.history_file, format_version, schema}, thread_{[this] {
        for (auto is_last = false; !is_last;) {
          is_last = stop_.is_raised(record_interval);
          const std::scoped_lock lock{mutex_};
          record(this_second() + (is_last ? 1 : 0));
        }
      }} {}

json::object history::read(const history_query& query) {
  const std::scoped_lock lock{mutex_};
  record(this_second());
  json::object found;
  const auto read_spans = [&](const std::string& subject, wall_second step, const auto& take) {
    file_.use([&](database& file) {
      file.query("SELECT start, json FROM spans WHERE subject = ? AND step = ? AND start > ?",
                 {subject, as_stored(step), as_stored(query.since - step)},
                 [&](const database::row& row) {
                   take(row.text(0), members_at(json_or_null(row.view(1)), {}));
                   return true;
                 });
    });
  };
  if (!file_.exists())
    return found;
  read_spans(query.function_uid, query.step,
             [&](const std::string& start, const json::object& span) {
               object_at(found, {"seconds"})[start] = span;
             });
  read_spans(failures_of(query.function_uid), longest.step,
             [&](const std::string&, const json::object& span) { merge_activity(found, span); });
  return found;
}

void history::record(wall_second until) noexcept {
  if (until == recorded_until_)
    return;
  try {
    store(recent_seconds_of_node(api_, recorded_until_), until);
    recorded_until_ = until;
    is_failing_ = false;
  } catch (const std::exception& thrown) {
    if (!std::exchange(is_failing_, true))
      spdlog::warn("cannot record the history of calls: {}", thrown.what());
  }
}

void history::store(const json::object& recent, wall_second until) {
  span_map spans;
  const auto is_new = [&](wall_second when) { return when >= recorded_until_ && when < until; };
  const auto add_seconds = [&](std::string_view subject, const json::object& seconds) {
    for (const auto& second : seconds)
      if (const auto when = parse_integer<wall_second>(second.key()).value_or(0); is_new(when))
        for (const auto [step, reach] : resolutions)
          merge_activity(spans[{std::string{subject}, step, when - when % step}],
                         second.value().as_object());
  };
  add_seconds("", members_at(recent, {"seconds"}));
  for (const auto& function : members_at(recent, {"functions"})) {
    add_seconds(function.key(), members_at(function.value(), {"seconds"}));
    for (const auto& failed : items_at(function.value(), {"failures"})) {
      const auto time = parse_timestamp(text_at(failed, {"time"})).value_or(wall_time{});
      if (const auto when = time.time_since_epoch() / 1s; is_new(when))
        merge_activity(
            spans[{failures_of(function.key()), longest.step, when - when % longest.step}],
            {{"failures", json::array(1, failed)}});
    }
  }
  if (spans.empty())
    return;
  file_.use([&](database& file) {
    file.transaction([&] {
      for (const auto [step, reach] : resolutions)
        file.query("DELETE FROM spans WHERE step = ? AND start < ?",
                   {as_stored(step), as_stored(until - reach - step)});
      // Beyond its size, the file loses its oldest spans early.
      if (file.used_bytes() > file_.allowance(max_bytes))
        file.query("DELETE FROM spans WHERE rowid IN (SELECT rowid FROM spans ORDER BY start "
                   "LIMIT (SELECT count(*) / 10 + ? FROM spans))",
                   {spans.size()});
      add_to_file(file, spans);
    });
  });
}

} // namespace troupe::api
