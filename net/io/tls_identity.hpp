#pragma once

#include <string>

struct ssl_ctx_st;

namespace troupe::net {

/// Has a context show this certificate chain and key, both in PEM. Throws `errc::bad_request`.
void use_identity(ssl_ctx_st* context, const std::string& certificate, const std::string& key);

} // namespace troupe::net
