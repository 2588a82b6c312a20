#include "cli/commands/function_deletion.hpp"

#include "base/url.hpp"
#include "cli/commands/app_settings.hpp"
#include "cli/commands/shared.hpp"
#include "resources/invocation.hpp"

#include <fmt/core.h>

namespace troupe::cli {

namespace {

std::string target_for(const client& node, std::string_view action, const std::string& function) {
  return fmt::format("/admin/keys/{}?namespace={}&function={}", action, percent_encode(node.ns()),
                     percent_encode(function));
}

bool has_keyspace(const json::object& function) {
  return value_at(function, {"spec", "state"}).is_object();
}

void delete_function(const arguments& args) {
  const auto erases = args.is_on("delete-state");
  const auto keeps = args.is_on("keep-state");
  if (erases && keeps)
    refuse("give either --delete-state or --keep-state, not both");
  const client node{args};
  const auto name = args.text("name");
  const auto function = node.find(kind::function, name);
  if (function && !erases && !keeps)
    refuse_if_it_has_state(node, *function);
  if (function && (erases || keeps) && has_keyspace(*function))
    node.update(kind::function, name, [&](json::object& stored) {
      object_at(stored, {"metadata", "annotations"})[retain_state_annotation] =
          keeps ? "true" : "false";
    });
  delete_object(args, node, kind::function, "function", name);
  // Only now, so that no further turn can make a key again.
  if (erases && !members_at(node.fetch({.target = target_for(node, "holdings", name)}), {}).empty())
    (void)node.fetch({"POST", target_for(node, "delete", name) + "&all=true"}, 24h);
}

} // namespace

void refuse_if_it_has_state(const client& node, const json::object& function) {
  if (!takes_turns(function) && !has_keyspace(function))
    return;
  const auto name = name_of(function);
  for (const auto holdings = node.fetch({.target = target_for(node, "holdings", name)});
       const auto& one : members_at(holdings, {}))
    if (one.value() == true)
      refuse(fmt::format("function '{0}' has state; 'troupe fn delete --name {0}' erases that with "
                         "--delete-state, or keeps it for a later function of that name with "
                         "--keep-state",
                         name));
}

command delete_function_command() {
  return {"delete",
          "Delete a function, with its versions and the package that was made for it",
          {name_flag("function"),
           {"delete-state", takes::nothing, "Also erase its keys, its runs and its keyspace"},
           {"keep-state", takes::nothing, "Keep those for a later function of that name"},
           ignore_not_found_flag()},
          delete_function};
}

} // namespace troupe::cli
