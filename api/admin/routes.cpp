#include "resources/routes.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "api/admin/route_order.hpp"
#include "base/text.hpp"
#include "dispatch/route_table.hpp"
#include "net/proxy/forwarding.hpp"

namespace troupe::api {

namespace {

struct listed_route {
  const http_trigger* trigger = nullptr;
  bool is_served = false;
  std::string message = {};
  bool is_own_path = false; ///< See `route_place`.
};

listed_route listing_of(const http_trigger& trigger, const changes& catalog) {
  const auto* blocker = trigger.blocker();
  listed_route route{&trigger, can_be_served(trigger), blocker != nullptr ? blocker->text() : ""};
  for (const auto& function : trigger.spec.functions)
    if (route.is_served && !can_call(catalog, {trigger.meta.key.ns, function.name}))
      route = {&trigger, false, missing_function_message(function.name)};
  return route;
}

/// A route in conflict is still served for the methods that no older route takes.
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

std::string_view access_of(const trigger_spec& spec) {
  constexpr std::array<std::string_view, 3> names{"public", "apiKey", "jwt"};
  return spec.access ? names.at(static_cast<std::size_t>(spec.access->admits)) : "";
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
          {"isPrefix", spec.path.reach() != path_template::extent::exact && !route.is_own_path},
          {"methods", std::move(methods)},
          {"functions", std::move(functions)},
          {"access", access_of(spec)},
          {"served", route.is_served},
          {"message", valid_utf8(route.message)}};
}

/// Also through one of the function's aliases or versions, as in `orders:prod`.
bool calls(const http_trigger& trigger, std::string_view function) {
  return std::ranges::any_of(trigger.spec.functions, [&](const weighted_function& one) {
    return std::string_view{one.name}.substr(0, one.name.find(':')) == function;
  });
}

bool is_found(const listed_route& route, const paging& page) {
  if (page.search.empty())
    return true;
  const auto entry = entry_for(route);
  const auto& key = route.trigger->meta.key;
  auto text = route.trigger->spec.host + route.trigger->spec.path.text() + '\n' + route.message +
              (route.is_served ? "\n" : "\nnot served\n");
  for (const auto& method : items_at(entry, {"methods"}))
    text += text_at(method, {}) + ' ';
  for (const auto& function : route.trigger->spec.functions)
    text += '\n' + object_key{key.ns, function.name}.text();
  return page.admits(key, text);
}

/// Those that are not served come first, since they need attention.
std::vector<listed_route> in_listed_order(const std::vector<listed_route>& routes) {
  std::vector<listed_route> ordered;
  std::vector<const listed_route*> served;
  std::vector<const http_trigger*> triggers;
  for (const auto& route : routes) {
    if (!route.is_served) {
      ordered.push_back(route);
      continue;
    }
    served.push_back(&route);
    triggers.push_back(route.trigger);
  }
  for (const auto& [index, is_own_path] : match_order(triggers)) {
    auto& route = ordered.emplace_back(*served[index]);
    route.is_own_path = is_own_path;
    if (is_own_path && route.message.empty())
      route.message = "the prefix's own path; the paths below it come later";
  }
  return ordered;
}

/// Made anew, since a node without a router has none.
dispatch::route_table table_of(const changes& catalog) {
  dispatch::route_table table;
  for (const auto& [key, trigger] : catalog.of<http_trigger>(kind::http_trigger))
    if (listing_of(*trigger, catalog).is_served)
      table.add(std::make_shared<dispatch::route>(dispatch::route{trigger, {}}));
  return table;
}

/// Takes a URL with or without its scheme, or only a path. Nothing is sent to it.
std::string as_request_target(std::string_view typed) {
  std::string url{trim(typed.substr(0, typed.find('#')))};
  if (url.empty())
    return "/";
  const auto has_scheme = url.find("://") < url.find('/');
  return url.starts_with('/') || has_scheme ? url : "http://" + url;
}

bool is_built_in(std::string_view path, const api_config& config) {
  return path == "/router-healthz" || path == "/readyz" || path == "/_version" ||
         path == config.login_path;
}

} // namespace

json::object list_routes(const changes& catalog, const paging& page, const std::string& function) {
  const auto is_wanted = [&](const http_trigger& trigger) {
    return (page.ns.empty() || trigger.meta.key.ns == page.ns) &&
           (function.empty() || calls(trigger, function));
  };
  // Other routes matter only if they can conflict with a wanted one, which takes the same shape.
  std::set<std::string_view> shapes;
  for (const auto& [key, trigger] : catalog.of<http_trigger>(kind::http_trigger))
    if (is_wanted(*trigger))
      shapes.insert(trigger->spec.path.shape());
  std::vector<listed_route> routes;
  for (const auto& [key, trigger] : catalog.of<http_trigger>(kind::http_trigger))
    if (shapes.contains(trigger->spec.path.shape()))
      routes.push_back(listing_of(*trigger, catalog));

  std::ranges::sort(routes, [](const listed_route& a, const listed_route& b) {
    return dispatch::is_tried_before(*a.trigger, *b.trigger);
  });
  note_conflicts(routes);
  std::erase_if(routes, [&](const listed_route& one) {
    return !is_wanted(*one.trigger) || !is_found(one, page);
  });
  routes = in_listed_order(routes);
  json::array entries;
  for (const auto& route : page.cut(routes))
    entries.push_back(entry_for(route));
  return {{"routes", std::move(entries)}, {"total", routes.size()}};
}

void serve_routes(const context& api, request& call) {
  call.respond(list_routes(*api.node.catalog(), paging{call}, call.parameter("function")));
}

void serve_route_match(const context& api, request& call) {
  const auto methods = chosen(call, "method", {http_methods.begin(), http_methods.end()});
  const auto method = methods.empty() ? "GET" : methods.front();
  const auto url = as_request_target(call.parameter("url"));
  net::message_head head;
  head.target = url;
  const auto target = net::split_target(head);
  if (!target)
    throw error{errc::bad_request, "url must be a path, or start with http:// or https://"};
  request_path path;
  if (!path.assign(target->path, !api.config.use_encoded_path))
    throw error{errc::bad_request, "url has a malformed escape, or %00; write a % as %25"};
  const auto no_route = [&](const std::string& why) {
    call.respond({{"route", nullptr}, {"message", why}});
  };
  if (is_built_in(target->path, api.config))
    return no_route("the router answers this path itself");

  const auto catalog = api.node.catalog();
  const auto table = table_of(*catalog);
  const auto is_secure = equal_ignoring_case(std::string_view{url}.substr(0, 6), "https:");
  const auto [found, path_known] =
      table.match(target->host, path, method_bit(method), is_secure ? 443 : 80);
  if (found != nullptr)
    return call.respond({{"route", entry_for({found->trigger.get(), true})}, {"message", ""}});
  if (path_known)
    return no_route("no served route with this path takes " + method + ", so it gets 405");
  no_route(target->path == "/" ? "no served route fits, so the router answers this path itself"
                               : "no served route fits, so it gets 404");
}

call_counts answer(const context& api, const count_calls& query) {
  if (query.trigger.name.empty()) // All calls of a version, by whatever way they came.
    return count_calls_to(api, {query.trigger.ns, query.function});
  const auto counter = api.config.routes->load()->counter(query.trigger, query.function);
  if (!counter)
    return {};
  // Read before the calls, so that there are never more failures than calls.
  const auto failures = static_cast<std::int64_t>(counter->failures.load());
  return {std::to_string(counter->id), static_cast<std::int64_t>(counter->calls.load()), failures};
}

} // namespace troupe::api
