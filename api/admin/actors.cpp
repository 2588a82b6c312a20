#include "api/admin/actors.hpp"

#include "api/actor_census.hpp"
#include "api/admin/handlers.hpp"
#include "api/other_nodes.hpp"
#include "messages/text.hpp"

namespace troupe::api {

namespace {

/// Longer than a census with stuck actors at each depth.
constexpr duration other_node_limit = 10s;

bool admits(const actor_filter& filter, const counted_actor& one) {
  return is_among(filter.kinds, one.actor.kind) && is_among(filter.names, one.actor.name) &&
         (filter.parent.empty() || filter.parent == one.parent) && one.depth <= filter.depth &&
         (filter.page.ns.empty() || one.actor.name.starts_with(filter.page.ns + '/') ||
          one.actor.name.starts_with("function/" + filter.page.ns + '/')) &&
         filter.page.is_found_in(one.actor.name);
}

json::object entry_for(std::string_view node, counted_actor& one) {
  const auto& vitals = one.vitals();
  json::object entry{{"node", node},
                     {"kind", one.actor.kind},
                     {"name", one.actor.name},
                     {"parent", one.parent},
                     {"children", one.children},
                     {"restarts", one.actor.restarts},
                     {"mailbox", vitals.mailbox_depth()},
                     {"handled", vitals.handled()},
                     {"busyMs", in_milliseconds(vitals.busy_for())},
                     {"stuck", one.is_stuck()},
                     {"state", std::move(one.state)}};
  if (!one.error.empty())
    entry["error"] = valid_utf8(one.error);
  return entry;
}

json::object list_own_actors(const context& api, const actor_filter& filter) {
  auto census = api.node.census(filter.kinds);
  std::vector<counted_actor*> matches;
  for (auto& one : census.actors())
    if (admits(filter, one))
      matches.push_back(&one);
  const auto page = filter.page.cut(matches);
  census.ask(page);
  json::array actors;
  for (auto* one : page)
    actors.push_back(entry_for(api.node.name(), *one));

  json::array gaps;
  for (const auto& why : census.gaps())
    gaps.push_back(gap(api.node.name(), why));
  return {{"actors", std::move(actors)}, {"total", matches.size()}, {"gaps", std::move(gaps)}};
}

std::string query_for(const actor_filter& filter) {
  return "kind=" + percent_encode(join(filter.kinds, ",")) +
         "&name=" + percent_encode(join(filter.names, ",")) +
         "&parent=" + percent_encode(filter.parent) + "&depth=" + std::to_string(filter.depth) +
         "&namespace=" + percent_encode(filter.page.ns) +
         "&search=" + percent_encode(filter.page.search) +
         "&limit=" + std::to_string(filter.page.limit);
}

} // namespace

actor_list list_all_actors(const context& api, const actor_filter& filter) {
  // Any node may hold the whole page.
  auto from_start = filter;
  from_start.page.limit += std::exchange(from_start.page.offset, 0);
  actor_list result;
  json::array all;
  for (auto& [node, body, problem] :
       ask_every_node(api.node, "/admin/actors?" + query_for(from_start) + '&', other_node_limit,
                      [&] { return list_own_actors(api, from_start); })) {
    const auto& actors = items_at(body, {"actors"});
    all.insert(all.end(), actors.begin(), actors.end());
    // An older release does not page.
    result.total += std::max(actors.size(), static_cast<std::size_t>(number_at(body, {"total"})));
    const auto& gaps = items_at(body, {"gaps"});
    result.gaps.insert(result.gaps.end(), gaps.begin(), gaps.end());
    if (problem.empty())
      continue;
    result.gaps.push_back(gap(node.identity.name, problem));
    counted_actor silent{.actor = {"supervisor", "supervisor", 0, {}}, .error = problem};
    if (admits(filter, silent)) {
      all.push_back(entry_for(node.identity.name, silent));
      ++result.total;
    }
  }
  for (auto& one : filter.page.cut(all))
    result.actors.push_back(std::move(one));
  return result;
}

void serve_actors(const context& api, request& call) {
  const actor_filter filter{call.list("kind"), call.list("name"), call.parameter("parent"),
                            call.parameter("depth").empty() ? paging::all : call.number("depth"),
                            paging{call, paging::all}};
  if (call.parameter("node") != "all")
    return call.respond(list_own_actors(api, filter));
  auto [actors, total, gaps] = list_all_actors(api, filter);
  call.respond({{"actors", std::move(actors)}, {"total", total}, {"gaps", std::move(gaps)}});
}

void serve_pools(const context& api, request& call) {
  auto [actors, total, gaps] = list_all_actors(api, {.kinds = {"pool"}, .page = paging{call}});
  json::array pools;
  for (const auto& one : actors) {
    if (text_at(one, {"kind"}) != "pool") // An older release does not filter.
      continue;
    pools.push_back(
        json::object{{"name", text_at(one, {"name"})},
                     {"node", text_at(one, {"node"})},
                     {"size", number_at(one, {"state", "size"})},
                     {"ready", number_at(one, {"state", "ready"})},
                     {"waiting", number_at(one, {"state", "waiting"})},
                     {"trouble", text_at(one, {"error"}) + text_at(one, {"state", "trouble"})}});
  }
  call.respond({{"pools", std::move(pools)}, {"total", total}, {"gaps", std::move(gaps)}});
}

void restart_actor(const context& api, request& call) {
  if (call.parameter("node") == "all")
    throw error{errc::bad_request, "name the one node on which to restart the actor"};
  const auto name = call.parameter("name");
  api.node.restart_actor(call.parameter("kind"), name.empty() ? call.parameter("kind") : name);
  call.respond({});
}

} // namespace troupe::api
