#pragma once

#include "net/proxy/http2_stream.hpp"
#include "net/proxy/spares.hpp"

#include <unordered_map>

namespace troupe::net {

/// A client's connection once it has turned out to speak HTTP/2.
class http2_connection {
public:
  /// Open at once. A stream that was reset lasts as long as its call does, and with those there
  /// may be twice as many.
  static constexpr std::uint32_t max_streams = 128;
  /// Of all open requests. A few bytes on the wire can stand for a large head.
  static constexpr std::size_t max_head_bytes = 2U << 20U;
  /// A client may end this many streams early, and earns one more in each interval.
  static constexpr int max_resets = 1000;
  static constexpr duration reset_interval = 30ms;

  /// `owner` is the socket's, and calls `advance` when it is woken.
  http2_connection(thread_context& context, spares<http2_stream>& spare_streams, channel& socket,
                   const caller& from, io_handler& owner, time_point now);

  /// Returns false once the socket can be closed and no call runs any more.
  [[nodiscard]] bool advance(time_point now);
  [[nodiscard]] time_point deadline() const { return deadline_; }

  // For the streams.

  [[nodiscard]] const caller& from() const { return from_; }
  [[nodiscard]] nghttp2_session* session() const { return session_.get(); }
  /// May destroy the stream, and this object.
  void wake_for(http2_stream& stream);

private:
  static void set_callbacks(nghttp2_session_callbacks* all);
  [[nodiscard]] int open_stream(std::int32_t id);
  void take_frame(const nghttp2_frame_hd& frame);
  void close_stream(std::int32_t id);
  [[nodiscard]] http2_stream* find(std::int32_t id) const;

  void mark_due(http2_stream& stream);
  void advance_due_streams();
  void keep_deadlines();
  void say_goodbye();
  /// Gives up on the client. The calls that workers have go on.
  void break_off();

  thread_context& context_;
  spares<http2_stream>& spare_streams_;
  channel& socket_;
  const caller& from_;
  io_handler& owner_;
  std::unordered_map<std::int32_t, std::unique_ptr<http2_stream>> streams_;
  std::vector<http2_stream*> due_;
  std::size_t head_bytes_ = 0;
  http2_session session_;

  time_point now_;
  time_point deadline_ = never;
  time_point idle_until_;
  time_point head_until_ = never;  ///< No other frame can come while a head is incomplete.
  time_point stall_until_ = never; ///< While the client takes none of our output.
  std::uint64_t sent_bytes_ = 0;
  time_point resets_forgotten_at_;
  std::optional<time_point> last_streams_until_; ///< Set once the client was told to go elsewhere.
  bool is_broken_ = false;
};

} // namespace troupe::net
