#include "base/terminal.hpp"
#include "cli/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/completion.hpp"
#include "cli/manual.hpp"
#include "cli/output.hpp"

#include <unistd.h>

#include <cstdlib>
#include <iostream>

namespace {

troupe::cli::command all_commands() {
  using namespace troupe::cli;
  command root{.names = "troupe",
               .help = "Troupe runs apps and functions for routes, timers, queues and watches.",
               .options = target_flags(),
               .children = {serve_command(),
                            deploy_command(),
                            dev_command(),
                            init_command(),
                            destroy_command(),
                            environment_command(),
                            function_command(),
                            alias_command(),
                            package_command(),
                            route_command(),
                            timer_command(),
                            watch_command(),
                            queue_command(),
                            topic_command(),
                            call_command(),
                            key_command(),
                            workflow_command(),
                            canary_command(),
                            token_command(),
                            api_key_command(),
                            api_token_command(),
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
                            restart_command(),
                            support_command(),
                            completion_command(),
                            version_command(),
                            sidecar_command()},
               .example = "troupe serve &\n"
                          "  cd my-app && troupe deploy\n"
                          "  curl localhost:8888"};
  root.children.push_back(
      unsupported_command("tenant", "see troupe --help for this release's commands"));
  root.children.push_back(
      {"__manual", "", {}, [](const arguments&) { std::cout << manual_of(all_commands()); }});
  return root;
}

} // namespace

int main(int argc, char** argv) {
  using namespace troupe::cli;
  std::optional<troupe::terminal_guard> output;
  std::optional<troupe::terminal_guard> errors;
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
      refuse("some output could not be written; the disk is full, or its reader has gone");
    return status;
  } catch (const std::exception& thrown) {
    print_error(thrown.what());
    return EXIT_FAILURE;
  }
}
