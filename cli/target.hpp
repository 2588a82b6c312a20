#pragma once

#include "cli/command.hpp"
#include "messages/kinds.hpp"
#include "net/blocking/client.hpp"
#include "net/blocking/tls.hpp"

namespace troupe::cli {

/// The flags that choose a target and a namespace.
[[nodiscard]] flags target_flags();

/// Reaches one of a node's listeners by its `http` or `https` URL.
class listener_client {
public:
  /// A local node's certificate need not name the address at which its data folder says it listens.
  explicit listener_client(std::string url, bool is_local = false);

  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] std::unique_ptr<net::byte_stream> connect(time_point deadline) const;
  [[nodiscard]] net::http_stream send(const net::client_request& request,
                                      time_point deadline) const;

private:
  std::string url_;
  net::server_url server_;
  std::vector<endpoint> addresses_;
  std::optional<net::tls_client> tls_;
};

/// What a command talks to. A node serves objects and all else itself; in a cluster the objects are
/// Kubernetes' to serve.
class target {
public:
  virtual ~target() = default;

  [[nodiscard]] virtual platform where() const = 0;
  [[nodiscard]] virtual std::string default_namespace() const = 0;

  // Each adds the credentials. The response may have any status.
  [[nodiscard]] virtual net::http_stream ask_api(net::client_request request,
                                                 time_point deadline) = 0;
  [[nodiscard]] virtual net::http_stream ask_node(net::client_request request,
                                                  time_point deadline) = 0;

  /// Empty if only `connect_to_node` reaches it.
  [[nodiscard]] virtual std::string admin_url() const = 0;
  /// To the admin listener. Nothing is sent on it, not even the credentials.
  [[nodiscard]] virtual std::unique_ptr<net::byte_stream> connect_to_node(time_point deadline) = 0;
  [[nodiscard]] virtual std::string admin_token() = 0;

  /// Reads the whole body.
  [[nodiscard]] virtual std::string finish(net::http_stream response) = 0;
  /// The error that a response with that status and body stands for.
  [[nodiscard]] virtual error refusal_of(int status, const std::string& body) const = 0;
};

/// The one that the flags and variables name. It never falls back to another.
[[nodiscard]] std::unique_ptr<target> choose_target(const arguments& args);

/// Without surrounding space. Empty if it is not set.
[[nodiscard]] std::string variable(const char* name);

} // namespace troupe::cli
