#pragma once

#include "base/stop_flag.hpp"
#include "base/task_group.hpp"
#include "net/auth/key_set.hpp"
#include "resources/resources.hpp"

#include <map>
#include <mutex>

namespace troupe::net {

/// The signing keys of identity providers, fetched in the background when tokens need them. Safe to
/// use from several threads, and never blocks.
class key_servers {
public:
  /// Keys that are in use are fetched again after this, which is when a withdrawn one stops
  /// working.
  static constexpr duration refresh_after = 5min;
  /// Keys that could not be fetched again are given up after this.
  static constexpr duration expire_after = 10min;
  /// Between two fetches, so that made-up key ids cannot flood the provider.
  static constexpr duration min_fetch_interval = 2s;

  enum class fetch : std::uint8_t { under_way, succeeded, failed };

  key_servers() = default;
  key_servers(const key_servers&) = delete;
  key_servers& operator=(const key_servers&) = delete;
  ~key_servers() { stop_->raise(); }

  /// Null if there are none, or they have expired.
  [[nodiscard]] std::shared_ptr<const key_set> current(const access_policy& policy, time_point now);

  /// How a fetch went that began after `asked_at`. Ask again while it is under way.
  [[nodiscard]] fetch renew(const access_policy& policy, time_point asked_at, time_point now);

private:
  struct provider {
    std::shared_ptr<const key_set> keys;
    time_point fetched_at;
    time_point last_began; ///< Of the last fetch that has ended.
    bool is_fetching = false;
    std::string trouble;
  };

  /// These need the lock held.
  [[nodiscard]] provider& provider_of(const access_policy& policy, time_point now);
  void begin_fetch(provider& known, const access_policy& policy, time_point now);

  std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();
  std::mutex mutex_;
  std::map<std::string, provider> by_jwks_url_;
  std::map<std::string, provider> by_issuer_;
  task_group fetches_;
};

} // namespace troupe::net
