// `/admin/history`: what the nodes have stored of their calls, summed.

#include "api/history.hpp"

#include "api/admin/activity.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "api/admin/series.hpp"
#include "api/other_nodes.hpp"

namespace troupe::api {

namespace {

constexpr duration other_node_limit = 10s;
constexpr std::int64_t max_listed_failures = 10'000;

std::string chosen_uid(const context& api, const request& call) {
  const object_key key{call.parameter("namespace"), call.parameter("name")};
  if (key == object_key{})
    return {};
  if (key.ns.empty() || key.name.empty())
    throw error{errc::bad_request, "namespace and name go together"};
  const auto function = find_function(*api.node.catalog(), key);
  if (!function || function->is_pinned())
    throw error{errc::not_found, "there is no function " + key.text()};
  return function->meta().uid;
}

} // namespace

void serve_history(const context& api, request& call) {
  const auto length = call.count("seconds", 1h / 1s, history::resolutions.back().reach);
  const auto limit = static_cast<std::size_t>(call.count("limit", 100, max_listed_failures));
  const auto step = std::ranges::find_if(history::resolutions, [&](const auto& one) {
                      return one.reach >= length;
                    })->step;
  const auto now = this_second();
  // The last point is the span that is still open.
  const auto points = (length + step - 1) / step;
  const time_axis axis{now - now % step - (points - 1) * step, points, step};
  const history_query query{chosen_uid(api, call), now - length, step};

  json::object sum;
  json::array gaps;
  for (auto& [node, body, problem] : ask_every_node(api, query, other_node_limit)) {
    merge_activity(sum, std::move(body));
    if (!problem.empty())
      gaps.push_back(gap(node.identity.name, problem));
  }
  auto failures = newest_first(items_at(sum, {"failures"}), limit);
  const auto since = precise_timestamp(wall_time{query.since * 1s});
  while (!failures.empty() && text_at(failures.back(), {"time"}) < since)
    failures.pop_back();
  const auto series = query.function_uid.empty() ? series_of_node : series_of_function;
  call.respond({{"start", precise_timestamp(wall_time{axis.start * 1s})},
                {"stepSeconds", step},
                {"history", series(value_at(sum, {"seconds"}), axis)},
                {"failures", std::move(failures)},
                {"gaps", std::move(gaps)}});
}

node_view answer(const context& api, const history_query& query) {
  return view_of(api.past.read(query));
}

} // namespace troupe::api
