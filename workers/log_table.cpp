#include "workers/log_table.hpp"

#include "base/text.hpp"
#include "workers/log_format.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <limits>

namespace troupe::workers {

namespace {

constexpr std::uint64_t format_version = 1;

// A line's id is when it was stored, in microseconds, or just above the one before. So one index
// serves following, `since` and expiry. A forgotten log has no owner.
constexpr const char* schema = R"(
  CREATE TABLE IF NOT EXISTS logs (
    id INTEGER PRIMARY KEY, owner TEXT UNIQUE,
    bytes INTEGER NOT NULL DEFAULT 0, last INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE IF NOT EXISTS lines (
    log INTEGER NOT NULL, id INTEGER NOT NULL, time INTEGER NOT NULL, worker TEXT NOT NULL,
    request TEXT NOT NULL, level INTEGER NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (log, id)) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS by_request ON lines (request) WHERE request != '';
  PRAGMA user_version = 1;
)";

constexpr std::uint64_t no_end = std::numeric_limits<std::int64_t>::max();
constexpr std::uint64_t line_overhead = 100;
constexpr std::uint64_t max_trimmed_bytes = 2U << 20U;
constexpr std::uint64_t batches_in_allowance = 32;
constexpr std::uint64_t roomy_bytes = 64U << 20U;
constexpr duration expiry_interval = 1min;

// The bounds of a page, which keep a search from holding up the writer.
constexpr std::size_t max_page_bytes = 1U << 20U;
constexpr std::size_t max_searched_bytes = 8U << 20U;

std::uint64_t id_at(wall_time time) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(time.time_since_epoch() / 1us, 0));
}

const char* query_for(const read_log& request) {
  if (request.request_id.empty())
    return request.tail == 0 ? "SELECT id, time, worker, text, request, level FROM lines "
                               "WHERE log = ?1 AND id > ?2 AND id < ?3 ORDER BY id"
                             : "SELECT id, time, worker, text, request, level FROM lines "
                               "WHERE log = ?1 AND id > ?2 AND id < ?3 ORDER BY id DESC";
  return request.tail == 0
             ? "SELECT id, time, worker, text, request, level FROM lines INDEXED BY by_request "
               "WHERE request = ?4 AND request != '' AND log = ?1 AND id > ?2 AND id < ?3 "
               "ORDER BY id"
             : "SELECT id, time, worker, text, request, level FROM lines INDEXED BY by_request "
               "WHERE request = ?4 AND request != '' AND log = ?1 AND id > ?2 AND id < ?3 "
               "ORDER BY id DESC";
}

std::optional<std::uint64_t> first_number(database& logs, const char* sql,
                                          std::initializer_list<database::parameter> parameters) {
  std::optional<std::uint64_t> found;
  logs.query(sql, parameters, [&](const database::row& row) {
    found = row.number(0);
    return false;
  });
  return found;
}

void add_to_log(database& logs, const std::string& uid, std::span<const printed_line> lines) {
  logs.query("INSERT OR IGNORE INTO logs (owner) VALUES (?)", {uid});
  const auto log = first_number(logs, "SELECT id FROM logs WHERE owner = ?", {uid}).value_or(0);
  auto id = std::max(first_number(logs, "SELECT last FROM logs WHERE id = ?", {log}).value_or(0),
                     id_at(wall_now()));
  std::uint64_t bytes = 0;
  for (const auto& line : lines) {
    const auto whole = valid_utf8(line.text);
    const auto [text, request, level] = parse_log_line(whole);
    logs.query("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?)",
               {log, ++id, id_at(line.time) / 1000, line.worker, request,
                static_cast<std::uint64_t>(level), text});
    bytes += text.size() + line_overhead;
  }
  logs.query("UPDATE logs SET bytes = bytes + ?, last = ? WHERE id = ?", {bytes, id, log});
}

} // namespace

log_table::log_table(std::filesystem::path file, log_limits limits)
    : file_{std::move(file), format_version, schema}, limits_{limits} {}

void log_table::add(lines_by_uid& waiting) {
  while (!waiting.empty()) {
    file_.use([&](database& logs) { add_batch(logs, waiting); });
    // What waits may be more than the disk has room for.
    while (!waiting.empty() && trim()) {
    }
  }
}

void log_table::add_batch(database& logs, lines_by_uid& waiting) {
  const auto most_bytes = make_room(logs) / batches_in_allowance;
  std::uint64_t bytes = 0;
  std::vector<std::ptrdiff_t> counts;
  logs.transaction([&] {
    for (const auto& [uid, lines] : waiting) {
      auto end = lines.begin();
      for (; end != lines.end() && bytes <= most_bytes; ++end)
        bytes += end->text.size() + line_overhead;
      if (end != lines.begin())
        add_to_log(logs, uid, {lines.begin(), end});
      counts.push_back(end - lines.begin());
    }
  });
  auto count = counts.begin();
  for (auto& [uid, lines] : waiting)
    lines.erase(lines.begin(), lines.begin() + *count++);
  std::erase_if(waiting, [](const auto& one) { return one.second.empty(); });
}

