#include "cli/commands/app_settings.hpp"

#include "cli/apps/detection.hpp"
#include "cli/commands/code.hpp"
#include "resources/handlers.hpp"
#include "resources/methods.hpp"

namespace troupe::cli {

namespace {

void detect_handler(const arguments& args, json::object& function) {
  const auto& notes = members_at(function, {"metadata", "annotations"});
  const auto was_detected = notes.contains(detected_annotation);
  const auto was_chosen = !was_detected && !text_at(function, {"spec", "handler"}).empty();
  const auto name = text_at(function, {"spec", "package", "functionName"});
  if (was_chosen || (name.empty() && !args.has("code")))
    return;
  auto files = local_files_of(args);
  if (files.empty())
    return;
  const auto handler = certain_handler(source_tree{std::move(files)}, name, args.has("code"));
  if (!handler.empty()) {
    object_at(function, {"spec"})["handler"] = handler;
    object_at(function, {"metadata", "annotations"})[detected_annotation] = "true";
  } else if (is_any_of(text_at(function, {"spec", "handler"}),
                       {"wsgi", "asgi", "fetch", "node-http"})) {
    object_at(function, {"spec"}).erase("handler"); // The runtime can tell these by itself.
  }
}

} // namespace

flags app_flags() {
  return {
      {"handler", takes::text,
       "How the code is called: fission, wsgi, asgi, fetch, node-http, flask-request, lambda, "
       "workflow, server or static"},
      {"workflow", takes::nothing, "Make each call a durable run; short for --handler workflow"},
      {"key-from", takes::text,
       "Make each key an actor with state: param:NAME, header:NAME or query:NAME; '' for none"},
      {"key-ttl", takes::text, "How long a key lasts after its last change [for ever]"},
      {"run", takes::text, "A shell line that starts the app's own server on $PORT"},
      {"port", takes::number, "The port of a server that ignores $PORT"},
      {"fallback", takes::text, "A static site's page for paths that name no file"},
      {"volume", takes::texts, "A folder that outlives workers, as NAME:/path; NAME- removes it"}};
}

void store_app_settings(const arguments& args, json::object& function) {
  if (const auto handler = chosen_handler(args);
      !handler.empty() || args.has("handler") || args.has("run")) {
    if (members_at(function, {"metadata", "annotations"}).contains(detected_annotation))
      object_at(function, {"metadata", "annotations"}).erase(detected_annotation);
    auto& spec = object_at(function, {"spec"});
    const auto format = handler.empty() && !args.has("handler") ? "server" : handler;
    if (format != text_at(spec, {"handler"}))
      for (const auto* key : {"run", "port", "fallback"})
        spec.erase(key);
    spec["handler"] = format;
  } else {
    detect_handler(args, function);
  }
  auto& spec = object_at(function, {"spec"});
  for (const auto* key : {"run", "fallback"})
    if (args.has(key))
      spec[key] = args.text(key);
  if (args.has("port"))
    spec["port"] = args.number("port");
  for (const auto& given : args.texts("volume"))
    store_volume(given, spec);
  store_keys(args, spec);
}

std::string chosen_handler(const arguments& args) {
  if (!args.has("workflow"))
    return args.text("handler");
  if (args.has("handler") || args.has("run"))
    refuse("--workflow is a handler format, so give it without --handler and --run");
  return args.is_on("workflow") ? "workflow" : "fission";
}

void store_keys(const arguments& args, json::object& spec) {
  if (args.has("key-from") && args.text("key-from").empty())
    spec.erase("keyed");
  else if (args.has("key-from"))
    object_at(spec, {"keyed"})["from"] = args.text("key-from");
  if (args.has("key-ttl") && !spec.contains("keyed"))
    refuse("--key-ttl needs --key-from");
  if (args.has("key-ttl"))
    object_at(spec, {"keyed"})["ttl"] = args.text("key-ttl");
}

bool takes_turns(const json::object& function) {
  return value_at(function, {"spec", "keyed"}).is_object() ||
         text_at(function, {"spec", "handler"}) == "workflow";
}

void store_volume(const std::string& given, json::object& spec) {
  const auto colon = given.find(':');
  if (colon == std::string::npos && !given.ends_with('-'))
    refuse("a volume is NAME:/path, such as data:/data, and not '" + given + "'");
  const auto name = given.substr(0, std::min(colon, given.size() - 1));
  json::array volumes;
  for (const auto& one : items_at(spec, {"volumes"}))
    if (text_at(one, {"name"}) != name)
      volumes.push_back(one);
  if (colon != std::string::npos)
    volumes.emplace_back(json::object{{"name", name}, {"path", given.substr(colon + 1)}});
  std::ranges::sort(volumes, {}, [](const json::value& one) { return text_at(one, {"name"}); });
  spec["volumes"] = std::move(volumes);
  if (items_at(spec, {"volumes"}).empty())
    spec.erase("volumes");
}

bool is_app(const json::object& function) {
  const auto* handler = find_handler(text_at(function, {"spec", "handler"}));
  return handler != nullptr && handler->is_app();
}

json::array usual_methods(const json::object& function) {
  // Otherwise a crawler's GET would start a run.
  if (text_at(function, {"spec", "handler"}) == "workflow")
    return {"POST"};
  return json::array(http_methods.begin(), http_methods.end());
}

} // namespace troupe::cli
