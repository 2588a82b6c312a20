#include "local/launcher/code_cache.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"

#include <fcntl.h>

namespace troupe::local {

namespace {

using workers::code_mode;

void verify(const fs::path& archive, const std::string& digest) {
  if (!fs::exists(archive))
    throw error{errc::not_found, "archive " + digest + " is not in storage; upload it again"};
  if (sha256_of_file(archive) != digest)
    throw error{errc::internal, "archive " + digest + " fails its checksum; upload it again"};
}

} // namespace

std::shared_ptr<const unpacked_code> code_cache::get(const code_source& code, bool keep_archive,
                                                     const net::wait_limit& limit) {
  std::shared_ptr<unpacked_code> entry;
  {
    const std::scoped_lock lock{mutex_};
    std::erase_if(entries_, [](const auto& one) { return one.second.expired(); });
    auto& known = entries_[{code.digest, keep_archive}];
    entry = known.lock();
    if (!entry) // A fresh name, since an earlier copy's removal may still be under way.
      known = entry = std::make_shared<unpacked_code>(folder_ / ("code-" + random_hex(8)));
  }
  const std::scoped_lock lock{entry->mutex};
  if (!entry->complete) {
    remove_tree(entry->path.get());
    unpack(code, keep_archive, entry->path.get(), limit);
    entry->complete = true;
  }
  return entry;
}

void code_cache::unpack(const code_source& code, bool keep_archive, const fs::path& target,
                        const net::wait_limit& limit) const {
  const auto archive = archives_ / code.digest;
  if (code.literal || (!code.url.empty() && !fs::exists(archive))) {
    const scratch_path draft{target.string() + ".part"};
    const auto file = open_file(draft.get(), O_WRONLY | O_CREAT | O_EXCL, code_mode);
    if (code.literal)
      write_all(file, *code.literal);
    else
      workers::download(code, file, limits_.max_archive_bytes, limit);
    if (code.literal || !code.has_checksum)
      return workers::unpack_or_rename(draft.get(), target, keep_archive, limits_);
    commit_file(file, draft.get(), archive); // Later cold starts will need no download.
  }
  verify(archive, code.digest);
  if (!keep_archive && workers::is_zip_file(archive))
    return workers::unpack_zip(archive, target, limits_);
  fs::copy_file(archive, target);
  fs::permissions(target, static_cast<fs::perms>(code_mode));
}

} // namespace troupe::local
