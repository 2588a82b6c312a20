#pragma once

#include "messages/time.hpp"
#include "net/io/file_descriptor.hpp"

#include <functional>
#include <memory>
#include <string>
#include <string_view>

// The proxy's view of Asio, whose headers stay in this one source file.
//
// Nothing here takes a completion handler. An owner looks at its channels, does what it can, asks
// for what it lacks, and is woken to look again. That suits a proxy, where either side may speak
// or vanish at any moment: there is one place that decides, and no operation to cancel.
namespace troupe::net {

class server_identity;

/// One thread's `io_context`. Only `post` and `stop` may be called from another thread.
class event_loop {
public:
  event_loop();
  event_loop(const event_loop&) = delete;
  event_loop& operator=(const event_loop&) = delete;
  ~event_loop();

  void run();
  void stop();
  void post(std::function<void()> work);

private:
  friend class channel;
  friend class wake_timer;
  friend class acceptor;

  struct state;
  std::unique_ptr<state> state_;
};

/// Woken from the loop, never from inside a call that it made. It may destroy itself when woken.
class sleeper {
public:
  virtual void wake() = 0;

protected:
  ~sleeper() = default;
};

/// A socket with a buffer in each direction.
class channel {
public:
  channel(event_loop& loop, file_descriptor socket);
  channel(channel&&) noexcept = default;
  channel& operator=(channel&& other) noexcept;
  ~channel();

  void set_sleeper(sleeper* owner);

  /// Makes it the server's side of TLS. Must come before any other use.
  void secure(server_identity& identity);

  /// Has the kernel find out if the peer vanishes while nothing is sent.
  void probe_when_idle(duration interval);

  [[nodiscard]] std::string_view input() const;
  void consume(std::size_t bytes);

  /// Wakes the owner when more has come or the input has ended, unless `limit` bytes are unread.
  void read_more(std::size_t limit);

  /// Nothing will follow what `input` holds.
  [[nodiscard]] bool input_ended() const;

  /// Whether the input ended in a reset or another error, instead of an orderly close.
  [[nodiscard]] bool input_broke() const;

  /// Asks the kernel whether the peer has neither closed nor sent anything.
  [[nodiscard]] bool is_quiet() const;

  /// Asks the kernel whether the peer has closed, even behind input that we have yet to read.
  [[nodiscard]] bool peer_has_closed() const;

  /// A `read_more` is pending, and may take bytes before `is_quiet` can see them.
  [[nodiscard]] bool is_reading() const;

  /// Append here, then `flush`.
  [[nodiscard]] std::string& output();

  /// Writes what the kernel takes now. If anything is left, wakes the owner when it may take more.
  void flush();

  [[nodiscard]] std::size_t unsent() const;
  [[nodiscard]] std::uint64_t bytes_sent() const;
  [[nodiscard]] std::uint64_t bytes_received() const;

  /// The `errno` that ended writing, or zero. Output is discarded from then on.
  [[nodiscard]] int write_error() const;

  void end_output();

  /// Makes closing send a reset, which a peer cannot take for the end of a message.
  void abort_on_close();

  /// Gives back the memory of buffers that grew for a large body.
  void shrink();

private:
  struct state;
  std::shared_ptr<state> state_;
};

/// Wakes its owner no later than asked, and sometimes earlier. Moving the time later costs
/// nothing, so a busy connection arms the kernel's timer once in a while and not once per request.
class wake_timer {
public:
  wake_timer(event_loop& loop, sleeper& owner);
  wake_timer(const wake_timer&) = delete;
  wake_timer& operator=(const wake_timer&) = delete;
  ~wake_timer();

  /// The owner must ask again each time that it is woken.
  void wake_by(time_point deadline) {
    if (deadline < armed_)
      arm(deadline);
  }

private:
  void arm(time_point deadline);

  struct state;
  std::shared_ptr<state> state_;
  time_point armed_ = never;
};

/// A listening socket.
class acceptor {
public:
  acceptor(event_loop& loop, file_descriptor listener, sleeper& owner);
  acceptor(const acceptor&) = delete;
  acceptor& operator=(const acceptor&) = delete;
  ~acceptor();

  /// The next connection. If there is none yet, the owner is woken when there is, and `errno` is
  /// `EAGAIN`. After any other `errno` the owner must try again by itself.
  [[nodiscard]] file_descriptor accept();

private:
  struct state;
  std::shared_ptr<state> state_;
};

} // namespace troupe::net
