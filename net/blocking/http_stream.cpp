#include "net/blocking/http_stream.hpp"

#include <array>

namespace troupe::net {

namespace {

/// Generous: the I/O threads enforce the real limit, and then add a few headers.
constexpr std::size_t max_head_bytes = 2U << 20U;
constexpr std::size_t read_size = 65'536;

} // namespace

http_stream::http_stream(file_descriptor socket, time_point deadline)
    : socket_{std::move(socket), deadline},
      parser_{http_parser::direction::requests, max_head_bytes} {}

const message_head& http_stream::read_head() {
  parser_.reset();
  body_ended_ = false;
  for (;; receive()) {
    const auto [status, consumed] = parser_.read_head(input_);
    input_.erase(0, consumed);
    if (status == parse_status::complete)
      return head();
    if (status != parse_status::incomplete)
      throw error{errc::unavailable, "the peer does not speak HTTP"};
  }
}

bool http_stream::read_some(std::string& body) {
  const auto before = body.size();
  while (!body_ended_ && body.size() == before) {
    const auto [status, consumed] = parser_.read_body(input_, body);
    input_.erase(0, consumed);
    body_ended_ = status == parse_status::complete;
    if (status == parse_status::malformed)
      throw error{errc::unavailable, "malformed body: " + parser_.error_text()};
    if (!body_ended_ && body.size() == before)
      receive();
  }
  return body.size() > before;
}

std::string http_stream::read_body(std::size_t limit) {
  return read_whole_body(*this, limit);
}

void http_stream::receive() {
  std::array<char, read_size> piece; // NOLINT(*-member-init): only what is read is used.
  const auto got = socket_.read(piece);
  if (got == 0)
    throw error{errc::unavailable, "the connection closed before the request's end"};
  input_.append(piece.data(), got);
}

} // namespace troupe::net
