#pragma once

#include "api/admin/paging.hpp"
#include "api/context.hpp"
#include "messages/health.hpp"

// Routes and triggers, for their own lists and for a function's page. If `function` is not empty,
// only those that call a function of that name are listed.
namespace troupe::api {

/// `routes`, those that are not served and then the others as they are matched, and their `total`.
[[nodiscard]] json::object list_routes(const changes& catalog, const paging& page,
                                       const std::string& function);

/// `triggers` of the given kinds, their `total`, and `gaps`.
[[nodiscard]] json::object list_triggers(const context& api, const changes& catalog,
                                         const paging& page, const std::string& function,
                                         const std::vector<std::string>& kinds = {});

/// Asks every node.
[[nodiscard]] std::vector<std::pair<object_key, function_state>>
states_of_functions(const context& api);

/// Null if the catalog has none.
[[nodiscard]] inline function_ptr find_function(const changes& catalog, const object_key& key) {
  const auto found =
      std::ranges::lower_bound(catalog.functions, key, {}, &change<resolved_function>::key);
  return found != catalog.functions.end() && found->key == key ? found->value : nullptr;
}

/// Whether there is such a function, version or alias.
[[nodiscard]] inline bool can_call(const changes& catalog, const object_key& key) {
  return find_function(catalog, key) ||
         std::ranges::count(catalog.splits, key, &change<traffic_split>::key) > 0;
}

} // namespace troupe::api
