#pragma once

#include "base/duty.hpp"

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <thread>

namespace troupe::turns {

/// During a restart, two processes on one machine both have calls for a key. They take turns by a
/// lock in the data folder, so that neither's commit loses. For any thread.
class key_claims {
public:
  explicit key_claims(std::shared_ptr<const duty> own_duty) : duty_{std::move(own_duty)} {}

  [[nodiscard]] bool are_needed() const { return duty_->has_company(); }

  /// Calls back once the key is ours, perhaps on another thread. Only one may wait for a key.
  void claim(const std::string& key, std::function<void()> then);
  /// While no other process can have it.
  void claim_free(const std::string& key);
  void release(const std::string& key);

  /// Afterwards, a claim that has to wait never calls back.
  void stop();

private:
  /// Needs the lock held.
  [[nodiscard]] bool try_claim(const std::string& key);
  void retry(const std::stop_token& stop);

  std::shared_ptr<const duty> duty_;
  std::mutex mutex_;
  std::condition_variable_any has_waiting_;
  std::map<std::string, std::function<void()>> waiting_;
  std::multiset<std::string> held_;
  bool is_stopped_ = false;
  std::jthread thread_; ///< From the first claim that has to wait.
};

} // namespace troupe::turns
