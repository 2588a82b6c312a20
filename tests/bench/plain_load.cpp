// Usage: troupe-plain-load PID HOST:PORT CONNECTIONS MILLISECONDS PATH...
//
// Keeps a request open on each connection, for the paths in turn. It measures once all connections
// are under way, and prints the answers, all errors, the seconds, and the CPU seconds of PID.

#include "base/failure.hpp"
#include "net/http/parser.hpp"
#include "net/io/channel.hpp"
#include "net/io/sockets.hpp"

#include <ctime>
#include <iostream>
#include <list>
#include <span>

namespace {

using namespace troupe;

constexpr std::size_t max_answer_bytes = 65'536;

/// By then the proxy has opened its own connections too.
constexpr std::size_t warm_up_answers = 3;

/// What the clients share.
class load {
public:
  load(pid_t proxy, std::size_t clients, duration length, std::vector<std::string> requests)
      : requests_{std::move(requests)}, length_{length}, cold_{clients}, open_{clients} {
    if (clock_getcpuclockid(proxy, &proxy_clock_) != 0)
      throw error{errc::not_found, "there is no process " + std::to_string(proxy)};
  }

  [[nodiscard]] const std::string& next_request() { return requests_[asked_++ % requests_.size()]; }

  /// `so_far` counts one client's answers. Returns whether it should go on.
  [[nodiscard]] bool count(bool is_right, std::size_t so_far) {
    ++answers_;
    errors_ += is_right ? 0 : 1;
    if (so_far == warm_up_answers && --cold_ == 0)
      began_ = read_meters();
    if (began_ && !ended_ && steady_clock::now() >= began_->time + length_)
      ended_ = read_meters();
    return !ended_;
  }

  /// The last answers are awaited, so that they do not fall into another proxy's turn.
  void leave() {
    if (--open_ == 0)
      loop.stop();
  }

  void report() const {
    using seconds = std::chrono::duration<double>;
    if (!began_ || !ended_ || open_ > 0)
      throw error{errc::unavailable, "a connection ended without a whole answer"};
    std::cout << ended_->answers - began_->answers << ' ' << errors_ << ' '
              << seconds{ended_->time - began_->time}.count() << ' '
              << seconds{ended_->proxy_cpu - began_->proxy_cpu}.count() << '\n';
  }

  net::event_loop loop{net::best_io_backend()};

private:
  struct reading {
    time_point time;
    duration proxy_cpu;
    std::size_t answers;
  };

  [[nodiscard]] reading read_meters() const {
    timespec used{};
    clock_gettime(proxy_clock_, &used);
    return {steady_clock::now(), used.tv_sec * 1s + used.tv_nsec * 1ns, answers_};
  }

  std::vector<std::string> requests_;
  duration length_;
  clockid_t proxy_clock_{};
  std::size_t cold_;
  std::size_t open_;
  std::size_t asked_ = 0;
  std::size_t answers_ = 0;
  std::size_t errors_ = 0;
  std::optional<reading> began_;
  std::optional<reading> ended_;
};

class client final : public net::io_handler {
public:
  client(load& all, const endpoint& server)
      : all_{all}, socket_{all.loop, net::connect_to(server)} {
    socket_.set_handler(this);
    ask();
  }

  void wake() override {
    const auto status = read();
    if (status == net::parse_status::incomplete && !socket_.input_ended())
      return socket_.read_more(max_answer_bytes);
    if (status != net::parse_status::complete)
      return all_.loop.stop();
    if (all_.count(parser_.head().status == 200, ++answers_))
      return ask();
    socket_.set_handler(nullptr);
    all_.leave();
  }

private:
  void ask() {
    parser_.reset();
    body_.clear();
    has_head_ = false;
    socket_.output() += all_.next_request();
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
  std::size_t answers_ = 0;
  bool has_head_ = false;
};

} // namespace

int main(int count, char** words) try {
  const std::vector<std::string> args{words + 1, words + count};
  if (args.size() < 5)
    throw error{errc::bad_request, "give PID HOST:PORT CONNECTIONS MILLISECONDS PATH..."};
  std::vector<std::string> requests;
  for (const auto& path : std::span{args}.subspan(4))
    requests.push_back("GET " + path + " HTTP/1.1\r\nHost: " + args[1] + "\r\n\r\n");
  const auto connections = std::stoul(args[2]);
  load all{std::stoi(args[0]), connections, 1ms * std::stoi(args[3]), std::move(requests)};
  const auto server = net::resolve(args[1]).at(0);
  std::list<client> clients;
  all.loop.post([&] { // Only a loop that runs can take that many reads.
    while (clients.size() < connections)
      clients.emplace_back(all, server);
  });
  all.loop.run();
  all.report();
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}
