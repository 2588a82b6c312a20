#include "net/proxy/inside_calls.hpp"

#include "messages/json.hpp"
#include "messages/text.hpp"
#include "net/proxy/exchange.hpp"
#include "net/proxy/forwarding.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

namespace troupe::net {

namespace {

constexpr std::size_t max_idle_lines = 256;
/// Above what the router takes from a worker, to which it adds headers.
constexpr std::size_t max_head_bytes = 1U << 20U;

/// A queue message may have any bytes for a header, and must not get to frame the request.
bool can_carry(std::string_view name, std::string_view value) {
  constexpr std::string_view symbols = "!#$%&'*+-.^_`|~";
  constexpr auto reserved = std::to_array<std::string_view>(
      {"connection", "content-length", "expect", "host", "keep-alive", "proxy-connection", "te",
       "trailer", "transfer-encoding", "upgrade"});
  const auto is_token = [&](char c) {
    return is_alphanumeric(c) || symbols.find(c) != std::string_view::npos;
  };
  return !name.empty() && std::ranges::all_of(name, is_token) &&
         std::ranges::none_of(reserved, [&](auto one) { return equal_ignoring_case(one, name); }) &&
         std::ranges::none_of(value, [](char c) { return is_control(c) && c != '\t'; }) &&
         valid_utf8(value) == value;
}

void write_request(const function_call& call, std::string& out) {
  out.append(call.method).append(" ").append(internal_path(call.ns, call.function));
  out.append(call.path).append(" HTTP/1.1\r\nHost: localhost\r\n");
  for (const auto& [name, value] : call.headers)
    if (can_carry(name, value))
      append_header(out, name, value);
  write_content_length(call.body.size(), out);
  out.append("\r\n").append(call.body);
}

std::string cause_of_refusal(const call_result& refusal) {
  if (refusal.status == 404)
    return "there is no such function";
  const auto body = json_or_null(refusal.body);
  const auto detail = text_at(body, {"message"});
  return body.is_object() ? text_at(body, {"reason"}) + (detail.empty() ? "" : ": " + detail)
                          : std::string{trim(refusal.body)};
}

} // namespace

/// The client's end of one connection.
class inside_calls::line final : public sleeper {
public:
  line(inside_calls& owner, file_descriptor socket)
      : owner_{owner}, socket_{*owner.context_.loop, std::move(socket)} {
    socket_.set_sleeper(this);
  }

  void start(const function_call& call) {
    *shared = {{call.ns, call.function}};
    result_ = {call.id};
    wants_answer_ = call.wants_answer;
    has_head_ = is_cut_ = false;
    parser_.reset(call.method == "HEAD");
    write_request(call, socket_.output());
    wake();
  }

  void wake() override {
    socket_.flush();
    const auto status = then ? read() : parse_status::incomplete;
    if (status == parse_status::incomplete && !socket_.input_ended())
      return socket_.read_more(has_head_ ? body_window : max_head_bytes);
    if (!then)
      return owner_.close(*this);
    const auto is_complete = status == parse_status::complete;
    const auto is_reusable = is_complete && parser_.head().keep_alive && socket_.unsent() == 0;
    judge(is_complete);
    if (is_reusable) {
      socket_.shrink();
      socket_.read_more(body_window); // To learn when the other end closes.
    }
    owner_.end(*this, std::move(result_), is_reusable);
  }

  const std::shared_ptr<inside_call> shared = std::make_shared<inside_call>();
  call_service::listener then; ///< Empty while it is idle.
  std::list<line>::iterator place;

private:
  parse_status read() {
    if (!has_head_) {
      const auto [status, consumed] = parser_.read_head(socket_.input());
      socket_.consume(consumed);
      if (status != parse_status::complete)
        return status;
      take_head();
      if (!parser_.head().has_body)
        return status;
    }
    const auto [status, consumed] = parser_.read_body(socket_.input(), result_.body);
    socket_.consume(consumed);
    if (const auto limit = wants_answer_ && !is_cut_ ? max_answer_bytes : answer_excerpt_bytes;
        result_.body.size() > limit) {
      is_cut_ = true;
      result_.body.resize(answer_excerpt_bytes);
    }
    return status;
  }

  void take_head() {
    has_head_ = true;
    result_.status = parser_.head().status;
    for (const auto& [name, value, is_hop_by_hop] : parser_.head().headers)
      if (wants_answer_ && !is_hop_by_hop)
        result_.headers.emplace_back(name, value);
  }

  void judge(bool is_complete) {
    using enum inside_call::stage;
    result_.fate = call_fate::failed;
    if (!is_complete)
      result_.cause = "the answer broke off";
    else if (shared->reached != answered)
      result_.cause = cause_of_refusal(result_);
    else if (wants_answer_ && is_cut_)
      result_.cause = "the answer is over " + std::to_string(max_answer_bytes >> 20U) + " MiB";
    else
      result_.fate = call_fate::answered;
    const auto is_malformed = result_.status == 400 || result_.status == 431;
    if (shared->reached == unsent && !is_malformed)
      result_.fate = call_fate::not_sent;
  }

  inside_calls& owner_;
  channel socket_;
  http_parser parser_{http_parser::direction::responses, max_head_bytes};
  call_result result_;
  bool wants_answer_ = false;
  bool has_head_ = false;
  bool is_cut_ = false;
};

inside_calls::inside_calls(thread_context& context, acceptor accept)
    : context_{context}, accept_{std::move(accept)} {}

inside_calls::~inside_calls() = default;

void inside_calls::start(const function_call& call, call_service::listener then) {
  line* taken = nullptr;
  try {
    taken = &take_line();
  } catch (const std::exception& thrown) {
    return then({call.id, call_fate::not_sent, thrown.what()});
  }
  busy_[call.id] = taken;
  taken->then = std::move(then);
  taken->start(call);
}

void inside_calls::withdraw(call_id id) {
  const auto found = busy_.find(id);
  if (found == busy_.end() || found->second->shared->reached != inside_call::stage::unsent)
    return;
  found->second->shared->is_withdrawn = true;
  end(*found->second, {id, call_fate::not_sent, "the call was withdrawn"}, false);
}

inside_calls::line& inside_calls::take_line() {
  if (context_.draining)
    throw error{errc::unavailable, "the router is stopping"};
  if (!idle_.empty()) {
    auto* last = idle_.back();
    idle_.pop_back();
    return *last;
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot connect to the router");
  file_descriptor far_end{ends[1]};
  auto& added = lines_.emplace_front(*this, file_descriptor{ends[0]});
  added.place = lines_.begin();
  accept_(std::move(far_end), {"127.0.0.1", false, added.shared});
  return added;
}

void inside_calls::end(line& used, call_result result, bool is_reusable) {
  const auto then = std::exchange(used.then, nullptr);
  busy_.erase(result.id);
  if (is_reusable && idle_.size() < max_idle_lines)
    idle_.push_back(&used);
  else
    lines_.erase(used.place);
  then(std::move(result));
}

void inside_calls::close(line& ended) {
  std::erase(idle_, &ended);
  lines_.erase(ended.place);
}

} // namespace troupe::net
