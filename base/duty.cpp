#include "base/duty.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"

#include <fcntl.h>

namespace troupe {

namespace {

constexpr off_t presence_byte = 1;

/// Every release must arrive at the same byte.
off_t byte_of(std::string_view name) {
  return presence_byte + 1 +
         parse_integer<off_t>(sha256{}.add(name).hex().substr(0, 15), 16).value_or(0);
}

} // namespace

duty::duty(const fs::path& lock_file, phase first)
    : file_{open_file(lock_file, O_RDWR)}, phase_{first} {
  if (!lock(presence_byte, F_RDLCK))
    throw_errno("cannot lock " + lock_file.string());
}

bool duty::has_company() const {
  return is_locked_elsewhere(presence_byte);
}

bool duty::claim(std::string_view name) const {
  return lock(byte_of(name), F_WRLCK);
}

void duty::release(std::string_view name) const {
  (void)lock(byte_of(name), F_UNLCK);
}

bool duty::is_claimed_elsewhere(std::string_view name) const {
  return is_locked_elsewhere(byte_of(name));
}

bool duty::lock(off_t byte, short type) const {
  struct flock range {
    type, SEEK_SET, byte, 1, 0
  };
  return !file_ || fcntl(file_.get(), F_OFD_SETLK, &range) == 0;
}

bool duty::is_locked_elsewhere(off_t byte) const {
  struct flock range {
    F_WRLCK, SEEK_SET, byte, 1, 0
  };
  return file_ && fcntl(file_.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

} // namespace troupe
