#define CAF_SUITE health

// A whole node in this process, on loopback.

#include "local/data_dir.hpp"
#include "net/blocking/download.hpp"
#include "node/node.hpp"
#include "tests/unit/samples.hpp"

#include <caf/send.hpp>
#include <caf/test/unit_test.hpp>
#include <csignal>

using namespace troupe;
using namespace troupe::test;

CAF_TEST(a_dead_supervisor_fails_the_health_check_and_ends_the_node) {
  const scratch_path folder{fs::temp_directory_path() / ("troupe-" + random_hex(8))};
  node::node_settings settings;
  settings.name = "local";
  settings.data_dir = folder.get();
  settings.listen = settings.admin_listen = "127.0.0.1:0";
  settings.log_level = "error";
  settings.sandbox = "off";
  settings.drain_delay = 1min;

  std::vector<int> statuses;
  std::jthread operator_thread;
  const auto kill_supervisor = [&](const auto& directory, pthread_t node_thread) {
    const auto deadline = steady_clock::now() + 30s;
    const auto check_health = [&] {
      const auto address = local::data_dir::find_node(folder.get());
      return address ? net::request_url(address->admin_url + "/healthz", {}, deadline).head().status
                     : 0;
    };
    for (const auto expected : {200, 503}) {
      while (check_health() != expected && steady_clock::now() < deadline)
        std::this_thread::sleep_for(5ms);
      statuses.push_back(check_health());
      if (expected == 200)
        caf::anon_send_exit(directory->load()->supervisor, caf::exit_reason::kill);
    }
    // Two signals cut the drain's delay short. Being different, they cannot merge.
    for (const auto signal : {SIGINT, SIGQUIT})
      pthread_kill(node_thread, signal);
  };

  const auto ending = thrown_by([&] {
    node::run_node(
        [&] { return settings; },
        [&](node::seams& parts) {
          operator_thread = std::jthread{kill_supervisor, parts.plan.directory, pthread_self()};
        });
  });

  operator_thread.join();
  CAF_CHECK((statuses == std::vector{200, 503}));
  CAF_CHECK(contains(ending.message, "supervisor has died"));
}
