#pragma once

#include "api/archive_claims.hpp"
#include "api/context.hpp"
#include "net/blocking/byte_stream.hpp"

#include <filesystem>
#include <thread>

namespace troupe::api {

/// Restarts an archive's time until pruning. A new file needs this too: the kernel stamps files
/// from a clock that lags ours by some milliseconds, and the pruner compares the two.
void note_use(const std::filesystem::path& archive);

/// The ids of the archives in storage.
[[nodiscard]] std::set<std::string> stored_archives(const std::filesystem::path& folder);

/// Removes the archives that no namespace has claimed for a while. An archive's last use is its
/// modification time, and the claims are in a file beside the archives. So both outlast a restart,
/// and API nodes that share a volume agree on them.
class pruner {
public:
  /// Sweeps once before it returns, so that it sees every later deletion.
  explicit pruner(const context& api);
  pruner(const pruner&) = delete;
  pruner& operator=(const pruner&) = delete;
  /// Sweeps once more, since the next pruner could not tell a deleted package from a missing one.
  ~pruner();

private:
  void try_to_sweep() noexcept;
  void sweep();
  [[nodiscard]] archive_users list_users() const;

  const context& api_;
  const std::filesystem::file_time_type started_ = std::filesystem::file_time_type::clock::now();
  archive_users seen_; ///< At the last sweep.
  bool has_swept_ = false;
  stop_flag stop_;
  std::jthread thread_;
};

} // namespace troupe::api
