#include "net/proxy/http2_connection.hpp"

#include <array>

namespace troupe::net {

namespace {

/// Each stream's own window bounds what is held, so this one need only be out of the way.
constexpr std::int32_t connection_window = 16 << 20;

constexpr std::size_t max_unsent_bytes = 2 * body_window;

/// For the requests that are on their way when a client is told to go elsewhere.
constexpr duration goodbye_grace = 500ms;

http2_connection& self(void* owner) {
  return *static_cast<http2_connection*>(owner);
}

} // namespace

http2_connection::http2_connection(thread_context& context, spares<http2_stream>& spare_streams,
                                   channel& socket, const caller& from, io_handler& owner,
                                   time_point now)
    : context_{context}, spare_streams_{spare_streams}, socket_{socket}, from_{from}, owner_{owner},
      session_{http2_session::side::server, set_callbacks, this},
      idle_until_{now + context.config.clients.keep_alive_timeout} {
  const std::array settings{
      nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams},
      nghttp2_settings_entry{NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}};
  nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, 0, connection_window);
}

void http2_connection::set_callbacks(nghttp2_session_callbacks* all) {
  nghttp2_session_callbacks_set_on_begin_headers_callback(
      all, [](nghttp2_session*, const nghttp2_frame* frame, void* owner) {
        return frame->headers.cat == NGHTTP2_HCAT_REQUEST
                   ? self(owner).open_stream(frame->hd.stream_id)
                   : 0;
      });
  nghttp2_session_callbacks_set_on_header_callback(
      all, [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
              std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
              std::uint8_t, void* owner) {
        if (auto* stream = self(owner).find(frame->hd.stream_id)) {
          self(owner).head_bytes_ -= stream->head_bytes();
          stream->take_field(text_of(name, name_size), text_of(value, value_size));
          self(owner).head_bytes_ += stream->head_bytes();
        }
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      all, [](nghttp2_session*, const nghttp2_frame* frame, void* owner) {
        self(owner).take_frame(frame->hd);
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      all, [](nghttp2_session* session, std::uint8_t, std::int32_t id, const std::uint8_t* bytes,
              std::size_t size, void* owner) {
        nghttp2_session_consume_connection(session, size);
        if (auto* stream = self(owner).find(id)) {
          stream->take_data(text_of(bytes, size));
          self(owner).mark_due(*stream);
        }
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_send_callback(
      all, [](nghttp2_session*, const nghttp2_frame* frame, void* owner) {
        // The stream has room for more.
        if (auto* stream = self(owner).find(frame->hd.stream_id);
            stream != nullptr && frame->hd.type == NGHTTP2_DATA)
          self(owner).mark_due(*stream);
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      all, [](nghttp2_session*, std::int32_t id, std::uint32_t, void* owner) {
        self(owner).close_stream(id);
        return 0;
      });
}

http2_stream* http2_connection::find(std::int32_t id) const {
  return static_cast<http2_stream*>(nghttp2_session_get_stream_user_data(session(), id));
}

int http2_connection::open_stream(std::int32_t id) {
  if (streams_.size() >= std::size_t{2} * max_streams || head_bytes_ >= max_head_bytes) {
    nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }
  auto& stream = *(streams_[id] = spare_streams_.take());
  stream.begin(*this, id, now_);
  nghttp2_session_set_stream_user_data(session(), id, &stream);
  // Streams take turns. By default, a long download would starve all that came after it.
  const nghttp2_extpri in_turn{NGHTTP2_EXTPRI_DEFAULT_URGENCY, 1};
  nghttp2_session_change_extpri_stream_priority(session(), id, &in_turn, 1);
  head_until_ = stream.deadline();
  return 0;
}

void http2_connection::take_frame(const nghttp2_frame_hd& frame) {
  head_until_ = never;
  auto* stream = find(frame.stream_id);
  if (stream == nullptr || (frame.type != NGHTTP2_HEADERS && frame.type != NGHTTP2_DATA))
    return;
  const auto is_last = (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  stream->take_head(!is_last);
  if (is_last)
    stream->take_end();
  mark_due(*stream);
}

void http2_connection::close_stream(std::int32_t id) {
  auto* stream = find(id);
  if (stream != nullptr) {
    if (!stream->has_request()) // It was malformed.
      head_until_ = never;
    stream->take_close();
    mark_due(*stream);
  }
  // This also counts the resets that a client makes us send.
  if (stream == nullptr || !stream->response_ended()) {
    resets_forgotten_at_ = std::max(resets_forgotten_at_, now_) + reset_interval;
    if (resets_forgotten_at_ > now_ + max_resets * reset_interval)
      nghttp2_session_terminate_session(session(), NGHTTP2_ENHANCE_YOUR_CALM);
  }
}

void http2_connection::mark_due(http2_stream& stream) {
  if (!std::exchange(stream.is_due, true))
    due_.push_back(&stream);
}

void http2_connection::wake_for(http2_stream& stream) {
  mark_due(stream);
  owner_.wake();
}

bool http2_connection::advance(time_point now) {
  now_ = now;
  // A client that does not read gets no further requests served.
  if (!is_broken_ && socket_.unsent() < max_unsent_bytes) {
    const auto is_understood = session_.receive(socket_.input());
    socket_.consume(socket_.input().size());
    if (!is_understood)
      break_off();
  }
  if (socket_.input_ended() || socket_.write_error() != 0 ||
      now >= std::min(head_until_, stall_until_))
    break_off();
  if (!is_broken_)
    say_goodbye();
  do {
    advance_due_streams();
    if (!is_broken_ && (!session_.send(socket_.output(), max_unsent_bytes) ||
                        (session_.has_ended() && socket_.unsent() == 0)))
      break_off();
  } while (!due_.empty());
  if (is_broken_) {
    deadline_ = never;
    return !streams_.empty();
  }
  socket_.flush();
  if (streams_.empty())
    socket_.shrink();
  socket_.read_more(body_window);
  keep_deadlines();
  return true;
}

void http2_connection::advance_due_streams() {
  // Nothing joins the list meanwhile: streams only submit frames, and none is sent here.
  for (auto* stream : due_) {
    stream->is_due = false;
    if (stream->advance(now_))
      continue;
    head_bytes_ -= stream->head_bytes();
    spare_streams_.give_back(std::move(streams_.extract(stream->id()).mapped()));
    idle_until_ = now_ + context_.config.clients.keep_alive_timeout;
  }
  due_.clear();
}

/// The first GOAWAY asks for no new requests, and the second says which were taken.
void http2_connection::say_goodbye() {
  if (!last_streams_until_ && (context_.is_leaving || (streams_.empty() && now_ >= idle_until_))) {
    nghttp2_submit_shutdown_notice(session());
    last_streams_until_ = now_ + goodbye_grace;
  } else if (last_streams_until_ && now_ >= *last_streams_until_) {
    nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session()), NGHTTP2_NO_ERROR,
                          nullptr, 0);
    last_streams_until_ = never;
  }
}

void http2_connection::keep_deadlines() {
  const auto has_moved = std::exchange(sent_bytes_, socket_.bytes_sent()) != socket_.bytes_sent();
  if (!socket_.is_backed_up())
    stall_until_ = never;
  else if (has_moved || stall_until_ == never)
    stall_until_ = now_ + context_.config.clients.stall_timeout;
  deadline_ = std::min({head_until_, stall_until_,
                        last_streams_until_.value_or(streams_.empty() ? idle_until_ : never)});
}

void http2_connection::break_off() {
  if (std::exchange(is_broken_, true))
    return;
  for (const auto& [id, stream] : streams_) {
    stream->take_close();
    mark_due(*stream);
  }
  socket_.end_output();
}

} // namespace troupe::net
