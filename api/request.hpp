#pragma once

#include "base/json.hpp"
#include "net/auth/api_caller.hpp"
#include "net/blocking/http_stream.hpp"
#include "resources/kinds.hpp"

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
  request(net::http_stream& stream, net::api_caller who) : stream_{stream}, who_{std::move(who)} {}

  void read_head();

  [[nodiscard]] const net::api_caller& who() const { return who_; }

  [[nodiscard]] std::string_view method() const { return stream_.head().method; }
  [[nodiscard]] std::string_view target() const { return stream_.head().target; }
  [[nodiscard]] std::string_view header(std::string_view name) const {
    return stream_.head().find(name);
  }

  /// The Content-Type without its parameters.
  [[nodiscard]] std::string media_type() const;

  /// The path's segments, decoded and without empty ones.
  [[nodiscard]] const std::vector<std::string>& segments() const { return segments_; }

  // Query parameters. An absent one is empty, false or zero.
  [[nodiscard]] std::string parameter(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] std::uint64_t number(std::string_view name) const;
  /// The parameter's comma-separated values.
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;

  /// The parameter's value, or `usual` if it is absent. Throws unless that is from 1 to `most`.
  [[nodiscard]] std::int64_t count(std::string_view name, std::int64_t usual,
                                   std::int64_t most) const;

  [[nodiscard]] net::http_stream& stream() { return stream_; }

  /// Throws if the parameter is absent or empty.
  [[nodiscard]] std::string required(std::string_view name) const;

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

  [[nodiscard]] bool has_begun() const { return status_ != 0; }
  /// Zero until the answer has begun.
  [[nodiscard]] int status() const { return status_; }

  /// For the log: the name of what the request makes, which its path does not have.
  std::string created;
  bool is_dry_run = false;

private:
  void write_head(int status, std::string_view media_type, std::optional<std::uint64_t> length);

  net::http_stream& stream_;
  net::api_caller who_;
  std::vector<std::string> segments_;
  string_map parameters_;
  std::string headers_;
  int status_ = 0;
  bool is_chunked_ = false;
};

} // namespace troupe::api
