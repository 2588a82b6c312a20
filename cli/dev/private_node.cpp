#include "cli/dev/private_node.hpp"

#include "base/terminal.hpp"
#include "local/data_dir.hpp"
#include "local/launcher/sandbox.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

namespace troupe::cli {

namespace {

// For the signal handler.
std::atomic<pid_t> node_id = 0;
std::atomic<bool> was_signalled = false;

local::process_plan plan_for(const fs::path& data_dir, const std::string& listen,
                             const fs::path& shared) {
  if (local::data_dir::find_node(data_dir))
    refuse("'troupe dev' already runs for this folder");
  local::process_plan plan{{local::system_program("setpriv", "util-linux"), "--pdeathsig=TERM",
                            fs::read_symlink("/proc/self/exe"), "serve", "--platform=machine",
                            "--data-dir=" + data_dir.string(), "--listen=" + listen,
                            "--admin-listen=127.0.0.1:0", "--sandbox-mount=" + shared.string(),
                            "--log-level=error", "--drain-timeout=1s"},
                           {},
                           fs::current_path()};
  for (char** entry = environ; *entry != nullptr; ++entry)
    if (const std::string_view pair{*entry}; pair.find('=') != std::string_view::npos)
      plan.variables.emplace(pair.substr(0, pair.find('=')), pair.substr(pair.find('=') + 1));
  return plan;
}

} // namespace

private_node::private_node(const fs::path& data_dir, const std::string& listen,
                           const fs::path& shared)
    : data_dir_{data_dir}, process_{plan_for(data_dir, listen, shared)} {
  node_id = process_.id();
  for (const int number : {SIGINT, SIGTERM, SIGHUP})
    (void)std::signal(number, [](int) {
      was_signalled = true;
      kill(node_id, SIGTERM);
    });
  follower_ = std::jthread{[this] {
    // Not through `std::cerr`, which belongs to the main thread.
    process_.follow([](std::string_view line) { fmt::print(stderr, "{}\n", terminal_safe(line)); });
    if (!is_dismissed_)
      std::_Exit(was_signalled ? EXIT_SUCCESS : EXIT_FAILURE);
  }};
  while (!local::data_dir::find_node(data_dir_))
    std::this_thread::sleep_for(5ms);
}

private_node::~private_node() {
  is_dismissed_ = true;
  kill(process_.id(), SIGTERM);
}

client private_node::connect() const {
  return client{
      arguments{{}, {{"data-dir", {data_dir_}}, {"namespace", {"default"}}, {"verbosity", {"1"}}}}};
}

bool private_node::is_ending() {
  return was_signalled;
}

} // namespace troupe::cli
