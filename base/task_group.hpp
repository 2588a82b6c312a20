#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace troupe {

/// Runs each piece of blocking work on a thread of its own. The destructor waits for them all. One
/// idle thread is kept as a spare, so that a cold start need not wait for a new thread.
class task_group {
public:
  task_group() = default;
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;
  ~task_group();

  /// `work` must not throw. Throws if the system has no thread to give.
  void run(std::function<void()> work);

  [[nodiscard]] std::ptrdiff_t running() const { return running_; }

private:
  struct task {
    std::atomic<bool> finished = false;
    std::jthread thread;
  };

  /// Empty if the calling thread is not needed any more.
  [[nodiscard]] std::function<void()> await_more_work();

  std::atomic<std::ptrdiff_t> running_ = 0;
  std::mutex mutex_;
  std::condition_variable spare_is_wanted_;
  std::function<void()> work_for_spare_;
  bool has_spare_ = false;
  bool is_ending_ = false;
  std::list<task> tasks_; ///< Last, so that the threads end before what they use.
};

} // namespace troupe
