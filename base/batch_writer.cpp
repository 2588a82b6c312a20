#include "base/batch_writer.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace troupe {

namespace {

constexpr duration closing_limit = 1s;

} // namespace

struct batch_writer::state {
  state(options given, std::function<void(const std::string&)> writer)
      : chosen{std::move(given)}, write{std::move(writer)} {}

  [[nodiscard]] bool is_urgent() const {
    return is_closing || pending.size() >= chosen.max_unwritten_bytes / 4;
  }

  void run() {
    std::unique_lock lock{mutex};
    for (;;) {
      changed.wait(lock, [this] { return !pending.empty() || is_closing; });
      changed.wait_for(lock, chosen.pause, [this] { return is_urgent(); });
      if (pending.empty())
        return;
      const auto batch = std::exchange(pending, {});
      const auto entries = std::exchange(pending_entries, 0);
      lock.unlock();
      try_to_write(batch, entries);
      lock.lock();
      unwritten_bytes -= batch.size();
      changed.notify_all();
    }
  }

  void try_to_write(const std::string& batch, std::uint64_t entries) {
    try {
      write(batch);
      is_failing = false;
    } catch (const std::exception& thrown) {
      dropped += entries;
      // Once our owner has gone, the process may be past the end of its logger.
      if (!std::exchange(is_failing, true) && !is_closing)
        spdlog::warn("{}: {}", chosen.loss_warning, thrown.what());
    }
  }

  const options chosen;
  // Only the thread uses these two.
  std::function<void(const std::string&)> write;
  bool is_failing = false;

  std::atomic<std::uint64_t> dropped = 0;
  std::atomic<bool> is_closing = false;
  std::mutex mutex;
  std::condition_variable changed;
  std::string pending;
  std::uint64_t pending_entries = 0;
  std::size_t unwritten_bytes = 0; ///< Includes the batch that is being written.
};

batch_writer::batch_writer(options chosen, std::function<void(const std::string&)> write)
    : state_{std::make_shared<state>(std::move(chosen), std::move(write))} {
  std::thread{[shared = state_] {
    pthread_setname_np(pthread_self(), "troupe-batches");
    shared->run();
  }}.detach();
}

batch_writer::~batch_writer() {
  std::unique_lock lock{state_->mutex};
  state_->is_closing = true;
  state_->changed.notify_all();
  state_->changed.wait_for(lock, closing_limit, [this] { return state_->unwritten_bytes == 0; });
}

void batch_writer::add(std::string_view entry) {
  auto& shared = *state_;
  const std::scoped_lock lock{shared.mutex};
  if (shared.unwritten_bytes + entry.size() > shared.chosen.max_unwritten_bytes) {
    ++shared.dropped;
    return;
  }
  shared.pending += entry;
  shared.unwritten_bytes += entry.size();
  if (++shared.pending_entries == 1 || shared.is_urgent())
    shared.changed.notify_all();
}

std::uint64_t batch_writer::dropped() const {
  return state_->dropped;
}

} // namespace troupe
