#pragma once

#include "net/blocking/byte_stream.hpp"

struct ssl_ctx_st;

namespace troupe::net {

/// Certificates and keys are PEM text.
struct tls_options {
  std::string authorities; ///< Empty for the system's.
  std::string certificate;
  std::string key;
  bool skips_verification = false;

  bool operator==(const tls_options&) const = default;
};

/// Throws `errc::bad_request`, in words that begin with `whose`.
void use_identity(ssl_ctx_st* context, const std::string& certificate, const std::string& key,
                  const std::string& whose);

/// Makes TLS connections. Safe to use from several threads.
class tls_client {
public:
  /// Throws `errc::bad_request` for a certificate or key that cannot be read.
  explicit tls_client(const tls_options& options);

  /// Throws `errc::forbidden` unless the server proves to be `name`, a host name or an IP address.
  [[nodiscard]] std::unique_ptr<byte_stream> secure(std::unique_ptr<byte_stream> plain,
                                                    const std::string& name) const;

private:
  std::shared_ptr<ssl_ctx_st> context_;
};

} // namespace troupe::net
