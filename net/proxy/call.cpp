#include "net/proxy/call.hpp"

#include "net/io/sockets.hpp"
#include "net/proxy/forwarding.hpp"

#include <cerrno>
#include <system_error>

namespace troupe::net {

namespace {

/// The function actor ends a wait that runs out. This only covers an actor that is stuck.
constexpr duration actor_grace = 2s;

constexpr duration max_delay = 1min;

/// What a worker gets to notice that its caller broke off an upload.
constexpr duration wind_down = 5s;

bool is_our_own_trouble(int cause) {
  return cause == EMFILE || cause == ENFILE || cause == ENOBUFS || cause == ENOMEM ||
         cause == EADDRNOTAVAIL;
}

} // namespace

call::~call() { // NOLINT(bugprone-exception-escape): only for want of memory.
  leave_queue();
  record_.end({}, steady_clock::now());
}

void call::start(dispatch::board_ptr board, std::string_view route, sleeper& owner,
                 const caller& from, time_point now) {
  board_ = std::move(board);
  record_.begin(board_->meter(), route, now);
  owner_ = &owner;
  inside_ = from.inside.get();
  explains_errors_ = from.is_admin || inside_ != nullptr;
  attempts_ = connect_timeouts_ = 0;
  delay_ = settings().timeout;
  phase_ends_ = never;
  phase_ = phase::gathering;
  client_.invite_body();
}

void call::start_api(sleeper& owner) {
  auto socket = context_.config.open_api();
  if (!socket) {
    auto refusal = status_answer(429, "TooManyRequests", "the API has too many open requests");
    append_header(refusal.headers, "Retry-After", "1");
    return client_.respond(refusal);
  }
  channel backend{*context_.loop, std::move(socket)};
  backend.set_sleeper(&owner);
  backend.output().append(head_).append("Host: localhost\r\nConnection: close\r\n");
  client_.invite_body();
  relay_.start(client_, std::move(backend));
  phase_ends_ = never;
  phase_ = phase::relaying;
}

void call::advance(time_point now) {
  if (inside_ != nullptr && inside_->is_withdrawn) {
    client_.cut_off();
    return end(now, worker_health::sound);
  }
  if (phase_ == phase::gathering || phase_ == phase::waiting || phase_ == phase::pausing) {
    if (client_.response_ended())
      return end(now, worker_health::sound);
    if (phase_ == phase::pausing && client_.client_left())
      return fail(call_error::client_disconnect, {}, now, worker_health::sound);
  }
  if ((phase_ == phase::gathering && !body_is_worth_awaiting()) ||
      (phase_ == phase::pausing && now >= phase_ends_))
    acquire(now);
  if (phase_ == phase::waiting)
    await_slot(now);
  if (phase_ == phase::connecting || phase_ == phase::relaying)
    run_relay(now);
}

time_point call::deadline() const {
  if (phase_ == phase::relaying)
    return std::min(relay_.deadline(), time_limit().first);
  // Most requests are written in the loop's next turn. A timer for each would ring for nothing.
  if (phase_ == phase::connecting && !relay_.waits_for_worker())
    return never;
  return is_running() ? phase_ends_ : never;
}

/// A small body is collected first, so that a slow client holds no slot while it sends it.
bool call::body_is_worth_awaiting() const {
  return !client_.body_complete() &&
         client_.request().content_length.value_or(body_window + 1) <= body_window;
}

void call::acquire(time_point now) {
  if (!slot_)
    slot_ = board_->try_take();
  if (slot_)
    return connect(now);

  const auto function = board_->function();
  if (!function) {
    client_.respond(not_found_answer());
    return end(now, worker_health::sound);
  }
  const auto deadline = now + std::min(function->scaling().start_timeout,
                                       settings().max_wait.value_or(duration::max()));
  inbox_ = std::make_shared<inbox>();
  inbox_->owner = owner_;
  auto deliver = [loop = context_.loop,
                  weak = std::weak_ptr{inbox_}](dispatch::slot_or_failure answer) {
    // A slot that nobody waits for any more is freed with the closure.
    loop->post([weak, held = std::make_shared<dispatch::slot_or_failure>(std::move(answer))] {
      if (const auto box = weak.lock()) {
        box->answer = std::move(*held);
        box->owner->wake();
      }
    });
  };
  inbox_->ticket =
      board_->wait({now, deadline, std::move(deliver)}, context_.config.clients.max_waiting);
  record_.joined_queue(now);
  phase_ = phase::waiting;
  phase_ends_ = deadline + actor_grace;
}

void call::await_slot(time_point now) {
  if (client_.client_left_unread())
    return fail(call_error::client_disconnect, {}, now, worker_health::sound);
  if (!inbox_->answer) {
    if (now >= phase_ends_)
      fail(call_error::executor_unavailable, "the function's actor does not answer", now,
           worker_health::sound);
    return;
  }
  auto answer = std::move(*inbox_->answer);
  inbox_.reset();
  record_.left_queue(now);
  if (auto* granted = std::get_if<dispatch::slot>(&answer)) {
    slot_ = std::move(*granted);
    return connect(now);
  }
  const auto& [code, message] = std::get<failure>(answer);
  if (code == errc::not_found) {
    client_.respond(not_found_answer());
    return end(now, worker_health::sound);
  }
  fail(code == errc::at_capacity ? call_error::capacity_exceeded
                                 : call_error::specialization_failed,
       message, now, worker_health::sound);
}

void call::leave_queue() {
  if (const auto box = std::exchange(inbox_, nullptr); box && !box->answer)
    board_->hang_up(box->ticket);
}

void call::connect(time_point now) {
  const auto& held = slot_.held();
  auto backend = context_.idle.take(held, now);
  is_reused_ = backend.has_value();
  if (!backend) {
    auto socket = connect_to(held.where);
    if (!socket)
      return connect_failed(errno, now);
    if (held.where.port != 0)
      enable_tcp_keep_alive(socket.get(), settings().tcp_keep_alive);
    backend.emplace(*context_.loop, std::move(socket));
  }
  backend->set_sleeper(owner_);
  auto& out = backend->output();
  out += head_;
  append_header(out, "Host", authority_of(held.where));
  write_function_identity(slot_.function(), out);
  if (settings().disable_keep_alive)
    out += "Connection: close\r\n";
  relay_.start(client_, std::move(*backend));
  phase_ = phase::connecting;
  phase_ends_ = now + delay_;
}

void call::run_relay(time_point now) {
  const auto status = relay_.advance(now);
  if (relay_.has_answer())
    record_.answered(now);
  // Already while connecting, since the loop may write it before we are next woken.
  if (inside_ != nullptr)
    inside_->reached =
        relay_.has_answer() ? inside_call::stage::answered : inside_call::stage::sent;
  switch (status) {
  case relay::status::connecting:
    if (now >= phase_ends_ && relay_.waits_for_worker())
      connect_failed(ETIMEDOUT, now);
    return;
  case relay::status::not_sent:
    if (slot_)
      return connect_failed(relay_.connect_error(), now);
    [[fallthrough]];
  case relay::status::no_answer:
    // For all we know the call still runs in there, so the worker cannot take another.
    return fail(call_error::function_error, "the connection ended before a valid response", now,
                worker_health::broken);
  case relay::status::answered:
    if (auto reusable = relay_.finish(); reusable && slot_ && !settings().disable_keep_alive)
      context_.idle.keep(slot_.held().id, std::move(*reusable), now);
    return end(now, worker_health::sound);
  case relay::status::running:
    if (std::exchange(phase_, phase::relaying) == phase::connecting) {
      sent_at_ = now;
      phase_ends_ = never;
    }
    if (const auto [limit, what] = time_limit(); now >= limit)
      time_out(what, now);
  }
}

void call::connect_failed(int cause, time_point now) {
  if (inside_ != nullptr)
    inside_->reached = inside_call::stage::unsent;
  relay_.finish();
  phase_ = phase::pausing;
  phase_ends_ = now;
  if (is_reused_)
    return; // It was closed just now, which says nothing about the worker.

  const auto timed_out = cause == ETIMEDOUT;
  const auto gives_up_worker = timed_out ? ++connect_timeouts_ >= settings().max_connect_timeouts
                                         : !is_our_own_trouble(cause);
  const auto health = gives_up_worker ? worker_health::broken : worker_health::sound;
  if (++attempts_ >= settings().max_attempts)
    return fail(
        timed_out || !gives_up_worker ? call_error::dial_error : call_error::connection_refused,
        "cannot connect to the worker: " + std::generic_category().message(cause), now, health);
  if (gives_up_worker) {
    slot_.release(now, health);
    connect_timeouts_ = 0;
  }
  const auto jitter = delay_ / 1000 * static_cast<int>(context_.random() % 201);
  phase_ends_ = now + delay_ + jitter;
  delay_ = delay_ < max_delay / settings().exponent ? delay_ * settings().exponent : max_delay;
}

std::pair<time_point, call_error> call::time_limit() const {
  if (!slot_ || phase_ends_ != never)
    return {phase_ends_, call_error::function_timeout};
  const auto& limits = slot_.function().source->spec.limits;
  if (relay_.is_websocket())
    return {limits.streaming && limits.streaming->total > 0s ? sent_at_ + limits.streaming->total
                                                             : never,
            call_error::stream_max_duration};
  if (!limits.streaming)
    return {sent_at_ + limits.timeout, call_error::function_timeout};
  const auto [idle, total] = *limits.streaming;
  const auto idle_ends =
      std::max(sent_at_, relay_.last_heard()) + (idle > 0s ? idle : settings().stream_idle_timeout);
  if (total > 0s && sent_at_ + total <= idle_ends)
    return {sent_at_ + total, call_error::stream_max_duration};
  return {idle_ends, call_error::stream_idle};
}

void call::time_out(call_error limit, time_point now) {
  if (relay_.is_websocket()) // Closing it is all that its worker needs.
    return fail(limit, {}, now, worker_health::sound);
  // A slow client must not be able to get a worker killed.
  const auto is_clients_fault = phase_ends_ == never && client_.waits_for_client();
  if (!is_clients_fault && limit != call_error::stream_max_duration)
    client_.count_as_failed();
  if (!is_clients_fault || relay_.has_answer())
    return fail(limit, "the function ran out of time", now,
                is_clients_fault ? worker_health::sound : worker_health::broken);
  client_.refuse(408, "the request's body took longer than the function may run");
  phase_ends_ = now + wind_down;
  run_relay(now);
}

void call::fail(call_error what, std::string_view detail, time_point now, worker_health health) {
  record_.failed(what, detail);
  const auto& router = context_.config.router;
  const auto& request = client_.request();
  const auto explains =
      explains_errors_ || (router.debug && request.find("X-Fission-Debug") == "true");
  if (router.debug && !explains && what == call_error::specialization_failed)
    client_.respond(text_answer(500, detail));
  else
    client_.respond(error_answer(what, client_.request_id(), request.find("traceparent"),
                                 explains ? detail : "",
                                 router.structured_errors || explains_errors_));
  end(now, health);
}

void call::end(time_point now, worker_health health) {
  leave_queue();
  relay_.finish();
  record_.end(slot_ ? std::string_view{slot_.held().worker} : "", now);
  slot_.release(now, health);
  board_.reset();
  inside_ = nullptr;
  phase_ = phase::idle;
}

} // namespace troupe::net
