// The keys of keyed functions.

#include "api/admin/backlogs.hpp"
#include "api/admin/call_pages.hpp"
#include "api/admin/handlers.hpp"
#include "api/rights.hpp"
#include "ledger/state.hpp"
#include "ledger/turns.hpp"

namespace troupe::api {

namespace {

using ledger::access;

object_key function_in(const request& call) {
  return {call.required("namespace"), call.required("function")};
}

ledger::field_query query_in(const request& call, std::int64_t usual_limit) {
  return {valid_utf8(call.parameter("prefix")), valid_utf8(call.parameter("after")),
          static_cast<std::uint64_t>(call.count("limit", usual_limit, max_page)), true,
          valid_utf8(call.parameter("field"))};
}

json::object entry_for(const ledger::actor_record& actor) {
  json::object entry{{"key", actor.id.key},
                     {"version", actor.version},
                     {"fields", actor.field_count},
                     {"bytes", actor.bytes},
                     {"updatedAt", precise_timestamp(actor.updated)}};
  if (actor.alarm != wall_time{})
    entry["alarmAt"] = precise_timestamp(actor.alarm);
  if (actor.expires != wall_time{})
    entry["expiresAt"] = precise_timestamp(std::max(actor.expires, actor.alarm));
  return entry;
}

/// Returns how many it has deleted, which is zero once none is left.
std::size_t delete_some(ledger::transaction& records, const object_key& function) {
  std::set<std::string> keys;
  for (const auto& run : list_calls(records, function, {}, {}, max_page, runs_backlog))
    keys.insert(run.call.actor);
  for (const auto& actor : read_actors(records, function, {.limit = max_page}))
    keys.insert(actor.id.key);
  for (const auto& key : keys)
    delete_actor(records, {function, key});
  return keys.size();
}

} // namespace

void serve_keys(const context& api, request& call) {
  auto query = query_in(call, 100);
  const auto count = query.limit++;
  auto actors = ledger_of(api).run(
      access::read, [query, function = function_in(call)](ledger::transaction& records) {
        return read_actors(records, function, query);
      });
  const auto has_more = actors.size() > count;
  if (has_more)
    actors.pop_back();
  json::array entries;
  std::ranges::transform(actors, std::back_inserter(entries), entry_for);
  call.respond({{"keys", std::move(entries)}, {"more", has_more}});
}

void serve_key(const context& api, request& call) {
  check_right_to_state(call);
  call.respond(ledger_of(api).run(
      access::read, [id = actor_id{function_in(call), valid_utf8(call.required("key"))},
                     query = query_in(call, max_page)](ledger::transaction& records) {
        const auto actor = read_actor(records, id);
        if (actor.serial == 0 || has_expired(records, actor))
          throw ledger::refusal{errc::not_found, "the function '" + id.function.name +
                                                     "' has no key '" + id.key + "'"};
        const auto page = read_fields(records, actor, query);
        if (!query.name.empty() && page.fields.empty())
          throw ledger::refusal{errc::not_found, "the key has no field '" + query.name + "'"};
        auto entry = entry_for(actor);
        entry["state"] = object_of_texts(page.fields);
        entry["more"] = page.has_more;
        entry["last"] = page.last();
        return entry;
      }));
}

void serve_holdings(const context& api, request& call) {
  const auto function = function_in(call);
  if (api.config.ledger == nullptr)
    return call.respond({});
  call.respond(ledger_of(api).run(access::read, [function](ledger::transaction& records) {
    const auto* runs = records.find_backlog({function, runs_backlog});
    const auto keyspace = records.catalog.keyspace_held_by(function);
    return json::object{
        {"hasKeys", !read_actors(records, function, {.limit = 1}).empty()},
        {"hasRuns", runs != nullptr && runs->open.calls + runs->dead.calls > 0},
        {"hasKeyspace", keyspace && !list_keys(records, *keyspace, "", "", 1).empty()}};
  }));
}

void delete_keys(const context& api, request& call) {
  const auto function = function_in(call);
  if (call.who().is == net::api_caller::type::session)
    throw error{errc::forbidden,
                call.who().name + " may not delete state; use 'troupe key delete'"};
  std::size_t count = 0;
  if (!call.flag("all")) {
    count = ledger_of(api).run(access::write,
                               [id = actor_id{function, valid_utf8(call.required("key"))}](
                                   ledger::transaction& records) -> std::size_t {
                                 return delete_actor(records, id) ? 1 : 0;
                               });
    return call.respond({{"count", count}});
  }
  // A last page that is not full ends it, even if calls keep making keys.
  for (std::size_t more = max_page; more >= max_page; count += more)
    more = ledger_of(api).run(access::write, [function](ledger::transaction& records) {
      return delete_some(records, function);
    });
  call.respond({{"count", count}});
}

} // namespace troupe::api
