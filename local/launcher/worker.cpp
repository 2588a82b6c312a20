// A worker's process, from its start to its end. `worker_plan.cpp` says what to start, and
// `worker_load.cpp` gives it a function.

#include "local/launcher/worker.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "local/launcher/listeners.hpp"
#include "local/launcher/memory_guard.hpp"
#include "workers/own_server.hpp"

#include <algorithm>
#include <csignal>
#include <fmt/format.h>

namespace troupe::local {

namespace {

constexpr std::size_t kept_output_bytes = 1024;
constexpr duration port_guard_interval = 1s;

std::string id_for(const environment& env) {
  const auto& name = (env.spec.owner ? env.spec.owner->meta : env.meta).key.name;
  return name.substr(0, 40) + '-' + random_hex(5);
}

} // namespace

worker::worker(host& machine, std::shared_ptr<const environment> env)
    : host_{machine}, env_{std::move(env)}, id_{id_for(*env_)},
      folder_{machine.settings.run_dir / id_},
      function_uid_{env_->spec.owner ? env_->spec.owner->meta.uid : ""} {}

std::string worker::run() {
  std::string ending;
  std::optional<std::string> verdict;
  try {
    auto plan = prepare();
    {
      const std::scoped_lock lock{mutex_};
      host_.last_resort.watch(process_.emplace(std::move(plan)).id());
      if (killed_)
        process_->kill_group();
      phase_ = phase::running;
    }
    phase_changed_.notify_all();
    memory_guard memory{*process_, env_->spec.runtime.memory_limit, host_.has_namespaces(),
                        host_.pressure, [this] {
                          const std::scoped_lock lock{mutex_};
                          return function_uid_.empty() ? id_ : function_uid_;
                        }};
    ending = process_->follow([this](std::string_view line) { record_output(line); },
                              [&] { return std::min(memory.look(), guard_ports()); });
    verdict = memory.verdict();
  } catch (const std::exception& thrown) {
    ending = std::string{"could not start: "} + thrown.what();
  }
  {
    const std::scoped_lock lock{mutex_};
    if (process_)
      host_.last_resort.forget(process_->id());
    process_.reset();
    host_.ports.release(where_.port);
    client_.reset();
    host_.settings.load_connections->close(where_.address);
    was_killed_from_outside_ = !verdict && !killed_ && is_kill(ending);
    ending = verdict.value_or(ending);
    if (was_killed_from_outside_)
      ending += " (killed from outside, or by the kernel for lack of memory)";
    // A router may notice a death, and have the worker stopped, before we get here.
    if ((!killed_ || verdict) && !function_uid_.empty())
      host_.logs.append(function_uid_, id_, "troupe: the worker " + ending);
    if (!last_output_.empty())
      ending += ", after printing: " + valid_utf8(trim(last_output_));
    ending_ = ending;
    phase_ = phase::ended;
  }
  stop_->raise();
  phase_changed_.notify_all();
  const std::scoped_lock lock{files_mutex_};
  remove_tree(folder_);
  code_.reset();
  return ending;
}

bool worker::await_ready(time_point deadline) {
  std::unique_lock lock{mutex_};
  phase_changed_.wait(lock, [this] { return phase_ != phase::preparing; });
  if (workers::runs_own_server(*env_))
    return phase_ == phase::running; // It listens only once it has its code.
  if (where_.port == 0) {
    // Our runtimes inherit a socket that already listens, so one request can simply wait.
    lock.unlock();
    try {
      auto reply = send({.target = "/healthz"}, deadline);
      (void)reply.read_body(65'536);
      return true;
    } catch (const error&) {
      return false;
    }
  }
  for (duration pause = 2ms; phase_ == phase::running && steady_clock::now() < deadline;
       pause = std::min<duration>(pause + 1ms, 100ms)) {
    lock.unlock();
    if (takes_calls(listeners_of(outer_process())))
      return true;
    lock.lock();
    phase_changed_.wait_for(lock, pause);
  }
  return false;
}

void worker::terminate() {
  const auto runtime = runtime_process();
  if (runtime == 0)
    return kill();
  const std::scoped_lock lock{mutex_};
  killed_ = true;
  if (process_) // A shell stands between us and a server.
    for (const auto id :
         workers::runs_own_server(*env_) ? with_descendants({runtime}) : std::vector{runtime})
      ::kill(id, SIGTERM);
}

void worker::kill() {
  stop_->raise();
  const std::scoped_lock lock{mutex_};
  killed_ = true;
  if (process_)
    process_->kill_group();
}

endpoint worker::where() const {
  const std::scoped_lock lock{mutex_};
  return where_;
}

pid_t worker::outer_process() const {
  const std::scoped_lock lock{mutex_};
  return process_ ? process_->id() : 0;
}

pid_t worker::runtime_process() const {
  const auto outer = outer_process();
  return outer != 0 && host_.has_namespaces() ? process_inside(outer) : outer;
}

/// Zero unless the worker's function has a command that names one.
std::uint16_t worker::declared_port() const {
  return env_->spec.owner ? env_->spec.owner->spec.worker->port : std::uint16_t{};
}

/// Connecting would not tell, since any program on this machine may have taken the port. A command
/// may also ignore `$PORT`, and listen where it would in a pod.
bool worker::takes_calls(const std::vector<workers::tcp_socket>& listeners) {
  const auto listens_on = [&](std::uint16_t port) {
    return std::ranges::count(listeners, port, &workers::tcp_socket::port) > 0;
  };
  const auto declared = declared_port();
  const std::scoped_lock lock{mutex_};
  if (listeners.empty() || phase_ != phase::running)
    return false;
  // A server that is told `localhost` may take that for IPv6.
  const auto is_ipv6_only = std::ranges::all_of(listeners, [&](const auto& one) {
    return one.is_ipv6_loopback || (one.port != where_.port && one.port != declared);
  });
  where_.address = is_ipv6_only ? "::1" : "127.0.0.1";
  if (listens_on(where_.port))
    return true;
  if (!listens_on(declared)) {
    if (declared != 0 && !std::exchange(has_noted_port_, true))
      host_.logs.append(function_uid_, id_,
                        fmt::format("troupe: the command listens on port {}, but gets calls only "
                                    "on $PORT or on its declared port {}",
                                    listeners.front().port, declared));
    return false;
  }
  host_.ports.release(std::exchange(where_.port, declared));
  host_.ports.note_taken(declared, function_uid_);
  return true;
}

/// A server may open a port at any time, as for its metrics. Returns when to look again.
duration worker::guard_ports() {
  if (!workers::runs_own_server(*env_))
    return duration::max();
  if (const auto now = steady_clock::now(); now >= guard_ports_at_) {
    (void)keep_on_loopback(outer_process()); // The load has shown that this works.
    guard_ports_at_ = now + port_guard_interval;
  }
  return port_guard_interval;
}

void worker::record_output(std::string_view line) {
  const std::scoped_lock lock{mutex_};
  if (!function_uid_.empty())
    host_.logs.append(function_uid_, id_, line);
  if (!keeps_output_)
    return;
  last_output_.append(line).append("\n");
  last_output_.erase(0, last_output_.size() - std::min(last_output_.size(), kept_output_bytes));
}

fs::path worker::as_seen_inside(const char* folder) const {
  return (host_.has_namespaces() ? "/" : folder_) / folder;
}

} // namespace troupe::local
