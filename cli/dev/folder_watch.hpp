#pragma once

#include "base/files.hpp"
#include "base/time.hpp"

namespace troupe::cli {

/// Notices changes to a project's files. It watches folders, and not files, so that it also sees
/// an editor that saves by renaming.
class folder_watch {
public:
  folder_watch();

  /// Covers the folders below `root` too, as they are now, but none that only tools write in.
  void cover(const fs::path& root);

  /// Waits up to `max_wait` for a change, and then until a burst of them has ended.
  [[nodiscard]] bool has_changed(duration max_wait);

private:
  [[nodiscard]] bool take_events(duration max_wait);

  file_descriptor events_;
};

} // namespace troupe::cli
