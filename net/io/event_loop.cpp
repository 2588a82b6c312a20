#include "net/io/event_loop.hpp"

#include "net/io/sockets.hpp"
#include "net/io/tls_session.hpp"

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <poll.h>
#include <sys/socket.h>

#include <cstring>

namespace troupe::net {

namespace asio = boost::asio;

namespace {

// Concrete executor types spare every operation the type-erased `any_io_executor`.
using executor = asio::io_context::executor_type;
using stream_socket = asio::basic_stream_socket<asio::generic::stream_protocol, executor>;
using timer = asio::basic_waitable_timer<steady_clock, asio::wait_traits<steady_clock>, executor>;
using error_code = boost::system::error_code;

/// What an idle connection keeps in each direction.
constexpr std::size_t small_buffer = 1024;

/// Shared with pending operations, which end after the object that started them.
struct watched_socket {
  stream_socket socket;
  sleeper* owner = nullptr;

  watched_socket(asio::io_context& context, file_descriptor descriptor) : socket{context} {
    // Asio needs the protocol only to open a socket, never to use one.
    socket.assign({AF_UNSPEC, 0}, descriptor.get());
    (void)descriptor.release();
  }

  void wake_owner() const {
    if (owner != nullptr)
      owner->wake();
  }

  void close() {
    owner = nullptr;
    error_code ignored;
    socket.close(ignored); // NOLINT(bugprone-unused-return-value): it is the same error.
  }
};

} // namespace

struct event_loop::state {
  // Other threads only post, so sockets need no lock.
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::executor_work_guard<executor> keep_running{context.get_executor()};
};

event_loop::event_loop() : state_{std::make_unique<state>()} {}

event_loop::~event_loop() = default;

void event_loop::run() {
  state_->context.run();
}

void event_loop::stop() {
  state_->context.stop();
}

void event_loop::post(std::function<void()> work) {
  asio::post(state_->context, std::move(work));
}

struct channel::state : watched_socket {
  using watched_socket::watched_socket;

  std::unique_ptr<char[]> in; // NOLINT(*-avoid-c-arrays): a vector would zero it.
  std::size_t capacity = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::uint64_t received = 0;
  bool reading = false;
  bool filled_up = false; ///< The last read stopped for lack of room.
  bool ended = false;
  bool broke = false;

  std::string out;
  std::size_t out_begin = 0;
  std::uint64_t sent = 0;
  bool awaiting_room = false;
  int write_error = 0;

  std::unique_ptr<tls_session> tls;

  static void read_securely(const std::shared_ptr<state>& self) {
    using enum tls_session::status;
    if (!self->socket.is_open()) // Its number may be another's by now.
      return;
    const auto [status, bytes] =
        self->tls->read({self->in.get() + self->end, self->capacity - self->end});
    if (status == needs_input || status == needs_room)
      self->socket.async_wait(status == needs_input ? stream_socket::wait_read
                                                    : stream_socket::wait_write,
                              [self](const error_code&) { read_securely(self); });
    else if (status == moved)
      self->finish_read({}, bytes);
    else
      self->finish_read(
          status == closed ? error_code{asio::error::eof} : asio::error::connection_reset, 0);
  }

