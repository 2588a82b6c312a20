#include "local/store/object_store.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "local/store/object_rules.hpp"

#include <algorithm>

namespace troupe::local {

namespace {

constexpr std::size_t max_page_bytes = 4U << 20U;

/// In versions. Another process looks many times a second, so it is never this far behind.
constexpr store_version removals_reach = 100'000;

// The bounds of each kind's history.
constexpr std::size_t max_history_events = 1024;
constexpr std::size_t max_history_bytes = 4U << 20U;

std::string remains_of(const kind_info& info, const object_key& key, store_version version) {
  return json::serialize(json::object{
      {"apiVersion", info.api_version},
      {"kind", info.name},
      {"metadata",
       {{"namespace", key.ns}, {"name", key.name}, {"resourceVersion", std::to_string(version)}}}});
}

} // namespace

object_store::object_store(const fs::path& file, secrets_key key,
                           std::shared_ptr<disk_reserve> reserve)
    : database_{open_store_file(file)}, key_{std::move(key)}, reserve_{std::move(reserve)} {
  version_ = database_.read_number("SELECT version FROM last_version");
  for (const auto& info : all_kinds())
    histories_[info.id].complete_after = version_;
}

void object_store::catch_up() {
  const auto latest = database_.read_number("SELECT version FROM last_version");
  if (latest == version_)
    return;
  database_.query(
      "SELECT version, kind, namespace, name, json FROM objects WHERE version BETWEEN ?1 AND ?2 "
      "UNION ALL SELECT version, kind, namespace, name, '' FROM removals "
      "WHERE version BETWEEN ?1 AND ?2 ORDER BY version",
      {version_ + 1, latest}, [&](const database::row& row) {
        const auto* info = find_kind(&kind_info::plural, row.view(1));
        if (info == nullptr) // The other process is of a later release.
          return true;
        const object_key key{row.text(2), row.text(3)};
        const auto is_removal = row.view(4).empty();
        remember(info->id, {is_removal ? object_event::type::deleted : object_event::type::modified,
                            {key, row.number(0),
                             is_removal ? remains_of(*info, key, row.number(0))
                                        : json_of(info->id, key, row.view(4))}});
        return true;
      });
  version_ = latest;
}

std::string object_store::json_of(kind what, const object_key& key, std::string_view stored) const {
  auto text = what == kind::secret ? key_.open(key.text(), stored) : std::string{stored};
  if (!text)
    database_.report_damage("the secret " + key.text() + " cannot be decrypted");
  return std::move(*text);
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
        const object_key key{row.text(0), row.text(1)};
        page.objects.push_back({key, row.number(2), json_of(request.what, key, row.view(3))});
        bytes += page.objects.back().json.size();
        return true;
      });
  return page;
}

stored_object object_store::write(const write_object& request) {
  stored_object result;
  const auto work = [&](pending_events& pending) { result = apply(request, pending); };
  database_.script("PRAGMA synchronous = FULL");
  if (request.does == write_object::action::remove)
    commit_with_reserve(disk_reserve::share::all, work);
  else
    commit(work);
  return result;
}

stored_object object_store::apply(const write_object& request, pending_events& pending) {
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
  return record(request.what, happened, request.key, std::move(after), pending);
}

void object_store::write(const write_statuses& request) {
  // No need to wait for the disk: these writes get no answer, and the next start repeats them.
  database_.script("PRAGMA synchronous = NORMAL");
  // Conditions change often, and must not use up the room that a deletion needs.
  commit_with_reserve(disk_reserve::share::half, [&](pending_events& pending) {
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
  const auto& known = histories_.at(what);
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
                    found = {key, row.number(0), json_of(what, key, row.view(1))};
                    return false;
                  });
  return found;
}

stored_object object_store::record(kind what, object_event::type happened, const object_key& key,
                                   json::object object, pending_events& pending) {
  const auto version = version_ + pending.size() + 1;
  object_at(object, {"metadata"})["resourceVersion"] = std::to_string(version);
  stored_object result{key, version, json::serialize(object)};
  const auto plural = info_of(what).plural;
  if (happened == object_event::type::deleted) {
    database_.query("DELETE FROM objects WHERE kind = ? AND namespace = ? AND name = ?",
                    {plural, key.ns, key.name});
    database_.query("INSERT INTO removals VALUES (?, ?, ?, ?)",
                    {version, plural, key.ns, key.name});
    database_.query("DELETE FROM removals WHERE version < ? - ?", {version, removals_reach});
  } else {
    const auto sealed = what == kind::secret ? key_.seal(key.text(), result.json) : "";
    database_.query("INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, ?)",
                    {plural, key.ns, key.name, version, sealed.empty() ? result.json : sealed});
  }
  pending.emplace_back(what, object_event{happened, result});
  return result;
}

void object_store::commit_with_reserve(disk_reserve::share how_much,
                                       const std::function<void(pending_events&)>& work) {
  try {
    return commit(work);
  } catch (const disk_full&) {
    if (!reserve_)
      throw;
  }
  reserve_->give_up(how_much);
  const auto result = attempt([&] {
    commit(work);
    return true;
  });
  // Otherwise the journal would keep the room, and grow by more with each write.
  database_.cut_journal();
  reserve_->refill();
  (void)value_of(result);
}

void object_store::commit(const std::function<void(pending_events&)>& work) {
  pending_events pending;
  database_.transaction([&] {
    catch_up();
    work(pending);
    if (!pending.empty())
      database_.query("UPDATE last_version SET version = ?", {version_ + pending.size()});
  });
  version_ += pending.size();
  for (auto& [what, event] : pending)
    remember(what, std::move(event));
}

void object_store::remember(kind what, object_event event) {
  auto& known = histories_.at(what);
  known.bytes += event.object.json.size();
  known.events.push_back(std::move(event));
  while (known.events.size() > max_history_events || known.bytes > max_history_bytes) {
    known.bytes -= known.events.front().object.json.size();
    known.complete_after = known.events.front().object.version;
    known.events.pop_front();
  }
}

} // namespace troupe::local
