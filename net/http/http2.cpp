#include "net/http/http2.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "net/http/parser.hpp"

#include <utility>

namespace troupe::net {

namespace {

/// nghttp2 refuses to send a larger block of headers. Its default is below what a function may
/// send.
constexpr std::size_t max_sent_head_bytes = 4U << 20U;

/// As RFC 9113 counts, so that many empty fields reach the limit too.
constexpr std::size_t field_overhead = 32;

constexpr std::size_t kept_body_capacity = 4096;

std::uint8_t* bytes_of(std::string_view text) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): nghttp2 only reads them.
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

void require_memory(int result) {
  if (result != 0)
    throw error{errc::unavailable, "there is no memory for an HTTP/2 session"};
}

} // namespace

http2_session::http2_session(side ours, void (*set_callbacks)(nghttp2_session_callbacks*),
                             void* owner)
    : session_{nullptr, nghttp2_session_del} {
  nghttp2_session_callbacks* callbacks = nullptr;
  require_memory(nghttp2_session_callbacks_new(&callbacks));
  const std::shared_ptr<nghttp2_session_callbacks> own_callbacks{callbacks,
                                                                 nghttp2_session_callbacks_del};
  set_callbacks(callbacks);
  nghttp2_option* options = nullptr;
  require_memory(nghttp2_option_new(&options));
  const std::shared_ptr<nghttp2_option> own_options{options, nghttp2_option_del};
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_max_send_header_block_length(options, max_sent_head_bytes);
  nghttp2_session* made = nullptr;
  require_memory((ours == side::server ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
      &made, callbacks, owner, options));
  session_.reset(made);
}

bool http2_session::receive(std::string_view bytes) {
  return bytes.empty() || nghttp2_session_mem_recv(get(), bytes_of(bytes), bytes.size()) >= 0;
}

bool http2_session::send(std::string& out, std::size_t limit) {
  while (out.size() < limit) {
    const std::uint8_t* frame = nullptr;
    const auto size = nghttp2_session_mem_send(get(), &frame);
    if (size <= 0)
      return size == 0;
    out += text_of(frame, static_cast<std::size_t>(size));
  }
  return true;
}

bool http2_session::has_ended() const {
  return nghttp2_session_want_read(get()) == 0 && nghttp2_session_want_write(get()) == 0;
}

void http2_fields::add(std::string_view name, std::string_view value) {
  fields_.push_back(
      {bytes_of(name), bytes_of(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
}

void http2_fields::add_lines(std::string_view lines) {
  for_each_header(lines,
                  [this](std::string_view name, std::string_view value) { add(name, value); });
}

void http2_head::reset() {
  text_.clear();
  sizes_.clear();
  cookies_.clear();
  counted_bytes_ = 0;
  auto headers = std::move(head_.headers);
  headers.clear();
  head_ = {};
  head_.headers = std::move(headers);
}

bool http2_head::add(std::string_view name, std::string_view value, std::size_t limit) {
  counted_bytes_ += name.size() + value.size() + field_overhead;
  if (counted_bytes_ > limit)
    return false;
  if (name == "cookie") { // HTTP/2 splits them, and HTTP/1 allows only one such header.
    cookies_.append(cookies_.empty() ? "" : "; ").append(value);
  } else {
    text_.append(name).append(value);
    sizes_.emplace_back(name.size(), value.size());
  }
  return true;
}

void http2_head::finish(bool has_body) {
  head_.has_body = has_body;
  head_.keep_alive = true;
  std::string_view rest = text_;
  for (const auto& [name_size, value_size] : sizes_) {
    const auto name = rest.substr(0, name_size);
    const auto value = rest.substr(name_size, value_size);
    rest.remove_prefix(name_size + value_size);
    if (name == ":method")
      head_.method = value;
    else if (name == ":path")
      head_.target = value;
    else if (name == ":authority" || (name == "host" && head_.host.empty()))
      head_.host = value;
    else if (name == ":status")
      head_.status = parse_integer<int>(value).value_or(0);
    else if (name == "content-length")
      head_.content_length = parse_integer<std::uint64_t>(value);
    else if (name == "expect")
      head_.expect = value;
    else if (!name.starts_with(':'))
      head_.headers.push_back({name, value, is_hop_by_hop(name)});
  }
  if (!cookies_.empty())
    head_.headers.push_back({"cookie", cookies_});
}

void http2_body::reset() {
  if (bytes_.capacity() > kept_body_capacity)
    std::string{}.swap(bytes_);
  bytes_.clear();
  sent_ = 0;
  has_ended_ = false;
}

void http2_body::end(std::string_view trailers) {
  trailers_ = trailers;
  has_ended_ = true;
}

nghttp2_data_provider http2_body::provider() {
  return {{.ptr = this},
          [](nghttp2_session* session, std::int32_t stream, std::uint8_t* into, std::size_t room,
             std::uint32_t* flags, nghttp2_data_source* source, void*) {
            return static_cast<http2_body*>(source->ptr)->read(session, stream, into, room, *flags);
          }};
}

ssize_t http2_body::read(nghttp2_session* session, std::int32_t stream, std::uint8_t* into,
                         std::size_t room, std::uint32_t& flags) {
  const auto count = bytes_.copy(reinterpret_cast<char*>(into), room, sent_);
  if (sent_ += count; sent_ >= unsent())
    bytes_.erase(0, std::exchange(sent_, 0));
  if (!has_ended_ || unsent() > 0)
    return count == 0 ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(count);
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!trailers_.empty()) {
    http2_fields fields;
    fields.add_lines(trailers_);
    if (nghttp2_submit_trailer(session, stream, fields.data(), fields.size()) == 0)
      flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
  }
  return static_cast<ssize_t>(count);
}

} // namespace troupe::net
