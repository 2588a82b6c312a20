#include "cli/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/completion.hpp"
#include "cli/manual.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"

#include <unistd.h>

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
                   wait_for_any_command(),
                   top_command(),
                   console_command(),
                   actors_command(),
                   nodes_command(),
                   support_command(),
                   completion_command(),
                   version_command(),
                   agent_command()},
      .example = "troupe serve &\n"
                 "  troupe env create --name python --image ghcr.io/fission/python-env\n"
                 "  troupe fn create --name hello --env python --code hello.py --url /hello\n"
                 "  curl localhost:8888/hello"};
  root.children.push_back(
      unsupported_command("tenant", "see troupe --help for this release's commands"));
  root.children.push_back(
      {"__manual", "", {}, [](const arguments&) { std::cout << manual_of(all_commands()); }});
  return root;
}

} // namespace

int main(int argc, char** argv) {
  using namespace troupe::cli;
  std::optional<terminal_guard> output;
  std::optional<terminal_guard> errors;
  if (isatty(STDOUT_FILENO) == 1)
    output.emplace(std::cout);
  if (isatty(STDERR_FILENO) == 1)
    errors.emplace(std::cerr);
  try {
    auto status = EXIT_SUCCESS;
    if (argc > 2 && argv[1] == completion_request)
      print_completions(all_commands(), {argv + 2, argv + argc});
    else
      status = run_command_line(all_commands(), argc, argv);
    if (!std::cout.flush())
      refuse("some output could not be written; is the disk full?");
    return status;
  } catch (const std::exception& thrown) {
    print_error(thrown.what());
    return EXIT_FAILURE;
  }
}
