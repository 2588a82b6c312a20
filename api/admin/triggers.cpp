#include "api/admin/actors.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "messages/overloaded.hpp"

namespace troupe::api {

namespace {

/// With more on a page, all triggers are asked, which keeps the request to other nodes short.
constexpr std::size_t max_named_actors = 50;

struct listed_trigger {
  std::string kind;
  const event_trigger* trigger = nullptr;

  /// As `trigger_plan::title`.
  [[nodiscard]] std::string title() const { return kind + ' ' + trigger->meta.key.text(); }
};

/// What the node that runs the triggers says of them, by title.
struct trigger_news {
  std::map<std::string, const json::value*> actors;
  json::object obstacles;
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

trigger_news news_in(const actor_list& found) {
  trigger_news news;
  for (const auto& actor : found.actors) {
    news.actors[text_at(actor, {"kind"}) + ' ' + text_at(actor, {"name"})] = &actor;
    if (text_at(actor, {"kind"}) == "triggers")
      news.obstacles = members_at(actor, {"state", "blocked"});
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

json::object entry_for(const listed_trigger& one, const trigger_news& news,
                       const changes& catalog) {
  const auto& [key, spec] = std::tie(one.trigger->meta.key, one.trigger->spec);
  json::object entry{{"kind", one.kind},
                     {"namespace", key.ns},
                     {"name", key.name},
                     {"function", spec.function},
                     {"source", source_of(spec)},
                     {"running", false},
                     {"trouble", "no node runs it now"},
                     {"delivered", 0},
                     {"failed", 0},
                     {"backlog", 0},
                     {"inFlight", 0},
                     {"lastError", ""}};
  if (const auto found = news.actors.find(one.title()); found != news.actors.end()) {
    entry["running"] = true;
    entry["trouble"] = text_at(*found->second, {"error"});
    for (const auto& member : members_at(*found->second, {"state"}))
      entry[member.key()] = member.value();
  }
  if (const auto* obstacle = news.obstacles.if_contains(one.title()))
    entry["trouble"] = *obstacle;
  else if (!find_function(catalog, {key.ns, spec.function}))
    entry["trouble"] = "there is no function '" + spec.function + "'";
  return entry;
}

} // namespace

json::object list_triggers(const context& api, const changes& catalog, const paging& page,
                           const std::string& function, const std::vector<std::string>& kinds) {
  std::vector<listed_trigger> triggers;
  const auto add = [&](const char* kind_name, const std::vector<change<event_trigger>>& all) {
    for (const auto& [key, trigger] : all)
      if (is_among(kinds, kind_name) && page.admits(key) &&
          (function.empty() || trigger->spec.function == function))
        triggers.push_back({kind_name, trigger.get()});
  };
  add("timer", catalog.timers);
  add("watch", catalog.watches);
  add("queue", catalog.queues);

  auto found = ask_about(api, page.cut(triggers));
  const auto news = news_in(found);
  json::array entries;
  for (const auto& one : page.cut(triggers))
    entries.push_back(entry_for(one, news, catalog));
  return {{"triggers", std::move(entries)},
          {"total", triggers.size()},
          {"gaps", std::move(found.gaps)}};
}

void serve_triggers(const context& api, request& call) {
  call.respond(list_triggers(api, *api.node.catalog(), paging{call}, call.parameter("function"),
                             chosen(call, "kind", {"timer", "watch", "queue"})));
}

} // namespace troupe::api
