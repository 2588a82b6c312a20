#include "net/auth/key_set.hpp"

#include "base/text.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>

namespace troupe::net {

namespace {

constexpr std::size_t max_keys = 100;
constexpr int min_rsa_bits = 2048;

template <class T>
using owned = std::unique_ptr<T, void (*)(T*)>;

struct algorithm {
  std::string_view name;
  std::string_view key_type;
  const char* digest;
  std::size_t ecdsa_bytes = 0; ///< Of a signature.
};

constexpr std::array algorithms{
    algorithm{"RS256", "RSA", "SHA256"},        algorithm{"RS384", "RSA", "SHA384"},
    algorithm{"RS512", "RSA", "SHA512"},        algorithm{"PS256", "RSA", "SHA256"},
    algorithm{"PS384", "RSA", "SHA384"},        algorithm{"PS512", "RSA", "SHA512"},
    algorithm{"ES256", "P-256", "SHA256", 64},  algorithm{"ES384", "P-384", "SHA384", 96},
    algorithm{"ES512", "P-521", "SHA512", 132}, algorithm{"EdDSA", "Ed25519", nullptr}};

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// Empty for malformed text.
std::string decode(std::string_view base64url) {
  std::string text{base64url};
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  return base64_decode(text).value_or("");
}

BIGNUM* new_number(std::string_view big_endian) {
  return BN_bin2bn(bytes_of(big_endian), static_cast<int>(big_endian.size()), nullptr);
}

/// Null if the JWK is malformed, or too weak.
std::shared_ptr<EVP_PKEY> read_key(const json::value& jwk, const std::string& type) {
  const auto part = [&](const char* name) { return decode(text_at(jwk, {name})); };
  const owned<BIGNUM> modulus{new_number(part("n")), BN_free};
  const owned<BIGNUM> exponent{new_number(part("e")), BN_free};
  const auto point = type == "Ed25519" ? part("x") : '\4' + part("x") + part("y");
  const auto* family = type == "RSA" || type == "Ed25519" ? type.c_str() : "EC";

  const owned<OSSL_PARAM_BLD> draft{OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free};
  if (type == "RSA") {
    OSSL_PARAM_BLD_push_BN(draft.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(draft.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else {
    OSSL_PARAM_BLD_push_utf8_string(draft.get(), OSSL_PKEY_PARAM_GROUP_NAME, type.c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(draft.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                     point.size());
  }
  const owned<OSSL_PARAM> parameters{OSSL_PARAM_BLD_to_param(draft.get()), OSSL_PARAM_free};
  const owned<EVP_PKEY_CTX> maker{EVP_PKEY_CTX_new_from_name(nullptr, family, nullptr),
                                  EVP_PKEY_CTX_free};
  EVP_PKEY* made = nullptr;
  if ((type == "RSA" && BN_num_bits(modulus.get()) < min_rsa_bits) ||
      EVP_PKEY_fromdata_init(maker.get()) != 1 ||
      EVP_PKEY_fromdata(maker.get(), &made, EVP_PKEY_PUBLIC_KEY, parameters.get()) != 1)
    return nullptr;
  return {made, EVP_PKEY_free};
}

/// A JWT has ECDSA's two numbers side by side, and OpenSSL wants them in DER.
std::string to_der(std::string_view signature) {
  const owned<ECDSA_SIG> pair{ECDSA_SIG_new(), ECDSA_SIG_free};
  const auto half = signature.size() / 2;
  ECDSA_SIG_set0(pair.get(), new_number(signature.substr(0, half)),
                 new_number(signature.substr(half)));
  std::string der(static_cast<std::size_t>(i2d_ECDSA_SIG(pair.get(), nullptr)), '\0');
  auto* next = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(pair.get(), &next);
  return der;
}

bool is_signed_with(EVP_PKEY* key, const algorithm& used, const signed_token& token) {
  if (used.ecdsa_bytes != 0 && token.signature.size() != used.ecdsa_bytes)
    return false;
  const auto signature = used.ecdsa_bytes != 0 ? to_der(token.signature) : token.signature;
  const owned<EVP_MD_CTX> check{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  EVP_PKEY_CTX* options = nullptr;
  const auto is_valid =
      EVP_DigestVerifyInit_ex(check.get(), &options, used.digest, nullptr, nullptr, key, nullptr) ==
          1 &&
      (!used.name.starts_with("PS") ||
       EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1) &&
      EVP_DigestVerify(check.get(), bytes_of(signature), signature.size(),
                       bytes_of(token.signed_part), token.signed_part.size()) == 1;
  ERR_clear_error();
  return is_valid;
}

} // namespace

outcome<signed_token> signed_token::parse(std::string_view text) {
  const auto parts = split(text, '.');
  const auto is_plain = std::ranges::all_of(
      text, [](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; });
  const auto header = parts.size() == 3 && is_plain ? json_or_null(decode(parts[0])) : nullptr;
  // `crit` names extensions that a reader must know.
  if (!header.is_object() || header.get_object().contains("crit"))
    return failure{errc::forbidden, "the token is not a JWT"};
  signed_token token{text_at(header, {"alg"}), text_at(header, {"kid"}),
                     text.substr(0, text.rfind('.')), parts[1], decode(parts[2])};
  if (std::ranges::count(algorithms, token.algorithm, &net::algorithm::name) == 0)
    return failure{errc::forbidden, "the token is not signed with RSA, ECDSA or EdDSA"};
  return token;
}

json::value signed_token::claims() const {
  return json_or_null(decode(payload));
}

key_set::key_set(std::string_view document) {
  const auto parsed = parse_json(document);
  for (const auto& jwk : items_at(parsed, {"keys"})) {
    const auto type = text_at(jwk, {"kty"}) == "RSA" ? "RSA" : text_at(jwk, {"crv"});
    if (keys_.size() == max_keys || text_at(jwk, {"use"}) == "enc" ||
        std::ranges::count(algorithms, type, &algorithm::key_type) == 0)
      continue;
    if (auto value = read_key(jwk, type))
      keys_.push_back({text_at(jwk, {"kid"}), type, text_at(jwk, {"alg"}), std::move(value)});
  }
  ERR_clear_error();
  if (keys_.empty())
    throw error{errc::bad_request, "it has no signing key for RSA (of 2048 bits or more), ECDSA "
                                   "or Ed25519 in a list named keys"};
}

bool key_set::has_key_for(const signed_token& token) const {
  return token.key_id.empty() || std::ranges::count(keys_, token.key_id, &key::id) > 0;
}

bool key_set::verifies(const signed_token& token) const {
  const auto* used = std::ranges::find(algorithms, token.algorithm, &algorithm::name);
  return used != algorithms.end() && std::ranges::any_of(keys_, [&](const key& one) {
           return (token.key_id.empty() || one.id == token.key_id) && one.type == used->key_type &&
                  (one.algorithm.empty() || one.algorithm == used->name) &&
                  is_signed_with(one.value.get(), *used, token);
         });
}

} // namespace troupe::net
