#include "api/admin/call_pages.hpp"

#include "api/admin/backlogs.hpp"

#include <fmt/core.h>

namespace troupe::api {

namespace {

std::string token_for(const ledger::list_position& place) {
  return fmt::format("{}_{}_{}_{}_{}_{}", place.backlog.function.ns, place.backlog.function.name,
                     place.backlog.trigger, static_cast<int>(place.state),
                     place.due.time_since_epoch().count(), place.serial);
}

ledger::list_position position_in(const std::string& token) {
  ledger::list_position place;
  const auto parts = split(token, '_');
  if (parts.size() == 6) {
    const auto number = [&](std::size_t index) {
      return parse_integer<std::uint64_t>(parts[index]).value_or(0);
    };
    place.backlog = {{std::string{parts[0]}, std::string{parts[1]}}, std::string{parts[2]}};
    ledger::assign_number(place.state, number(3));
    ledger::assign_number(place.due, number(4));
    place.serial = number(5);
  }
  if (!token.empty() && token_for(place) != token)
    throw error{errc::bad_request, "token must be the nextToken of an earlier page"};
  return place;
}

} // namespace

ledger::list_position position_after(const ledger::call_view& last) {
  return {last.from, last.call.state, last.call.due, last.call.serial};
}

void serve_call_page(const context& api, request& call, std::optional<ledger::call_state> state,
                     const std::optional<std::string>& trigger, std::string_view list_name,
                     json::object (&entry_for)(const ledger::call_view&)) {
  const auto count = static_cast<std::size_t>(call.count("limit", 100, max_page));
  auto page = ledger_of(api).run(
      ledger::access::read,
      [=, function = object_key{call.parameter("namespace"), call.parameter("function")},
       from = position_in(call.parameter("token"))](ledger::transaction& records) {
        return list_calls(records, function, state, from, count + 1, trigger);
      });
  const auto has_more = page.size() > count;
  if (has_more)
    page.pop_back();
  json::array entries;
  std::ranges::transform(page, std::back_inserter(entries), entry_for);
  call.respond({{list_name, std::move(entries)},
                {"nextToken", has_more ? token_for(position_after(page.back())) : ""}});
}

} // namespace troupe::api
