#pragma once

#include "messages/json.hpp"
#include "messages/kinds.hpp"
#include "net/blocking/http_stream.hpp"

namespace troupe::api {

/// A refusal whose status is not one that an `errc` stands for.
struct refusal : std::runtime_error {
  refusal(int code, std::string why, const std::string& message, json::object more = {})
      : std::runtime_error{message}, status{code}, reason{std::move(why)},
        details{std::move(more)} {}

  int status;
  std::string reason;
  json::object details;
};

/// The Kubernetes `Status` that tells a client of an exception.
[[nodiscard]] json::object status_for(const std::exception& thrown);

/// One request to the admin listener, which has already checked its token, and the answer to it.
class request {
public:
  explicit request(net::http_stream& stream) : stream_{stream} {}

  void read_head();

  [[nodiscard]] std::string_view method() const { return stream_.head().method; }
  [[nodiscard]] std::string_view header(std::string_view name) const {
    return stream_.head().find(name);
  }

  /// The Content-Type without its parameters.
  [[nodiscard]] std::string media_type() const;

  /// Decoded, and without empty ones.
  [[nodiscard]] const std::vector<std::string>& segments() const { return segments_; }

  // Query parameters. An absent one is empty, false or zero.
  [[nodiscard]] std::string parameter(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] std::uint64_t number(std::string_view name) const;
  /// Its values between commas.
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;

  /// From 1 to `most`, or `usual` if it is absent.
  [[nodiscard]] std::int64_t count(std::string_view name, std::int64_t usual,
                                   std::int64_t most) const;

  [[nodiscard]] net::http_stream& stream() { return stream_; }

  /// Null for an empty body.
  [[nodiscard]] json::value read_json();

  [[noreturn]] void refuse_method() const;
  [[noreturn]] void refuse_path(json::object details = {}) const;

  void add_header(std::string_view name, std::string_view value);
  void respond(int status, std::string_view json_text);

  void respond(const json::object& body) { respond(200, to_compact_json(body)); }

  /// Starts an answer whose body follows through `send`. Without a length, it ends with `end`.
  void begin(std::string_view media_type, std::optional<std::uint64_t> length = std::nullopt);
  void send(std::string_view bytes);
  void end();

  [[nodiscard]] bool has_begun() const { return has_begun_; }

private:
  void write_head(int status, std::string_view media_type, std::optional<std::uint64_t> length);

  net::http_stream& stream_;
  std::vector<std::string> segments_;
  string_map parameters_;
  std::string headers_;
  bool has_begun_ = false;
  bool is_chunked_ = false;
};

} // namespace troupe::api
