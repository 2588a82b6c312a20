#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

#include <fmt/core.h>

namespace troupe::cli {

namespace {

constexpr std::size_t max_shown_bytes = 200;

std::string target_for(const arguments& args, const client& node, std::string_view action) {
  return fmt::format("/v1/eventing/topic/{}?namespace={}&topic={}", action,
                     percent_encode(node.ns()), percent_encode(args.text("topic")));
}

void publish(const arguments& args) {
  const auto type = args.text("content-type");
  if (std::ranges::any_of(type, is_control))
    refuse("--content-type must be one line");
  const client node{args};
  const auto reply = node.fetch(
      {"POST",
       target_for(args, node, "publish") + "&mqtype=" + percent_encode(args.text("mqtype")),
       {{"Content-Type", type}},
       args.text("data")});
  const auto receivers = number_at(reply, {"receivers"});
  say(fmt::format("Published to '{}', for {}", args.text("topic"), counted(receivers, "trigger")));
  if (receivers == 0)
    warn("no function will get it; see 'troupe mqtrigger create --mqtype statestore'");
}

std::string payload_of(const json::value& event) {
  return one_line(base64_decode(text_at(event, {"payload"})).value_or(""), max_shown_bytes);
}

void peek(const arguments& args) {
  const client node{args};
  const auto view = node.fetch({.target = fmt::format("{}&limit={}", target_for(args, node, "peek"),
                                                      args.number("limit", 1))});
  if (!print_document(args, view))
    print_table(items_at(view, {"events"}), {field_column("SEQ", "seq"),
                                             field_column("AT", "at"),
                                             field_column("TYPE", "type"),
                                             {"PAYLOAD", payload_of}});
}

} // namespace

command topic_command() {
  const flag topic{.names = "topic", .help = "The topic's name", .required = true};
  return {
      .names = "topic",
      .help = "Use the built-in topics, which need no broker",
      .children = {{"publish",
                    "Give an event to each of a topic's triggers",
                    {topic,
                     {.names = "data", .help = "The event", .required = true},
                     {"content-type", takes::text, "Its type", "application/json"},
                     {.names = "mqtype", .fallback = "statestore", .hidden = true}},
                    publish},
                   {"peek",
                    "Show a topic's newest events",
                    {topic, {"limit", takes::number, "How many, up to 100", "10"}, output_flag()},
                    peek}},
      .example = R"(troupe topic publish --topic orders --data '{"id": 7}')"};
}

} // namespace troupe::cli