std::uint64_t log_table::make_room(database& logs) {
  const auto allowance = file_.allowance(limits_.max_bytes);
  // The journal grows to some megabytes, which a nearly full disk does not have.
  if (allowance < std::min(limits_.max_bytes, roomy_bytes))
    logs.cut_journal();
  return allowance;
}

void log_table::forget(const std::string& uid) {
  if (file_.exists())
    file_.use(
        [&](database& logs) { logs.query("UPDATE logs SET owner = NULL WHERE owner = ?", {uid}); });
}

std::uint64_t log_table::oldest_kept() const {
  return id_at(std::chrono::floor<wall_time::duration>(wall_now() - limits_.max_age));
}

log_lines log_table::read(const read_log& request) {
  const RE2 pattern{request.pattern, RE2::Quiet};
  if (!pattern.ok())
    throw error{errc::bad_request, "grep must be a regular expression: " + pattern.error()};
  const auto after =
      std::max({request.after, oldest_kept(), id_at(wall_time{request.since * 1ms})});
  log_lines page;
  std::size_t page_bytes = 0;
  std::size_t searched_bytes = 0;
  const auto consider = [&](const database::row& row) {
    const auto text = row.view(3);
    const auto time = static_cast<std::int64_t>(row.number(1));
    const auto level = static_cast<line_level>(row.number(5));
    page.reached = row.number(0);
    page.newest = std::max(page.newest, page.reached);
    searched_bytes += text.size() + line_overhead;
    if (time >= request.since && level >= request.least_level &&
        (request.worker.empty() || row.view(2) == request.worker) &&
        (request.pattern.empty() || RE2::PartialMatch({text.data(), text.size()}, pattern))) {
      page.lines.push_back({page.reached, time, row.text(2), row.text(3), row.text(4), level});
      page_bytes += text.size() + line_overhead;
    }
    if (request.tail > 0 && page.lines.size() == request.tail)
      return false;
    page.has_more = page_bytes >= max_page_bytes || searched_bytes >= max_searched_bytes;
    return !page.has_more;
  };
  if (file_.exists())
    file_.use([&](database& logs) {
      page = {};
      if (const auto log =
              first_number(logs, "SELECT id FROM logs WHERE owner = ?", {request.function_uid}))
        logs.query(query_for(request),
                   {*log, after, request.before == 0 ? no_end : request.before, request.request_id},
                   consider);
    });
  return page;
}

bool log_table::trim() {
  if (!file_.exists())
    return false;
  auto has_worked = false;
  file_.use([&](database& logs) {
    auto end = no_end;
    const auto allowance = make_room(logs);
    auto log = first_number(logs, "SELECT id FROM logs WHERE owner IS NULL", {});
    if (!log && steady_clock::now() >= expiry_due_) {
      log = first_number(
          logs, "SELECT id FROM logs WHERE (SELECT min(id) FROM lines WHERE log = logs.id) < ?",
          {oldest_kept()});
      end = log ? oldest_kept() : no_end;
      expiry_due_ = log ? expiry_due_ : steady_clock::now() + expiry_interval;
    }
    // The largest log goes first, so that a noisy function cannot push out a quiet one's last
    // error.
    if (!log && logs.used_bytes() > allowance)
      log = first_number(logs, "SELECT id FROM logs ORDER BY bytes DESC LIMIT 1", {});
    // Free pages are used again, so the disk gets them back only if they are many.
    const auto free_bytes =
        logs.read_number("PRAGMA freelist_count") * logs.read_number("PRAGMA page_size");
    has_worked = log || free_bytes > allowance / 16;
    if (log)
      logs.transaction([&] {
        shorten(logs, *log, end, std::min(allowance / batches_in_allowance, max_trimmed_bytes));
      });
    else if (has_worked)
      logs.script("PRAGMA incremental_vacuum(512)");
  });
  return has_worked;
}

void log_table::shorten(database& logs, std::uint64_t log, std::uint64_t end,
                        std::uint64_t most_bytes) {
  std::uint64_t last = 0;
  std::uint64_t bytes = 0;
  logs.query("SELECT id, text FROM lines WHERE log = ? AND id < ? ORDER BY id", {log, end},
             [&](const database::row& row) {
               last = row.number(0);
               bytes += row.view(1).size() + line_overhead;
               return bytes < most_bytes;
             });
  logs.query("DELETE FROM lines WHERE log = ? AND id <= ?", {log, last});
  logs.query("UPDATE logs SET bytes = bytes - ? WHERE id = ?", {bytes, log});
  logs.query("DELETE FROM logs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM lines WHERE log = ?1)",
             {log});
}

} // namespace troupe::workers
