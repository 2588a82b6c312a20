#pragma once

// A sidecar obeys only requests that the node has signed for its own pod. It has the public key
// alone, so nothing in a function's pod or namespace can be used to claim another pod.

#include "net/blocking/client.hpp"
#include "net/blocking/http_stream.hpp"

struct evp_pkey_st;

namespace troupe::net {

class request_signer {
public:
  /// The same secret always gives the same key.
  explicit request_signer(std::string_view secret);

  [[nodiscard]] std::string public_key() const;
  void sign(client_request& request, std::string_view pod_uid) const;

private:
  std::shared_ptr<evp_pkey_st> key_;
};

class request_verifier {
public:
  /// Throws `errc::bad_request` for a malformed key.
  request_verifier(std::string_view public_key, std::string pod_uid);

  /// The request's body. Throws `errc::forbidden`, before reading the body, if the signature is
  /// bad.
  [[nodiscard]] std::string read_signed(http_stream& request, std::size_t limit) const;

private:
  std::shared_ptr<evp_pkey_st> key_;
  std::string pod_uid_;
};

} // namespace troupe::net
