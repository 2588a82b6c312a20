// Gives a running worker its function, by Fission's runtime protocol.

#include "local/launcher/worker.hpp"
#include "workers/runtime_protocol.hpp"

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
    auto complaint = workers::make_load_call(where(), workers::load_request(function, code_path));
    if (!complaint)
      return fetch_took;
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
  auto code = host_.code.get(function.code->spec.deployment.value(),
                             env_->spec.runtime.keep_archive, {never, stop_});
  const std::scoped_lock lock{files_mutex_};
  if (outer_process() == 0)
    throw error{errc::worker_lost, "the worker ended before it got its code"};
  code_ = std::move(code);
  // The sandbox's mounts are fixed at its start, so the code must come to it. Links are cheap,
  // but only safe to share where they are read-only.
  fs::copy(code_->path.get(), folder_ / "userfunc" / code_name,
           fs::copy_options::recursive | fs::copy_options::copy_symlinks |
               (host_.settings.isolation ? fs::copy_options::create_hard_links
                                         : fs::copy_options::none));
  workers::for_each_file(function, [&](const fs::path& path, const std::string& content) {
    fs::create_directories(folder_ / path.parent_path());
    create_file(folder_ / path, content, 0640);
  });
}

std::string worker::explain_silence() {
  std::unique_lock lock{mutex_};
  if (phase_changed_.wait_for(lock, 1s, [this] { return phase_ == phase::ended; }))
    return "while loading the code, the worker " + ending_;
  return "the runtime gave no valid answer to the load call";
}

} // namespace troupe::local
