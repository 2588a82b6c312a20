#pragma once

#include "base/back_off.hpp"
#include "k8s/client/collection.hpp"

#include <condition_variable>
#include <thread>

namespace troupe::k8s {

/// Makes the objects of a collection what they should be, and keeps them so, on threads of its own.
class reconciler {
public:
  /// Called on the reconciler's threads with an object's failure, or with nothing if it works.
  using listener = std::function<void(const object_key&, const std::optional<failure>&)>;

  /// The selector must match every object that will be wanted, and none that is somebody else's.
  reconciler(const api_client& api, collection kept, const std::vector<std::string>& namespaces,
             listener tell);
  reconciler(const reconciler&) = delete;
  reconciler& operator=(const reconciler&) = delete;
  ~reconciler();

  void want(const object_key& key, json::object manifest);
  void drop(const object_key& key);

  /// Deletes objects that are neither wanted nor spared. Nothing is deleted before the first call.
  void remove_unless(std::function<bool(const object_key&)> is_spared);

private:
  struct entry {
    std::optional<json::object> wanted;
    std::string uid; ///< Empty while we know of no such object.
    std::int64_t applied_generation = 0;
    std::optional<failure> refusal;
    std::optional<failure> status_failure; ///< From the object's own status.
    time_point applied_at;
    int failures = 0; ///< Consecutive transient failures.
    back_off pauses;
  };

  void observe(const std::string& ns, const std::vector<object_event>& events, bool is_complete);
  void mark(const object_key& key, time_point when = {});
  void work();
  void settle(const object_key& key, std::unique_lock<std::mutex>& lock);
  void report(const object_key& key, const entry& one) const;

  std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();
  api_client api_;
  collection kept_;
  listener tell_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<object_key, entry> entries_;
  std::map<object_key, time_point> due_;
  std::function<bool(const object_key&)> is_spared_;
  std::vector<std::jthread> threads_; ///< Last, so that they end before what they use.
};

} // namespace troupe::k8s
