#include "net/blocking/websocket.hpp"

#include <boost/asio/system_executor.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace troupe::net {

namespace asio = boost::asio;
namespace beast = boost::beast;

namespace {

/// A `byte_stream` in the shape that Beast wants. Its failures pass through as exceptions.
struct sync_stream {
  using executor_type = asio::system_executor;
  static executor_type get_executor() { return {}; }

  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, beast::error_code& problem) {
    const asio::mutable_buffer first = beast::buffers_front(buffers);
    problem = {};
    if (first.size() == 0)
      return 0;
    const std::span into{static_cast<char*>(first.data()), first.size()};
    if (last_byte) {
      into.front() = *std::exchange(last_byte, std::nullopt);
      return 1;
    }
    auto got = bytes->read(into);
    if (got == 0)
      problem = asio::error::eof;
    if (got > 1)
      last_byte = into[--got];
    return got;
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, beast::error_code& problem) {
    problem = {};
    return write_some(buffers);
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers) {
    const auto whole = beast::buffers_to_string(buffers);
    bytes->write(whole);
    return whole.size();
  }

  /// Beast requires the declaration, and calls only the other form.
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers);

  std::unique_ptr<byte_stream> bytes;
  /// Each read's last byte is held back, so that `has_input` can tell when Beast has read ahead.
  std::optional<char> last_byte = {};
};

[[maybe_unused]] void teardown(beast::role_type /*role*/, sync_stream& /*stream*/,
                               beast::error_code& problem) {
  problem = {};
}

} // namespace

struct websocket::state {
  explicit state(sync_stream below) : stream{std::move(below)} {}

  beast::websocket::stream<sync_stream, false> stream;
};

websocket::websocket(std::unique_ptr<byte_stream> connection, const std::string& host,
                     const client_request& request, const refusal_reader& refusal_of)
    : state_{std::make_unique<state>(sync_stream{std::move(connection)})} {
  auto& stream = state_->stream;
  stream.binary(true);
  stream.auto_fragment(false);
  stream.write_buffer_bytes(65'536);
  stream.set_option(beast::websocket::stream_base::decorator{
      [headers = request.headers](beast::websocket::request_type& upgrade) {
        for (const auto& [name, value] : headers)
          upgrade.set(name, value);
      }});
  beast::websocket::response_type response;
  beast::error_code problem;
  stream.handshake(response, host, request.target, problem);
  if (problem == beast::websocket::error::upgrade_declined)
    throw refusal_of(static_cast<int>(response.result_int()), response.body());
  if (problem)
    throw error{errc::unavailable, problem.message()};
}

websocket::~websocket() = default;

std::optional<std::string> websocket::receive() {
  beast::flat_buffer message;
  beast::error_code problem;
  state_->stream.read(message, problem);
  if (problem)
    return std::nullopt;
  return beast::buffers_to_string(message.data());
}

void websocket::send(std::string_view message) {
  beast::error_code problem;
  state_->stream.write(asio::buffer(message.data(), message.size()), problem);
  if (problem)
    throw error{errc::unavailable, problem.message()};
}

bool websocket::has_input(duration max_wait) {
  return state_->stream.next_layer().last_byte || connection().has_input(max_wait);
}

byte_stream& websocket::connection() const {
  return *state_->stream.next_layer().bytes;
}

} // namespace troupe::net
