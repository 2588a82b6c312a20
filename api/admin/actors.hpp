#pragma once

#include "api/admin/paging.hpp"
#include "api/context.hpp"

namespace troupe::api {

/// An empty field admits every actor.
struct actor_filter {
  std::vector<std::string> kinds = {};
  std::vector<std::string> names = {};
  std::string parent = {};
  std::size_t depth = paging::all;
  paging page = {};
};

struct actor_list {
  json::array actors;
  std::size_t total = 0;
  json::array gaps; ///< The nodes that did not answer.
};

/// The actors of every node, ordered by node name. A node that does not answer is listed as a
/// supervisor with an `error`, if the filter admits that.
[[nodiscard]] actor_list list_all_actors(const context& api, const actor_filter& filter);

} // namespace troupe::api
