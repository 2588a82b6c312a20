#pragma once

#include "net/blocking/byte_stream.hpp"
#include "resources/resources.hpp"
#include "workers/zip.hpp"

// Getting a package's archive to where a runtime or a builder wants it, and a build's result back.

namespace troupe::workers {

/// The binary runtime runs a single file as it is.
inline constexpr mode_t code_mode = 0755;

/// Downloads `code.url` into the file. Throws if it fails its checksum.
void download(const code_source& code, const file_descriptor& file, std::uint64_t max_bytes,
              const net::wait_limit& limit);

/// Makes `target` the archive's content if it is a zip to unpack, and otherwise the file itself.
void unpack_or_rename(const fs::path& archive, const fs::path& target, bool keep_archive,
                      const unpack_limits& limits);

/// The archive of what a build left at `result`: that file itself, or `zip`. Throws an error for
/// the package's author if the result is empty, or if a worker would refuse it.
[[nodiscard]] fs::path pack_result(const fs::path& result, const fs::path& zip, bool keep_archive,
                                   const unpack_limits& limits);

} // namespace troupe::workers
