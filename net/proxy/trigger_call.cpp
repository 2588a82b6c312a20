#include "net/proxy/trigger_call.hpp"

#include "base/text.hpp"
#include "messages/keys.hpp"
#include "net/proxy/access_log.hpp"
#include "net/proxy/async_calls.hpp"
#include "net/proxy/routing.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe::net {

namespace {

constexpr std::string_view own_address = "127.0.0.1";

/// A turn's changes come in a header, in base64.
constexpr std::size_t max_turn_head = max_response_head + max_changes_bytes / 3 * 4;

} // namespace

trigger_call::trigger_call(thread_context& context, function_call wanted,
                           call_service::listener then)
    : context_{context}, wanted_{std::move(wanted)}, then_{std::move(then)},
      target_{(wanted_.attempt.is_forwarded ? "" : internal_path(wanted_.target.function)) +
              wanted_.path},
      result_{wanted_.id}, timer_{*context.loop, *this}, backend_{context, *this} {}

std::size_t trigger_call::fill_head() {
  own_head_.method = wanted_.method;
  own_head_.target = target_;
  own_head_.host =
      wanted_.attempt.is_forwarded ? std::string_view{wanted_.attempt.host} : "localhost";
  own_head_.content_length = wanted_.body.size();
  own_head_.has_body = !wanted_.body.empty();
  std::size_t size = 0;
  for (const auto& [name, value] : wanted_.headers) {
    if (!can_carry(name, value) || (!wanted_.attempt.is_forwarded && valid_utf8(value) != value))
      continue;
    own_head_.headers.push_back({name, trim(value)});
    size += name.size() + value.size();
  }
  return size;
}

void trigger_call::start() {
  const auto now = steady_clock::now();
  const auto header_bytes = fill_head();
  reset(own_head_, now);
  body_ = std::move(wanted_.body);
  request_ = request_phase::complete;
  if (is_turn())
    response_head_limit_ = max_turn_head;

  auto path = std::string_view{wanted_.path}.substr(0, wanted_.path.find('?'));
  path = path.empty() ? "/" : path;
  const auto& board = context_.routes.get().pick_board(wanted_.target);
  if (const auto limit = context_.config.clients.max_header_bytes;
      header_bytes > limit && !wanted_.attempt.is_forwarded) {
    note_response(431);
    conclude(
        call_disposition::failed,
        fmt::format("431 Request Header Fields Too Large: the headers exceed {} bytes", limit));
  } else if (!board || is_load_path(path)) {
    fail({call_error::no_such_function});
  } else {
    name_call(*this, context_);
    write_head(path);
    backend_.start(board,
                   {.pattern = wanted_.turn.pattern,
                    .path = path,
                    .host = own_head_.host,
                    .mount = wanted_.attempt.mount,
                    .yields = wanted_.attempt.number > 0},
                   *this, now);
  }
  wake();
}

void trigger_call::write_head(std::string_view path) {
  if (wanted_.attempt.is_forwarded)
    write_replayed_request(own_head_, trace().header, backend_.head());
  else
    write_function_request({.request = own_head_,
                            .target = split_target(own_head_).value(),
                            .path = path,
                            .request_id = request_id(),
                            .trace_parent = trace().header,
                            .client_address = own_address},
                           backend_.head());
  if (wanted_.attempt.number > 0)
    write_attempt(wanted_.attempt, backend_.head());
  backend_.head() += wanted_.turn.head_lines;
}

void trigger_call::withdraw() {
  if (const auto now = steady_clock::now(); backend_.withdraw(now)) {
    conclude(call_disposition::not_sent, "the call was withdrawn");
    finish(now);
  }
}

void trigger_call::wake() {
  const auto now = steady_clock::now();
  backend_.advance(now);
  if (backend_.is_running())
    timer_.wake_by(backend_.deadline());
  else
    finish(now);
}

void trigger_call::begin_response(const message_head& response) {
  note_response(response.status);
  if (is_turn() && response.find("Content-Type").starts_with("text/event-stream"))
    return refuse_answer("a keyed function cannot stream, since its answer is "
                         "held back until its state is stored");
  if (!wanted_.wants_answer)
    return;
  for (const auto& [name, value, is_hop_by_hop] : response.headers)
    if (!is_hop_by_hop && !equal_ignoring_case(name, request_id_header))
      result_.headers.emplace_back(name, value);
  result_.headers.emplace_back(request_id_header, request_id());
}

void trigger_call::continue_response(std::string_view bytes) {
  response_bytes_ += bytes.size();
  result_.body += bytes;
  const auto limit =
      wanted_.wants_answer && !is_answer_cut_ ? max_answer_bytes : answer_excerpt_bytes;
  if (result_.body.size() > limit) {
    is_answer_cut_ = true;
    result_.body.resize(answer_excerpt_bytes);
  }
}

void trigger_call::end_response(std::string_view /*trailers*/) {
  if (wanted_.wants_answer && is_answer_cut_)
    refuse_answer(fmt::format("the answer is over {} MiB", max_answer_bytes >> 20U));
  else
    conclude(call_disposition::answered, raised());
}

void trigger_call::fail(const call_failure& why) {
  if (response_begun())
    return cut_off();
  const auto form = form_of(why.what);
  note_response(form.status);
  note_failure(why.what);
  // An error topic's record shows what an HTTP caller would have got.
  result_.body = error_answer(why.what, request_id(), trace_parent(), why.detail, true).body;
  if (why.what == call_error::no_such_function)
    return conclude(call_disposition::not_sent, "there is no such function");
  const auto after_sending = why.what == call_error::function_error ? call_disposition::worker_lost
                                                                    : call_disposition::failed;
  conclude(
      why.may_have_run ? after_sending : call_disposition::not_sent,
      fmt::format("{}{}{}", form.reason, why.detail.empty() ? "" : ": ", valid_utf8(why.detail)));
}

bool trigger_call::refuse_large_response_head() {
  if (is_turn())
    refuse_answer(changes_too_large());
  return is_turn();
}

void trigger_call::refuse_answer(std::string why) {
  if (is_turn())
    result_.headers = {{std::string{refused_header}, "1"}};
  conclude(call_disposition::failed, std::move(why));
}

void trigger_call::note_failure(call_error what) {
  if (is_for_client())
    result_.headers = {{std::string{failure_header}, std::to_string(static_cast<int>(what))}};
}

void trigger_call::cut_off() {
  note_failure(call_error::function_error);
  conclude(call_disposition::worker_lost, "the answer broke off");
}

void trigger_call::conclude(call_disposition disposition, std::string cause) {
  result_.status = response_begun() ? status() : 0;
  result_.disposition = disposition;
  result_.cause = std::move(cause);
  response_ = response_phase::ended;
}

void trigger_call::finish(time_point now) {
  if (const auto& log = context_.config.requests_log; log && !is_for_client())
    log->add(*this, own_address, wanted_.target.text(), now);
  const auto then = std::move(then_);
  then(std::move(result_));
}

} // namespace troupe::net
