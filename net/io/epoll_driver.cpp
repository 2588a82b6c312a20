#include "base/failure.hpp"
#include "net/io/io_driver.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <thread>

namespace troupe::net {

namespace {

using side = watched_socket::side;

constexpr std::uint32_t trouble = EPOLLERR | EPOLLHUP;
constexpr std::uint32_t input_edges = EPOLLIN | EPOLLRDHUP | EPOLLET;

/// Edge-triggered. It remembers which sockets may have input, so no read is made in vain.
class epoll_driver final : public io_driver {
public:
  epoll_driver() {
    if (!epoll_)
      throw_errno("cannot start an event loop");
  }

  void stop() override { readable_.clear(); }

  void add(watched_socket& socket) override {
    if (!control(EPOLL_CTL_ADD, socket, input_edges))
      throw_errno("cannot watch a socket");
  }

  void remove(watched_socket& socket) override {
    // Closing is not enough while a child that is about to exec has a copy.
    control(EPOLL_CTL_DEL, socket, 0);
    socket.pending = {};
  }

  void receive(watched_socket& socket, std::span<char> room) override {
    socket.pending.room = room;
    if (socket.pending.may_have_input)
      readable_.emplace_back(&socket);
  }

  void send(watched_socket& socket, std::string_view bytes) override {
    socket.sent(result_of(
        ::send(socket.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT)));
  }

  void await(watched_socket& socket, side which, std::uint32_t event) override {
    socket.pending.awaited.at(static_cast<std::size_t>(which)) = event;
    // EPOLLOUT is added only on demand, since a Unix socket would wake us whenever its peer reads.
    if (event == EPOLLOUT && !std::exchange(socket.pending.is_watched_for_room, true))
      control(EPOLL_CTL_MOD, socket, input_edges | EPOLLOUT);
  }

  void turn(duration max_wait, unsigned batch) override {
    if (!readable_.empty())
      max_wait = 0s;
    if (const auto gathers = batch > 1 && max_wait > 0s;
        !take_events(gathers ? 0s : max_wait) && gathers) {
      std::this_thread::sleep_for(gathering_time);
      take_events(max_wait);
    }
    for (const auto& socket : readable_)
      read(*socket);
    readable_.clear();
  }

private:
  static int result_of(ssize_t count) { return count < 0 ? -errno : static_cast<int>(count); }

  /// Returns whether there were any events.
  bool take_events(duration max_wait) {
    const auto limit = std::chrono::ceil<std::chrono::milliseconds>(max_wait);
    const auto count = epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()),
                                  static_cast<int>(limit.count()));
    for (const auto& event : std::span{events_}.first(static_cast<std::size_t>(std::max(count, 0))))
      notice(*static_cast<watched_socket*>(event.data.ptr), event.events);
    return count > 0;
  }

  bool control(int action, watched_socket& socket, std::uint32_t events) {
    epoll_event watch{events, {.ptr = &socket}};
    return epoll_ctl(epoll_.get(), action, socket.descriptor(), &watch) == 0;
  }

  static void notice(watched_socket& socket, std::uint32_t events) {
    auto& pending = socket.pending;
    pending.has_hung_up |= (events & (trouble | EPOLLRDHUP)) != 0;
    pending.may_have_input |= (events & (trouble | EPOLLIN)) != 0;
    socket.end_waits_for((events & trouble) != 0 ? EPOLLIN | EPOLLOUT : events);
    read(socket);
  }

  static void read(watched_socket& socket) {
    auto& pending = socket.pending;
    if (pending.room.empty() || !pending.may_have_input)
      return;
    const auto result = result_of(
        recv(socket.descriptor(), pending.room.data(), pending.room.size(), MSG_DONTWAIT));
    // After a short read, wait for the next edge, unless the peer's close came with the bytes.
    pending.may_have_input = result == std::ssize(pending.room) || pending.has_hung_up;
    if (result == -EAGAIN)
      return;
    pending.room = {};
    socket.received(result);
  }

  file_descriptor epoll_{epoll_create1(EPOLL_CLOEXEC)};
  std::array<epoll_event, 256> events_{};
  std::vector<socket_ref> readable_;
};

} // namespace

std::unique_ptr<io_driver> make_epoll_driver() {
  return std::make_unique<epoll_driver>();
}

} // namespace troupe::net
