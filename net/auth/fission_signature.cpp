#include "net/auth/fission_signature.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"

namespace troupe::net {

std::string fission_signature(std::string_view master_key, const storage_request& request) {
  std::string purpose = "fission-internal-v1:storagesvc";
  if (!request.ns.empty())
    purpose.append(":").append(request.ns);
  return hmac_sha256_hex(
      hkdf_sha256(master_key, purpose),
      join({std::string{request.method}, std::string{request.target},
            std::string{request.body_digest}, std::to_string(request.unix_time / 60 * 60)},
           "\n"));
}

} // namespace troupe::net
