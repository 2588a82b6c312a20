#include "cli/client.hpp"
#include "cli/commands/commands.hpp"

#include <cstdlib>
#include <iostream>

namespace {

troupe::cli::command all_commands() {
  using namespace troupe::cli;
  command root{
      .names = "troupe",
      .help =
          "Troupe runs Python, Node.js and shell functions for routes, timers, queues and watches.",
      .options = target_flags(),
      .children = {serve_command(),
                   environment_command(),
                   function_command(),
                   package_command(),
                   route_command(),
                   timer_command(),
                   watch_command(),
                   queue_command(),
                   canary_command(),
                   token_command(),
                   configuration_command(troupe::kind::secret),
                   configuration_command(troupe::kind::config_map),
                   archive_command(),
                   spec_command(),
                   dump_command(),
                   restore_command(),
                   check_command(),
                   nodes_command(),
                   version_command(),
                   agent_command()},
      .example = "troupe serve &\n"
                 "  troupe env create --name python --image ghcr.io/fission/python-env\n"
                 "  troupe fn create --name hello --env python --code hello.py --url /hello\n"
                 "  curl localhost:8888/hello"};
  for (const auto* names : {"tenant", "support"})
    root.children.push_back(
        unsupported_command(names, "see troupe --help for this release's commands"));
  return root;
}

} // namespace

int main(int argc, char** argv) {
  try {
    return troupe::cli::run_command_line(all_commands(), argc, argv);
  } catch (const std::exception& thrown) {
    std::cerr << "Error: " << thrown.what() << '\n';
    return EXIT_FAILURE;
  }
}
