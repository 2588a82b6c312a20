#include "net/proxy/access_log.hpp"

#include "messages/json.hpp"
#include "messages/text.hpp"
#include "net/io/files.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <thread>

namespace troupe::net {

namespace {

/// Lets lines gather, so that a busy node wakes the writer and writes seldom.
constexpr duration write_pause = 20ms;
constexpr duration closing_limit = 1s;

file_descriptor open_log(const std::string& path) {
  if (path == "-")
    return file_descriptor{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
  // Opening a pipe that has no reader would wait for one.
  auto file = open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, 0640);
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

} // namespace

struct access_log::state {
  explicit state(std::string destination) : path{std::move(destination)}, file{open_log(path)} {}

  void run() {
    std::unique_lock lock{mutex};
    for (;;) {
      changed.wait(lock, [this] { return !pending.empty() || is_closing; });
      changed.wait_for(lock, write_pause, [this] { return is_closing; });
      if (pending.empty())
        return;
      const auto batch = std::exchange(pending, {});
      lock.unlock();
      write(batch);
      lock.lock();
      unwritten_bytes -= batch.size();
      changed.notify_all();
    }
  }

  void write(const std::string& batch) {
    try {
      follow_rotation();
      write_all(file, batch);
      is_failing = false;
    } catch (const std::exception& thrown) {
      dropped += static_cast<std::uint64_t>(std::ranges::count(batch, '\n'));
      if (!std::exchange(is_failing, true))
        spdlog::warn("the access log loses lines: {}", thrown.what());
    }
  }

  void follow_rotation() {
    try {
      if (std::error_code unknown; path != "-" && !fs::equivalent(path, own_name(), unknown))
        file = open_log(path);
    } catch (const error&) { // The file that was moved away is better than none.
    }
  }

  [[nodiscard]] std::string own_name() const {
    return "/proc/self/fd/" + std::to_string(file.get());
  }

  // The writer's.
  const std::string path;
  file_descriptor file;
  bool is_failing = false;

  std::atomic<std::uint64_t> dropped = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::string pending;
  std::size_t unwritten_bytes = 0; ///< With those that the writer has taken.
  bool is_closing = false;
};

access_log::access_log(const std::string& path) : state_{std::make_shared<state>(path)} {
  std::thread{[shared = state_] {
    pthread_setname_np(pthread_self(), "troupe-log");
    shared->run();
  }}.detach();
}

access_log::~access_log() {
  std::unique_lock lock{state_->mutex};
  state_->is_closing = true;
  state_->changed.notify_all();
  state_->changed.wait_for(lock, closing_limit, [this] { return state_->unwritten_bytes == 0; });
}

void access_log::add(const exchange& ended, std::string_view client, std::string_view function,
                     time_point now) {
  const auto& request = ended.request();
  // A query may hold a secret.
  const auto path = request.target.substr(0, request.target.find('?'));
  const auto line = to_compact_json(json::object{{"time", precise_timestamp(wall_now())},
                                                 {"client", valid_utf8(client)},
                                                 {"method", request.method},
                                                 {"path", valid_utf8(path)},
                                                 {"status", ended.status()},
                                                 {"bytes", ended.response_bytes()},
                                                 {"tookMs", in_milliseconds(now - ended.began())},
                                                 {"function", function},
                                                 {"requestId", valid_utf8(ended.request_id())}}) +
                    '\n';
  const std::scoped_lock lock{state_->mutex};
  if (state_->unwritten_bytes + line.size() > max_unwritten_bytes) {
    ++state_->dropped;
    return;
  }
  if (state_->pending.empty())
    state_->changed.notify_all();
  state_->pending += line;
  state_->unwritten_bytes += line.size();
}

std::uint64_t access_log::dropped_lines() const {
  return state_->dropped;
}

} // namespace troupe::net
