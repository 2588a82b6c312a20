#include "base/failure.hpp"
#include "net/io/io_driver.hpp"

#include <liburing.h>
#include <sys/epoll.h>

#include <bit>

namespace troupe::net {

namespace {

using side = watched_socket::side;

constexpr unsigned queue_size = 256;

// From Linux 6.15, and so missing from Debian 12's headers.
constexpr unsigned feature_no_iowait = 1U << 17U;
constexpr unsigned enter_no_iowait = 1U << 7U;

/// Stored in the low bits of a request's `user_data`, which points to its socket.
enum class operation : std::uint8_t { await_input, await_room, receive, send };
constexpr std::uint64_t operation_bits = 3;

std::uint64_t tag_of(watched_socket& socket, operation what) {
  return std::bit_cast<std::uintptr_t>(&socket) | static_cast<std::uint64_t>(what);
}

/// One system call carries all of a turn's reads and writes. Each request holds a reference to its
/// socket, and with that to the buffer that the kernel writes to.
class uring_driver final : public io_driver {
public:
  uring_driver() {
    if (!blocked_)
      throw_errno("cannot start an event loop");
    // The kernel then does a socket's work only when we ask for results, and never interrupts us.
    constexpr auto flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                           IORING_SETUP_SUBMIT_ALL | IORING_SETUP_R_DISABLED;
    check(io_uring_queue_init(queue_size, &ring_, flags), "cannot set up io_uring");
  }

  uring_driver(const uring_driver&) = delete;
  uring_driver& operator=(const uring_driver&) = delete;
  ~uring_driver() override { io_uring_queue_exit(&ring_); }

  [[nodiscard]] bool waits_idly() const { return (ring_.features & feature_no_iowait) != 0; }

  void start() override {
    check(io_uring_register(descriptor(), IORING_REGISTER_ENABLE_RINGS, nullptr, 0),
          "cannot start io_uring");
    watch_blocked();
  }

  void stop() override {
    cancel(0, IORING_ASYNC_CANCEL_ANY);
    while (under_way_ > 0)
      turn(1s, 1);
  }

  void remove(watched_socket& socket) override {
    const auto& pending = socket.pending;
    if (!pending.room.empty())
      cancel(tag_of(socket, operation::receive));
    if (pending.awaited[0] == EPOLLIN)
      cancel(tag_of(socket, operation::await_input));
    if (pending.is_watched_for_room)
      epoll_ctl(blocked_.get(), EPOLL_CTL_DEL, socket.descriptor(), nullptr);
  }

  void receive(watched_socket& socket, std::span<char> room) override {
    auto& request = next_request();
    io_uring_prep_recv(&request, socket.descriptor(), room.data(), room.size(), 0);
    request.ioprio = IORING_RECVSEND_POLL_FIRST; // We mostly ask before there is anything.
    socket.pending.room = room;
    track(request, socket, operation::receive);
  }

  void send(watched_socket& socket, std::string_view bytes) override {
    auto& request = next_request();
    io_uring_prep_send(&request, socket.descriptor(), bytes.data(), bytes.size(),
                       MSG_NOSIGNAL | MSG_DONTWAIT);
    ++sends_under_way_;
    track(request, socket, operation::send);
  }

  void await(watched_socket& socket, side which, std::uint32_t event) override {
    socket.pending.awaited.at(static_cast<std::size_t>(which)) = event;
    if (event == EPOLLOUT)
      return await_room(socket);
    auto& request = next_request();
    io_uring_prep_poll_add(&request, socket.descriptor(), EPOLLIN);
    track(request, socket, operation::await_input);
  }

  void turn(duration max_wait, unsigned batch) override {
    if (max_wait == 0s || io_uring_sq_ready(&ring_) > 0 || sends_under_way_ > 0)
      io_uring_submit_and_get_events(&ring_);
    if (max_wait > 0s && io_uring_cq_ready(&ring_) == 0 && io_uring_sq_ready(&ring_) == 0)
      wait(max_wait, waits_idly() ? batch : 1);
    reap();
    // Sends remain only if the completion queue had no room for their results.
    while (sends_under_way_ > 0) {
      io_uring_submit_and_get_events(&ring_);
      reap();
    }
  }

private:
  static void check(int result, std::string_view action) {
    errno = -result;
    if (result < 0)
      throw_errno(action);
  }

