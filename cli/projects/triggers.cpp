#include "cli/projects/triggers.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/app_settings.hpp"
#include "cli/projects/project_file.hpp"

#include "cli/commands/access.hpp"
#include <fmt/format.h>

namespace troupe::cli {

namespace {

std::string as_path(const std::string& text) {
  return text.starts_with('/') ? text : '/' + text;
}

void store_host(const std::string& host, const client& node, json::object& spec) {
  spec["host"] = host;
  if (node.can().hold_foreign_objects)
    spec["createingress"] = !host.empty();
}

/// Named after what tells it from the function's other triggers, so that a timer keeps its place
/// when the file's lists are reordered.
json::object draft_trigger(const client& node, kind what, const std::string& function,
                           json::object spec) {
  const auto identity =
      sha256{}
          .add_parts({text_at(spec, {"prefix"}), text_at(spec, {"relativeurl"}),
                      text_at(spec, {"host"}), json::serialize(value_at(spec, {"methods"})),
                      text_at(spec, {"cron"}), text_at(spec, {"subpath"})})
          .hex();
  auto trigger = node.draft(what, function + '-' + identity.substr(0, 6));
  spec["functionref"] = {{"type", "name"}, {"name", function}};
  trigger["spec"] = std::move(spec);
  return trigger;
}

json::object route_spec(const json::value& given, const json::object& settings, const client& node,
                        const json::array& methods) {
  json::object spec{{"methods", methods}};
  const auto& route = members_at(given, {});
  if (given.is_object() && route.contains("url") == route.contains("prefix"))
    refuse("a route needs either a url or a prefix");
  if (route.contains("url"))
    spec["relativeurl"] = as_path(text_at(route, {"url"}));
  else
    spec["prefix"] = as_path(given.is_string() ? text_at(given, {}) : text_at(route, {"prefix"}));
  if (text_at(spec, {"prefix"}).find(' ') != std::string::npos)
    refuse("a route's text is only its prefix; for a method, write {url: /path, methods: [GET]}");
  for (const auto* key : {"methods", "keepPrefix", "access", "rateLimit"})
    if (const auto* value = route.if_contains(key))
      spec[key] = *value;
  if (const auto host = text_at(route.contains("host") ? route : settings, {"host"}); !host.empty())
    store_host(host, node, spec);
  merge_into(spec, members_at(route, {"spec"}));
  return spec;
}

json::object timer_spec_from(const json::value& given) {
  json::object spec{{"cron", given.is_string() ? given : given.at("cron")}};
  for (const auto& [key, field] : {std::pair{"path", "subpath"}, {"method", "method"}})
    if (const auto& value = value_at(given, {key}); !value.is_null())
      spec[field] = value;
  return spec;
}

} // namespace

json::object route_from_flags(const arguments& args, const client& node, json::object route,
                              const json::array& methods) {
  const auto name = name_of(route);
  auto& spec = object_at(route, {"spec"});
  if (spec.empty())
    spec = {
        {"prefix", "/"}, {"methods", methods}, {"functionref", {{"type", "name"}, {"name", name}}}};
  if (args.has("prefix"))
    spec["prefix"] = as_path(args.text("prefix"));
  if (args.has("host"))
    store_host(args.text("host"), node, spec);
  if (args.has("keepprefix"))
    spec["keepPrefix"] = args.is_on("keepprefix");
  store_access(args, spec);
  return route;
}

std::vector<spec_object> triggers_from_file(const document& file, const std::string& function,
                                            const json::object& settings, const client& node,
                                            const json::array& methods) {
  std::vector<spec_object> triggers;
  for (const auto& [what, list] :
       {std::pair{kind::http_trigger, "routes"}, {kind::time_trigger, "timers"}})
    for (std::size_t i = 0; const auto& given : items_at(settings, {list}))
      triggers.push_back(
          {what,
           {draft_trigger(node, what, function,
                          what == kind::http_trigger ? route_spec(given, settings, node, methods)
                                                     : timer_spec_from(given)),
            file.origin_of(fmt::format("functions.{}.{}[{}]", function, list, i++))}});
  return triggers;
}

std::string url_of(const json::object& route, const std::string& router_url) {
  const auto& spec = members_at(route, {"spec"});
  const auto path = text_at(spec, {spec.contains("prefix") ? "prefix" : "relativeurl"});
  const auto host = text_at(spec, {"host"});
  if (value_at(spec, {"createingress"}) == true)
    return (text_at(spec, {"ingressconfig", "tls"}).empty() ? "http://" : "https://") + host + path;
  if (host.empty())
    return router_url + path;
  const server_url router{router_url};
  const auto is_usual_port = router.port == (router.is_tls ? "443" : "80");
  return fmt::format("{}://{}{}{}", router.is_tls ? "https" : "http", host,
                     is_usual_port || host.find(':') != std::string::npos ? "" : ':' + router.port,
                     path);
}

std::string find_router(const client& node) {
  auto url = text_at(node.fetch({.target = "/admin/installation"}), {"routerUrl"});
  const auto admin_url = node.chosen_target().admin_url();
  if (admin_url.empty() || url.empty())
    return url;
  // A node that listens everywhere knows only its loopback address, and we know a better one.
  server_url router{url};
  if (is_any_of(router.host, {"127.0.0.1", "[::1]"}))
    router.host = server_url{admin_url}.host;
  return router.text();
}

} // namespace troupe::cli
