#include "api/admin/actors.hpp"
#include "api/admin/backlogs.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "base/overloaded.hpp"
#include "resources/brokers/brokers.hpp"

namespace troupe::api {

namespace {

/// A larger page asks for all triggers instead of naming them, to keep the query short.
constexpr std::size_t max_named_actors = 50;

struct listed_trigger {
  std::string kind;
  const event_trigger* trigger = nullptr;

  /// Must match `actors::title_of`.
  [[nodiscard]] std::string title() const { return kind + ' ' + trigger->meta.key.text(); }
};

/// What the node that runs the triggers says of them, by title.
struct trigger_states {
  std::map<std::string, const json::value*> actors;
  json::object not_ready;
};

actor_list ask_about(const context& api, std::span<const listed_trigger> page) {
  if (page.empty())
    return {};
  actor_filter filter{.kinds = {"triggers", "timer", "watch", "queue"}};
  if (page.size() <= max_named_actors) {
    filter.names = {"triggers"};
    for (const auto& one : page)
      filter.names.push_back(one.trigger->meta.key.text());
  }
  return list_all_actors(api, filter);
}

trigger_states news_in(const actor_list& found) {
  trigger_states news;
  for (const auto& actor : found.actors) {
    news.actors[text_at(actor, {"kind"}) + ' ' + text_at(actor, {"name"})] = &actor;
    if (text_at(actor, {"kind"}) == "triggers")
      news.not_ready = members_at(actor, {"state", "notReady"});
  }
  return news;
}

std::string source_of(const event_trigger_spec& spec) {
  return std::visit(
      overloaded{[](const timer_spec& timer) { return timer.cron; },
                 [](const watch_spec& watch) { return std::string{watch.watched.name}; },
                 [](const queue_spec& queue) { return queue.topic; }},
      spec.source);
}

/// The trigger's `Ready` condition, unless no actor answers that could keep it up to date.
std::optional<obstacle> why_not_ready(const listed_trigger& one, const trigger_states& news) {
  if (const auto* verdict = news.not_ready.if_contains(one.title()))
    return obstacle{text_at(*verdict, {"reason"}), text_at(*verdict, {"message"})};
  const auto found = news.actors.find(one.title());
  if (found == news.actors.end())
    return obstacle{"NotRunning", "no node runs it now"};
  if (auto silence = text_at(*found->second, {"error"}); !silence.empty())
    return obstacle{"NotRunning", std::move(silence)};
  return std::nullopt;
}

json::object entry_for(const listed_trigger& one, const trigger_states& news) {
  const auto& [key, spec] = std::tie(one.trigger->meta.key, one.trigger->spec);
  json::object entry{{"kind", one.kind},
                     {"namespace", key.ns},
                     {"name", key.name},
                     {"function", spec.function},
                     {"source", source_of(spec)},
                     {"running", false},
                     {"delivered", 0},
                     {"failed", 0},
                     {"backlog", nullptr},
                     {"inFlight", 0},
                     {"lastError", ""}};
  if (const auto found = news.actors.find(one.title()); found != news.actors.end()) {
    entry["running"] = true;
    for (const auto& member : members_at(*found->second, {"state"}))
      entry[member.key()] = member.value();
  }
  const auto why = why_not_ready(one, news);
  entry["ready"] = !why;
  entry["reason"] = why ? why->reason : "";
  for (const auto* name : {"message", "trouble"})
    entry[name] = why ? why->message : "";
  return entry;
}

/// The events of a built-in topic pass through the ledger, and not through the trigger's actor.
void add_ledgers_counts(const context& api, const event_trigger& trigger, json::object& entry) {
  const auto* queue = std::get_if<queue_spec>(&trigger.spec.source);
  if (queue == nullptr || queue->broker != brokers::built_in.name)
    return;
  const auto found =
      read_backlogs(api, {trigger.meta.key.ns, split_qualified(trigger.spec.function).first});
  if (std::holds_alternative<failure>(found))
    return;
  entry["backlog"] = 0;
  for (const auto& [backlog, running, oldest] : std::get<1>(found)) {
    if (backlog.key.trigger != trigger.meta.key.name)
      continue;
    entry["delivered"] = backlog.succeeded;
    entry["failed"] = backlog.died;
    entry["backlog"] = backlog.open.calls;
    entry["inFlight"] = running;
  }
}

} // namespace

json::object list_triggers(const context& api, const changes& catalog, const paging& page,
                           const std::string& function, const std::vector<std::string>& kinds) {
  std::vector<listed_trigger> triggers;
  const auto add = [&](const char* kind_name, const std::vector<change<event_trigger>>& all) {
    for (const auto& [key, trigger] : all)
      if (is_among(kinds, kind_name) &&
          page.admits(key, std::string{kind_name} + ' ' + source_of(trigger->spec) + '\n' + key.ns +
                               '/' + trigger->spec.function) &&
          (function.empty() || split_qualified(trigger->spec.function).first == function))
        triggers.push_back({kind_name, trigger.get()});
  };
  add("timer", catalog.of<event_trigger>(kind::time_trigger));
  add("watch", catalog.of<event_trigger>(kind::watch_trigger));
  add("queue", catalog.of<event_trigger>(kind::queue_trigger));

  auto found = ask_about(api, page.cut(triggers));
  const auto news = news_in(found);
  json::array entries;
  for (const auto& one : page.cut(triggers))
    add_ledgers_counts(api, *one.trigger, entries.emplace_back(entry_for(one, news)).get_object());
  return {{"triggers", std::move(entries)},
          {"total", triggers.size()},
          {"gaps", std::move(found.gaps)}};
}

void serve_triggers(const context& api, request& call) {
  call.respond(list_triggers(api, *api.node.catalog(), paging{call}, call.parameter("function"),
                             chosen(call, "kind", {"timer", "watch", "queue"})));
}

} // namespace troupe::api
