#include "local/launcher/host.hpp"

#include "net/io/sockets.hpp"

#include <fcntl.h>
#include <sys/resource.h>

namespace troupe::local {

namespace {

/// A generous allowance of threads for each worker.
constexpr rlim_t usual_threads = 32;

/// RLIMIT_NPROC counts all of a user's tasks, those of a desktop or of another node too.
constexpr rlim_t others_tasks = 2 * max_tasks;

/// If the pressure guard comes too late, the kernel kills a worker before anything else, and stops
/// a fork bomb while the node can still make threads.
std::vector<std::string> limiters_for(std::size_t max_workers) {
  rlimit tasks{};
  getrlimit(RLIMIT_NPROC, &tasks);
  const auto most =
      std::min(tasks.rlim_cur, others_tasks + max_tasks + usual_threads * max_workers);
  return {system_program("choom", "util-linux"),
          "--adjust=1000",
          "--",
          system_program("prlimit", "util-linux"),
          "--nproc=" + std::to_string(most),
          "--"};
}

} // namespace

std::uint16_t port_registry::reserve() {
  const std::scoped_lock lock{mutex_};
  // Each probe stays open until we are done, so that the kernel offers another port.
  for (std::vector<file_descriptor> probes;;) {
    probes.push_back(net::listen_on({"127.0.0.1", 0}));
    if (const auto port = net::local_endpoint(probes.back().get()).port;
        reserved_.try_emplace(port).second)
      return port;
  }
}

void port_registry::note_taken(std::uint16_t port, const std::string& function_uid) {
  const std::scoped_lock lock{mutex_};
  reserved_[port] = function_uid;
  (void)duty_.claim(port_claim_of(function_uid));
}

bool port_registry::is_taken_by(std::uint16_t port, const std::string& function_uid) {
  const std::scoped_lock lock{mutex_};
  const auto found = reserved_.find(port);
  return (found != reserved_.end() && found->second == function_uid) ||
         duty_.is_claimed_elsewhere(port_claim_of(function_uid));
}

void port_registry::release(std::uint16_t port) {
  const std::scoped_lock lock{mutex_};
  if (const auto old = reserved_.extract(port); old && !old.mapped().empty())
    duty_.release(port_claim_of(old.mapped()));
}

host::host(host_settings chosen, const reaper& cleanup)
    : settings{std::move(chosen)}, last_resort{cleanup},
      code{settings.run_dir, settings.archives_dir, settings.unpacking},
      logs{settings.logs_file, settings.log_limits}, ports{*settings.own_duty},
      limiters_{limiters_for(settings.max_generic)},
      run_dir_{open_file(settings.run_dir, O_PATH | O_DIRECTORY)} {}

process_plan host::confine(process_plan plan, const std::vector<mount>& mounts, bool is_job) const {
  if (settings.isolation)
    plan = settings.isolation->wrap(std::move(plan), mounts, is_job);
  plan.command.insert(plan.command.begin(), limiters_.begin(), limiters_.end());
  return plan;
}

std::string host::socket_path(const fs::path& within_run_dir) const {
  return "/proc/self/fd/" + std::to_string(run_dir_.get()) + '/' + within_run_dir.string();
}

} // namespace troupe::local
