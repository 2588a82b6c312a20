#pragma once

#include "k8s/sidecar/code_transfer.hpp"
#include "workers/zip.hpp"

#include <mutex>

namespace troupe::k8s {

inline constexpr std::uint16_t builder_port = 8001;
inline constexpr const char* packages_folder = "/packages";
inline constexpr const char* cache_folder = "/packages/.cache";

/// A sidecar's part in a build, by Fission's builder protocol.
class build_workspace {
public:
  /// `order` has `source` (a transfer), `command` and `keepArchive`. Returns `log`, and `digest` or
  /// `reason`. `fellSilent` means that the builder gave no answer, so its exit status says more.
  /// The build cache comes as the transfer `cache`, and goes as `cacheDigest`.
  [[nodiscard]] json::object build(const json::value& order);

  /// Uploads the result or the cache. A separate step, since the node needs the digest to grant the
  /// upload.
  void store(const json::value& transfer);

private:
  /// Returns the digest by which `store` knows the archive.
  [[nodiscard]] std::string pack(const fs::path& content, bool keep_archive,
                                 const workers::unpack_limits& limits);

  std::mutex mutex_;
  std::map<std::string, fs::path> archives_; ///< By digest.
};

} // namespace troupe::k8s
