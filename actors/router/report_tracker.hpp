#pragma once

#include "messages/leases.hpp"

#include <unordered_map>
#include <utility>

namespace troupe::actors {

/// Tells a router when all its function actors have reported since it last joined.
class report_tracker {
public:
  /// Rounds are numbered from `last_round`, which must differ from any predecessor's.
  explicit report_tracker(std::uint64_t last_round) : last_round_{last_round} {}

  void open() { is_open_ = true; }

  /// Returns the round in which the function's actor must report.
  [[nodiscard]] std::uint64_t ask(const std::string& function_uid) {
    return awaited_[function_uid] = ++last_round_;
  }

  void heard(const holdings& report) {
    if (const auto asked = awaited_.find(report.from.function_uid);
        asked != awaited_.end() && asked->second == report.round)
      awaited_.erase(asked);
  }

  /// For a function whose actor has ended, and left no lease.
  void forget(const std::string& function_uid) { awaited_.erase(function_uid); }

  /// True once for each `open`.
  [[nodiscard]] bool close_if_complete() {
    return awaited_.empty() && std::exchange(is_open_, false);
  }

private:
  std::unordered_map<std::string, std::uint64_t> awaited_;
  std::uint64_t last_round_;
  bool is_open_ = false;
};

} // namespace troupe::actors
