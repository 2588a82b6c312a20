#include "ledger/actors.hpp"

#include <fmt/core.h>

namespace troupe::ledger {

namespace {

constexpr std::uint64_t max_fields = 100'000;
constexpr std::uint64_t max_actor_bytes = 32U << 20U;
constexpr std::size_t max_single_reads = 200;
constexpr std::uint64_t page_bytes = 1U << 20U;

/// The names that a query asks for, as a range. Names are UTF-8, which never has the byte 0xff.
std::pair<std::string, std::string> range_of(const field_query& query) {
  return {std::max(query.prefix, query.after + '\1'), query.prefix + '\xff'};
}

/// The number and the bytes of those of the named fields that exist.
std::pair<std::uint64_t, std::uint64_t> size_of(transaction& ledger, const actor_record& actor,
                                                const std::set<std::string>& names) {
  std::pair<std::uint64_t, std::uint64_t> found;
  const auto count_between = [&](const std::string& first, const std::string& last) {
    ledger.run(
        "SELECT name, bytes FROM troupe_fields WHERE actor = ?1 AND name >= ?2 AND name <= ?3",
        {actor.serial, first, last}, [&](const row& field) {
          if (names.contains(std::string{field.bytes(0)}))
            found = {found.first + 1, found.second + field.number(1)};
        });
  };
  // Each query is a round trip to PostgreSQL, during which all other keys wait.
  if (names.size() > max_single_reads)
    count_between(*names.begin(), *names.rbegin());
  else
    for (const auto& name : names)
      count_between(name, name);
  return found;
}

void erase_fields(transaction& ledger, const actor_record& actor) {
  ledger.run("DELETE FROM troupe_fields WHERE actor = ?1", {actor.serial});
}

void save_head(transaction& ledger, actor_record& actor) {
  if (actor.serial == 0) {
    actor.serial = ++ledger.header().last_serial;
    return ledger.insert(actor);
  }
  ledger.run("UPDATE troupe_actors SET version = ?2, field_count = ?3, bytes = ?4, updated = ?5, "
             "alarm = ?6, lifetime = ?7, expires = ?8, news = ?9, is_pinned = ?10, code = ?11 "
             "WHERE serial = ?1",
             {actor.serial, actor.version, actor.field_count, actor.bytes, actor.updated,
              actor.alarm, actor.lifetime, actor.expires, actor.news, actor.is_pinned, actor.code});
}

} // namespace

actor_record read_actor(transaction& ledger, const actor_id& id) {
  return ledger
      .find<actor_record>("WHERE namespace = ?1 AND function_name = ?2 AND name = ?3",
                          {id.function.ns, id.function.name, id.key})
      .value_or(actor_record{.id = id});
}

bool has_expired(const transaction& ledger, const actor_record& actor) {
  return actor.expires != wall_time{} && actor.expires <= ledger.now && actor.alarm == wall_time{};
}

std::vector<actor_record> read_actors(transaction& ledger, const object_key& function,
                                      const field_query& query) {
  const auto [first, end] = range_of(query);
  return ledger.select<actor_record>(
      "WHERE namespace = ?1 AND function_name = ?2 AND name >= ?3 AND name < ?4 "
      "AND (expires = 0 OR expires > ?5 OR alarm > 0) ORDER BY name LIMIT ?6",
      {function.ns, function.name, first, end, ledger.now, query.limit});
}

std::optional<std::string> read_field(transaction& ledger, const actor_record& actor,
                                      const std::string& name) {
  std::optional<std::string> value;
  ledger.run("SELECT value FROM troupe_fields WHERE actor = ?1 AND name = ?2", {actor.serial, name},
             [&](const row& found) { value = found.bytes(0); });
  return value;
}

field_page read_fields(transaction& ledger, const actor_record& actor, const field_query& query) {
  field_page page;
  if (actor.field_count == 0)
    return page;
  if (!query.name.empty()) {
    if (auto value = read_field(ledger, actor, query.name))
      page.fields[query.name] = std::move(*value);
    return page;
  }
  const auto [first, end] = range_of(query);
  // The sizes come first, so that no more values are read than fit.
  std::uint64_t bytes = 0;
  ledger.run("SELECT name, bytes FROM troupe_fields WHERE actor = ?1 AND name >= ?2 AND "
             "name < ?3 ORDER BY name LIMIT ?4",
             {actor.serial, first, end, query.limit + 1}, [&](const row& found) {
               page.has_more = page.fields.size() == query.limit || bytes >= page_bytes;
               if (page.has_more)
                 return;
               page.fields.emplace(found.bytes(0), "");
               bytes += query.wants_values ? found.number(1) : 0;
             });
  if (!query.wants_values || page.fields.empty())
    return page;
  ledger.run("SELECT name, value FROM troupe_fields WHERE actor = ?1 AND name >= ?2 AND name <= ?3",
             {actor.serial, first, page.last()},
             [&](const row& found) { page.fields[std::string{found.bytes(0)}] = found.bytes(1); });
  return page;
}

string_map read_all_fields(transaction& ledger, const actor_record& actor) {
  string_map fields;
  if (actor.field_count > 0)
    ledger.run("SELECT name, value FROM troupe_fields WHERE actor = ?1", {actor.serial},
               [&](const row& found) { fields.emplace(found.bytes(0), found.bytes(1)); });
  return fields;
}

actor_record after_changes(transaction& ledger, actor_record actor, const field_changes& changes) {
  const auto before = actor.bytes;
  if (changes.clears)
    actor.field_count = actor.bytes = 0;
  if (actor.field_count > 0) {
    auto replaced = changes.deleted;
    for (const auto& [name, value] : changes.set)
      replaced.insert(name);
    const auto [count, bytes] = size_of(ledger, actor, replaced);
    actor.field_count -= count;
    actor.bytes -= bytes;
  }
  for (const auto& [name, value] : changes.set) {
    actor.bytes += name.size() + value.size();
    if (++actor.field_count > max_fields || actor.bytes > max_actor_bytes)
      throw refusal{errc::too_large,
                    fmt::format("the field '{}' would take the state beyond {} fields or {} MiB; "
                                "spread it over more keys",
                                name, max_fields, max_actor_bytes >> 20U)};
  }
  if (actor.bytes > before)
    ledger.need_room(actor.bytes - before);
  return actor;
}

void save(transaction& ledger, actor_record& actor, const field_changes& changes) {
  save_head(ledger, actor);
  if (changes.clears)
    erase_fields(ledger, actor);
  for (const auto& name : changes.deleted)
    ledger.run("DELETE FROM troupe_fields WHERE actor = ?1 AND name = ?2", {actor.serial, name});
  for (const auto& [name, value] : changes.set)
    ledger.run("INSERT INTO troupe_fields VALUES (?1, ?2, ?3, ?4) ON CONFLICT (actor, name) "
               "DO UPDATE SET bytes = excluded.bytes, value = excluded.value",
               {actor.serial, name, name.size() + value.size(), value});
}

void erase_actor(transaction& ledger, const actor_record& actor) {
  if (actor.serial == 0)
    return;
  erase_fields(ledger, actor);
  ledger.run("DELETE FROM troupe_actors WHERE serial = ?1", {actor.serial});
}

std::size_t sweep_actors(transaction& ledger, std::size_t limit) {
  const auto expired = ledger.select<actor_record>(
      "WHERE expires > 0 AND expires <= ?1 AND alarm = 0 LIMIT ?2", {ledger.now, limit});
  for (const auto& actor : expired)
    erase_actor(ledger, actor);
  return expired.size();
}

} // namespace troupe::ledger
