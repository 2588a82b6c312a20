#pragma once

#include "net/proxy/context.hpp"

namespace troupe::net {

/// The objects of requests that have ended, kept with their buffers for the thread's next ones.
template <class T>
class spares {
public:
  explicit spares(thread_context& context) : context_{context} {}

  [[nodiscard]] std::unique_ptr<T> take() {
    if (kept_.empty())
      return std::make_unique<T>(context_);
    auto last = std::move(kept_.back());
    kept_.pop_back();
    return last;
  }

  void give_back(std::unique_ptr<T> ended) {
    if (kept_.size() < max_kept)
      kept_.push_back(std::move(ended));
  }

private:
  /// Enough to spare a busy thread all allocation, and few enough to forget a burst.
  static constexpr std::size_t max_kept = 64;

  thread_context& context_;
  std::vector<std::unique_ptr<T>> kept_;
};

} // namespace troupe::net
