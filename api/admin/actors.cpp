#include "api/admin/actors.hpp"

#include "api/actor_tree.hpp"
#include "api/admin/handlers.hpp"
#include "api/other_nodes.hpp"
#include "api/rights.hpp"
#include "base/text.hpp"
#include "turns/runner.hpp"

namespace troupe::api {

namespace {

/// Longer than a node takes to read its actor tree with stuck actors at each depth.
constexpr duration other_node_limit = 10s;

bool admits(const actor_filter& filter, std::string_view node, const actor_entry& one) {
  // In a list of one kind, such as that of the pools, the kind is not part of the label.
  const auto kind_name = filter.kinds.size() == 1 ? "" : one.actor.kind + ' ';
  return is_among(filter.kinds, one.actor.kind) && is_among(filter.names, one.actor.name) &&
         (filter.parent.empty() || filter.parent == one.parent) && one.depth <= filter.depth &&
         (filter.page.ns.empty() || one.actor.name.starts_with(filter.page.ns + '/') ||
          one.actor.name.starts_with("function/" + filter.page.ns + '/')) &&
         (filter.page.is_found_in(kind_name + one.actor.name) || filter.page.is_found_in(node));
}

json::object entry_for(std::string_view node, actor_entry& one) {
  const auto& stats = one.stats();
  const auto figures = one.figures.value_or(
      mailbox_figures{stats.mailbox_depth(), stats.handled(), stats.busy_for()});
  json::object entry{{"node", node},
                     {"kind", one.actor.kind},
                     {"name", one.actor.name},
                     {"parent", one.parent},
                     {"children", one.children},
                     {"restarts", one.actor.restarts},
                     {"mailbox", figures.depth},
                     {"handled", figures.handled},
                     {"busyMs", in_milliseconds(figures.busy_for)},
                     {"stuck", one.is_stuck()},
                     {"state", std::move(one.state)}};
  if (!one.error.empty())
    entry["error"] = valid_utf8(one.error);
  return entry;
}

/// A live key is no CAF actor, but is shown as one of the router's.
void add_keys(const context& api, std::vector<actor_entry>& actors) {
  std::vector<actor_entry> keys;
  for (auto& [name, waiting, turns, busy_for, start] : api.config.turns->live_keys()) {
    auto& state = keys.emplace_back(actor_entry{{"key", name, 0, {}}, "router", 2, 0, true}).state;
    keys.back().figures = {waiting, turns, busy_for};
    state["phase"] = start ? "running" : "reading";
    if (!start)
      continue;
    state["version"] = start->actor.version;
    state["fields"] = start->actor.field_count;
    state["bytes"] = start->actor.bytes;
    if (start->fields)
      state["values"] = object_of_texts(*start->fields);
  }
  std::ranges::sort(keys, [](const actor_entry& a, const actor_entry& b) { // Hot ones first.
    return std::tie(b.figures->depth, a.actor.name) < std::tie(a.figures->depth, b.actor.name);
  });
  const auto last_of_router = std::find_if(actors.rbegin(), actors.rend(), [](const auto& one) {
    return one.actor.kind == "router" || one.parent == "router";
  });
  actors.insert(last_of_router.base(), keys.begin(), keys.end());
}

void hide_values(json::array& actors) {
  for (auto& one : actors)
    object_at(one.as_object(), {"state"}).erase("values");
}

json::object list_own_actors(const context& api, const actor_filter& filter) {
  auto tree = api.node.actors(filter.kinds);
  if (api.config.turns != nullptr && is_among(filter.kinds, "key"))
    add_keys(api, tree.actors());
  std::vector<actor_entry*> matches;
  for (auto& one : tree.actors())
    if (admits(filter, api.node.name(), one))
      matches.push_back(&one);
  const auto page = filter.page.cut(matches);
  tree.ask(page);
  json::array actors;
  for (auto* one : page)
    actors.push_back(entry_for(api.node.name(), *one));

  json::array gaps;
  for (const auto& why : tree.gaps())
    gaps.push_back(gap(api.node.name(), why));
  return {{"actors", std::move(actors)}, {"total", matches.size()}, {"gaps", std::move(gaps)}};
}

list_actors query_for(const actor_filter& filter) {
  const auto& page = filter.page;
  return {filter.kinds, filter.names, filter.parent, filter.depth,
          page.ns,      page.search,  page.offset,   page.limit};
}

} // namespace

actor_list list_all_actors(const context& api, const actor_filter& filter) {
  // Any node may hold the whole page.
  auto from_start = filter;
  from_start.page.limit += std::exchange(from_start.page.offset, 0);
  actor_list result;
  json::array all;
  for (auto& [node, body, problem] : ask_every_node(api, query_for(from_start), other_node_limit)) {
    const auto& actors = items_at(body, {"actors"});
    all.insert(all.end(), actors.begin(), actors.end());
    result.total += static_cast<std::size_t>(number_at(body, {"total"}));
    const auto& gaps = items_at(body, {"gaps"});
    result.gaps.insert(result.gaps.end(), gaps.begin(), gaps.end());
    if (problem.empty())
      continue;
    result.gaps.push_back(gap(node.identity.name, problem));
    actor_entry silent{.actor = {"supervisor", "supervisor", 0, {}}, .error = problem};
    if (admits(filter, node.identity.name, silent)) {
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
  if (call.flag("state"))
    check_right_to_state(call);
  json::object view;
  if (call.parameter("node") == "all") {
    auto [actors, total, gaps] = list_all_actors(api, filter);
    view = {{"actors", std::move(actors)}, {"total", total}, {"gaps", std::move(gaps)}};
  } else {
    view = document_in(ask(api, call.parameter("node"), query_for(filter)));
  }
  if (auto* actors = view["actors"].if_array(); actors != nullptr && !call.flag("state"))
    hide_values(*actors);
  call.respond(view);
}

void serve_pools(const context& api, request& call) {
  auto [actors, total, gaps] = list_all_actors(api, {.kinds = {"pool"}, .page = paging{call}});
  json::array pools;
  for (const auto& one : actors) {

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

void serve_actor_restart(const context& api, request& call) {
  if (call.parameter("node") == "all")
    throw error{errc::bad_request, "name the one node on which to restart the actor"};
  const auto name = call.parameter("name");
  const auto kind_name = call.parameter("kind");
  (void)ask(api, call.parameter("node"), restart_actor{kind_name, name.empty() ? kind_name : name});
  call.respond({});
}

node_view answer(const context& api, const list_actors& query) {
  actor_filter filter{query.kinds, query.names, query.parent, query.depth};
  filter.page.ns = query.ns;
  filter.page.search = query.search;
  filter.page.offset = query.offset;
  filter.page.limit = query.limit;
  return view_of(list_own_actors(api, filter));
}

acknowledged answer(const context& api, const restart_actor& query) {
  api.node.restart_actor(query.kind, query.name);
  return {};
}

} // namespace troupe::api
