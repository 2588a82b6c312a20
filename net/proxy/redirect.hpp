#pragma once

#include "net/proxy/answers.hpp"
#include "net/proxy/forwarding.hpp"

namespace troupe::net {

/// What the plain listener beside one with TLS answers: the response to an open ACME challenge, or
/// else the way to the same URL with `https`.
[[nodiscard]] answer redirect_answer(const request_target& target,
                                     const redirect_settings& settings);

} // namespace troupe::net
