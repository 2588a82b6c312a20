#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

#include <fmt/core.h>

namespace troupe::cli {

namespace {

constexpr std::int64_t max_page = 1000;

std::string target_for(const arguments& args, const client& node, std::string_view action) {
  if (args.text("function").empty())
    refuse("--function is empty");
  return fmt::format("/admin/keys/{}?namespace={}&function={}", action, percent_encode(node.ns()),
                     percent_encode(args.text("function")));
}

/// Keys outlast their function, so only an empty result may come from a misspelt name.
void need_function(const arguments& args, const client& node) {
  if (!node.find(kind::function, args.text("function")))
    refuse("there is no function '" + args.text("function") + "' in the namespace " + node.ns());
}

void list(const arguments& args) {
  const client node{args};
  const auto limit = args.number("limit", 1);
  json::array keys;
  auto has_more = true;
  while (has_more && std::ssize(keys) < limit) {
    const auto page = node.fetch(
        {.target = fmt::format("{}&prefix={}&after={}&limit={}", target_for(args, node, "list"),
                               percent_encode(args.text("prefix")),
                               keys.empty() ? "" : percent_encode(text_at(keys.back(), {"key"})),
                               std::min(limit - std::ssize(keys), max_page))});
    std::ranges::copy(items_at(page, {"keys"}), std::back_inserter(keys));
    has_more = value_at(page, {"more"}) == true;
  }
  if (keys.empty())
    need_function(args, node);
  if (!print_document(args, keys))
    print_table(keys, {field_column("KEY", "key"), field_column("FIELDS", "fields"),
                       field_column("BYTES", "bytes"), field_column("UPDATED", "updatedAt"),
                       field_column("ALARM", "alarmAt"), field_column("EXPIRES", "expiresAt")});
  if (has_more)
    warn("there are more; raise --limit");
}

json::object fetch_key(const arguments& args) {
  const client node{args};
  const auto fetch_after = [&](const std::string& name) {
    return node
        .fetch({.target = fmt::format("{}&key={}&field={}&after={}", target_for(args, node, "show"),
                                      percent_encode(args.text("key")),
                                      percent_encode(args.text("field")), percent_encode(name))})
        .as_object();
  };
  auto key = fetch_after("");
  while (key["more"] == true) {
    auto page = fetch_after(text_at(key, {"last"}));
    if (page["version"] != key["version"])
      warn("the key has changed while it was read, so its fields are of different moments");
    for (const auto& field : members_at(page, {"state"}))
      object_at(key, {"state"})[field.key()] = field.value();
    key["more"] = page["more"];
    key["last"] = page["last"];
  }
  return key;
}

void get(const arguments& args) {
  const auto key = fetch_key(args);
  if (print_document(args, key))
    return;
  if (!args.text("field").empty())
    return say(text_at(key, {"state", args.text("field")}));
  // Each value is printed as it was stored, so that its numbers keep their digits.
  std::vector<std::string> lines;
  for (const auto& field : members_at(key, {"state"}))
    lines.push_back(fmt::format("  {}: {}", json::serialize(json::string{field.key()}),
                                text_at(field.value(), {})));
  say("{");
  for (const auto& line : lines)
    say(line + (&line == &lines.back() ? "" : ","));
  say("}");
}

void remove(const arguments& args) {
  if (args.has("key") == args.is_on("all"))
    refuse("give either --key, or --all for all of the function's");
  const client node{args};
  const auto count = number_at(
      node.fetch({"POST",
                  target_for(args, node, "delete") +
                      (args.has("key") ? "&key=" + percent_encode(args.text("key")) : "&all=true")},
                 24h),
      {"count"});
  if (count == 0)
    need_function(args, node);
  if (count == 0 && args.has("key"))
    refuse("the function '" + args.text("function") + "' has no key '" + args.text("key") + "'");
  say("Deleted " + counted(count, "key"));
}

} // namespace

command key_command() {
  const flag function{.names = "function", .help = "The keyed function", .required = true};
  return {.names = "key",
          .help = "Look at and delete the keys of keyed functions",
          .children = {{"list",
                        "List the keys that have state or an alarm",
                        {function,
                         {"prefix", takes::text, "Only those that begin so"},
                         {"limit", takes::number, "The most to show", "100"},
                         output_flag()},
                        list},
                       {"get",
                        "Print a key's state as JSON",
                        {function,
                         {.names = "key", .help = "The key", .required = true},
                         {"field", takes::text, "Only this field's value"},
                         output_flag()},
                        get},
                       {"delete",
                        "Delete keys, with their state and their alarms",
                        {function,
                         {"key", takes::text, "Only this one"},
                         {"all", takes::nothing, "All of the function's"}},
                        remove}},
          .example = "troupe key get --function cart --key alice"};
}

} // namespace troupe::cli
