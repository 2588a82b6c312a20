// Usage: troupe-plain-load HOST:PORT PATH CONNECTIONS MILLISECONDS
//
// Keeps a request open on each connection, and prints the answers, the errors among them, and the
// seconds that they took. Unlike wrk, it can run for less than a second.

#include "net/http/parser.hpp"
#include "net/io/channel.hpp"
#include "net/io/sockets.hpp"

#include <iostream>
#include <list>

namespace {

using namespace troupe;

constexpr std::size_t max_answer_bytes = 65'536;

struct load {
  net::event_loop loop{net::best_io_backend()};
  std::string request;
  time_point until;
  std::size_t open = 0;
  std::size_t answers = 0;
  std::size_t errors = 0;
};

class client final : public net::sleeper {
public:
  client(load& all, const endpoint& server)
      : all_{all}, socket_{all.loop, net::connect_to(server)} {
    socket_.set_sleeper(this);
    ++all_.open;
    ask();
  }

  void wake() override {
    const auto status = read();
    if (status == net::parse_status::incomplete && !socket_.input_ended())
      return socket_.read_more(max_answer_bytes);
    const auto is_whole = status == net::parse_status::complete;
    ++all_.answers;
    all_.errors += is_whole && parser_.head().status == 200 ? 0 : 1;
    if (is_whole && steady_clock::now() < all_.until)
      return ask();
    socket_.set_sleeper(nullptr);
    if (--all_.open == 0)
      all_.loop.stop();
  }

private:
  void ask() {
    parser_.reset();
    body_.clear();
    has_head_ = false;
    socket_.output() += all_.request;
    socket_.flush();
    socket_.read_more(max_answer_bytes);
  }

  net::parse_status read() {
    if (!has_head_) {
      const auto [status, consumed] = parser_.read_head(socket_.input());
      socket_.consume(consumed);
      has_head_ = status == net::parse_status::complete;
      if (!has_head_)
        return status;
    }
    const auto [status, consumed] = parser_.read_body(socket_.input(), body_);
    socket_.consume(consumed);
    return status;
  }

  load& all_;
  net::channel socket_;
  net::http_parser parser_{net::http_parser::direction::responses, max_answer_bytes};
  std::string body_;
  bool has_head_ = false;
};

} // namespace

int main(int count, char** words) try {
  const std::vector<std::string> args{words + 1, words + count};
  load all;
  all.request = "GET " + args.at(1) + " HTTP/1.1\r\nHost: " + args.at(0) + "\r\n\r\n";
  const auto server = net::resolve(args.at(0)).at(0);
  std::list<client> clients;
  while (clients.size() < std::stoul(args.at(2)))
    clients.emplace_back(all, server);
  const auto began = steady_clock::now();
  all.until = began + 1ms * std::stoi(args.at(3));
  all.loop.run();
  const std::chrono::duration<double> took = steady_clock::now() - began;
  std::cout << all.answers << ' ' << all.errors << ' ' << took.count() << '\n';
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}
