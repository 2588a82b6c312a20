#include "local/store/object_store.hpp"

#include "local/store/object_rules.hpp"
#include "messages/json.hpp"
#include "messages/text.hpp"

#include <algorithm>

namespace troupe::local {

namespace {

constexpr const char* schema = R"(
  CREATE TABLE objects (
    kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
    version INTEGER NOT NULL, json TEXT NOT NULL,
    PRIMARY KEY (kind, namespace, name));
  CREATE TABLE last_version (version INTEGER NOT NULL);
  INSERT INTO last_version VALUES (1);
  PRAGMA user_version = 1;
)";

constexpr std::string_view remedy =
    "put back a backup of the data folder, or move the folder away and use 'troupe restore'";

constexpr std::size_t max_page_bytes = 4U << 20U;

// For each kind.
constexpr std::size_t max_history_events = 1024;
constexpr std::size_t max_history_bytes = 4U << 20U;

} // namespace

void object_store::verify(const std::filesystem::path& file, bool was_used) {
  // Starting afresh would have every archive pruned.
  if (was_used && !std::filesystem::exists(file))
    throw error{errc::internal, file.string() + " is missing; " + std::string{remedy}};
  database stored{file, remedy};
  if (was_used && std::filesystem::file_size(file) == 0)
    stored.report_damage("it is empty");
  stored.verify();
  stored.prepare(format_version, schema);
  stored.query(
      "SELECT kind || ' ' || namespace || '/' || name FROM objects WHERE NOT json_valid(json)", {},
      [&](const database::row& row) -> bool {
        stored.report_damage(row.text(0) + " cannot be read");
      });
}

object_store::object_store(const std::filesystem::path& file) : database_{file, remedy} {
  database_.prepare(format_version, schema);
  version_ = database_.read_number("SELECT version FROM last_version");
  for (auto& one : histories_)
    one.complete_after = version_;
}

stored_object object_store::get(const get_object& request) {
  if (auto found = find(request.what, request.key))
    return std::move(*found);
  throw error{errc::not_found, missing(request.what, request.key).message};
}

object_page object_store::list(const list_objects& request) {
  object_page page{{}, version_, {}};
  object_key after{request.ns, ""};
  if (!request.continue_token.empty()) {
    const auto parts = split(request.continue_token, '/');
    const auto first_version = parse_integer<store_version>(parts.front());
    if (parts.size() != 3 || !first_version)
      throw error{errc::bad_request, "the continue token is not one that a list gave"};
    page.version = *first_version;
    after = {std::string{parts[1]}, std::string{parts[2]}};
  }
  std::size_t bytes = 0;
  database_.query(
      "SELECT namespace, name, version, json FROM objects "
      "WHERE kind = ? AND (namespace, name) > (?, ?) ORDER BY namespace, name",
      {info_of(request.what).plural, after.ns, after.name}, [&](const database::row& row) {
        if (!request.ns.empty() && row.text(0) != request.ns)
          return false;
        if (page.objects.size() >= std::max<std::size_t>(request.limit, 1) ||
            bytes >= max_page_bytes) {
          page.continue_token = std::to_string(page.version) + '/' + page.objects.back().key.text();
          return false;
        }
        page.objects.push_back({{row.text(0), row.text(1)}, row.number(2), row.text(3)});
        bytes += page.objects.back().json.size();
        return true;
      });
  return page;
}

stored_object object_store::write(const write_object& request) {
  const auto stored = find(request.what, request.key);
  const auto before = stored ? std::optional{parse_object(stored->json)} : std::nullopt;
  auto after = apply_write(request, before);
  const auto removes = request.does == write_object::action::remove;
  if (stored && !removes && after == before)
    return *stored;
  if (request.dry_run)
    return {request.key, 0, json::serialize(after)};

  auto happened = stored ? object_event::type::modified : object_event::type::added;
  if (removes)
    happened = object_event::type::deleted;
  stored_object result;
  database_.script("PRAGMA synchronous = FULL");
  commit([&](pending_events& pending) {
    result = record(request.what, happened, request.key, std::move(after), pending);
  });
  return result;
}

void object_store::write(const write_statuses& request) {
  // Nobody was promised these, and the next start reports them again: no need to wait for the disk.
  database_.script("PRAGMA synchronous = NORMAL");
  commit([&](pending_events& pending) {
    for (const auto& report : request.reports) {
      const auto stored = find(report.what, report.key);
      if (!stored)
        continue;
      const auto before = parse_object(stored->json);
      if (text_at(before, {"metadata", "uid"}) != report.uid)
        continue;
      auto after = before;
      apply_report(report, object_at(after, {"status"}));
      if (after != before)
        record(report.what, object_event::type::modified, report.key, std::move(after), pending);
    }
  });
}

object_events object_store::events_after(kind what, store_version after) const {
  const auto& known = histories_.at(static_cast<std::size_t>(what));
  if (after < known.complete_after || after > version_)
    throw error{errc::history_expired, "resourceVersion " + std::to_string(after) +
                                           " is too old, or not of this store; list again"};
  const auto first =
      std::partition_point(known.events.begin(), known.events.end(),
                           [&](const auto& one) { return one.object.version <= after; });
  return {{first, known.events.end()}, version_};
}

std::optional<stored_object> object_store::find(kind what, const object_key& key) {
  std::optional<stored_object> found;
  database_.query("SELECT version, json FROM objects WHERE kind = ? AND namespace = ? AND name = ?",
                  {info_of(what).plural, key.ns, key.name}, [&](const database::row& row) {
                    found = {key, row.number(0), row.text(1)};
                    return false;
                  });
  return found;
}

stored_object object_store::record(kind what, object_event::type happened, const object_key& key,
                                   json::object object, pending_events& pending) {
  const auto version = version_ + pending.size() + 1;
  object_at(object, {"metadata"})["resourceVersion"] = std::to_string(version);
  stored_object result{key, version, json::serialize(object)};
  if (happened == object_event::type::deleted)
    database_.query("DELETE FROM objects WHERE kind = ? AND namespace = ? AND name = ?",
                    {info_of(what).plural, key.ns, key.name});
  else
    database_.query("INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, ?)",
                    {info_of(what).plural, key.ns, key.name, version, result.json});
  pending.emplace_back(what, object_event{happened, result});
  return result;
}

void object_store::commit(const std::function<void(pending_events&)>& work) {
  pending_events pending;
  database_.transaction([&] {
    work(pending);
    if (!pending.empty())
      database_.query("UPDATE last_version SET version = ?", {version_ + pending.size()});
  });
  version_ += pending.size();
  for (auto& [what, event] : pending) {
    auto& known = histories_.at(static_cast<std::size_t>(what));
    known.bytes += event.object.json.size();
    known.events.push_back(std::move(event));
    while (known.events.size() > max_history_events || known.bytes > max_history_bytes) {
      known.bytes -= known.events.front().object.json.size();
      known.complete_after = known.events.front().object.version;
      known.events.pop_front();
    }
  }
}

} // namespace troupe::local
