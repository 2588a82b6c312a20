#pragma once

#include <memory>
#include <mutex>

namespace troupe::node {

/// Lets actors reach an object that is created after them and destroyed before them. Thread-safe.
template <class T>
class late_bound {
public:
  /// The object can be used for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> bind(T& target) {
    set(&target);
    return {this, [](late_bound* self) { self->set(nullptr); }};
  }

  /// Returns false if there is no object now.
  template <class Work>
  bool use(Work work) {
    const std::scoped_lock lock{mutex_};
    if (target_ != nullptr)
      work(*target_);
    return target_ != nullptr;
  }

private:
  void set(T* target) {
    const std::scoped_lock lock{mutex_};
    target_ = target;
  }

  std::mutex mutex_;
  T* target_ = nullptr;
};

} // namespace troupe::node
