#include "k8s/client/credentials.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "workers/exec_strings.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace troupe::k8s {

namespace {

/// Long enough for a plugin that has its user sign in with a browser.
constexpr duration plugin_limit = 3min;
constexpr std::size_t max_output_bytes = 1U << 20U;

std::string exec_info(const cluster_config& config) {
  json::object spec{{"interactive", false}};
  if (config.plugin->wants_cluster_info)
    spec["cluster"] = {{"server", config.server},
                       {"tls-server-name", config.tls_name},
                       {"insecure-skip-tls-verify", config.tls.skips_verification},
                       {"certificate-authority-data", base64_encode(config.tls.authorities)}};
  return json::serialize(json::object{
      {"apiVersion", config.plugin->api_version}, {"kind", "ExecCredential"}, {"spec", spec}});
}

/// The plugin shares our stderr, since it may have something to tell the user.
pid_t start(exec_plugin plugin, int output) {
  for (auto** entry = environ; *entry != nullptr; ++entry)
    if (const auto* equals = std::strchr(*entry, '='))
      plugin.variables.emplace(std::string(*entry, static_cast<std::size_t>(equals - *entry)),
                               equals + 1);
  auto assignments = workers::assignments_of(plugin.variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  // libcurl's sockets are not close-on-exec.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  pid_t child = 0;
  const int cause = posix_spawnp(&child, plugin.command.front().c_str(), &actions, nullptr,
                                 workers::pointers_to(plugin.command).data(),
                                 workers::pointers_to(assignments).data());
  posix_spawn_file_actions_destroy(&actions);
  if (cause != 0)
    throw error{errc::forbidden, std::string{trim(std::generic_category().message(cause) + ". " +
                                                  plugin.install_hint)}};
  return child;
}

std::string output_of(const exec_plugin& plugin) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw_errno("cannot make a pipe");
  const file_descriptor read_end{ends[0]};
  const auto child = start(plugin, file_descriptor{ends[1]}.get());

  std::string output;
  auto has_ended = false;
  for (const auto deadline = steady_clock::now() + plugin_limit;
       !has_ended && output.size() <= max_output_bytes && steady_clock::now() < deadline;)
    if (pollfd readable{read_end.get(), POLLIN, 0}; poll(&readable, 1, 1000) > 0)
      has_ended = !read_piece(read_end, output);
  if (!has_ended)
    kill(child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (output.size() > max_output_bytes)
    throw error{errc::forbidden, "it printed more than 1 MiB"};
  if (!has_ended)
    throw error{errc::forbidden, "it did not finish within " + format_duration(plugin_limit)};
  if (status != 0)
    throw error{errc::forbidden,
                WIFEXITED(status) ? "it exited with status " + std::to_string(WEXITSTATUS(status))
                                  : "it was killed"};
  return output;
}

/// The plugin's RFC 3339 expiry time. Without one, credentials last until they are refused.
wall_time expiry_of(const json::value& answer) {
  return parse_timestamp(text_at(answer, {"status", "expirationTimestamp"}))
      .value_or(wall_time::max());
}

net::http_client client_for(const cluster_config& config, const net::tls_options& tls) {
  // The API server closes a connection after 90 s, and load balancers often after 60 s.
  return {
      server_url{config.server}.text(),
      {.tls = tls, .tls_name = config.tls_name, .uses_proxy = true, .keeps_connections_for = 50s}};
}

} // namespace

credentials::credentials(cluster_config config)
    : config_{std::move(config)}, identity_{config_.token, client_for(config_, config_.tls)},
      tls_options_{config_.tls} {}

identity credentials::current() {
  const std::scoped_lock lock{mutex_};
  if (!config_.token_file.empty()) {
    // The file may be empty for a moment while it is being rewritten.
    if (const auto content = read_file(config_.token_file); !trim(content).empty())
      identity_.token = trim(content);
  } else if (config_.plugin && config_.token.empty() && wall_now() >= expires_) {
    run_plugin();
  }
  if (std::any_of(identity_.token.begin(), identity_.token.end(), is_control))
    throw error{errc::forbidden, "the token for " + config_.server + " is not one line of text"};
  return identity_;
}

bool credentials::refused() {
  const std::scoped_lock lock{mutex_};
  expires_ = {};
  return config_.plugin || !config_.token_file.empty();
}

void credentials::run_plugin() {
  auto plugin = config_.plugin.value();
  plugin.variables["KUBERNETES_EXEC_INFO"] = exec_info(config_);
  try {
    const auto answer = parse_json(output_of(plugin));
    auto options = config_.tls;
    if (const auto given = text_at(answer, {"status", "clientCertificateData"}); !given.empty()) {
      options.certificate = given;
      options.key = text_at(answer, {"status", "clientKeyData"});
    } else if (text_at(answer, {"status", "token"}).empty()) {
      throw error{errc::forbidden, "it gave neither a token nor a certificate"};
    }
    if (options != tls_options_)
      identity_.client = client_for(config_, options);
    tls_options_ = std::move(options);
    identity_.token = text_at(answer, {"status", "token"});
    expires_ = expiry_of(answer);
  } catch (const error& problem) {
    throw error{errc::forbidden,
                "the credential plugin " + plugin.command.front() + " failed: " + problem.what()};
  }
}

} // namespace troupe::k8s
