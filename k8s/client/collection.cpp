#include "k8s/client/collection.hpp"

#include "base/back_off.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <simdjson.h>
#include <spdlog/spdlog.h>

namespace troupe::k8s {

namespace dom = simdjson::dom;

namespace {

constexpr std::size_t max_page_size = 200;
constexpr std::size_t max_batch_size = 500;
constexpr std::size_t max_event_bytes = 16U << 20U;
constexpr std::chrono::seconds min_watch_time = 5min;
constexpr duration answer_limit = 30s;

/// Cuts off JSON that is too deep, and normalizes oversized numbers, so later parsers accept it.
dom::element parse(dom::parser& parser, const std::string& text) {
  dom::element root;
  if (parser.allocate(text.size(), max_json_depth) == simdjson::SUCCESS &&
      parser.parse(text).get(root) == simdjson::SUCCESS)
    return root;
  try {
    return parser.parse(json::serialize(parse_json_cut_at(text, max_json_depth - 1)));
  } catch (const std::exception& thrown) {
    throw error{errc::unavailable, std::string{"cannot read Kubernetes' answer: "} + thrown.what()};
  }
}

std::string text_in(dom::element object, std::string_view pointer) {
  std::string_view text;
  return object.at_pointer(pointer).get(text) == simdjson::SUCCESS ? std::string{text} : "";
}

store_version version_of(dom::element object) {
  return parse_integer<store_version>(text_in(object, "/metadata/resourceVersion")).value_or(0);
}

stored_object summarize(dom::element object) {
  return {{text_in(object, "/metadata/namespace"), text_in(object, "/metadata/name")},
          version_of(object),
          simdjson::minify(object)};
}

std::string target_of(const collection& objects, const std::string& query) {
  return objects.path() + '?' + query + (objects.selector.empty() ? "" : '&' + objects.selector);
}

net::http_response open_watch(const api_client& api, const collection& watched,
                              store_version after) {
  // At random, so that watches which began together do not end together.
  const auto length = min_watch_time + std::chrono::seconds{random_number() % 300};
  auto response =
      api.open({.target = target_of(watched, "watch=true&allowWatchBookmarks=true&timeoutSeconds=" +
                                                 std::to_string(length.count()) +
                                                 "&resourceVersion=" + std::to_string(after))},
               steady_clock::now() + answer_limit);
  response.set_limit(api.limit(steady_clock::now() + length + answer_limit));
  return response;
}

store_version list_all(const api_client& api, const collection& listed, const follower& tell) {
  std::vector<object_event> all;
  for (object_page page;;) {
    page = list_page(api, listed, page.continue_token);
    for (auto& object : page.objects)
      all.push_back({object_event::type::added, std::move(object)});
    if (page.continue_token.empty()) {
      tell(std::move(all), true);
      return page.version;
    }
  }
}

} // namespace

std::string collection::path() const {
  return root + (ns.empty() ? "" : "/namespaces/" + percent_encode(ns)) + '/' + plural;
}

std::string collection::path_of(const object_key& key) const {
  return collection{root, plural, key.ns}.path() + '/' + percent_encode(key.name);
}

std::string label_selector(std::string_view labels) {
  return "labelSelector=" + percent_encode(labels);
}

stored_object read_object(const std::string& text) {
  dom::parser parser;
  return summarize(parse(parser, text));
}

object_page list_page(const api_client& api, const collection& listed,
                      const std::string& continue_token, std::size_t limit) {
  auto query = "limit=" + std::to_string(std::min(limit, max_page_size));
  if (!continue_token.empty())
    query += "&continue=" + percent_encode(continue_token);
  dom::parser parser;
  const auto list = parse(parser, api.fetch({.target = target_of(listed, query)}));
  object_page page{{}, version_of(list), text_in(list, "/metadata/continue")};
  if (page.version == 0)
    throw error{errc::unavailable, "the list of " + listed.plural + " has no resourceVersion"};
  if (dom::array items; list["items"].get(items) == simdjson::SUCCESS)
    for (const auto item : items)
      page.objects.push_back(summarize(item));
  return page;
}

event_stream::event_stream(const api_client& api, const collection& watched, store_version after)
    : event_stream{open_watch(api, watched, after), after} {}

object_events event_stream::next(duration max_wait) {
  const auto before = position_;
  std::vector<object_event> events;
  try {
    if (max_wait == 0s || response_.has_line(max_wait))
      read_event(events);
    while (!has_ended_ && events.size() < max_batch_size && response_.has_line(0s))
      read_event(events);
  } catch (const error&) {
    has_ended_ = true;
    if (position_ == before) // Otherwise the next watch hits the error again.
      throw;
  }
  return {std::move(events), position_};
}

void event_stream::read_event(std::vector<object_event>& events) {
  const auto line = response_.read_line(max_event_bytes);
  has_ended_ = !line;
  if (has_ended_ && steady_clock::now() - opened_ < 1s)
    throw error{errc::unavailable, "Kubernetes ended a watch right after its start"};
  if (has_ended_ || trim(*line).empty())
    return;
  dom::parser parser;
  const auto event = parse(parser, *line);
  const auto type = text_in(event, "/type");
  dom::element object;
  if (event["object"].get(object) != simdjson::SUCCESS)
    throw error{errc::unavailable, "Kubernetes sent an event without an object"};
  if (type == "ERROR") {
    const auto status = simdjson::minify(object);
    throw refusal_of(static_cast<int>(number_at(parse_json(status), {"code"})), status);
  }
  position_ = std::max(position_, version_of(object));
  if (type == "BOOKMARK")
    return;
  const auto kept = type == "ADDED" ? object_event::type::added : object_event::type::modified;
  events.push_back({type == "DELETED" ? object_event::type::deleted : kept, summarize(object)});
}

void follow(const api_client& api, const collection& followed, const follower& tell) {
  store_version position = 0;
  back_off pauses;
  for (auto is_in_trouble = false;;) {
    try {
      if (position == 0)
        position = list_all(api, followed, tell);
      event_stream stream{api, followed, position};
      is_in_trouble = false;
      while (!stream.has_ended()) {
        auto batch = stream.next(0s);
        position = batch.version;
        pauses.reset();
        tell(std::move(batch.events), false);
      }
    } catch (const std::exception& thrown) {
      if (!api.pause(pauses.next()))
        return;
      if (failure_of(thrown).code == errc::history_expired)
        position = 0;
      else if (!std::exchange(is_in_trouble, true))
        spdlog::warn("cannot follow {}: {}", followed.plural, thrown.what());
    }
  }
}

} // namespace troupe::k8s
