#pragma once

#include "net/io/event_loop.hpp"

#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include <array>
#include <span>

// Between an event loop and the kernel.
namespace troupe::net {

/// A descriptor that a loop watches. It lives for as long as its holder, the loop or the kernel
/// needs it, and has at most one operation under way for each `side`.
class watched_socket
    : public boost::intrusive_ref_counter<watched_socket, boost::thread_unsafe_counter> {
public:
  enum class side : std::uint8_t { input, output };

  watched_socket(event_loop& loop, file_descriptor descriptor);
  watched_socket(const watched_socket&) = delete;
  watched_socket& operator=(const watched_socket&) = delete;
  virtual ~watched_socket() = default;

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  [[nodiscard]] io_driver& driver() const { return *loop_.driver_; }

  /// After this, nobody is woken and nothing is sent.
  void close();

  void prepare_next_turn();
  void wake_owner();

  // The steps of a turn. None runs its owner's code. A result is a count of bytes, or `-errno`.
  virtual void prepare() {}
  virtual void received(int /*result*/) {}
  virtual void sent(int /*result*/) {}
  virtual void became_ready() { wake_owner(); }

  /// Calls `became_ready` if it awaits any of these poll events.
  void end_waits_for(std::uint32_t events) {
    for (auto& awaited : pending.awaited)
      if ((awaited & events) != 0) {
        awaited = 0;
        became_ready();
      }
  }

  [[nodiscard]] bool awaits(side which) const {
    return pending.awaited.at(static_cast<std::size_t>(which)) != 0;
  }

  io_handler* owner = nullptr;

  /// State that only the driver changes.
  struct {
    std::array<std::uint32_t, 2> awaited = {}; ///< Poll events, by side.
    std::span<char> room;                      ///< The buffer of a pending `receive`.
    bool may_have_input = false;
    bool has_hung_up = false;
    bool is_watched_for_room = false;
  } pending;

private:
  friend class event_loop;

  event_loop& loop_;
  file_descriptor descriptor_;
  std::int64_t last_period_ = 0; ///< The last period in which it woke its owner.
  bool is_closed_ = false;
  bool is_to_prepare_ = false;
  bool is_to_wake_ = false;
};

using socket_ref = boost::intrusive_ptr<watched_socket>;

/// Carries out sockets' operations, and tells them the results.
class io_driver {
public:
  virtual ~io_driver() = default;

  /// On the loop's thread, before and after all turns.
  virtual void start() {}
  virtual void stop() {}

  virtual void add(watched_socket& /*socket*/) {}
  /// Gives up whatever is under way.
  virtual void remove(watched_socket& socket) = 0;

  /// Waits for at least one byte, or the end.
  virtual void receive(watched_socket& socket, std::span<char> room) = 0;
  /// Only from `prepare`. It never waits, and has its result by the end of the next `turn`.
  virtual void send(watched_socket& socket, std::string_view bytes) = 0;
  /// For `POLLIN` or `POLLOUT`, after an attempt has met `EAGAIN`.
  virtual void await(watched_socket& socket, watched_socket::side which, std::uint32_t event) = 0;

  /// Returns after some results, or after `max_wait`. If it has to wait and `batch` is above one,
  /// it may wait up to `gathering_time` longer to get `batch` results.
  virtual void turn(duration max_wait, unsigned batch) = 0;

  static constexpr duration gathering_time = 100us;
};

[[nodiscard]] std::unique_ptr<io_driver> make_epoll_driver();
[[nodiscard]] std::unique_ptr<io_driver> make_uring_driver();

} // namespace troupe::net
