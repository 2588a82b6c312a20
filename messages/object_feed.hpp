#pragma once

#include "messages/objects.hpp"

namespace troupe {

struct object_change {
  object_event::type happened = object_event::type::added;
  std::string uid;
  std::string name;
  store_version version = 0;
  std::string body = {};
};

/// Some events of a watch, or one page of a list of all that exists.
struct feed_update {
  std::vector<object_change> changes = {};
  store_version version = 0; ///< Where to resume. Zero before a list's last page.
  bool is_page = false;
  bool is_first_page = false;
  std::string trouble = {}; ///< If set, nothing else is.
};

/// Follows Kubernetes objects for a watch trigger, through outages, until it is destroyed. It lists
/// them whenever it has no version that Kubernetes still knows.
class object_feed {
public:
  virtual ~object_feed() = default;

  /// After each `feed_update` the feed waits for this call, so that a slow function fills no
  /// mailbox.
  virtual void proceed() = 0;
};

} // namespace troupe
