#include "local/launcher/host.hpp"

#include "net/io/sockets.hpp"

#include <fcntl.h>

namespace troupe::local {

std::uint16_t port_registry::reserve() {
  const std::scoped_lock lock{mutex_};
  // Each stays open until we are done, so that the kernel offers another.
  for (std::vector<net::file_descriptor> probes;;) {
    probes.push_back(net::listen_on({"127.0.0.1", 0}));
    if (const auto port = net::local_endpoint(probes.back().get()).port;
        reserved_.try_emplace(port).second)
      return port;
  }
}

void port_registry::note_taken(std::uint16_t port, const std::string& function_uid) {
  const std::scoped_lock lock{mutex_};
  reserved_[port] = function_uid;
}

bool port_registry::is_taken_by(std::uint16_t port, const std::string& function_uid) {
  const std::scoped_lock lock{mutex_};
  const auto found = reserved_.find(port);
  return found != reserved_.end() && found->second == function_uid;
}

void port_registry::release(std::uint16_t port) {
  const std::scoped_lock lock{mutex_};
  reserved_.erase(port);
}

host::host(host_settings chosen, const reaper& cleanup)
    : settings{std::move(chosen)}, last_resort{cleanup},
      code{settings.run_dir, settings.archives_dir, settings.unpacking},
      run_dir_{open_file(settings.run_dir, O_PATH | O_DIRECTORY)} {}

std::string host::socket_path(const fs::path& within_run_dir) const {
  return "/proc/self/fd/" + std::to_string(run_dir_.get()) + '/' + within_run_dir.string();
}

} // namespace troupe::local
