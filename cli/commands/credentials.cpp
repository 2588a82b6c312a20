// `apikey` and `apitoken`.

#include "resources/credentials.hpp"

#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/references.hpp"
#include "resources/names.hpp"
#include "resources/route_scope.hpp"

#include <iostream>

namespace troupe::cli {

namespace {

/// Leaves room for the prefix in the name of its Secret.
constexpr std::size_t max_name_length = 50;

enum class family : std::uint8_t { keys, tokens };

std::string noun_for(family which) {
  return which == family::keys ? "API key" : "API token";
}

/// In the namespace that has them.
client client_for(const arguments& args, family which) {
  client node{args};
  if (which == family::keys && node.ns() == system_namespace)
    refuse("the namespace " + node.ns() + " is reserved for API tokens");
  if (which == family::keys)
    return node;
  if (node.can().hold_foreign_objects)
    refuse("API tokens are for one machine; on a cluster, Kubernetes' service accounts and roles "
           "limit who may do what");
  return node.in(std::string{system_namespace});
}

wall_time expiry_of(const arguments& args) {
  if (!args.has("expires"))
    return wall_time::max();
  const auto text = args.text("expires");
  const auto lifetime = parse_long_duration(text);
  const auto end = lifetime ? std::chrono::floor<wall_time::duration>(wall_now() + *lifetime)
                            : parse_timestamp(text);
  if (!end || *end <= wall_now())
    refuse("--expires takes a lifetime such as 30d, or a later time such as 2030-01-31T00:00:00Z");
  return *end;
}

void read_token_rights(const arguments& args, credential& token) {
  token.is_read_only = args.is_on("read-only");
  token.only_within = args.is_on("all-namespaces") ? "" : given_namespace(args);
  const auto& ns = token.only_within;
  if (args.is_on("all-namespaces") ? args.has("namespace") : ns.empty())
    refuse("say what the token is good for, with either --namespace or --all-namespaces");
  if (!ns.empty() && (!is_dns_label(ns) || ns == system_namespace))
    refuse("'" + ns + "' cannot be a namespace for functions");
  token.routes = args.texts("route");
  if (!token.routes.empty() && (ns.empty() || token.is_read_only))
    refuse("--route is for a token that may change one namespace; leave it out with "
           "--all-namespaces or --read-only");
  for (const auto& text : token.routes) {
    try {
      (void)route_scope{text};
    } catch (const error& problem) {
      refuse("--route '" + text + "': " + problem.what());
    }
  }
}

void create(const arguments& args, family which) {
  const auto name = args.text("name");
  if (!is_dns_label(name) || name.size() > max_name_length)
    refuse("--name must be at most " + std::to_string(max_name_length) +
           " lower-case letters, digits and '-'");
  const auto node = client_for(args, which);
  credential made{.key = {node.ns(), name}, .expires = expiry_of(args)};
  if (which == family::keys)
    made.calls_tools = args.is_on("tools");
  else
    read_token_rights(args, made);
  if (node.find(kind::secret, made.secret_name()))
    refuse(noun_for(which) + " '" + name + "' exists already; revoke it, or choose another name");
  const auto text = made.generate();
  auto secret = node.draft(kind::secret, made.secret_name());
  made.store_in(secret);
  if (node.can().hold_foreign_objects)
    object_at(secret, {"metadata", "labels"})[managed_label] = "true";
  node.create(kind::secret, secret);
  say(text);
  if (args.number("verbosity") > 0)
    std::cerr << noun_for(which) << " '" << name
              << "' created; only its hash is stored, so keep it now\n";
}

json::object row_of(const credential& one, const std::string& created) {
  json::object row{
      {"name", one.key.name},
      {"namespace", one.is_token() ? one.only_within : one.key.ns},
      {"created", created},
      {"expires", one.expires == wall_time::max() ? "" : precise_timestamp(one.expires)},
      {"expired", one.expires <= wall_now()}};
  if (one.is_token()) {
    row["readOnly"] = one.is_read_only;
    row["routes"] = json::array(one.routes.begin(), one.routes.end());
  } else {
    row["tools"] = one.calls_tools;
  }
  return row;
}

std::string routes_cell(const json::value& row) {
  std::vector<std::string> routes;
  for (const auto& one : items_at(row, {"routes"}))
    routes.push_back(text_at(one, {}));
  return join(routes, ",");
}

void list(const arguments& args, family which) {
  const auto everywhere = which == family::keys && args.is_on("all-namespaces");
  json::array rows;
  for (const auto& stored :
       client_for(args, which).list(kind::secret, everywhere, std::string{credential_label})) {
    const auto secret = parse_as<file_set>(kind::secret, json::serialize(stored));
    if (const auto one = credential::from(secret);
        one && one->is_token() == (which == family::tokens))
      rows.push_back(row_of(*one, secret.meta.created));
  }
  const auto or_else = [](const char* field, const char* absent) {
    return [=](const json::value& row) {
      return text_at(row, {field}).empty() ? absent : text_at(row, {field});
    };
  };
  columns layout{field_column("NAME", "name"),
                 {"NAMESPACE", or_else("namespace", "*")},
                 which == family::keys ? field_column("TOOLS", "tools")
                                       : field_column("READ-ONLY", "readOnly"),
                 field_column("CREATED", "created"),
                 {"EXPIRES", or_else("expires", "never")},
                 field_column("EXPIRED", "expired")};
  if (which == family::tokens)
    layout.push_back({"ROUTES", routes_cell});
  if (!print_document(args, rows))
    print_table(rows, layout);
}

void revoke(const arguments& args, family which) {
  const auto node = client_for(args, which);
  const credential old{{node.ns(), args.text("name")}};
  const auto secret = node.find(kind::secret, old.secret_name());
  if (!secret || value_at(*secret, {"metadata", "labels", credential_label}).is_null())
    refuse("there is no " + noun_for(which) + " '" + old.key.name + "'" +
           (which == family::keys ? " in the namespace " + node.ns() : ""));
  node.remove(kind::secret, old.secret_name());
  say(noun_for(which) + " '" + old.key.name + "' revoked");
}

std::vector<command> commands_for(family which, const flags& rights, const flags& listing,
                                  const std::string& example) {
  const auto noun = noun_for(which);
  return {
      {"create",
       "Make an " + noun + ", and print it this once",
       flags{name_flag(noun), {"expires", takes::text, "After so long, or at that time [never]"}} +
           rights,
       [which](const arguments& args) { create(args, which); },
       {},
       example},
      {"list", "List " + noun + "s", listing,
       [which](const arguments& args) { list(args, which); }},
      {"revoke", "End an " + noun + " at once", {name_flag(noun)}, [which](const arguments& args) {
         revoke(args, which);
       }}};
}

} // namespace

command api_key_command() {
  return {.names = "apikey",
          .help = "Manage the keys that call routes with '--access apikey'",
          .children =
              commands_for(family::keys,
                           {{"tools", takes::nothing, "It may also use the namespace's MCP tools"}},
                           list_flags(), "troupe apikey create --name partner --expires 90d")};
}

command api_token_command() {
  return {
      .names = "apitoken",
      .help = "Manage tokens for the API that have less than the admin token's rights",
      .children = commands_for(
          family::tokens,
          {{"all-namespaces,A", takes::nothing, "Good for all, and not only for --namespace"},
           {"route", takes::texts, "HOST, HOST/PATH or /PATH where it may put routes"},
           {"read-only", takes::nothing, "It changes nothing, calls nothing and reads no secret"}},
          {output_flag()},
          "troupe apitoken create --name ci --namespace staging --route staging.shop.example")};
}

} // namespace troupe::cli
