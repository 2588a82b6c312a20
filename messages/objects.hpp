#pragma once

#include "base/time.hpp"
#include "resources/conditions.hpp"
#include "resources/kinds.hpp"

#include <string>
#include <vector>

// What a store is asked and what it answers. Objects travel as JSON text, with Kubernetes' rules
// for `uid`, `resourceVersion`, `generation` and `status`.
namespace troupe {

/// A `resourceVersion`. Only versions of the same kind can be compared.
using store_version = std::uint64_t;

struct stored_object {
  object_key key;
  store_version version = 0; ///< Zero for a removal whose version the store does not tell.
  std::string json;
};

struct get_object {
  kind what;
  object_key key;
};

struct list_objects {
  kind what;
  std::string ns; ///< Empty for all.
  std::string continue_token;
  std::size_t limit = 500; ///< The store may give fewer, to bound the page's size.
};

struct object_page {
  std::vector<stored_object> objects;
  store_version version = 0;  ///< Watching from here misses nothing since the first page.
  std::string continue_token; ///< Empty on the last page.
};

struct write_object {
  enum class action : std::uint8_t {
    create,
    replace,        ///< All but `status`.
    replace_status, ///< Nothing but `status`.
    remove,
  };

  action does;
  kind what;
  object_key key;
  /// If its metadata has a `uid` or a `resourceVersion`, the stored object must have the same.
  /// For `remove` that is all that counts.
  std::string json;
  bool dry_run = false;
};

struct watch_objects {
  kind what;
  store_version after = 0;
  duration max_wait{}; ///< How long to wait for an event. Zero is for ever.
  std::string ns = {}; ///< Empty for all. A store may give other namespaces' events too.
};

struct object_event {
  enum class type : std::uint8_t { added, modified, deleted };

  type happened;
  stored_object object;
};

struct object_events {
  std::vector<object_event> events;
  store_version version = 0; ///< Where the next watch resumes.
};

struct write_statuses {
  std::vector<status_report> reports;
};

} // namespace troupe
