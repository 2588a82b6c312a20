#pragma once

#include "k8s/agent/code_transfer.hpp"

#include <mutex>

namespace troupe::k8s {

inline constexpr std::uint16_t builder_port = 8001;
inline constexpr const char* packages_folder = "/packages";

/// A sidecar's part in a build, by Fission's builder protocol.
class build_site {
public:
  /// Takes a transfer as `source`, `command` and `keepArchive`. Answers with `log`, and `digest` or
  /// `reason`. With `fellSilent`, the builder's own ending will say more.
  [[nodiscard]] json::object build(const json::value& order);

  /// The node can grant the upload only once it knows the digest.
  void store(const json::value& transfer);

private:
  std::mutex mutex_;
  fs::path archive_;
};

} // namespace troupe::k8s
