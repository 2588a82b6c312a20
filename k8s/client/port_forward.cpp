#include "k8s/client/port_forward.hpp"

#include "base/text.hpp"
#include "k8s/client/collection.hpp"
#include "net/blocking/websocket.hpp"

namespace troupe::k8s {

namespace {

/// Each message starts with its channel. Each channel's first message holds only the port.
constexpr char data_channel = 0;
constexpr std::size_t channels = 2;
constexpr std::size_t max_message_bytes = 32'768;

class tunnel final : public net::byte_stream {
public:
  tunnel(std::unique_ptr<net::byte_stream> connection, const std::string& host,
         const net::client_request& upgrade)
      : socket_{std::move(connection), host, upgrade, refusal_of} {
    for (std::size_t i = 0; i < channels; ++i)
      if (!socket_.receive())
        throw error{errc::unavailable, "the port forward closed at once"};
  }

  std::size_t read(std::span<char> into) override {
    while (unread_.empty() && !has_ended_)
      receive();
    const auto got = unread_.copy(into.data(), into.size());
    unread_.erase(0, got);
    return got;
  }

  void write(std::string_view bytes) override {
    for (std::size_t at = 0; at < bytes.size(); at += max_message_bytes)
      socket_.send(std::string{data_channel}.append(bytes.substr(at, max_message_bytes)));
  }

  bool has_input(duration max_wait) override {
    while (unread_.empty() && !has_ended_ && socket_.has_input(max_wait))
      receive();
    return !unread_.empty() || has_ended_;
  }

  [[nodiscard]] int descriptor() const override { return socket_.connection().descriptor(); }
  void set_limit(net::wait_limit limit) override {
    socket_.connection().set_limit(std::move(limit));
  }

private:
  void receive() {
    const auto message = socket_.receive();
    has_ended_ = !message;
    if (has_ended_ || message->size() < 2)
      return;
    if (message->front() != data_channel)
      throw error{errc::unavailable, valid_utf8(message->substr(1))};
    unread_.append(*message, 1);
  }

  net::websocket socket_;
  std::string unread_;
  bool has_ended_ = false;
};

} // namespace

std::unique_ptr<net::byte_stream> forward_port(const api_client& api, const object_key& pod,
                                               std::uint16_t port, time_point deadline) {
  net::client_request upgrade{.target = collection{"/api/v1", "pods"}.path_of(pod) +
                                        "/portforward?ports=" + std::to_string(port),
                              .headers = {{"Sec-WebSocket-Protocol", "v4.channel.k8s.io"}}};
  auto connection = api.connect_for(upgrade, deadline);
  return std::make_unique<tunnel>(std::move(connection), api.authority(), upgrade);
}

} // namespace troupe::k8s
