#include "workers/code.hpp"

#include "base/url.hpp"
#include "net/blocking/download.hpp"

namespace troupe::workers {

void download(const code_source& code, const file_descriptor& file, std::uint64_t max_bytes,
              const net::wait_limit& limit) {
  auto response = net::open_url(code.url, limit);
  const auto digest = net::save_body(response, file, max_bytes, limit);
  if (code.has_checksum && digest != code.digest)
    throw error{errc::load_failed, shown_url(code.url) + " fails its checksum: its SHA-256 is " +
                                       digest + ", and the package says " + code.digest};
}

void unpack_or_rename(const fs::path& archive, const fs::path& target, bool keep_archive,
                      const unpack_limits& limits) {
  if (keep_archive || !is_zip_file(archive))
    fs::rename(archive, target);
  else
    unpack_zip(archive, target, limits);
}

fs::path pack_result(const fs::path& result, const fs::path& zip, bool keep_archive,
                     const unpack_limits& limits) {
  // We can read more than the build could, so its links are never followed.
  const auto type = fs::symlink_status(result).type();
  const auto is_folder = type == fs::file_type::directory;
  if (type != fs::file_type::not_found && !is_folder && type != fs::file_type::regular)
    throw error{errc::load_failed, "$DEPLOY_PKG must be a file or a folder, and not a link"};
  if (type == fs::file_type::not_found || fs::is_empty(result))
    throw error{errc::load_failed, "the build wrote nothing to $DEPLOY_PKG"};
  if (is_folder)
    pack_zip(members_of({result / "."}), zip, packing::fast);
  const auto& archive = is_folder ? zip : result;
  if (!keep_archive && is_zip_file(archive))
    check_zip(archive, limits);
  if (fs::file_size(archive) > limits.max_archive_bytes)
    throw error{errc::too_large, "the result exceeds " + std::to_string(limits.max_archive_bytes) +
                                     " bytes, the limit that --max-archive-bytes sets"};
  return archive;
}

} // namespace troupe::workers
