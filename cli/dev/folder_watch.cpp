#include "cli/dev/folder_watch.hpp"

#include "base/failure.hpp"
#include "base/stop_flag.hpp"

#include <poll.h>
#include <sys/inotify.h>

namespace troupe::cli {

namespace {

/// One save may take several steps, with the file missing between them.
constexpr duration quiet_time = 10ms;
constexpr duration longest_burst = 1s;

bool is_tooling(const fs::path& folder) {
  const auto name = folder.filename().string();
  std::error_code is_unreadable;
  return name.starts_with('.') || name == "node_modules" || name == "__pycache__" ||
         fs::exists(folder / "pyvenv.cfg", is_unreadable);
}

} // namespace

folder_watch::folder_watch() : events_{inotify_init1(IN_CLOEXEC)} {
  if (!events_)
    throw_errno("cannot watch files; raise fs.inotify.max_user_instances");
}

void folder_watch::cover(const fs::path& root) {
  constexpr auto changes = IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_ATTRIB;
  if (inotify_add_watch(events_.get(), root.c_str(), changes) < 0 && errno == ENOSPC)
    throw error{errc::at_capacity, "cannot watch " + root.string() +
                                       "; raise fs.inotify.max_user_watches with sysctl"};
  std::error_code is_gone;
  for (const auto& entry : fs::directory_iterator{root, is_gone})
    if (entry.symlink_status(is_gone).type() == fs::file_type::directory &&
        !is_tooling(entry.path()))
      cover(entry.path());
}

bool folder_watch::has_changed(duration max_wait) {
  if (!take_events(max_wait))
    return false;
  for (const auto until = steady_clock::now() + longest_burst;
       steady_clock::now() < until && take_events(quiet_time);) {
  }
  return true;
}

bool folder_watch::take_events(duration max_wait) {
  std::array watched{pollfd{events_.get(), POLLIN, 0}};
  std::string events;
  return poll_until(watched, steady_clock::now() + max_wait) && read_piece(events_, events);
}

} // namespace troupe::cli
