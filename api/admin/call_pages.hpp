#pragma once

#include "api/context.hpp"
#include "ledger/views.hpp"

// Listings of stored calls, a page at a time.
namespace troupe::api {

/// Of a listing, and of what one commit changes.
inline constexpr std::int64_t max_page = 1000;

[[nodiscard]] ledger::list_position position_after(const ledger::call_view& last);

/// Answers with the page that the request's parameters ask for, as the member `list_name`.
void serve_call_page(const context& api, request& call, std::optional<ledger::call_state> state,
                     const std::optional<std::string>& trigger, std::string_view list_name,
                     json::object (&entry_for)(const ledger::call_view&));

} // namespace troupe::api
