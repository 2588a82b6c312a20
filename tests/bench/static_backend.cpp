// Answers every request with its port, at as little cost as a server can. It shares a core with the
// load, and a whole web server there would be slower than the proxies that are being compared.

#include "base/text.hpp"
#include "net/io/channel.hpp"
#include "net/io/sockets.hpp"

#include <cstdlib>
#include <iostream>
#include <list>

namespace {

using namespace troupe;

constexpr std::size_t max_request_bytes = 65'536;

/// It takes a request to end with its head. The only one with a body is the load call, which has a
/// connection of its own.
class connection final : public net::io_handler {
public:
  connection(net::event_loop& loop, file_descriptor socket, std::string_view answer,
             std::list<connection>& all)
      : socket_{loop, std::move(socket)}, answer_{answer}, all_{all} {
    socket_.set_handler(this);
    socket_.read_more(max_request_bytes);
  }

  void wake() override {
    if (const auto end = socket_.input().find("\r\n\r\n"); end != std::string_view::npos) {
      socket_.consume(end + 4);
      socket_.output() += answer_;
      socket_.flush();
    }
    if (socket_.input_ended())
      all_.erase(place);
    else
      socket_.read_more(max_request_bytes);
  }

  std::list<connection>::iterator place;

private:
  net::channel socket_;
  std::string_view answer_;
  std::list<connection>& all_;
};

class backend final : public net::io_handler {
public:
  backend(net::event_loop& loop, const std::string& port)
      : loop_{loop},
        listener_{loop, net::listen_on(net::resolve("127.0.0.1:" + port).at(0)), *this},
        answer_{"HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
                "Content-Type: text/plain\r\nContent-Length: " +
                std::to_string(port.size()) + "\r\n\r\n" + port} {}

  void wake() override {
    while (auto socket = listener_.accept()) {
      auto& added = connections_.emplace_front(loop_, std::move(socket), answer_, connections_);
      added.place = connections_.begin();
    }
  }

private:
  net::event_loop& loop_;
  net::acceptor listener_;
  std::string answer_;
  std::list<connection> connections_;
};

} // namespace

int main() try {
  const char* port = std::getenv("PORT");
  if (port == nullptr)
    throw std::runtime_error{"set PORT to the port to listen on"};
  net::event_loop loop{net::best_io_backend()};
  backend server{loop, port};
  loop.post([&] { server.wake(); });
  loop.run();
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}
