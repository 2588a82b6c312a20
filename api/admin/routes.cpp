#include "messages/routes.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "dispatch/route_table.hpp"

namespace troupe::api {

namespace {

struct listed_route {
  const http_trigger* trigger = nullptr;
  bool is_served = false;
  std::string message = {};
};

listed_route standing_of(const http_trigger& trigger, const changes& catalog) {
  const auto* blocker = trigger.blocker();
  listed_route route{&trigger, can_be_served(trigger), blocker != nullptr ? blocker->text() : ""};
  for (const auto& function : trigger.spec.functions)
    if (route.is_served && !find_function(catalog, {trigger.meta.key.ns, function.name}))
      route = {&trigger, false, missing_function_message(function.name)};
  return route;
}

/// A route still gets the methods that its older rivals leave it.
void note_conflicts(std::vector<listed_route>& in_order) {
  std::map<std::string, std::vector<const http_trigger*>> served_at;
  for (auto& route : in_order) {
    if (!route.is_served)
      continue;
    auto& rivals = served_at[address_of(route.trigger->spec)];
    auto left = route.trigger->spec.methods;
    for (const auto* rival : rivals) {
      if ((rival->spec.methods & left) != 0)
        route.message = conflict_message(rival->meta.key);
      left &= static_cast<method_set>(~rival->spec.methods);
    }
    route.is_served = left != 0;
    if (route.is_served)
      rivals.push_back(route.trigger);
  }
}

json::object entry_for(const listed_route& route) {
  const auto& spec = route.trigger->spec;
  json::array methods;
  for (const auto method : http_methods)
    if ((spec.methods & method_bit(method)) != 0)
      methods.emplace_back(method);
  json::array functions;
  for (const auto& function : spec.functions)
    functions.push_back(json::object{{"name", function.name}, {"weight", function.weight}});
  return {{"namespace", route.trigger->meta.key.ns},
          {"name", route.trigger->meta.key.name},
          {"host", spec.host},
          {"path", spec.path.text()},
          {"isPrefix", spec.path.reach() != path_template::extent::exact},
          {"methods", std::move(methods)},
          {"functions", std::move(functions)},
          {"served", route.is_served},
          {"message", valid_utf8(route.message)}};
}

} // namespace

json::object list_routes(const changes& catalog, const paging& page, const std::string& function) {
  const auto is_wanted = [&](const http_trigger& trigger) {
    return page.admits(trigger.meta.key, trigger.spec.path.text()) &&
           (function.empty() ||
            std::ranges::count(trigger.spec.functions, function, &weighted_function::name) > 0);
  };
  // Of the others, only rivals matter.
  std::set<std::string_view> shapes;
  for (const auto& [key, trigger] : catalog.triggers)
    if (is_wanted(*trigger))
      shapes.insert(trigger->spec.path.shape());
  std::vector<listed_route> routes;
  for (const auto& [key, trigger] : catalog.triggers)
    if (shapes.contains(trigger->spec.path.shape()))
      routes.push_back(standing_of(*trigger, catalog));

  std::ranges::sort(routes, [](const listed_route& a, const listed_route& b) {
    return dispatch::is_tried_before(*a.trigger, *b.trigger);
  });
  note_conflicts(routes);
  std::erase_if(routes, [&](const listed_route& one) { return !is_wanted(*one.trigger); });
  std::ranges::stable_partition(routes, &listed_route::is_served);
  json::array entries;
  for (const auto& route : page.cut(routes))
    entries.push_back(entry_for(route));
  return {{"routes", std::move(entries)}, {"total", routes.size()}};
}

void serve_routes(const context& api, request& call) {
  call.respond(list_routes(*api.node.catalog(), paging{call}, call.parameter("function")));
}

void serve_route_calls(const context& api, request& call) {
  const auto tally = api.config.routes->load()->tally(
      {call.parameter("namespace"), call.parameter("trigger")}, call.parameter("function"));
  if (!tally)
    return call.respond({{"tally", ""}, {"calls", 0}, {"failures", 0}});
  // In this order, so that there are never more failures than calls.
  call.respond({{"tally", std::to_string(tally->id)},
                {"failures", tally->failures.load()},
                {"calls", tally->calls.load()}});
}

} // namespace troupe::api
