#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

#include "local/data_dir.hpp"
#include <set>

namespace troupe::cli {

namespace {

column words_column(std::string heading, std::string field) {
  return {std::move(heading), [field = std::move(field)](const json::value& node) {
            const auto& words = items_at(node, {field});
            return words.empty() ? "-" : listed(words);
          }};
}

std::string links_of(const json::value& node) {
  const auto& links = items_at(node, {"links"});
  const auto up = std::count_if(links.begin(), links.end(), [](const json::value& link) {
    return value_at(link, {"up"}) == true;
  });
  return text_at(node, {"error"}).empty() ? std::to_string(up) + '/' + std::to_string(links.size())
                                          : "?";
}

void list_nodes(const arguments& args) {
  const auto answer = client{args}.fetch({.target = "/admin/nodes"});
  const auto& nodes = items_at(answer, {"nodes"});
  const auto version = [](const json::value& node) {
    return text_at(node, {"version"}).empty() ? "?" : text_at(node, {"version"});
  };
  const columns layout{field_column("NAME", "name"),    words_column("ROLES", "roles"),
                       words_column("ACTIVE", "holds"), {"VERSION", version},
                       field_column("READY", "ready"),  {"LINKS", links_of}};
  if (args.text("output") == "wide")
    print_table(nodes, layout + columns{field_column("ADDRESS", "address"),
                                        field_column("PROTOCOL", "protocol")});
  else
    print_objects(args, nodes, layout);
  for (const auto& trouble : troubles_of_nodes(nodes))
    warn(trouble);
}

void drain(const arguments& args) {
  const client node{args};
  if (args.text("name").empty() && node.can().span_nodes)
    refuse("give the node's --name; 'troupe nodes' lists them");
  const auto answer =
      node.fetch({"POST", "/admin/nodes/drain?node=" + percent_encode(args.text("name"))});
  say("node '" + text_at(answer, {"node"}) + "' finishes its calls, and then exits");
}

void restart(const arguments& args) {
  const client node{args};
  // Not through the API, whose token must not be enough to run a program outside the sandbox.
  std::optional<scratch_path> variables;
  if (args.is_on("with-environment")) {
    const auto root = node.chosen_target().data_dir();
    if (root.empty())
      refuse("--with-environment needs the node's data folder, as with --data-dir");
    replace_file(variables.emplace(local::data_dir::next_environment(root)).get(),
                 read_file("/proc/self/environ"));
  }
  // The node keeps a limit of its own.
  const auto answer = node.fetch({"POST", "/admin/nodes/restart"}, 10min);
  say("the node has restarted, and serves as process " +
      std::to_string(number_at(answer, {"pid"})));
}

void set_log_level(const arguments& args) {
  const auto level = args.choice("level", {"debug", "info", "warn", "error"});
  const auto answer =
      client{args}.fetch({"POST", "/admin/nodes/log-level?level=" + level +
                                      "&node=" + percent_encode(args.text("name"))});
  for (const auto& name : items_at(answer, {"nodes"}))
    say("node '" + text_at(name, {}) + "' logs at level " + level);
  std::vector<std::string> missed;
  for (const auto& gap : items_at(answer, {"gaps"}))
    missed.push_back(text_at(gap, {"node"}) + ": " + text_at(gap, {"error"}));
  refuse_if_any(missed, "these nodes keep their level");
}

} // namespace

std::vector<std::string> troubles_of_nodes(const json::array& nodes) {
  std::vector<std::string> troubles;
  std::set<std::string> serving;
  for (const auto& node : nodes) {
    if (const auto problem = text_at(node, {"error"}); problem.empty())
      serving.insert(text_at(node, {"name"}));
    else if (value_at(node, {"ready"}) == true)
      troubles.push_back(problem);
  }
  auto has_pool_manager = false;
  for (const auto& node : nodes) {
    for (const auto& held : items_at(node, {"holds"}))
      has_pool_manager |= held == "pool";
    // Only the side that dials knows the cause.
    for (const auto& link : items_at(node, {"links"}))
      if (!text_at(link, {"error"}).empty() && serving.contains(text_at(link, {"node"})))
        troubles.push_back(text_at(node, {"name"}) + " has no link to " + text_at(link, {"node"}) +
                           ": " + text_at(link, {"error"}));
  }
  if (!has_pool_manager)
    troubles.emplace_back("no node holds the pool role, so only warm functions answer");
  return troubles;
}

command restart_command() {
  return {"restart",
          "Restart the node, or move it to an upgraded program, and lose no call",
          {{"with-environment", takes::nothing,
            "Give it this command's variables in place of its own"}},
          restart};
}

command nodes_command() {
  return {"nodes,node",
          "List the nodes, with their roles, versions and links",
          {output_flag()},
          list_nodes,
          {{"drain",
            "Have a node finish its calls and exit",
            {{"name", takes::text, "The node; needed on a cluster"}},
            drain},
           {"log-level",
            "Set how much nodes log, until they restart",
            {{.names = "level", .help = "debug, info, warn or error", .required = true},
             {"name", takes::text, "The node", "all"}},
            set_log_level}}};
}

} // namespace troupe::cli
