#include "api/context.hpp"
#include "api/selector.hpp"

#include "api/rights.hpp"
#include <set>

namespace troupe::api {

namespace {

constexpr std::size_t page_size = 500;

/// How soon a quiet watch notices that its client has left, or that the node is stopping.
constexpr duration watch_slice = 250ms;

selector selector_of(const request& call) {
  return {call.parameter("labelSelector"), call.parameter("fieldSelector")};
}

std::string event_line(std::string_view type, std::string_view object) {
  return std::string{R"({"type":")"}.append(type).append(R"(","object":)").append(object) + "}\n";
}

/// Turns the store's events into those of one watch. An object whose labels change may enter or
/// leave the selection, which the client sees as an addition or a deletion.
class selection {
public:
  selection(scope watched, selector filter)
      : watched_{std::move(watched)}, filter_{std::move(filter)} {}

  /// Empty if the event does not concern this watch.
  std::string line_for(const object_event& event) {
    const auto& [happened, object] = event;
    if (!watched_.key.ns.empty() && object.key.ns != watched_.key.ns)
      return {};
    const auto matches = filter_.matches(object);
    const auto is_in = matches && happened != object_event::type::deleted;
    auto was_in = matches && happened != object_event::type::added;
    if (filter_.uses_labels()) {
      const auto was_member =
          is_in ? !members_.insert(object.key).second : members_.erase(object.key) > 0;
      // Membership before the initial list is unknown. Assume it, so that no departure is hidden.
      if (happened == object_event::type::modified)
        was_in = was_member || object.version <= members_known_after;
    }
    if (is_in)
      return event_line(was_in ? "MODIFIED" : "ADDED", object.json);
    return was_in ? event_line("DELETED", object.json) : "";
  }

  [[nodiscard]] bool tracks_members() const { return filter_.uses_labels(); }

  store_version members_known_after = 0;

private:
  scope watched_;
  selector filter_;
  std::set<object_key> members_;
};

} // namespace

void serve_list(const context& api, request& call, const scope& listed) {
  const auto filter = selector_of(call);
  const auto limit = call.number("limit");
  list_objects query{listed.what, listed.key.ns, call.parameter("continue"), 0};
  // Sent page by page, so that a long list is never in memory whole.
  const auto& info = info_of(listed.what);
  auto text = R"({"apiVersion":")" + std::string{info.api_version} + R"(","kind":")" +
              std::string{info.name} + R"(List","items":[)";
  std::uint64_t count = 0;
  for (;;) {
    query.limit = limit == 0 ? page_size : std::min(page_size, limit - count);
    const auto page = api.node.list(query);
    for (const auto& object : page.objects)
      if (filter.matches(object))
        text.append(count++ > 0 ? "," : "").append(object.json);
    if (!call.has_begun())
      call.begin("application/json");
    query.continue_token = page.continue_token;
    if (page.continue_token.empty() || (limit != 0 && count == limit)) {
      json::object meta{{"resourceVersion", std::to_string(page.version)}};
      if (!page.continue_token.empty())
        meta["continue"] = page.continue_token;
      call.send(text + R"(],"metadata":)" + json::serialize(meta) + '}');
      return call.end();
    }
    call.send(std::exchange(text, {}));
  }
}

void serve_watch(const context& api, request& call, const scope& watched) {
  selection view{watched, selector_of(call)};
  auto position = call.number("resourceVersion");
  const std::chrono::seconds timeout{
      std::min<std::uint64_t>(call.number("timeoutSeconds"), 1U << 30U)};
  const auto deadline = timeout > 0s ? steady_clock::now() + timeout : never;
  const auto starts_from_state = position == 0;
  try {
    // The response head is sent only once the starting version is fixed, so the watch sees every
    // write that a client makes after receiving the head.
    list_objects query{watched.what, watched.key.ns, {}, page_size};
    for (auto more = starts_from_state || view.tracks_members(); more;) {
      auto page = api.node.list(query);
      if (!call.has_begun())
        call.begin("application/json");
      for (auto& object : page.objects)
        if (const auto line = view.line_for({object_event::type::added, std::move(object)});
            starts_from_state)
          call.send(line);
      view.members_known_after = page.version;
      position = starts_from_state ? page.version : position;
      query.continue_token = page.continue_token;
      more = !page.continue_token.empty();
    }
    if (!call.has_begun())
      call.begin("application/json");
    while (steady_clock::now() < deadline && !call.stream().peer_closed()) {
      const auto batch = api.node.watch({watched.what, position, watch_slice, watched.key.ns});
      if (must_end(api, call))
        break;
      for (const auto& event : batch.events)
        call.send(view.line_for(event));
      position = batch.version;
    }
  } catch (const error& problem) {
    if (!call.has_begun())
      throw;
    call.send(event_line("ERROR", json::serialize(status_for(problem))));
  }
  call.end();
}

} // namespace troupe::api
