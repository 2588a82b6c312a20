#include "net/blocking/client.hpp"

#include "net/blocking/http_stream.hpp"
#include "net/blocking/transfer.hpp"
#include "net/io/sockets.hpp"

#include "base/text.hpp"
#include <array>

namespace troupe::net {

namespace {

/// The connection of a transfer that has done no more than connect.
class raw_stream final : public byte_stream {
public:
  raw_stream(std::unique_ptr<transfer> connected, const wait_limit& limit)
      : transfer_{std::move(connected)}, socket_{transfer_->duplicate_socket(), limit} {}

  std::size_t read(std::span<char> into) override {
    while (!receive())
      socket_.await(POLLIN);
    const auto got = unread_.copy(into.data(), into.size());
    unread_.erase(0, got);
    return got;
  }

  void write(std::string_view bytes) override {
    for (std::size_t sent = 0; !bytes.empty(); bytes.remove_prefix(sent))
      if (!has_moved(curl_easy_send(transfer_->handle(), bytes.data(), bytes.size(), &sent)))
        socket_.await(POLLOUT);
  }

  bool has_input(duration max_wait) override {
    // A TLS record may hold no data, as a session ticket does.
    for (const auto until = steady_clock::now() + max_wait; !receive();)
      if (!socket_.has_input(until - steady_clock::now()))
        return false;
    return true;
  }

  [[nodiscard]] int descriptor() const override { return socket_.descriptor(); }
  void set_limit(wait_limit limit) override { socket_.set_limit(std::move(limit)); }

private:
  static bool has_moved(CURLcode code) {
    if (code != CURLE_OK && code != CURLE_AGAIN)
      throw error{errc::unavailable, curl_easy_strerror(code)};
    return code == CURLE_OK;
  }

  /// Returns whether bytes or the end have come.
  bool receive() {
    if (!unread_.empty() || has_ended_)
      return true;
    std::array<char, CURL_MAX_WRITE_SIZE> piece{};
    std::size_t got = 0;
    if (!has_moved(curl_easy_recv(transfer_->handle(), piece.data(), piece.size(), &got)))
      return false;
    unread_.assign(piece.data(), got);
    has_ended_ = got == 0;
    return true;
  }

  std::unique_ptr<transfer> transfer_;
  socket_stream socket_; ///< Only to wait on.
  std::string unread_;
  bool has_ended_ = false;
};

} // namespace

http_response::http_response(std::unique_ptr<transfer> begun) : transfer_{std::move(begun)} {}
http_response::http_response(http_response&&) noexcept = default;
http_response& http_response::operator=(http_response&&) noexcept = default;
http_response::~http_response() = default;

void http_response::set_limit(const wait_limit& limit) {
  transfer_->set_limit(limit);
}

const message_head& http_response::head() const {
  return transfer_->head();
}

bool http_response::read_some(std::string& body) {
  return transfer_->read_some(body);
}

std::string http_response::read_body(std::size_t limit) {
  return read_whole_body(*this, limit);
}

std::optional<std::string> http_response::read_line(std::size_t limit) {
  for (std::size_t searched = 0;;) {
    const auto end = lines_.find('\n', searched);
    searched = std::min(end, lines_.size());
    if (searched > limit)
      throw error{errc::too_large, "a line exceeds " + std::to_string(limit) + " bytes"};
    if (end == std::string::npos && read_some(lines_))
      continue;
    if (lines_.empty())
      return std::nullopt;
    auto line = lines_.substr(0, searched);
    lines_.erase(0, searched + 1);
    return line;
  }
}

bool http_response::has_line(duration max_wait) {
  return !lines_.empty() || transfer_->has_input(max_wait);
}

std::string http_response::trailer(const char* name) const {
  curl_header* found = nullptr;
  return curl_easy_header(transfer_->handle(), name, 0, CURLH_TRAILER | CURLH_HEADER, -1, &found) ==
                 CURLHE_OK
             ? std::string{trim(found->value)}
             : "";
}

file_descriptor http_response::take_connection() {
  return transfer_->take_connection();
}

http_client::http_client(std::string url, client_options options)
    : url_{std::move(url)}, options_{std::move(options)},
      sessions_{options_.keeps_connections_for > 0s ? std::make_shared<session_pool>() : nullptr} {}

http_client::http_client(const endpoint& where, duration keeps_connections_for)
    : http_client{"http://" + authority_of(where),
                  {.unix_socket = where.port == 0 ? where.address : "",
                   .keeps_connections_for = keeps_connections_for}} {}

http_response http_client::send(client_request request, const wait_limit& limit) const {
  auto begun = std::make_unique<transfer>(url_, request.target, options_, sessions_, limit);
  begun->send(std::move(request));
  return http_response{std::move(begun)};
}

std::unique_ptr<byte_stream> http_client::connect(const wait_limit& limit) const {
  auto begun = std::make_unique<transfer>(url_, "", options_, nullptr, limit);
  begun->connect();
  return std::make_unique<raw_stream>(std::move(begun), limit);
}

http_response send_through(std::unique_ptr<byte_stream> tunnel, client_request request,
                           const wait_limit& limit) {
  auto bridge = std::make_unique<socket_bridge>(std::move(tunnel));
  auto begun =
      std::make_unique<transfer>("http://localhost", request.target,
                                 client_options{.unix_socket = bridge->name()}, nullptr, limit);
  begun->use(std::move(bridge));
  begun->send(std::move(request));
  return http_response{std::move(begun)};
}

} // namespace troupe::net
