#include "net/blocking/download.hpp"

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "net/http/parser.hpp"

#include <fmt/core.h>

namespace troupe::net {

namespace {

constexpr duration silence_limit = 1min;

wait_limit unless_silent(const wait_limit& limit) {
  return {std::min(limit.deadline, steady_clock::now() + silence_limit), limit.stop};
}

} // namespace

http_response request_url(std::string_view url, client_request request, const wait_limit& limit) {
  request.target.clear();
  return http_client{escape_url(url), {.uses_proxy = true}}.send(std::move(request), limit);
}

http_response open_url(std::string_view url, const wait_limit& limit) {
  try {
    auto response =
        http_client{escape_url(url), {.uses_proxy = true, .follows_redirects = true}}.send(
            {}, unless_silent(limit));
    if (const auto status = response.head().status; status / 100 != 2)
      throw error{errc::load_failed,
                  fmt::format("the server answered {} {}", status, reason_phrase(status))};
    return response;
  } catch (const error& problem) {
    throw error{errc::load_failed,
                fmt::format("cannot download {}: {}", shown_url(url), problem.what())};
  }
}

std::string save_body(http_response& response, const file_descriptor& file, std::uint64_t max_bytes,
                      const wait_limit& limit) {
  sha256 hash;
  std::uint64_t size = 0;
  const auto read = [&](std::string& piece) {
    try {
      response.set_limit(unless_silent(limit));
      return response.read_some(piece);
    } catch (const error& problem) {
      throw error{errc::load_failed, "the download was cut short after " + std::to_string(size) +
                                         " bytes: " + problem.what()};
    }
  };
  for (std::string piece; read(piece); piece.clear()) {
    size += piece.size();
    if (size > max_bytes)
      throw error{errc::too_large, "the download exceeds " + std::to_string(max_bytes) +
                                       " bytes, the limit that --max-archive-bytes sets"};
    hash.add(piece);
    write_all(file, piece);
  }
  return hash.hex();
}

} // namespace troupe::net
