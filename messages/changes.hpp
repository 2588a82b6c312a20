#pragma once

#include "messages/resources.hpp"

#include <memory>
#include <vector>

// What the watcher tells the other actors of its node.
namespace troupe {

/// Why a function cannot run, in the terms of its Ready condition.
struct obstacle {
  std::string reason;
  std::string message;
};

/// A function together with everything that a worker needs to run it.
struct resolved_function {
  std::shared_ptr<const function> source;
  std::shared_ptr<const environment> env; ///< One of its own, unless its workers are pooled.
  std::shared_ptr<const package> code;    ///< Null for a container.
  string_map variables;                   ///< To set at the load, in a pooled worker.
  std::vector<std::shared_ptr<const file_set>> secrets;
  std::vector<std::shared_ptr<const file_set>> config_maps;

  /// Changes exactly when running workers must be replaced. Empty if `blocked`.
  std::string revision;
  std::optional<obstacle> blocked;

  [[nodiscard]] const object_meta& meta() const { return source->meta; }
  [[nodiscard]] const scaling_policy& scaling() const { return source->spec.scaling; }
};

using function_ptr = std::shared_ptr<const resolved_function>;

/// Names an environment's generic workers. A new runtime makes a new pool.
[[nodiscard]] inline std::string pool_id_of(const environment& env) {
  return env.meta.uid + '/' + env.spec.runtime_digest;
}

template <class T>
struct change {
  object_key key;
  std::shared_ptr<const T> value; ///< Null once deleted.
};

struct changes {
  /// This is everything that exists: whatever the receiver knows beyond it is gone.
  bool complete = false;
  std::vector<change<environment>> environments;
  std::vector<change<package>> packages;
  std::vector<change<resolved_function>> functions;
  std::vector<change<http_trigger>> triggers;
  std::vector<change<event_trigger>> timers;
  std::vector<change<event_trigger>> watches;
  std::vector<change<event_trigger>> queues;
  std::vector<change<file_set>> secrets;
  std::vector<change<canary>> canaries;

  [[nodiscard]] bool empty() const {
    return environments.empty() && packages.empty() && functions.empty() && triggers.empty() &&
           timers.empty() && watches.empty() && queues.empty() && secrets.empty() &&
           canaries.empty();
  }
};

} // namespace troupe
