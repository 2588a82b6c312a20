#pragma once

#include "net/http/head.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::net {

/// The token in the value of an Authorization header. Empty for any other scheme.
[[nodiscard]] std::string_view bearer_token(std::string_view authorization);

enum class parse_status : std::uint8_t { incomplete, complete, malformed, too_large };

struct parse_step {
  parse_status status = parse_status::incomplete;
  std::size_t consumed = 0;
};

/// Reads HTTP/1 messages, one after another, with Beast's parser. It is stricter than Beast
/// wherever two readers could disagree about where a message ends.
class http_parser {
public:
  enum class direction : std::uint8_t { requests, responses };

  /// `max_head_bytes` also bounds a chunk's size line and the trailers.
  http_parser(direction reads, std::size_t max_head_bytes);
  http_parser(http_parser&&) noexcept;
  http_parser& operator=(http_parser&&) noexcept;
  ~http_parser();

  /// Prepares for the next message. The response to a HEAD request has no body, whatever it says.
  void reset(bool answers_head_request = false);

  void set_head_limit(std::size_t bytes);

  /// `input` must begin with whatever the last call did not consume.
  [[nodiscard]] parse_step read_head(std::string_view input);
  [[nodiscard]] const message_head& head() const;

  /// Appends the decoded body to `body`.
  [[nodiscard]] parse_step read_body(std::string_view input, std::string& body);

  /// Whole lines, once the body is complete. A request's trailers are dropped, since a server might
  /// take them for headers that the router has checked.
  [[nodiscard]] const std::string& trailers() const;

  /// Whether the body runs until the connection closes.
  [[nodiscard]] bool ends_at_close() const;

  /// Why the message is malformed, in words for its sender.
  [[nodiscard]] const std::string& error_text() const;

  /// The interface of the two instances of Beast's template.
  class engine;

private:
  std::unique_ptr<engine> engine_;
};

void append_header(std::string& out, std::string_view name, std::string_view value);

/// Calls `visit` with the name and value of each line that `append_header` has written.
template <class Visit>
void for_each_header(std::string_view lines, Visit visit) {
  while (!lines.empty()) {
    const auto colon = lines.find(':');
    const auto end = lines.find('\r', colon);
    visit(lines.substr(0, colon), lines.substr(colon + 2, end - colon - 2));
    lines.remove_prefix(end + 2);
  }
}

/// Appends nothing for empty `bytes`, which would read as the last chunk.
void append_chunk(std::string& out, std::string_view bytes);

inline constexpr std::string_view last_chunk = "0\r\n\r\n";

[[nodiscard]] std::string_view reason_phrase(int status);

} // namespace troupe::net
