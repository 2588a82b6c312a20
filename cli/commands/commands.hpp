#pragma once

#include "cli/command.hpp"
#include "resources/kinds.hpp"

namespace troupe::cli {

[[nodiscard]] command init_command();
[[nodiscard]] command dev_command();
[[nodiscard]] command deploy_command();
[[nodiscard]] command destroy_command();
[[nodiscard]] command environment_command();
[[nodiscard]] command package_command();
[[nodiscard]] command function_command();
[[nodiscard]] command route_command();
[[nodiscard]] command timer_command();
[[nodiscard]] command watch_command();
[[nodiscard]] command queue_command();
[[nodiscard]] command topic_command();
[[nodiscard]] command call_command();
[[nodiscard]] command key_command();
[[nodiscard]] command workflow_command();
[[nodiscard]] command canary_command();
[[nodiscard]] command alias_command();
[[nodiscard]] command token_command();
[[nodiscard]] command api_key_command();
[[nodiscard]] command api_token_command();
[[nodiscard]] command archive_command();
/// For secrets, or for config maps.
[[nodiscard]] command configuration_command(kind what);
[[nodiscard]] command spec_command();
[[nodiscard]] command dump_command();
[[nodiscard]] command restore_command();
[[nodiscard]] command version_command();
[[nodiscard]] command check_command();
[[nodiscard]] command nodes_command();
[[nodiscard]] command restart_command();
[[nodiscard]] command actors_command();
[[nodiscard]] command top_command();
[[nodiscard]] command console_command();
[[nodiscard]] command support_command();
[[nodiscard]] command wait_for_any_command();
[[nodiscard]] command serve_command();
[[nodiscard]] command sidecar_command();

/// What is wrong with the nodes of `/admin/nodes`.
[[nodiscard]] std::vector<std::string> troubles_of_nodes(const json::array& nodes);

// Parts of `function_command`.
[[nodiscard]] command test_command();
[[nodiscard]] command logs_command();
[[nodiscard]] command tools_command();
[[nodiscard]] command dead_letters_command();
[[nodiscard]] command state_command();
[[nodiscard]] command describe_command();
[[nodiscard]] command recycle_command();
[[nodiscard]] command versions_command();
[[nodiscard]] command publish_command();
[[nodiscard]] command collect_versions_command();
[[nodiscard]] command rollback_command();
[[nodiscard]] command run_container_command();
[[nodiscard]] command update_container_command();

} // namespace troupe::cli
