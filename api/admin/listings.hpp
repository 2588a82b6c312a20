#pragma once

#include "api/admin/paging.hpp"
#include "api/context.hpp"

// The ways to a function, for their own lists and for the function's page. With a `function`, each
// has only those that lead to one of that name.
namespace troupe::api {

/// `routes` in the order in which they are matched, and their `total`.
[[nodiscard]] json::object list_routes(const changes& catalog, const paging& page,
                                       const std::string& function);

/// `triggers` of those kinds, their `total`, and `gaps`.
[[nodiscard]] json::object list_triggers(const context& api, const changes& catalog,
                                         const paging& page, const std::string& function,
                                         const std::vector<std::string>& kinds = {});

/// Null if the catalog has none.
[[nodiscard]] inline function_ptr find_function(const changes& catalog, const object_key& key) {
  const auto found =
      std::ranges::lower_bound(catalog.functions, key, {}, &change<resolved_function>::key);
  return found != catalog.functions.end() && found->key == key ? found->value : nullptr;
}

} // namespace troupe::api
