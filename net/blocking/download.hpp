#pragma once

#include "net/blocking/client.hpp"

#include <string>
#include <string_view>

namespace troupe::net {

/// Sends `request` to an `http` or `https` URL, whatever its own target. The response may have any
/// status.
[[nodiscard]] http_response request_url(std::string_view url, client_request request,
                                        const wait_limit& limit);

/// Gets a URL, following redirects. Throws, with the URL and the cause, unless that succeeds.
[[nodiscard]] http_response open_url(std::string_view url, const wait_limit& limit);

/// Writes the rest of a response to a file, and returns its SHA-256. Gives up on a server that
/// falls silent for a minute.
std::string save_body(http_response& response, const file_descriptor& file, std::uint64_t max_bytes,
                      const wait_limit& limit);

} // namespace troupe::net
