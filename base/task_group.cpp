#include "base/task_group.hpp"

#include <pthread.h>

#include <utility>

namespace troupe {

task_group::~task_group() {
  const std::scoped_lock lock{mutex_};
  is_ending_ = true;
  spare_is_wanted_.notify_one();
}

void task_group::run(std::function<void()> work) {
  std::unique_lock lock{mutex_};
  if (has_spare_ && !work_for_spare_) {
    work_for_spare_ = std::move(work);
    ++running_;
    lock.unlock();
    return spare_is_wanted_.notify_one();
  }
  tasks_.remove_if([](const task& one) { return one.finished.load(); });
  std::list<task> added(1);
  added.front().thread =
      std::jthread{[this, &self = added.front(), work = std::move(work)]() mutable {
        for (; work; work = await_more_work()) {
          pthread_setname_np(pthread_self(), "troupe-task");
          std::exchange(work, nullptr)();
        }
        self.finished = true;
      }};
  ++running_;
  tasks_.splice(tasks_.end(), added);
}

std::function<void()> task_group::await_more_work() {
  std::unique_lock lock{mutex_};
  --running_;
  if (std::exchange(has_spare_, true))
    return nullptr;
  pthread_setname_np(pthread_self(), "troupe-spare");
  spare_is_wanted_.wait(lock, [this] { return work_for_spare_ || is_ending_; });
  has_spare_ = false;
  return std::exchange(work_for_spare_, nullptr);
}

} // namespace troupe