  [[nodiscard]] unsigned descriptor() const { return static_cast<unsigned>(ring_.ring_fd); }

  io_uring_sqe& next_request() {
    for (;; io_uring_submit(&ring_))
      if (auto* request = io_uring_get_sqe(&ring_))
        return *request;
  }

  void track(io_uring_sqe& request, watched_socket& socket, operation what) {
    request.user_data = tag_of(*socket_ref{&socket}.detach(), what);
    ++under_way_;
  }

  void cancel(std::uint64_t tag, int flags = 0) {
    auto& request = next_request();
    io_uring_prep_cancel64(&request, tag, flags);
    request.user_data = 0;
  }

  /// Through epoll, since io_uring's own poll ends at once for a peer that has closed its sending
  /// side.
  void await_room(watched_socket& socket) {
    epoll_event watch{EPOLLOUT | EPOLLONESHOT, {.ptr = &socket}};
    const auto action =
        std::exchange(socket.pending.is_watched_for_room, true) ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    // This fails only for want of memory, and the owner's deadline then ends the wait.
    epoll_ctl(blocked_.get(), action, socket.descriptor(), &watch);
  }

  void watch_blocked() {
    auto& request = next_request();
    io_uring_prep_poll_add(&request, blocked_.get(), EPOLLIN);
    request.user_data = static_cast<std::uint64_t>(operation::await_room);
  }

  void unblock() {
    std::array<epoll_event, 64> events{};
    const auto count = epoll_wait(blocked_.get(), events.data(), events.size(), 0);
    for (const auto& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0))))
      static_cast<watched_socket*>(event.data.ptr)->end_waits_for(EPOLLOUT);
    watch_blocked();
  }

  void wait(duration max_wait, unsigned batch) {
    __kernel_timespec limit{max_wait / 1s, (max_wait % 1s).count()};
    io_uring_getevents_arg terms{};
    terms.ts = std::bit_cast<std::uintptr_t>(&limit);
    // Newer headers call this field `min_wait_usec`.
    terms.pad = batch > 1 ? static_cast<std::uint32_t>(gathering_time / 1us) : 0;
    const auto flags =
        IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG | (waits_idly() ? enter_no_iowait : 0);
    io_uring_enter2(descriptor(), 0, batch, flags, reinterpret_cast<sigset_t*>(&terms),
                    sizeof terms);
  }

  void reap() {
    unsigned head = 0;
    unsigned count = 0;
    const io_uring_cqe* result = nullptr;
    io_uring_for_each_cqe(&ring_, head, result) {
      ++count;
      if (result->user_data == static_cast<std::uint64_t>(operation::await_room))
        unblock();
      else if (result->user_data != 0)
        deliver(result->user_data, result->res);
    }
    io_uring_cq_advance(&ring_, count);
  }

  void deliver(std::uint64_t tag, int result) {
    const socket_ref socket{std::bit_cast<watched_socket*>(tag & ~operation_bits), false};
    --under_way_;
    switch (static_cast<operation>(tag & operation_bits)) {
    case operation::receive:
      socket->pending.room = {};
      return socket->received(result);
    case operation::send:
      --sends_under_way_;
      return socket->sent(result);
    default:
      socket->end_waits_for(EPOLLIN);
    }
  }

  file_descriptor blocked_{epoll_create1(EPOLL_CLOEXEC)}; ///< The sockets that wait for room.
  io_uring ring_{};
  std::size_t under_way_ = 0;
  std::size_t sends_under_way_ = 0;
};

} // namespace

std::unique_ptr<io_driver> make_uring_driver() {
  return std::make_unique<uring_driver>();
}

std::string obstacle_to_io_uring() {
  try {
    const uring_driver trial;
    return "";
  } catch (const error& problem) {
    return problem.what();
  }
}

io_backend best_io_backend() {
  return obstacle_to_io_uring().empty() && uring_driver{}.waits_idly() ? io_backend::io_uring
                                                                       : io_backend::epoll;
}

} // namespace troupe::net
