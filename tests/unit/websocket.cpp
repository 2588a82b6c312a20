#define CAF_SUITE websocket

#include "net/blocking/websocket.hpp"
#include "base/text.hpp"

#include <caf/test/unit_test.hpp>
#include <openssl/sha.h>

using namespace troupe;

namespace {

/// Accepts the upgrade, and sends its frames in one piece with that.
class hasty_server final : public net::byte_stream {
public:
  explicit hasty_server(std::string frames) : frames_{std::move(frames)} {}

  void write(std::string_view request) override {
    constexpr std::string_view field = "Sec-WebSocket-Key: ";
    const auto key = std::string{request.substr(request.find(field) + field.size(), 24)} +
                     "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    std::string proof(SHA_DIGEST_LENGTH, 0);
    SHA1(reinterpret_cast<const unsigned char*>(key.data()), key.size(),
         reinterpret_cast<unsigned char*>(proof.data()));
    unsent_ = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
              "Sec-WebSocket-Accept: " +
              base64_encode(proof) + "\r\n\r\n" + frames_;
  }

  std::size_t read(std::span<char> into) override {
    const auto count = unsent_.copy(into.data(), into.size());
    unsent_.erase(0, count);
    return count;
  }

  bool has_input(duration /*max_wait*/) override { return !unsent_.empty(); }
  [[nodiscard]] int descriptor() const override { return -1; }
  void set_limit(net::wait_limit /*limit*/) override {}

private:
  std::string frames_;
  std::string unsent_;
};

} // namespace

CAF_TEST(a_message_that_came_together_with_another_counts_as_input) {
  net::websocket socket{
      std::make_unique<hasty_server>("\x82\x03one\x82\x03two"), "host", {.target = "/"}, {}};
  for (const auto* message : {"one", "two"}) {
    CAF_CHECK(socket.has_input(0s));
    CAF_CHECK(socket.receive() == message);
  }
  CAF_CHECK(!socket.has_input(0s));
}
