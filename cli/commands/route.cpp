#include "cli/commands/route.hpp"

#include "base/digest.hpp"
#include "cli/commands/app_settings.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/releases.hpp"
#include "cli/objects/routes.hpp"
#include "resources/methods.hpp"

#include "cli/commands/access.hpp"
#include <algorithm>

namespace troupe::cli {

namespace {

constexpr const char* noun = "trigger";

std::vector<std::string> methods_of(const json::value& trigger) {
  std::vector<std::string> methods;
  for (const auto& method : items_at(trigger, {"spec", "methods"}))
    methods.push_back(text_at(method, {}));
  if (const auto old = text_at(trigger, {"spec", "method"});
      !old.empty() && std::find(methods.begin(), methods.end(), old) == methods.end())
    methods.push_back(old);
  return methods;
}

std::string path_of(const json::value& trigger) {
  const auto prefix = text_at(trigger, {"spec", "prefix"});
  return prefix.empty() ? text_at(trigger, {"spec", "relativeurl"}) : prefix;
}

bool has_ingress(const json::value& trigger) {
  return value_at(trigger, {"spec", "createingress"}) == true ||
         text_at(trigger, {"spec", "routeConfig", "provider"}) == "ingress";
}

std::string ingress_text(const json::value& trigger, const std::string& key,
                         const std::string& absent) {
  const auto has_route = !members_at(trigger, {"spec", "routeConfig"}).empty();
  const auto text =
      field_column("", (has_route ? "spec.routeConfig." : "spec.ingressconfig.") + key)
          .cell(trigger);
  return text.empty() ? absent : text;
}

std::string host_of(const json::value& trigger) {
  const auto& hosts = items_at(trigger, {"spec", "routeConfig", "hostnames"});
  const auto own = text_at(trigger, {"spec", "host"});
  return hosts.empty() ? ingress_text(trigger, "host", own.empty() ? "*" : own)
                       : text_at(hosts.front(), {});
}

std::string functions_of(const json::value& trigger) {
  std::vector<std::string> weighted;
  for (const auto& one : members_at(trigger, {"spec", "functionref", "functionweights"}))
    weighted.push_back(std::string{one.key()} + ':' + json::serialize(one.value()));
  return weighted.empty() ? callee_of(trigger) : join(weighted, ",");
}

json::object function_reference(const arguments& args, const client& node) {
  const auto names = comma_separated(args, "function");
  const auto weights = comma_separated(args, "weight");
  for (const auto& name : names)
    (void)reference_to(node, kind::function, split_qualified(name).first);
  if (names.size() == 1 && weights.empty())
    return {{"type", "name"}, {"name", names.front()}};
  json::object shares;
  unsigned total = 0;
  for (std::size_t i = 0; i < std::min(names.size(), weights.size()); ++i) {
    const unsigned weight = parse_integer<std::uint8_t>(weights[i]).value_or(101);
    total += shares.emplace(names[i], weight).second ? weight : 101;
  }
  if (names.size() != weights.size() || total != 100)
    refuse("give one --function, or different ones each with a --weight, which must add up to 100");
  return {{"type", "function-weights"}, {"functionweights", std::move(shares)}};
}

void store_settings(const arguments& args, json::object& trigger) {
  if (args.has("url") && args.has("prefix"))
    refuse("give either --url or --prefix, not both");
  auto& spec = object_at(trigger, {"spec"});
  if (args.has("keepprefix"))
    spec["keepPrefix"] = args.is_on("keepprefix");
  if (args.has("invocation-mode"))
    spec["invocationMode"] = args.text("invocation-mode");
  if (args.has("host"))
    spec["host"] = args.text("host");
  if (args.has("url") || args.has("prefix")) {
    const auto path = args.text(args.has("url") ? "url" : "prefix");
    if (path.find("/:") != std::string::npos || path.ends_with("/*"))
      warn("':' and '*' match only themselves; write a variable as {name}, or use --prefix");
    spec.erase(args.has("url") ? "prefix" : "relativeurl");
    spec[args.has("url") ? "relativeurl" : "prefix"] = path.starts_with('/') ? path : '/' + path;
  }
  store_ingress(args, spec);
  store_access(args, spec);
  json::array methods;
  for (auto method : comma_separated(args, "method")) {
    if (method_bit(method) == 0)
      refuse("'" + method + "' is not one of " +
             join({http_methods.begin(), http_methods.end()}, ", "));
    std::transform(method.begin(), method.end(), method.begin(), to_upper);
    methods.emplace_back(method);
  }
  if (!methods.empty()) {
    spec["methods"] = std::move(methods);
    spec.erase("method");
  }
}

void refuse_duplicate(const client& node, const json::object& trigger) {
  for (const auto& [key, message] :
       conflicts_in(node, {{rollout::action::update, kind::http_trigger, trigger}}))
    refuse(message);
}

/// Reports the router's verdict, which also covers namespaces that this user may not list.
void warn_of_conflict(const client& node, const std::string& name) {
  const json::value trigger = node.get(kind::http_trigger, name);
  if (const auto& ready = condition_of(trigger, "Ready");
      text_at(ready, {"reason"}) == "RouteConflict")
    warn(text_at(ready, {"message"}));
}

json::object draft_route(const arguments& args, const client& node, const std::string& name,
                         json::object function_reference, const json::object& function) {
  auto trigger = node.draft(kind::http_trigger, name);
  store_settings(args, trigger);
  if (is_app(function) && !args.has("method"))
    object_at(trigger, {"spec"})["methods"] = usual_methods(function);
  object_at(trigger, {"spec"})["functionref"] = std::move(function_reference);
  store_callee(args, node, trigger);
  node.check(kind::http_trigger, trigger);
  refuse_duplicate(node, trigger);
  return trigger;
}

flags setting_flags() {
  return path_flags() +
         flags{{"weight", takes::texts, "A function's share of the calls, in percent"},
               {"keepprefix", takes::nothing, "Pass the path on with its prefix"},
               {"invocation-mode", takes::text,
                "async to store every call, sync to store none, or '' for a header to say"},
               {"host", takes::text,
                "Only requests for this host, on any port unless it names one"}} +
         callee_flags() + ingress_flags();
}

void create(const arguments& args) {
  if (!args.has("url") && !args.has("prefix"))
    refuse("--url or --prefix is required");
  const client node{args};
  const auto name = args.has("name") ? args.text("name") : random_uuid();
  auto reference = function_reference(args, node);
  const auto function = node.find(kind::function, comma_separated(args, "function").front());
  create_object(
      node, kind::http_trigger, noun,
      draft_route(args, node, name, std::move(reference), function.value_or(json::object{})));
  if (node.specs() == nullptr)
    warn_of_conflict(node, name);
}

void update(const arguments& args) {
  const client node{args};
  node.update(kind::http_trigger, args.text("name"), [&](json::object& trigger) {
    store_settings(args, trigger);
    if (args.has("function") || args.has("weight"))
      object_at(trigger, {"spec"})["functionref"] = function_reference(args, node);
    store_callee(args, node, trigger);
    if (args.has("url") || args.has("prefix") || args.has("method") || args.has("host"))
      refuse_duplicate(node, trigger);
  });
  say("trigger '" + args.text("name") + "' updated");
  warn_of_conflict(node, args.text("name"));
}

} // namespace

flags path_flags() {
  return flags{{"url", takes::text, "A path, which may hold {name} and {name:regex}"},
               {"prefix", takes::text, "A path, and everything below it"},
               {"method", takes::texts,
                "An HTTP method; by default an app gets all, and a workflow POST", "GET"}} +
         access_flags();
}

std::optional<json::object> draft_function_route(const arguments& args, const client& node,
                                                 const json::object& function) {
  if (args.has("url") || args.has("prefix"))
    return draft_route(args, node, random_uuid(), {{"type", "name"}, {"name", name_of(function)}},
                       function);
  for (const auto& one : path_flags())
    if (args.has(one.name()))
      refuse("--" + one.name() + " needs --url or --prefix");
  return std::nullopt;
}

command route_command() {
  const columns layout{
      name_column(),
      {"METHOD", [](const auto& one) { return '[' + join(methods_of(one), ",") + ']'; }},
      {"URL", path_of},
      {"FUNCTION(s)", functions_of},
      {"INGRESS", [](const auto& one) { return has_ingress(one) ? "true" : "false"; }},
      {"HOST", host_of},
      {"PATH", [](const auto& one) { return ingress_text(one, "path", path_of(one)); }},
      {"TLS", [](const auto& one) { return ingress_text(one, "tls", ""); }},
      {"ANNOTATIONS", [](const auto& one) { return ingress_text(one, "annotations", ""); }},
      ready_column(),
      namespace_column(),
      field_column("ACCESS", "spec.access.type", "default")};
  flag function{"function", takes::texts, "The function to call; several need a --weight each"};
  const auto update_flags = without_defaults(flags{name_flag(noun), function} + setting_flags());
  function.required = true;
  return {.names = command_names_of(kind::http_trigger),
          .help = "Manage the URLs that call functions",
          .options = old_namespace_flag("triggerNamespace,triggerns") +
                     old_namespace_flag("fnNamespace,fns"),
          .children = {{"create",
                        "Create a route",
                        flags{{"name", takes::text, "The trigger's name [a UUID]"}, function} +
                            setting_flags() + spec_flags(),
                        create,
                        {},
                        "troupe route create --url '/hello/{name}' --function hello"},
                       {"update", "Change a route", update_flags, update},
                       show_command("get", kind::http_trigger, noun, layout),
                       {"list", "List routes", list_flags() + flags{by_function_flag()},
                        [layout](const arguments& args) {
                          list_objects_as_asked(
                              args, client{args}, kind::http_trigger, layout, [&](const auto& one) {
                                return !args.has("function") || calls(one, args.text("function"));
                              });
                        }},
                       delete_trigger_command(kind::http_trigger),
                       wait_command(kind::http_trigger, noun)}};
}

} // namespace troupe::cli