  /// As `send`.
  ssize_t write(std::string_view bytes) {
    if (!tls)
      return send(socket.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    const auto step = tls->write(bytes);
    errno = step.is == tls_session::status::needs_room ? EAGAIN : EPIPE;
    return step.is == tls_session::status::moved ? static_cast<ssize_t>(step.bytes) : -1;
  }

  void finish_read(const error_code& problem, std::size_t bytes) {
    reading = false;
    end += bytes;
    received += bytes;
    filled_up = end == capacity;
    ended = problem.failed();
    broke = ended && problem != asio::error::eof;
    wake_owner();
  }

  void make_room(std::size_t limit) {
    const auto unread = end - begin;
    const auto wanted = std::max(small_buffer, filled_up ? std::min(capacity * 4, limit) : 0);
    if (wanted > capacity) {
      auto larger = std::make_unique_for_overwrite<char[]>(wanted); // NOLINT(*-avoid-c-arrays)
      std::copy_n(in.get() + begin, unread, larger.get());
      in = std::move(larger);
      capacity = wanted;
    } else if (begin > 0) {
      std::memmove(in.get(), in.get() + begin, unread);
    }
    begin = 0;
    end = unread;
  }
};

channel::channel(event_loop& loop, file_descriptor socket)
    : state_{std::make_shared<state>(loop.state_->context, std::move(socket))} {}

channel& channel::operator=(channel&& other) noexcept {
  const channel previous{std::move(*this)};
  state_ = std::move(other.state_);
  return *this;
}

channel::~channel() {
  if (state_)
    state_->close();
}

void channel::set_sleeper(sleeper* owner) {
  state_->owner = owner;
}

void channel::secure(server_identity& identity) {
  state_->tls = std::make_unique<tls_session>(identity, state_->socket.native_handle());
}

void channel::probe_when_idle(duration interval) {
  enable_tcp_keep_alive(state_->socket.native_handle(), interval);
}

std::string_view channel::input() const {
  return {state_->in.get() + state_->begin, state_->end - state_->begin};
}

void channel::consume(std::size_t bytes) {
  state_->begin += bytes;
}

void channel::read_more(std::size_t limit) {
  auto& s = *state_;
  if (s.reading || s.ended || s.end - s.begin >= limit)
    return;
  s.make_room(limit);
  s.reading = true;
  // Asio tries a read at once, and we mostly ask just after writing, when it is sure to find
  // nothing. After the loop's other work it often finds the answer, and saves a system call.
  asio::post(s.socket.get_executor(), [self = state_]() mutable {
    if (self->tls)
      return state::read_securely(self);
    auto& socket = self->socket;
    const auto room = asio::buffer(self->in.get() + self->end, self->capacity - self->end);
    socket.async_read_some(room,
                           [self = std::move(self)](const error_code& problem, std::size_t bytes) {
                             self->finish_read(problem, bytes);
                           });
  });
}

bool channel::input_ended() const {
  return state_->ended;
}

bool channel::input_broke() const {
  return state_->broke;
}

bool channel::is_quiet() const {
  char byte = 0;
  return recv(state_->socket.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
         errno == EAGAIN;
}

bool channel::peer_has_closed() const {
  pollfd watched{state_->socket.native_handle(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

bool channel::is_reading() const {
  return state_->reading;
}

std::string& channel::output() {
  return state_->out;
}

void channel::flush() {
  auto& s = *state_;
  while (s.write_error == 0 && !s.awaiting_room && unsent() > 0) {
    const auto bytes = s.write({s.out.data() + s.out_begin, unsent()});
    if (bytes >= 0) {
      s.out_begin += static_cast<std::size_t>(bytes);
      s.sent += static_cast<std::size_t>(bytes);
    } else if (errno == EAGAIN) {
      s.awaiting_room = true;
      s.socket.async_wait(stream_socket::wait_write, [self = state_](const error_code&) {
        self->awaiting_room = false;
        self->wake_owner();
      });
    } else if (errno != EINTR) {
      s.write_error = errno;
    }
  }
  s.out.erase(0, s.write_error != 0 ? std::string::npos : s.out_begin);
  s.out_begin = 0;
}

std::size_t channel::unsent() const {
  return state_->out.size() - state_->out_begin;
}

std::uint64_t channel::bytes_sent() const {
  return state_->sent;
}

std::uint64_t channel::bytes_received() const {
  return state_->received;
}

int channel::write_error() const {
  return state_->write_error;
}

void channel::end_output() {
  if (state_->tls)
    state_->tls->end_output();
  shutdown(state_->socket.native_handle(), SHUT_WR);
}

void channel::abort_on_close() {
  const linger at_once{1, 0};
  setsockopt(state_->socket.native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void channel::shrink() {
  auto& s = *state_;
  if (s.capacity > 4 * small_buffer && !s.reading && s.begin == s.end) {
    s.in.reset();
    s.capacity = s.begin = s.end = 0;
  }
  if (s.out.capacity() > 4 * small_buffer && s.out.empty())
    std::string{}.swap(s.out);
}

struct wake_timer::state {
  timer clock;
  wake_timer* parent;
  sleeper* owner;
};

wake_timer::wake_timer(event_loop& loop, sleeper& owner)
    : state_{std::make_shared<state>(state{timer{loop.state_->context}, this, &owner})} {}

wake_timer::~wake_timer() = default;

void wake_timer::arm(time_point deadline) {
  armed_ = deadline;
  state_->clock.expires_at(deadline);
  state_->clock.async_wait([weak = std::weak_ptr{state_}](const error_code& cancelled) {
    if (const auto self = weak.lock(); self && !cancelled) {
      self->parent->armed_ = never;
      self->owner->wake();
    }
  });
}

struct acceptor::state : watched_socket {
  using watched_socket::watched_socket;

  bool waiting = false;
};

acceptor::acceptor(event_loop& loop, file_descriptor listener, sleeper& owner)
    : state_{std::make_shared<state>(loop.state_->context, std::move(listener))} {
  state_->owner = &owner;
}

acceptor::~acceptor() {
  state_->close();
}

file_descriptor acceptor::accept() {
  file_descriptor client{
      accept4(state_->socket.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!client && errno == EAGAIN && !std::exchange(state_->waiting, true)) {
    state_->socket.async_wait(stream_socket::wait_read, [self = state_](const error_code&) {
      self->waiting = false;
      self->wake_owner();
    });
    errno = EAGAIN;
  }
  return client;
}

} // namespace troupe::net
