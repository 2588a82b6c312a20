#include "cli/projects/settings.hpp"

#include "base/text.hpp"
#include "cli/commands/app_settings.hpp"
#include "cli/commands/function_settings.hpp"
#include "cli/commands/shared.hpp"
#include "cli/projects/project_file.hpp"

#include "cli/commands/access.hpp"
#include <boost/json/value_from.hpp>

namespace troupe::cli {

namespace {

/// Keeps the flags of a deploy that choose what to run, so that the next deploy need not repeat
/// them.
constexpr std::string_view choices_annotation = "troupe/deploy-choices";

} // namespace

flags project_flags() {
  return flags{
             {"prefix", takes::text, "The path that it is served below [/]"},
             {"host", takes::text, "Only requests for this host; on a cluster, with an Ingress"},
             {"keepprefix", takes::nothing, "Pass the path on with its prefix"},
             {"entrypoint,entry", takes::text, "What to call, such as main:app or src/index.ts"}} +
         access_flags() + app_flags() +
         flags{{"env", takes::text, "An existing environment [one that fits, or a new one]"},
               {"buildcmd", takes::text, "The build command [the environment's]"},
               {"exclude", takes::texts, "Files to leave out, as a line of a .gitignore"},
               {"include", takes::texts, "Files to ship that would be left out, such as .env"},
               {"concurrency", takes::number, "The most workers [500]", "", "spec.concurrency"},
               {"retainpods", takes::number, "Workers that are kept however idle", "",
                "spec.retainPods"}} +
         without_defaults(pooled_function_flags());
}

json::object remember_choices(const arguments& args, json::object& function) {
  auto choices = members_at(
      json_or_null(text_at(function, {"metadata", "annotations", choices_annotation})), {});
  if (args.has("entrypoint") || args.has("handler") || args.has("run") || args.has("workflow"))
    for (const auto* key : {"entry", "handler", "run", "port", "fallback"})
      choices.erase(key);
  for (const auto& [name, key] : {std::pair{"entrypoint", "entry"},
                                  {"handler", "handler"},
                                  {"run", "run"},
                                  {"fallback", "fallback"},
                                  {"buildcmd", "build"},
                                  {"env", "environment"}})
    if (args.has(name))
      choices[key] = args.text(name);
  if (args.has("workflow"))
    choices["handler"] = chosen_handler(args);
  if (args.has("port"))
    choices["port"] = args.number("port");
  for (const auto* name : {"exclude", "include"})
    if (args.has(name))
      choices[name] = json::value_from(args.texts(name));
  if (!choices.empty())
    object_at(function, {"metadata", "annotations"})[choices_annotation] = json::serialize(choices);
  return choices;
}

void store_entry_point(const entry_point& entry, json::object& spec) {
  object_at(spec, {"package"})["functionName"] = entry.handler == "server" ? "" : entry.name;
  for (const auto& [key, value] : json::object{{"handler", entry.handler},
                                               {"run", entry.run},
                                               {"port", entry.port},
                                               {"fallback", entry.fallback}}) {
    if (value == "" || value == 0)
      spec.erase(key);
    else
      spec[key] = value;
  }
}

void store_settings(const json::object& settings, json::object& spec) {
  json::array variables;
  for (const auto& one : members_at(settings, {"variables"}))
    variables.emplace_back(
        json::object{{"name", one.key()}, {"value", with_dollars_kept(text_at(one.value(), {}))}});
  json::array sources;
  for (const auto& name : items_at(settings, {"secrets"}))
    object_at(sources.emplace_back(json::object{}).as_object(), {"secretRef"})["name"] = name;
  // What the project says for all functions means nothing to a static one.
  const auto has_workers = text_at(spec, {"handler"}) != "static";
  if (!variables.empty() && has_workers)
    spec["env"] = std::move(variables);
  if (!sources.empty() && has_workers)
    spec["envFrom"] = std::move(sources);
  for (const auto& one : items_at(settings, {"volumes"}))
    store_volume(text_at(one, {}), spec);
  if (const auto* limit = settings.if_contains("timeout"))
    spec["functionTimeout"] = *limit;
  if (const auto source = text_at(settings, {"keyFrom"}); !source.empty())
    object_at(spec, {"keyed"})["from"] = source;
  if (const auto* lifetime = settings.if_contains("keyTtl"); lifetime && spec.contains("keyed"))
    object_at(spec, {"keyed"})["ttl"] = *lifetime;
  if (const auto* tool = settings.if_contains("tool"))
    spec["tool"] = *tool;
  merge_into(spec, members_at(settings, {"spec"}));
}

void choose_time_limit(json::object& function) {
  const auto streams = is_app(function) && !takes_turns(function) &&
                       !is_any_of(text_at(function, {"spec", "handler"}), {"lambda", "static"});
  auto& spec = object_at(function, {"spec"});
  if (streams && number_at(spec, {"functionTimeout"}) == 0)
    object_at(spec, {"streaming"}).emplace("protocol", "auto");
  else if (value_at(spec, {"streaming"}) == json::object{{"protocol", "auto"}})
    spec.erase("streaming");
}

} // namespace troupe::cli
