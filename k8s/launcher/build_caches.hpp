#pragma once

#include "messages/builds.hpp"

#include <map>
#include <mutex>

namespace troupe::k8s {

/// Remembers which archive holds each package's build cache. No object refers to those archives, so
/// storage prunes them once they go unused. Safe to use from several threads.
class build_caches {
public:
  /// Empty if there is none for this build.
  [[nodiscard]] std::string find(const run_build& order) {
    const std::scoped_lock lock{mutex_};
    const auto found = entries_.find(order.code->meta.uid);
    return found != entries_.end() && order.can_use_cache(found->second.label)
               ? found->second.archive
               : "";
  }

  void keep(const run_build& order, std::string archive) {
    const std::scoped_lock lock{mutex_};
    entries_[order.code->meta.uid] = {order.cache_label(), std::move(archive)};
  }

  void forget(const std::string& package_uid) {
    const std::scoped_lock lock{mutex_};
    entries_.erase(package_uid);
  }

private:
  struct entry {
    std::string label;
    std::string archive;
  };

  std::mutex mutex_;
  std::map<std::string, entry> entries_; ///< By the package's uid.
};

} // namespace troupe::k8s
