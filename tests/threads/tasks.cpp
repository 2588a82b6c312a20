#define CAF_SUITE tasks

#include "base/task_group.hpp"

#include <caf/test/unit_test.hpp>

#include <unistd.h>

#include <latch>

using troupe::task_group;

CAF_TEST(no_task_waits_for_another_and_all_end_before_the_group) {
  constexpr int rounds = 100;
  constexpr int at_once = 4;
  std::atomic<int> ended = 0;
  {
    task_group tasks;
    for (int round = 0; round < rounds; ++round) {
      const auto all_run = std::make_shared<std::latch>(at_once + 1);
      for (int task = 0; task < at_once; ++task)
        tasks.run([&ended, all_run] {
          all_run->arrive_and_wait();
          ++ended;
        });
      all_run->arrive_and_wait();
    }
  }
  CAF_CHECK_EQUAL(ended.load(), rounds * at_once);
}

CAF_TEST(a_thread_whose_work_has_ended_takes_the_next) {
  task_group tasks;
  const auto thread_of_a_task = [&] {
    std::atomic<pid_t> thread = 0;
    tasks.run([&] { thread = gettid(); });
    while (tasks.running() > 0)
      std::this_thread::yield();
    return thread.load();
  };
  const auto first = thread_of_a_task();
  CAF_CHECK_EQUAL(thread_of_a_task(), first);
}
