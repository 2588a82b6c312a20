#pragma once

#include "cli/command.hpp"
#include "net/blocking/client.hpp"
#include "resources/kinds.hpp"
#include <filesystem>

namespace troupe::cli {

/// The flags that choose a target and a namespace.
[[nodiscard]] flags target_flags();

/// Reaches one of a node's listeners by its `http` or `https` URL.
class listener_client {
public:
  /// A local node's certificate need not name the address at which its data folder says it listens.
  explicit listener_client(std::string url, bool is_local = false);

  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] std::unique_ptr<net::byte_stream> connect(time_point deadline) const {
    return client_.connect(deadline);
  }
  [[nodiscard]] net::http_response send(const net::client_request& request,
                                        time_point deadline) const;

private:
  std::string url_;
  net::http_client client_;
};

/// What a command talks to. On one machine the node serves everything. On a cluster Kubernetes
/// serves the objects, and a node the rest.
class target {
public:
  virtual ~target() = default;

  [[nodiscard]] virtual capabilities can() const = 0;
  [[nodiscard]] virtual std::string default_namespace() const = 0;

  // Each adds the credentials. The response may have any status.
  [[nodiscard]] virtual net::http_response ask_api(net::client_request request,
                                                   time_point deadline) = 0;
  [[nodiscard]] virtual net::http_response ask_node(net::client_request request,
                                                    time_point deadline) = 0;

  /// Empty if only `connect_to_node` reaches the admin listener.
  [[nodiscard]] virtual std::string admin_url() const = 0;
  /// Empty unless it is a node that was found by its folder.
  [[nodiscard]] virtual std::filesystem::path data_dir() const { return {}; }
  /// A raw connection to the admin listener. Nothing is sent on it, not even the credentials.
  [[nodiscard]] virtual std::unique_ptr<net::byte_stream> connect_to_node(time_point deadline) = 0;
  [[nodiscard]] virtual std::string admin_token() = 0;

  /// The error that a response with that status and body stands for.
  [[nodiscard]] virtual error refusal_of(int status, const std::string& body) const = 0;
};

/// The target that the flags and variables name. Never falls back to another.
[[nodiscard]] std::unique_ptr<target> choose_target(const arguments& args);

/// An environment variable's value, trimmed. Empty if it is not set.
[[nodiscard]] std::string variable(const char* name);

} // namespace troupe::cli
