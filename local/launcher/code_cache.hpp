#pragma once

#include "resources/resources.hpp"
#include "workers/code.hpp"

#include <map>
#include <memory>
#include <mutex>

namespace troupe::local {

/// A package's code as a runtime wants it: one file, or an unpacked folder.
struct unpacked_code {
  explicit unpacked_code(fs::path place) : path{std::move(place)} {}

  scratch_path path;
  std::mutex mutex;
  bool complete = false;
};

/// Unpacks each package once for all workers that run it, and removes it with the last of them.
/// Safe to use from several threads.
class code_cache {
public:
  code_cache(fs::path folder, fs::path archives, workers::unpack_limits limits)
      : folder_{std::move(folder)}, archives_{std::move(archives)}, limits_{limits} {}

  /// Blocks while this thread, or another, unpacks the code.
  [[nodiscard]] std::shared_ptr<const unpacked_code> get(const code_source& code, bool keep_archive,
                                                         const net::wait_limit& limit);

  /// Unpacks a private copy, bypassing the cache.
  void unpack(const code_source& code, bool keep_archive, const fs::path& target,
              const net::wait_limit& limit) const;

private:
  fs::path folder_;
  fs::path archives_;
  workers::unpack_limits limits_;
  std::mutex mutex_;
  std::map<std::pair<std::string, bool>, std::weak_ptr<unpacked_code>> entries_;
};

} // namespace troupe::local
