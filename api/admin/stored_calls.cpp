#include "api/admin/backlogs.hpp"
#include "api/admin/call_pages.hpp"
#include "api/admin/handlers.hpp"
#include "base/text.hpp"
#include "ledger/calls.hpp"

#include <fmt/core.h>

namespace troupe::api {

namespace {

using ledger::access;
using ledger::call_state;
using ledger::call_view;

constexpr std::uint64_t max_running = std::numeric_limits<std::int32_t>::max();

bool is_for_dead_letters(const request& call) {
  if (std::ranges::count(call.segments(), "dlq") == 0)
    return false;
  if (const auto queue = call.parameter("queue"); !queue.empty() && queue != "asyncinv")
    throw error{errc::unsupported,
                "there is no queue '" + queue + "': all dead letters are in asyncinv"};
  return true;
}

std::optional<call_state> state_in(const request& call) {
  if (is_for_dead_letters(call))
    return call_state::dead;
  const auto wanted = call.parameter("state");
  for (const auto& [state, name] : ledger::state_names)
    if (name == wanted)
      return state;
  if (!wanted.empty())
    throw error{errc::bad_request,
                "state must be waiting, running, dead, succeeded, failed or cancelled"};
  return std::nullopt;
}

/// Users may leave out Fission's prefix.
std::string own_id(const std::string& id) {
  return id.substr(id.starts_with(ledger::id_prefix) ? ledger::id_prefix.size() : 0);
}

json::array headers_in(const std::string& lines) {
  json::array headers;
  for (const auto& [name, value] : ledger::unpack_headers(lines))
    headers.push_back(json::array{valid_utf8(name), valid_utf8(value)});
  return headers;
}

json::object entry_for(const call_view& view) {
  const auto& [from, call, sent, answer] = view;
  json::object entry{{"id", ledger::public_id(call.id)},
                     {"namespace", from.function.ns},
                     {"function", from.function.name},
                     {"trigger", from.trigger},
                     {"state", name_of(call.state)},
                     {"attempts", call.attempts},
                     {"enqueuedAt", precise_timestamp(call.accepted)},
                     {"bytes", call.bytes()},
                     {"reason", valid_utf8(call.reason)},
                     {"cause", valid_utf8(call.cause)},
                     {"statusCode", call.status}};
  if (!call.actor.empty())
    entry["key"] = valid_utf8(call.actor);
  if (call.state == call_state::waiting && call.due < ledger::indefinitely)
    entry["dueAt"] = precise_timestamp(std::max(call.due, call.starts));
  if (!call.is_open())
    entry["endedAt"] = precise_timestamp(call.ended);
  if (call.state == call_state::dead)
    entry["diedAt"] = precise_timestamp(call.ended);
  if (sent)
    entry["envelope"] = {{"method", valid_utf8(sent->method)},
                         {"path", sent->path.empty() ? "/" : valid_utf8(sent->path)},
                         {"headers", headers_in(sent->headers)},
                         {"body", base64_encode(sent->body)}};
  if (answer)
    entry["answer"] = {{"headers", headers_in(answer->headers)},
                       {"body", base64_encode(answer->body)}};
  return entry;
}

using action = bool (*)(ledger::transaction&, ledger::call_record&);

std::size_t apply_to_ids(const context& api, const std::string& ns, const json::array& given,
                         action apply) {
  if (given.empty() || given.size() > max_page ||
      !std::ranges::all_of(given, &json::value::is_string))
    throw error{errc::bad_request, fmt::format("ids must list 1 to {} calls", max_page)};
  return ledger_of(api).run(access::write, [=](ledger::transaction& records) {
    std::size_t count = 0;
    for (const auto& id : given)
      if (auto found = find_call(records, ns, own_id(text_at(id, {}))))
        count += apply(records, found->call) ? 1 : 0;
    return count;
  });
}

/// Leaves out the calls that come meanwhile, and those that are redriven and die again.
std::size_t apply_to_all(const context& api, const object_key& function, call_state state,
                         action apply) {
  struct progress {
    std::size_t count = 0;
    std::optional<ledger::list_position> next = ledger::list_position{};
  };
  progress done;
  for (const auto began = wall_now(); done.next;)
    done = ledger_of(api).run(access::write, [=](ledger::transaction& records) {
      auto page = list_calls(records, function, state, done.next.value(), max_page);
      progress more{done.count, std::nullopt};
      if (page.size() == max_page)
        more.next = position_after(page.back());
      // In the same commit, since a call may pass between the two states at any time.
      if (state == call_state::waiting)
        std::ranges::copy_if(list_calls(records, function, call_state::running, {}, max_running),
                             std::back_inserter(page),
                             [](const call_view& one) { return one.call.reason.empty(); });
      for (auto& one : page)
        if (std::max(one.call.accepted, one.call.ended) <= began)
          more.count += apply(records, one.call) ? 1 : 0;
      return more;
    });
  return done.count;
}

void change_calls(const context& api, request& call, call_state state, action apply) {
  (void)is_for_dead_letters(call);
  const auto body = call.read_json();
  object_key function{call.parameter("namespace"), text_at(body, {"function"})};
  if (function.name.empty())
    function.name = call.parameter("function");
  std::size_t count = 0;
  if (!value_at(body, {"ids"}).is_null()) {
    count = apply_to_ids(api, function.ns, items_at(body, {"ids"}), apply);
  } else {
    // Fission's purge has no body.
    if (function.name.empty() && value_at(body, {"all"}) != true &&
        (!body.is_null() || apply != ledger::purge))
      throw error{errc::bad_request, R"(the body must have "ids", "function", or "all": true)"};
    if (function.ns.empty())
      throw error{errc::bad_request, "without ids, the parameter namespace is required"};
    count = apply_to_all(api, function, state, apply);
  }
  call.respond({{"count", count}});
}

} // namespace

void serve_stored_calls(const context& api, request& call) {
  serve_call_page(api, call, state_in(call), {}, "messages", entry_for);
}

void serve_stored_call(const context& api, request& call) {
  const auto id = call.parameter("id");
  const auto found = ledger_of(api).run(
      access::read, [id, ns = call.parameter("namespace"),
                     may_read_state = call.who().may_read_state](ledger::transaction& records) {
        auto view = find_call(records, ns, own_id(id));
        if (view && (may_read_state || view->call.actor.empty())) {
          view->request =
              records.find<ledger::request_record>("WHERE serial = ?1", {view->call.serial});
          view->answer = find_answer(records, view->call);
        }
        return view;
      });
  if (!found)
    throw error{errc::not_found,
                "there is no stored call '" + id + "' in this namespace, or it has expired"};
  if (is_for_dead_letters(call) && found->call.state != call_state::dead)
    throw error{errc::not_found, "the call '" + id + "' is no dead letter; see 'troupe call show'"};
  auto entry = entry_for(*found);
  if (!found->call.actor.empty())
    entry["hidesState"] = !call.who().may_read_state;
  call.respond(entry);
}

void cancel_stored_calls(const context& api, request& call) {
  change_calls(api, call, call_state::waiting, ledger::cancel);
}

void redrive_dead_letters(const context& api, request& call) {
  change_calls(api, call, call_state::dead, ledger::redrive);
}

void purge_dead_letters(const context& api, request& call) {
  change_calls(api, call, call_state::dead, ledger::purge);
}

} // namespace troupe::api
