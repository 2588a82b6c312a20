#pragma once

// Listing and watching the objects of one kind.

#include "k8s/client/api_client.hpp"
#include "messages/objects.hpp"

namespace troupe::k8s {

struct collection {
  std::string root; ///< Such as `/apis/apps/v1`.
  std::string plural;
  std::string ns = {};       ///< Empty for all.
  std::string selector = {}; ///< A query parameter, such as `labelSelector=a%3Db`.

  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::string path_of(const object_key& key) const;
};

[[nodiscard]] std::string label_selector(std::string_view labels);

/// Reads an object's key and version. Throws `errc::unavailable` if it is not JSON.
[[nodiscard]] stored_object read_object(const std::string& text);

[[nodiscard]] object_page list_page(const api_client& api, const collection& listed,
                                    const std::string& continue_token = {},
                                    std::size_t limit = 200);

/// One open watch.
class event_stream {
public:
  event_stream(const api_client& api, const collection& watched, store_version after);
  /// For a watch whose head has been read.
  event_stream(net::http_response response, store_version after)
      : position_{after}, response_{std::move(response)} {}

  /// The events that have come, as soon as there is one, a bookmark, or the end. Without any of
  /// these it returns after `max_wait`, unless that is zero. Throws `errc::history_expired` if the
  /// objects must be listed again.
  [[nodiscard]] object_events next(duration max_wait);

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] store_version position() const { return position_; }

private:
  void read_event(std::vector<object_event>& events);

  time_point opened_ = steady_clock::now();
  store_version position_;
  net::http_response response_;
  bool has_ended_ = false;
};

/// Gets events. With `is_complete` they are a full list: any object that is not in it is gone.
using follower = std::function<void(std::vector<object_event> events, bool is_complete)>;

/// Lists and watches, through outages, until the client is stopped.
void follow(const api_client& api, const collection& followed, const follower& tell);

} // namespace troupe::k8s
