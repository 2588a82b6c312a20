#pragma once

#include "cli/client.hpp"
#include "local/launcher/process.hpp"

#include <atomic>
#include <thread>

namespace troupe::cli {

/// A node that runs as our child, for one project. Each of the two processes ends with the other:
/// SIGINT, SIGTERM and SIGHUP drain the node, and its end is then ours.
class private_node {
public:
  /// Returns once it serves. Its workers can read `shared`.
  private_node(const fs::path& data_dir, const std::string& listen, const fs::path& shared);
  private_node(const private_node&) = delete;
  private_node& operator=(const private_node&) = delete;
  ~private_node();

  [[nodiscard]] client connect() const;

  /// Whether a signal has come, after which failing requests are no news.
  [[nodiscard]] static bool is_ending();

private:
  fs::path data_dir_;
  local::process process_;
  std::atomic<bool> is_dismissed_ = false;
  std::jthread follower_;
};

} // namespace troupe::cli
