#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace troupe::net {

/// Bounds the memory of large bodies on their way to the ledger, or from it. Nobody may take all of
/// it, so one route's stalled clients refuse no other's calls. For any thread.
class body_budget {
public:
  /// A body up to this size is not counted, since any connection may hold as much.
  static constexpr std::size_t free_bytes = 64U << 10U;
  static constexpr std::size_t max_each = 128U << 20U;
  static constexpr std::size_t max_total = 4 * max_each;

  /// One request's part, until it is destroyed.
  class share {
  public:
    share(std::shared_ptr<body_budget> budget, std::string owner)
        : budget_{std::move(budget)}, owner_{std::move(owner)} {}
    share(const share&) = delete;
    share& operator=(const share&) = delete;
    ~share();

    /// Returns false, and stays as it is, if there is no room for a body of that size.
    [[nodiscard]] bool grow_to(std::size_t bytes);

  private:
    std::shared_ptr<body_budget> budget_;
    std::string owner_;
    std::size_t held_ = 0;
  };

private:
  std::mutex mutex_;
  std::map<std::string, std::size_t> held_; ///< By owner.
  std::size_t total_ = 0;
};

inline constexpr const char* over_budget = "too many large bodies are on their way; try again";

} // namespace troupe::net
