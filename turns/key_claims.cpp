#include "turns/key_claims.hpp"

#include "base/time.hpp"

#include <vector>

namespace troupe::turns {

namespace {

/// One thread cannot sleep on many locks.
constexpr duration retry_interval = 1ms;

} // namespace

/// Whoever waits holds the place in line, so the other cannot take the key again and again.
bool key_claims::try_claim(const std::string& key) {
  if (!duty_->claim("line for " + key) || !duty_->claim("key " + key))
    return false;
  duty_->release("line for " + key);
  held_.insert(key);
  return true;
}

void key_claims::claim(const std::string& key, std::function<void()> then) {
  std::unique_lock lock{mutex_};
  if (try_claim(key)) {
    lock.unlock();
    return then();
  }
  waiting_[key] = std::move(then);
  if (!thread_.joinable() && !is_stopped_)
    thread_ = std::jthread{[this](const std::stop_token& stop) { retry(stop); }};
  has_waiting_.notify_one();
}

void key_claims::claim_free(const std::string& key) {
  const std::scoped_lock lock{mutex_};
  (void)try_claim(key);
}

void key_claims::release(const std::string& key) {
  const std::scoped_lock lock{mutex_};
  held_.extract(key);
  if (!held_.contains(key))
    duty_->release("key " + key);
}

void key_claims::stop() {
  std::jthread ending;
  const std::scoped_lock lock{mutex_};
  is_stopped_ = true;
  ending.swap(thread_);
}

void key_claims::retry(const std::stop_token& stop) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(retry_interval)) {
    std::unique_lock lock{mutex_};
    has_waiting_.wait(lock, stop, [this] { return !waiting_.empty(); });
    std::vector<std::function<void()>> granted;
    std::erase_if(waiting_, [&](const auto& one) {
      const auto is_ours = try_claim(one.first);
      if (is_ours)
        granted.push_back(one.second);
      return is_ours;
    });
    lock.unlock();
    for (const auto& then : granted)
      then();
  }
}

} // namespace troupe::turns
