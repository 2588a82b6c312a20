// `fn run-container` and `fn update-container`.

#include "cli/commands/commands.hpp"
#include "cli/commands/function_settings.hpp"
#include "cli/commands/route.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/releases.hpp"

namespace troupe::cli {

namespace {

constexpr const char* noun = "function";

flags setting_flags() {
  return flags{name_flag(noun),
               {"image", takes::text, "The image to run on a cluster"},
               {"port", takes::number, "The port that it listens on", "8888"},
               {"command", takes::text, "Its program; one machine runs this alone"},
               {"args", takes::text, "The program's arguments"},
               {"graceperiod,period", takes::number, "Seconds that a pod gets to stop", "360",
                "spec.podspec.terminationGracePeriodSeconds"},
               {"imagepullsecret", takes::text, "The Secret to pull the image with"}} +
         function_flags();
}

/// Splits the flag's value at white space, except in a word that starts with a quote. Any other
/// quote is text, as in Fission.
json::array split_words(const arguments& args, const std::string& flag_name) {
  json::array words;
  std::optional<std::string> word;
  char quote = '\0';
  for (const char c : args.text(flag_name) + ' ') {
    if (quote == '\0' && (c == ' ' || c == '\t' || c == '\n')) {
      if (word)
        words.emplace_back(*std::exchange(word, {}));
      continue;
    }
    const auto is_first = !word;
    if (is_first)
      word.emplace();
    if (quote == '\0' ? is_first && (c == '\'' || c == '"') : c == quote)
      quote = quote == '\0' ? c : '\0';
    else
      *word += c;
  }
  if (quote != '\0')
    refuse("--" + flag_name + " has a quote that is never closed");
  return words;
}

void store_settings(const arguments& args, const client& node, json::object& function) {
  store_function_settings(args, node, function);
  auto& pod = object_at(function, {"spec", "podspec"});
  const auto& containers = items_at(pod, {"containers"});
  auto container = containers.empty() ? json::object{{"name", args.text("name")}}
                                      : members_at(containers.front(), {});
  if (args.has("image"))
    container["image"] = args.text("image");
  if (!args.text("port").empty())
    container["ports"] = json::array(
        1, json::object{{"name", "http-env"}, {"containerPort", args.number("port", 1)}});
  for (const auto* flag_name : {"command", "args"})
    if (args.has(flag_name))
      container[flag_name] = split_words(args, flag_name);
  pod["containers"] = json::array(1, std::move(container));
  if (args.has("imagepullsecret"))
    pod["imagePullSecrets"] = json::array(1, json::object{{"name", args.text("imagepullsecret")}});
}

void create(const arguments& args) {
  if (!args.has("image") && !args.has("command"))
    refuse("--image is required, or on one machine --command");
  const client node{args};
  const auto name = args.text("name");
  auto function = node.draft(kind::function, name);
  // Fission's CRD requires the two references, even though they are empty.
  function["spec"] = {{"environment", json::object{{"namespace", node.ns()}}},
                      {"package", json::object{}},
                      {"InvokeStrategy",
                       {{"StrategyType", "execution"},
                        {"ExecutionStrategy", json::object{{"ExecutorType", "container"}}}}}};

  store_settings(args, node, function);
  node.check(kind::function, function);
  const auto route = draft_function_route(args, node, function);
  create_object(node, kind::function, noun, function);
  if (route)
    create_object(node, kind::http_trigger, "trigger", *route);
}

void update(const arguments& args) {
  const client node{args};
  const auto name = args.text("name");
  const release_watch release{node, node.get(kind::function, name)};
  node.update(kind::function, name, [&](json::object& function) {
    if (executor_of(function) != "container")
      refuse("function '" + name + "' is no container; use 'troupe fn update'");
    store_settings(args, node, function);
  });
  release.await();
  say("function '" + name + "' updated");
}

} // namespace

command run_container_command() {
  return {"run-container,runc",
          "Create a function from an image, or on one machine from a command",
          setting_flags() + path_flags() + spec_flags(),
          create,
          {},
          "troupe fn run-container --name web --image nginx --port 80 --prefix /web"};
}

command update_container_command() {
  return {"update-container,updatec", "Change such a function without a failed call",
          without_defaults(setting_flags()), update};
}

} // namespace troupe::cli
