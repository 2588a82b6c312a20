#pragma once

#include "base/failure.hpp"
#include "base/task_group.hpp"
#include "dispatch/slot_board.hpp"
#include "net/sites/site.hpp"

namespace troupe::net {

using site_ptr = std::shared_ptr<const site>;

/// Reads the site of a static function at its first call, and keeps it on the function's board.
class site_loader {
public:
  /// Puts a package's code at `target`, as a folder or as one file. It may block, and throw.
  using unpacker = std::function<void(const code_source& code, const fs::path& target)>;

  site_loader(fs::path scratch_dir, unpacker unpack)
      : scratch_dir_{std::move(scratch_dir)}, unpack_{std::move(unpack)} {}

  /// Nothing while the site is being read. Then `when_read` is called later, on another thread.
  [[nodiscard]] std::optional<outcome<site_ptr>> find(dispatch::slot_board& board,
                                                      const function_ptr& function,
                                                      std::size_t max_waiting,
                                                      const std::function<void()>& when_read);

private:
  [[nodiscard]] site_ptr read(const resolved_function& function) const;

  fs::path scratch_dir_;
  unpacker unpack_;
  task_group threads_;
};

} // namespace troupe::net
