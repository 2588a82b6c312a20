#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

namespace troupe::cli {

namespace {

constexpr std::size_t max_summary_bytes = 60;

/// The simple fields of the actor's state, as far as they fit. `-o json` shows all.
std::string summary_of(const json::value& actor) {
  if (value_at(actor, {"stuck"}) == true)
    return "STUCK for " + rounded_time(real_at(actor, {"busyMs"}));
  if (auto problem = text_at(actor, {"error"}); !problem.empty())
    return problem;
  if (const auto trouble = text_at(actor, {"state", "trouble"}); !trouble.empty())
    return one_line(trouble, max_summary_bytes);
  std::string summary;
  if (const auto& values = members_at(actor, {"state", "values"}); !values.empty()) {
    summary = text_at(actor, {"state", "phase"});
    for (const auto& field : values)
      summary.append(" ").append(field.key()).append("=").append(text_at(field.value(), {}));
    return one_line(summary, max_summary_bytes);
  }
  for (const auto& member : members_at(actor, {"state"})) {
    const auto& value = member.value();
    auto text = value.is_string() ? text_at(value, {}) : to_compact_json(value);
    if (value.is_array())
      text = std::to_string(value.get_array().size());
    const auto figure = std::string{member.key()}.append("=").append(text);
    if (!value.is_object() && !text.empty() && member.key() != "revision" &&
        summary.size() + figure.size() < max_summary_bytes)
      summary.append(summary.empty() ? "" : " ").append(figure);
  }
  return summary.empty() ? "running" : summary;
}

std::string title_of(const json::value& actor) {
  const auto kind_name = text_at(actor, {"kind"});
  const auto name = text_at(actor, {"name"});
  if (kind_name == "supervisor")
    return "supervisor on " + text_at(actor, {"node"});
  return name == kind_name ? name : kind_name + ' ' + name;
}

/// Actors come after their parents. One whose parent is not shown names its node instead.
column tree_column() {
  return {
      "ACTOR", [depths = std::map<object_key, std::size_t>{}](const json::value& actor) mutable {
        const auto node = text_at(actor, {"node"});
        const auto parent = depths.find({node, text_at(actor, {"parent"})});
        const auto depth = parent == depths.end() ? 0 : parent->second + 1;
        depths[{node, text_at(actor, {"name"})}] = depth;
        const auto is_cut_off = depth == 0 && !text_at(actor, {"parent"}).empty();
        return std::string(2 * depth, ' ') + title_of(actor) + (is_cut_off ? " on " + node : "");
      }};
}

void list_actors(const arguments& args) {
  const auto view = client{args}.fetch(
      {.target =
           "/admin/actors?node=" + percent_encode(args.has("node") ? args.text("node") : "all") +
           "&kind=" + percent_encode(join(comma_separated(args, "kind"), ",")) +
           "&search=" + percent_encode(args.text("search")) +
           "&namespace=" + percent_encode(args.text("namespace")) +
           "&state=true&limit=" + std::to_string(args.number("limit"))});
  const auto& actors = items_at(view, {"actors"});
  if (!print_document(args, actors))
    print_table(actors, {tree_column(),
                         {"STATE", summary_of},
                         field_column("MAILBOX", "mailbox"),
                         field_column("HANDLED", "handled"),
                         field_column("RESTARTS", "restarts")});
  warn_of_gaps(view);
  if (const auto more = number_at(view, {"total"}) - std::ssize(actors); more > 0)
    warn(counted(more, "more actor") + " not shown; --limit 0 shows all");
}

void restart_actor(const arguments& args) {
  const client node{args};
  const auto kinds = comma_separated(args, "kind");
  if (kinds.size() != 1)
    refuse("give the actor's --kind, such as router or function; 'troupe actors' lists them");
  if (args.text("node").empty() && node.can().span_nodes)
    refuse("give the actor's --node; 'troupe actors --kind " + kinds.front() + "' lists them");
  (void)node.fetch({"POST", "/admin/actors/restart?kind=" + percent_encode(kinds.front()) +
                                "&name=" + percent_encode(args.text("name")) +
                                "&node=" + percent_encode(args.text("node"))});
  say("actor '" + std::string{trim(kinds.front() + ' ' + args.text("name"))} + "' restarts");
}

} // namespace

command actors_command() {
  return {"actors",
          "Show each node's supervision tree, and the keys that have a turn",
          {{"node", takes::text, "Only on this node"},
           {"kind", takes::texts, "Only of this kind, such as function, pool or key"},
           {"search", takes::text, "Only those with this text in their name"},
           {"limit", takes::number, "At most this many; 0 is all", "500"},
           output_flag()},
          list_actors,
          {{"restart",
            "Restart an actor; on one machine the launcher's workers end with it",
            {{"name", takes::text, "Its name, if there are several of its kind"}},
            restart_actor,
            {},
            "troupe actors restart --kind function --name default/hello"}}};
}

} // namespace troupe::cli
