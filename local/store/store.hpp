#pragma once

#include "base/duty.hpp"
#include "local/store/secrets_key.hpp"
#include "messages/protocols/store.hpp"

namespace troupe::local {

class disk_reserve;

struct store_settings {
  fs::path file;
  secrets_key key;
  std::shared_ptr<disk_reserve> reserve;
  std::shared_ptr<const duty> own_duty;
};

/// The store on SQLite. It has a thread of its own, since it waits for the disk. While another
/// process shares the file, it follows that one's writes, from the next `flush` on; and only the
/// active one stores conditions.
[[nodiscard]] store_actor spawn_store(caf::actor_system& system, store_settings settings);

} // namespace troupe::local
