// Gives a running worker its function, by Fission's runtime protocol.

#include "local/launcher/worker.hpp"
#include "net/io/sockets.hpp"
#include "workers/runtime_protocol.hpp"

#include <fcntl.h>

namespace troupe::local {

duration worker::load(const resolved_function& function) {
  const auto began = steady_clock::now();
  const fs::path code_name = workers::code_name(env_->spec.runtime);
  const auto code_path = as_seen_inside("userfunc") / code_name;
  {
    const std::scoped_lock lock{mutex_};
    function_uid_ = function.meta().uid;
    is_generic_ = false;
    last_output_.clear();
  }
  if (!function.code)
    return {}; // A container is its function.
  place_files(function, code_name);
  const auto fetch_took = steady_clock::now() - began;

  std::string explanation;
  try {
    const auto request = workers::load_request(function, code_path);
    auto reply = send(request, never); // The launcher stops a worker that takes too long.
    auto complaint = workers::read_complaint(request, reply);
    if (!complaint) {
      keep_connection(reply);
      pass_connection_on();
      return fetch_took;
    }
    explanation = std::move(*complaint);
  } catch (const error& broken) {
    if (broken.code() == errc::worker_lost)
      throw error{errc::worker_lost,
                  std::string{"the runtime stopped listening before its load: "} + broken.what()};
    explanation = explain_silence();
  }
  throw error{errc::load_failed,
              workers::in_authors_terms(std::move(explanation), function, code_path)};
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
  const auto place = folder_ / "userfunc" / code_name; // Ours have an empty file there already.
  if (is_plain) {
    write_all(open_file(place, O_WRONLY | O_CREAT | O_NOFOLLOW, workers::code_mode),
              *source.literal);
  } else {
    fs::remove(place);
    // The sandbox's mounts are fixed at its start, so the code must come to it. Links are cheap,
    // but only safe to share where they are read-only.
    fs::copy(code_->path.get(), place,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks |
                 (host_.settings.isolation ? fs::copy_options::create_hard_links
                                           : fs::copy_options::none));
  }
  workers::for_each_file(function, [&](const fs::path& path, const std::string& content) {
    fs::create_directories(folder_ / path.parent_path());
    create_file(folder_ / path, content, 0640);
  });
}

net::http_stream worker::send(net::client_request request, time_point deadline) {
  std::unique_lock lock{mutex_};
  const auto address = where_;
  auto socket = std::move(connection_);
  lock.unlock();
  // A port may pass to another worker, so only a connection to a Unix socket is kept.
  request.keeps_connection = address.port == 0;
  if (socket)
    if (auto kept = std::make_unique<net::socket_stream>(std::move(socket), deadline);
        !kept->has_input(0s))
      return net::send_request(std::move(kept), net::authority_of(address), request);
  return net::send_request(address, request, deadline);
}

void worker::keep_connection(net::http_stream& answered) {
  const auto stream = answered.release();
  const std::scoped_lock lock{mutex_};
  if (stream && phase_ == phase::running)
    connection_ = dynamic_cast<net::socket_stream&>(*stream).release();
}

void worker::pass_connection_on() {
  const std::scoped_lock lock{mutex_};
  if (connection_)
    host_.settings.first_calls->leave(where_.address, std::move(connection_), steady_clock::now());
}

std::string worker::explain_silence() {
  std::unique_lock lock{mutex_};
  if (phase_changed_.wait_for(lock, 1s, [this] { return phase_ == phase::ended; }))
    return "while loading the code, the worker " + ending_;
  return "the runtime gave no valid answer to the load call";
}

} // namespace troupe::local
