#pragma once

#include "base/endpoint.hpp"
#include "net/blocking/byte_stream.hpp"
#include "net/http/head.hpp"

#include <functional>

// The HTTP client, on libcurl, for code that has a thread to itself. A request of which no byte was
// written throws `errc::worker_lost`, and a server that is not trusted `errc::forbidden`. Any other
// failure of the connection, and reaching the limit, throws `errc::unavailable`.
namespace troupe::net {

struct client_request {
  std::string method = "GET";
  std::string target;
  std::vector<std::pair<std::string, std::string>> headers = {};
  std::string body = {};
  /// For a body too large to hold: appends the next piece, and returns false at the end.
  std::function<bool(std::string&)> stream_body = {};
};

/// Certificates and keys are PEM text.
struct tls_options {
  std::string authorities; ///< Empty for the system's.
  std::string certificate;
  std::string key;
  bool skips_verification = false;

  bool operator==(const tls_options&) const = default;
};

struct client_options {
  tls_options tls = {};
  std::string tls_name = {}; ///< For the server's certificate, in place of the URL's host.
  std::string unix_socket =
      {};                  ///< In place of the URL's host and port. `@` begins an abstract name.
  bool uses_proxy = false; ///< By HTTPS_PROXY and its kin, but never for loopback.
  bool follows_redirects = false;
  duration keeps_connections_for{};
  bool speaks_http2 = false; ///< Without TLS too.
};

class transfer;
class session_pool;

/// A response whose head has come.
class http_response {
public:
  explicit http_response(std::unique_ptr<transfer> begun);
  http_response(http_response&&) noexcept;
  http_response& operator=(http_response&&) noexcept;
  ~http_response();

  void set_limit(const wait_limit& limit);

  [[nodiscard]] const message_head& head() const;

  /// Appends the next piece of the body. Returns false once the body had ended.
  [[nodiscard]] bool read_some(std::string& body);

  /// Throws `errc::too_large` beyond `limit`.
  [[nodiscard]] std::string read_body(std::size_t limit);

  /// The next line of the body, without its end. Nothing once the body has ended. Throws
  /// `errc::too_large` beyond `limit`.
  [[nodiscard]] std::optional<std::string> read_line(std::size_t limit);

  /// Waits up to `max_wait` for part of a line or the body's end, and says whether either has come.
  [[nodiscard]] bool has_line(duration max_wait);

  /// Once the body has ended. Or else the header of that name, and empty without either.
  [[nodiscard]] std::string trailer(const char* name) const;

  /// Empty unless the body has ended and the connection can be reused.
  [[nodiscard]] file_descriptor take_connection();

private:
  std::unique_ptr<transfer> transfer_;
  std::string lines_; ///< Read, and not yet returned by `read_line`.
};

/// Sends requests to one server. Copies share their kept connections, and any thread may use one.
class http_client {
public:
  /// A request's target is appended to `url`.
  http_client(std::string url, client_options options);

  /// For a worker or a sidecar.
  explicit http_client(const endpoint& where, duration keeps_connections_for = {});

  /// The response may have any status.
  [[nodiscard]] http_response send(client_request request, const wait_limit& limit) const;

  /// A connection, through any proxy and with TLS set up, for another protocol than HTTP.
  [[nodiscard]] std::unique_ptr<byte_stream> connect(const wait_limit& limit) const;

private:
  std::string url_;
  client_options options_;
  std::shared_ptr<session_pool> sessions_;
};

/// Sends a request over a stream that is open already, such as a port forward.
[[nodiscard]] http_response send_through(std::unique_ptr<byte_stream> tunnel,
                                         client_request request, const wait_limit& limit);

} // namespace troupe::net
