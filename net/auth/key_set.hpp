#pragma once

#include "base/failure.hpp"
#include "base/json.hpp"

#include <memory>
#include <vector>

struct evp_pkey_st;

// JWTs from an identity provider, and the public keys that they are checked with.
namespace troupe::net {

/// A JWT taken apart. Nothing in it can be trusted before a `key_set` has verified it.
struct signed_token {
  std::string algorithm;
  std::string key_id;
  std::string_view signed_part;
  std::string_view payload; ///< Still in base64url.
  std::string signature;

  /// The views point into `text`.
  [[nodiscard]] static outcome<signed_token> parse(std::string_view text);

  /// Null unless the payload is JSON.
  [[nodiscard]] json::value claims() const;
};

/// A JWKS document: RSA, ECDSA and Ed25519 keys. A shared secret or `none` never verifies.
class key_set {
public:
  /// Leaves out the keys that it cannot use. Throws `errc::bad_request` if none is left.
  explicit key_set(std::string_view document);

  /// A token without a key id may be signed with any key.
  [[nodiscard]] bool has_key_for(const signed_token& token) const;
  [[nodiscard]] bool verifies(const signed_token& token) const;

private:
  struct key {
    std::string id;
    std::string type;      ///< `RSA`, or the name of a curve.
    std::string algorithm; ///< Empty for any that fits the type.
    std::shared_ptr<evp_pkey_st> value;
  };

  std::vector<key> keys_;
};

} // namespace troupe::net
