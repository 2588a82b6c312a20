#pragma once

#include "base/file_descriptor.hpp"
#include "base/stop_flag.hpp"
#include "messages/leases.hpp"

#include <memory>
#include <span>

namespace troupe::net {

/// When a wait gives up.
struct wait_limit {
  // NOLINTNEXTLINE(google-explicit-constructor): most limits are just a deadline.
  wait_limit(time_point until = never, std::shared_ptr<const stop_flag> flag = {})
      : deadline{until}, stop{std::move(flag)} {}

  time_point deadline;
  std::shared_ptr<const stop_flag> stop;
};

/// A connection for code that has a thread to itself. Every failure, and reaching the limit, throws
/// `errc::unavailable`.
class byte_stream {
public:
  virtual ~byte_stream() = default;

  /// Waits for at least one byte. Returns zero at the end.
  [[nodiscard]] virtual std::size_t read(std::span<char> into) = 0;
  virtual void write(std::string_view bytes) = 0;

  /// Waits up to `max_wait` for bytes or the end, and says whether either has come.
  [[nodiscard]] virtual bool has_input(duration max_wait) = 0;
  /// Readable when more may have come. Ask `has_input` first, since some may be buffered.
  [[nodiscard]] virtual int descriptor() const = 0;

  virtual void set_limit(wait_limit limit) = 0;
};

class socket_stream final : public byte_stream {
public:
  socket_stream(file_descriptor socket, wait_limit limit)
      : socket_{std::move(socket)}, limit_{std::move(limit)} {}

  /// Tries each address, for at most ten seconds. Throws `errc::worker_lost` if none accepts.
  [[nodiscard]] static std::unique_ptr<socket_stream> connect(const std::vector<endpoint>& to,
                                                              const wait_limit& limit);

  [[nodiscard]] std::size_t read(std::span<char> into) override;
  void write(std::string_view bytes) override;
  [[nodiscard]] bool has_input(duration max_wait) override;

  void set_limit(wait_limit limit) override { limit_ = std::move(limit); }

  [[nodiscard]] int descriptor() const override { return socket_.get(); }

  /// Waits up to `max_wait` for the peer to close, and says whether it has.
  [[nodiscard]] bool peer_closed(duration max_wait) const;

  /// Waits for one of `poll`'s events.
  void await(short events) const;

  [[nodiscard]] file_descriptor release() { return std::move(socket_); }

private:
  [[nodiscard]] bool poll_for(short events, time_point until) const;

  file_descriptor socket_;
  wait_limit limit_;
};

enum class flow : std::uint8_t { idle, moved, ended };

/// Copies one piece from `from` to `to`, if one has come.
[[nodiscard]] flow pass_on(byte_stream& from, byte_stream& to);

} // namespace troupe::net
