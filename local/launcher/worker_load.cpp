// Gives a running worker its function: by Fission's runtime protocol, or by starting its server.

#include "local/launcher/listeners.hpp"
#include "local/launcher/worker.hpp"
#include "net/io/sockets.hpp"
#include "workers/own_server.hpp"
#include "workers/runtime_protocol.hpp"

#include <fcntl.h>

namespace troupe::local {

duration worker::load(const resolved_function& function) {
  const auto began = steady_clock::now();
  const fs::path code_name = workers::code_name(env_->spec.runtime);
  const auto code_path = as_seen_inside("userfunc") / code_name;
  {
    const std::scoped_lock lock{mutex_};
    function_uid_ = function.owner_uid();
    keeps_output_ = function.source->spec.is_server();
    last_output_.clear();
  }
  if (!function.code)
    return {}; // A container function has no code to load.
  place_files(function, code_name);
  const auto fetch_took = steady_clock::now() - began;

  failure problem;
  try {
    if (function.source->spec.is_server()) {
      start_server(function);
      return fetch_took;
    }
    const auto request = workers::load_request(function, code_path);
    auto reply = send(request, never); // The launcher stops a worker that takes too long.
    auto error_text = workers::read_load_error(request, reply);
    if (!error_text) {
      pass_connection_on(reply);
      return fetch_took;
    }
    problem = {errc::load_failed, std::move(*error_text)};
  } catch (const error& broken) {
    if (broken.code() == errc::worker_lost)
      throw error{errc::worker_lost,
                  std::string{"the runtime stopped listening before its load: "} + broken.what()};
    problem = function.source->spec.is_server() ? failure_of(broken) : explain_silence();
  }
  throw error{problem.code,
              workers::in_authors_terms(std::move(problem.message), function, code_path)};
}

/// With no deadline: the launcher stops a worker that takes too long.
void worker::start_server(const resolved_function& function) {
  const auto released = workers::release_server(folder_ / "userfunc", function.file_name());
  for (workers::listener_wait wait{where().port};;) {
    const auto listeners = listeners_of(outer_process());
    if (takes_calls(listeners))
      break;
    std::unique_lock lock{mutex_};
    if (phase_changed_.wait_for(lock, wait.pause_after(listeners),
                                [this] { return phase_ == phase::ended; }))
      throw error{errc::load_failed, "before it listened on $PORT, the server " + ending_};
  }
  // Twice, since a socket that closes under us looks like a refusal.
  if (!keep_on_loopback(outer_process()) && !keep_on_loopback(outer_process()))
    throw error{errc::load_failed, "the server's port is open to other machines, and the node "
                                   "cannot close it; make the server listen on $HOST"};
  const std::scoped_lock lock{mutex_};
  keeps_output_ = false;
  last_output_.clear();
}

void worker::place_files(const resolved_function& function, const fs::path& code_name) {
  const auto& source = function.code->spec.deployment.value();
  const auto keep_archive = env_->spec.runtime.keep_archive;
  // Sharing one small file would cost more than writing it.
  const auto is_plain = source.literal && (keep_archive || !workers::is_zip(*source.literal));
  auto code = is_plain ? nullptr : host_.code.get(source, keep_archive, {never, stop_});
  const std::scoped_lock lock{files_mutex_};
  if (outer_process() == 0)
    throw error{errc::worker_lost, "the worker ended before it got its code"};
  code_ = std::move(code);
  const auto place = folder_ / "userfunc" / code_name; // `prepare` may have created it.
  if (is_plain) {
    write_all(open_file(place, O_WRONLY | O_CREAT | O_NOFOLLOW, workers::code_mode),
              *source.literal);
  } else {
    fs::remove(place);
    // The sandbox's mounts are fixed at its start, so the code is copied in. Hard links are cheap,
    // but only safe to share where they are read-only.
    fs::copy(code_->path.get(), place,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks |
                 (host_.has_namespaces() ? fs::copy_options::create_hard_links
                                         : fs::copy_options::none));
  }
  workers::for_each_file(
      function, host_.settings.function_key, [&](const fs::path& path, const std::string& content) {
        fs::create_directories(folder_ / path.parent_path());
        // The worker may be another user. On the host, the folders above keep all others out.
        write_all(open_file(folder_ / path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0644), content);
      });
}

net::http_response worker::send(net::client_request request, time_point deadline) {
  std::unique_lock lock{mutex_};
  // A port may pass to another worker, so only a connection to a Unix socket is kept.
  if (!client_)
    client_.emplace(where_, where_.port == 0 ? 24h : 0h);
  const auto client = *client_;
  lock.unlock();
  return client.send(std::move(request), deadline);
}

/// Leaves the load call's connection to the proxy, so that the first call waits for no accept.
void worker::pass_connection_on(net::http_response& answered) {
  auto connection = answered.take_connection();
  const std::scoped_lock lock{mutex_};
  client_.reset();
  if (connection && phase_ == phase::running)
    host_.settings.load_connections->leave(where_.address, std::move(connection),
                                           steady_clock::now());
}

failure worker::explain_silence() {
  std::unique_lock lock{mutex_};
  if (phase_changed_.wait_for(lock, 1s, [this] { return phase_ == phase::ended; }))
    return {was_killed_from_outside_ ? errc::worker_lost : errc::load_failed,
            "while loading the code, the worker " + ending_};
  return {errc::load_failed, "the runtime gave no valid answer to the load call"};
}

} // namespace troupe::local
