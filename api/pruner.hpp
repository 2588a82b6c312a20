#pragma once

#include "api/context.hpp"
#include "net/blocking/byte_stream.hpp"

#include <filesystem>
#include <thread>

namespace troupe::api {

/// Restarts an archive's time until pruning.
void note_use(const std::filesystem::path& archive);

/// Removes the archives that no package has referred to for a while. That time is kept as each
/// file's own, so it outlasts a restart, and API nodes that share a volume agree on it.
class pruner {
public:
  explicit pruner(const context& api);
  pruner(const pruner&) = delete;
  pruner& operator=(const pruner&) = delete;
  ~pruner() { stop_.raise(); }

private:
  void sweep() const;

  const context& api_;
  net::stop_flag stop_;
  std::jthread thread_;
};

} // namespace troupe::api
