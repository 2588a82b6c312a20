#include "net/io/channel.hpp"

#include "net/io/io_driver.hpp"
#include "net/io/sockets.hpp"
#include "net/io/tls_session.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace troupe::net {

namespace {

/// What an idle connection keeps in each direction.
constexpr std::size_t small_buffer = 1024;

} // namespace

class channel::stream final : public watched_socket, public buffers {
public:
  using watched_socket::watched_socket;

  void read_more(std::size_t limit) {
    make_room(limit);
    reading = true;
    if (tls)
      prepare_next_turn();
    else
      driver().receive(*this, room());
  }

  void prepare() override {
    if (tls && reading && !awaits(side::input))
      read_securely();
    if (out.empty() || awaits(side::output))
      return;
    if (tls || write_error != 0)
      write_now();
    else
      driver().send(*this, out);
  }

  void received(int result) override {
    const auto count = static_cast<std::size_t>(std::max(result, 0));
    reading = false;
    end += count;
    bytes_received += count;
    filled_up_ = end == capacity_;
    ended = result <= 0;
    broke = result < 0;
    wake_owner();
  }

  void sent(int result) override {
    if (result == -EAGAIN) {
      driver().await(*this, side::output, POLLOUT);
      is_backed_up = true;
      return wake_owner();
    }
    const auto count = static_cast<std::size_t>(std::max(result, 0));
    write_error = result < 0 ? -result : 0;
    bytes_sent += count;
    out.erase(0, result < 0 ? std::string::npos : count);
    is_backed_up = is_backed_up && !out.empty();
    if (!out.empty())
      prepare_next_turn();
    wake_owner();
  }

  void became_ready() override { prepare_next_turn(); }

  void write_now() {
    if (out.empty() || awaits(side::output))
      return;
    if (write_error != 0)
      return sent(-write_error);
    if (!tls) {
      const auto count = send(descriptor(), out.data(), out.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      return sent(count < 0 ? -errno : static_cast<int>(count));
    }
    // A TLS write takes one record at a time.
    for (auto is = tls_session::status::moved; is == tls_session::status::moved && !out.empty();) {
      const auto step = tls->write(out);
      is = step.is;
      if (is == tls_session::status::moved)
        sent(static_cast<int>(step.bytes));
      else
        sent(is == tls_session::status::needs_room ? -EAGAIN : -EPIPE);
    }
  }

  void shrink() {
    if (capacity_ > 4 * small_buffer && !reading && begin == end) {
      in.reset();
      capacity_ = begin = end = 0;
    }
    if (out.capacity() > 4 * small_buffer && out.empty())
      std::string{}.swap(out);
  }

  std::unique_ptr<tls_session> tls;

private:
  [[nodiscard]] std::span<char> room() const { return {in.get() + end, capacity_ - end}; }

  void read_securely() {
    using enum tls_session::status;
    const auto [status, count] = tls->read(room());
    if (status == needs_input || status == needs_room)
      driver().await(*this, side::input, status == needs_input ? POLLIN : POLLOUT);
    else
      received(status == broken ? -ECONNRESET : static_cast<int>(count));
  }

  void make_room(std::size_t limit) {
    const auto unread = end - begin;
    const auto wanted = std::max(small_buffer, filled_up_ ? std::min(capacity_ * 4, limit) : 0);
    if (wanted > capacity_) {
      auto larger = std::make_unique_for_overwrite<char[]>(wanted); // NOLINT(*-avoid-c-arrays)
      std::copy_n(in.get() + begin, unread, larger.get());
      in = std::move(larger);
      capacity_ = wanted;
    } else if (begin > 0 && unread > 0) {
      std::memmove(in.get(), in.get() + begin, unread);
    }
    begin = 0;
    end = unread;
  }

  std::size_t capacity_ = 0;
  bool filled_up_ = false; ///< The last read stopped for lack of room.
};

channel::channel(event_loop& loop, file_descriptor socket)
    : state_{boost::intrusive_ptr{new stream{loop, std::move(socket)}}.detach()} {}

channel& channel::operator=(channel&& other) noexcept {
  const channel previous{std::move(*this)};
  state_ = std::exchange(other.state_, nullptr);
  return *this;
}

channel::stream& channel::socket() const {
  return *static_cast<stream*>(state_);
}

void channel::close() {
  const socket_ref ours{&socket(), false};
  ours->close();
}

void channel::set_handler(io_handler* owner) {
  socket().owner = owner;
}

void channel::secure(server_identity& identity) {
  socket().tls = std::make_unique<tls_session>(identity, socket().descriptor());
}

void channel::probe_when_idle(duration interval) {
  enable_tcp_keep_alive(socket().descriptor(), interval);
}

void channel::read_more(std::size_t limit) {
  if (!is_reading() && !input_ended() && input().size() < limit)
    socket().read_more(limit);
}

bool channel::is_quiet() const {
  char byte = 0;
  return recv(socket().descriptor(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

bool channel::peer_has_closed() const {
  pollfd watched{socket().descriptor(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

bool channel::has_output_in_flight() const {
  int bytes = 0;
  return ioctl(socket().descriptor(), TIOCOUTQ, &bytes) == 0 && bytes > 0;
}

bool channel::awaits_room() const {
  return socket().awaits(watched_socket::side::output);
}

void channel::request_write() {
  if (write_error() != 0)
    output().clear();
  else
    socket().prepare_next_turn();
}

void channel::end_output() {
  socket().write_now();
  if (socket().tls)
    socket().tls->end_output();
  shutdown(socket().descriptor(), SHUT_WR);
}

void channel::abort_on_close() {
  socket().write_now();
  const linger at_once{1, 0};
  setsockopt(socket().descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void channel::shrink() {
  socket().shrink();
}

} // namespace troupe::net
