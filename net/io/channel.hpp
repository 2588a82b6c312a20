#pragma once

#include "net/io/event_loop.hpp"

#include <string>
#include <string_view>

namespace troupe::net {

class server_identity;

/// A socket with a buffer in each direction.
class channel {
public:
  channel(event_loop& loop, file_descriptor socket);
  channel(channel&& other) noexcept : state_{std::exchange(other.state_, nullptr)} {}
  channel& operator=(channel&& other) noexcept;

  /// Discards any unsent output.
  ~channel() {
    if (state_ != nullptr)
      close();
  }

  void set_handler(io_handler* owner);

  /// Makes the channel the server's side of TLS. Must come before any other use.
  void secure(server_identity& identity);

  /// Has the kernel find out if the peer vanishes while nothing is sent.
  void probe_when_idle(duration interval);

  [[nodiscard]] std::string_view input() const {
    return {state_->in.get() + state_->begin, state_->end - state_->begin};
  }
  void consume(std::size_t bytes) { state_->begin += bytes; }

  /// Wakes the owner when more has come or the input has ended, unless `limit` bytes are unread.
  void read_more(std::size_t limit);

  /// Nothing will follow what `input` holds.
  [[nodiscard]] bool input_ended() const { return state_->ended; }

  /// Whether the input ended in a reset or another error, instead of an orderly close.
  [[nodiscard]] bool input_broke() const { return state_->broke; }

  /// Asks the kernel whether the peer has neither closed nor sent anything.
  [[nodiscard]] bool is_quiet() const;

  /// Asks the kernel whether the peer has closed, even behind input that we have yet to read.
  [[nodiscard]] bool peer_has_closed() const;

  /// Asks the kernel whether it holds output that the peer has yet to confirm.
  [[nodiscard]] bool has_output_in_flight() const;

  /// A `read_more` is pending, and may take bytes before `is_quiet` can see them.
  [[nodiscard]] bool is_reading() const { return state_->reading; }

  /// Append here, then `flush`.
  [[nodiscard]] std::string& output() { return state_->out; }

  /// Has the loop write the output, from its next turn on. Wakes the owner whenever some is sent.
  void flush() {
    if (unsent() > 0)
      request_write();
  }

  [[nodiscard]] std::size_t unsent() const { return state_->out.size(); }
  /// The peer does not take the output as fast as it comes.
  [[nodiscard]] bool is_backed_up() const { return state_->is_backed_up; }
  /// The kernel has refused a write, and nothing has changed since.
  [[nodiscard]] bool awaits_room() const;
  [[nodiscard]] std::uint64_t bytes_sent() const { return state_->bytes_sent; }
  [[nodiscard]] std::uint64_t bytes_received() const { return state_->bytes_received; }

  /// The `errno` that ended writing, or zero. Output is discarded from then on.
  [[nodiscard]] int write_error() const { return state_->write_error; }

  /// Writes as much output as the kernel takes at once, and shuts down the sending side.
  void end_output();

  /// Makes closing send a reset, which a peer cannot take for the end of a message.
  void abort_on_close();

  /// Gives back the memory of buffers that grew for a large body.
  void shrink();

private:
  /// In the header so that the accessors, which run several times for each request, are inlined.
  struct buffers {
    std::unique_ptr<char[]> in; // NOLINT(*-avoid-c-arrays): a vector would zero it.
    std::size_t begin = 0;
    std::size_t end = 0;
    std::uint64_t bytes_received = 0;
    std::string out;
    std::uint64_t bytes_sent = 0;
    int write_error = 0;
    bool reading = false;
    bool ended = false;
    bool broke = false;
    bool is_backed_up = false;
  };
  class stream;

  [[nodiscard]] stream& socket() const;
  void request_write();
  void close();

  buffers* state_; ///< A `stream`, to which we hold a reference.
};

} // namespace troupe::net
