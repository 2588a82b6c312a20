#pragma once

#include "net/http/head.hpp"

#include <nghttp2/nghttp2.h>

#include <memory>
#include <string>

// What both sides of HTTP/2 need around nghttp2.
namespace troupe::net {

/// How the preface begins. It reads as the first line of an HTTP/1 request.
inline constexpr std::string_view http2_preface = "PRI * HTTP/2.0\r\n";

/// One end of a connection. It does no I/O, and its owner hands back the peer's window.
class http2_session {
public:
  enum class side : std::uint8_t { client, server };

  /// The callbacks are called from within `receive` and `send`, with `owner` as their user data.
  http2_session(side ours, void (*set_callbacks)(nghttp2_session_callbacks*), void* owner);

  [[nodiscard]] nghttp2_session* get() const { return session_.get(); }

  /// Returns false if the connection cannot go on.
  [[nodiscard]] bool receive(std::string_view bytes);

  /// Appends frames until there are none or `out` has `limit` bytes. Returns as `receive` does.
  [[nodiscard]] bool send(std::string& out, std::size_t limit);

  /// Whether it has neither a stream nor the prospect of one, nor anything to send.
  [[nodiscard]] bool has_ended() const;

private:
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
};

[[nodiscard]] inline std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

/// For a submission, which copies the texts and turns the names to lower case.
class http2_fields {
public:
  void clear() { fields_.clear(); }
  void add(std::string_view name, std::string_view value);
  /// From lines as `append_header` writes them.
  void add_lines(std::string_view lines);

  [[nodiscard]] const nghttp2_nv* data() const { return fields_.data(); }
  [[nodiscard]] std::size_t size() const { return fields_.size(); }

private:
  std::vector<nghttp2_nv> fields_;
};

/// Makes a `message_head` of the fields of a HEADERS frame, which nghttp2 has checked.
class http2_head {
public:
  void reset();

  /// Returns false, and keeps nothing, once the fields exceed `limit` bytes.
  [[nodiscard]] bool add(std::string_view name, std::string_view value, std::size_t limit);

  /// Fills `head`, after the last field.
  void finish(bool has_body);

  [[nodiscard]] std::size_t size() const {
    return text_.size() + cookies_.size() + sizes_.size() * sizeof(header_line);
  }
  [[nodiscard]] const message_head& head() const { return head_; }

private:
  std::string text_;
  std::vector<std::pair<std::size_t, std::size_t>> sizes_; ///< Of each name and value in `text_`.
  std::string cookies_;
  std::size_t counted_bytes_ = 0;
  message_head head_;
};

/// A body on its way into DATA frames.
class http2_body {
public:
  void reset();
  void append(std::string_view bytes) { bytes_ += bytes; }
  /// `trailers` are whole lines.
  void end(std::string_view trailers = {});

  [[nodiscard]] std::size_t unsent() const { return bytes_.size() - sent_; }

  /// For the submission of the head. This object must last as long as the stream.
  [[nodiscard]] nghttp2_data_provider provider();

private:
  ssize_t read(nghttp2_session* session, std::int32_t stream, std::uint8_t* into, std::size_t room,
               std::uint32_t& flags);

  std::string bytes_;
  std::size_t sent_ = 0;
  std::string trailers_;
  bool has_ended_ = false;
};

} // namespace troupe::net
