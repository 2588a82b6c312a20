#include "net/proxy/call.hpp"

#include "net/io/sockets.hpp"
#include "net/proxy/forwarding.hpp"

#include <cerrno>
#include <system_error>

namespace troupe::net {

namespace {

/// The function actor ends a wait that runs out. This extra time only covers a stuck actor.
constexpr duration actor_grace = 2s;

constexpr duration max_delay = 1min;

/// How long a worker has to notice that its caller broke off an upload.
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

void call::start(dispatch::board_ptr board, const call_route& route, io_handler& owner,
                 time_point now) {
  board_ = std::move(board);
  route_ = route;
  if (!route.only_loads)
    record_.begin(*board_, route.pattern, now);
  owner_ = &owner;
  ends_with_client_ = false;
  attempts_ = connect_timeouts_ = 0;
  delay_ = settings().timeout;
  phase_ends_ = never;
  phase_ = phase::gathering;
  client_.invite_body();
}

void call::start_api(file_descriptor socket, io_handler& owner, bool ends_with_client) {
  ends_with_client_ = ends_with_client;
  channel backend{*context_.loop, std::move(socket)};
  backend.set_handler(&owner);
  backend.output().append(head_).append("Host: localhost\r\nConnection: close\r\n");
  client_.invite_body();
  relay_ = &http1_;
  relay_->start(client_, {std::move(backend)});
  phase_ends_ = never;
  phase_ = phase::relaying;
}

void call::advance(time_point now) {
  if (phase_ == phase::gathering || phase_ == phase::waiting || phase_ == phase::pausing) {
    if (client_.response_ended())
      return end(now, worker_health::healthy);
    if (phase_ == phase::pausing && client_.client_left())
      return fail(call_error::client_disconnect, {}, now, worker_health::healthy);
  }
  if ((phase_ == phase::gathering && !body_is_worth_awaiting()) ||
      (phase_ == phase::pausing && now >= phase_ends_))
    acquire(now);
  if (phase_ == phase::waiting)
    await_slot(now);
  if (phase_ == phase::sending && files_.advance(client_))
    end(now, worker_health::healthy);
  else if (phase_ == phase::connecting || phase_ == phase::relaying)
    run_relay(now);
}

bool call::withdraw(time_point now) {
  if (may_have_run())
    return false;
  end(now, worker_health::healthy);
  return true;
}

time_point call::deadline() const {
  if (phase_ == phase::relaying)
    return std::min(relay_->deadline(), time_limit().first);
  // Most requests are written in the loop's next turn, so they need no connect timer.
  if (phase_ == phase::connecting && !relay_->waits_for_worker())
    return never;
  return is_running() ? phase_ends_ : never;
}

/// The start of a body is collected first, so that a client which stalls early holds no slot. A
/// body without a length may be interactive, so its first piece must not wait for more.
bool call::body_is_worth_awaiting() const {
  return !client_.body_complete() && client_.request().content_length &&
         client_.body().size() < body_window;
}

void call::acquire(time_point now) {
  if (!slot_)
    slot_ = board_->try_take();
  if (slot_)
    return connect(now);

  const auto function = board_->function();
  if (!function)
    return follow_successor(now);
  const auto deadline = now + std::min(function->scaling().start_timeout,
                                       settings().max_wait.value_or(duration::max()));
  if (function->source->spec.is_static())
    return serve_files(function, deadline, now);
  auto deliver = open_inbox();
  inbox_->ticket = board_->wait({now, deadline, std::move(deliver), route_.yields},
                                context_.config.clients.max_waiting);
  begin_waiting(deadline, now);
}

std::function<void(dispatch::slot_or_failure)> call::open_inbox() {
  inbox_ = std::make_shared<inbox>();
  inbox_->owner = owner_;
  return [loop = context_.loop, weak = std::weak_ptr{inbox_}](dispatch::slot_or_failure answer) {
    // A slot that nobody waits for any more is freed with the closure.
    loop->post([weak, held = std::make_shared<dispatch::slot_or_failure>(std::move(answer))] {
      if (const auto box = weak.lock()) {
        box->answer = std::move(*held);
        box->owner->wake();
      }
    });
  };
}

void call::begin_waiting(time_point deadline, time_point now) {
  record_.joined_queue(now);
  phase_ = phase::waiting;
  phase_ends_ = deadline + actor_grace;
}

void call::serve_files(const function_ptr& function, time_point deadline, time_point now) {
  const auto found =
      context_.config.sites->find(*board_, function, context_.config.clients.max_waiting,
                                  [deliver = open_inbox()] { deliver(dispatch::slot{}); });
  if (!found)
    return begin_waiting(deadline, now);
  inbox_.reset();
  if (const auto* why = std::get_if<failure>(&*found))
    return refuse(*why, now);
  const auto& files = std::get<site_ptr>(*found);
  send(route_.only_loads
           ? file_answer{204}
           : answer_from(*files, {client_.request(), route_.path, route_.is_below_prefix,
                                  function->source->spec.fallback}),
       files, now);
}

void call::send(const file_answer& answer, site_ptr files, time_point now) {
  files_.start(client_, answer, std::move(files));
  record_.answered(now);
  phase_ = phase::sending;
  phase_ends_ = never;
}

void call::await_slot(time_point now) {
  if (client_.client_left_unread())
    return fail(call_error::client_disconnect, {}, now, worker_health::healthy);
  if (!inbox_->answer) {
    if (now >= phase_ends_)
      fail(call_error::executor_unavailable, "the function's actor does not answer", now,
           worker_health::healthy);
    return;
  }
  auto answer = std::move(*inbox_->answer);
  inbox_.reset();
  record_.left_queue(now);
  if (auto* granted = std::get_if<dispatch::slot>(&answer)) {
    slot_ = std::move(*granted);
    return acquire(now); // An empty slot says that the call needs none.
  }
  refuse(std::get<failure>(answer), now);
}

void call::refuse(const failure& why, time_point now) {
  const auto& [code, message] = why;
  if (code == errc::not_found)
    return follow_successor(now);
  fail(code == errc::at_capacity ? call_error::capacity_exceeded
                                 : call_error::specialization_failed,
       message, now, worker_health::healthy);
}

void call::follow_successor(time_point now) {
  if (auto next = board_->successor()) {
    metered_board_ = std::exchange(board_, std::move(next));
    return acquire(now);
  }
  client_.fail({call_error::no_such_function});
  end(now, worker_health::healthy);
}

void call::leave_queue() {
  if (const auto box = std::exchange(inbox_, nullptr); box && !box->answer)
    board_->hang_up(box->ticket);
}

void call::connect(time_point now) {
  if (route_.only_loads)
    return send({204}, nullptr, now);
  const auto& held = slot_.held();
  const auto& spec = slot_.function().source->spec;
  // Only a function's own server can speak HTTP/2.
  const auto is_grpc =
      client_.is_grpc() && (spec.is_server() || spec.runs_on == executor::container);
  auto backend = context_.idle.take(held, is_grpc, now);
  is_reused_ = backend.has_value();
  if (!backend) {
    auto socket = connect_to(held.where);
    if (!socket)
      return connect_failed(errno, now);
    if (held.where.port != 0)
      enable_tcp_keep_alive(socket.get(), settings().tcp_keep_alive);
    backend = backend_connection{channel{*context_.loop, std::move(socket)}};
  }
  backend->socket.set_handler(owner_);
  auto& out = backend->socket.output();
  out += head_;
  write_location(spec, route_, held.where, out);
  write_function_identity(slot_.function(), out);
  if (settings().disable_keep_alive)
    out += "Connection: close\r\n";
  relay_ = is_grpc ? static_cast<relay*>(&grpc_) : &http1_;
  relay_->start(client_, std::move(*backend));
  record_.sent(now);
  phase_ = phase::connecting;
  phase_ends_ = now + delay_;
}

void call::run_relay(time_point now) {
  const auto status = relay_->advance(now);
  if (relay_->has_answer())
    record_.answered(now);
  switch (status) {
  case relay::status::connecting:
    if (now >= phase_ends_ && relay_->waits_for_worker())
      connect_failed(ETIMEDOUT, now);
    return;
  case relay::status::not_sent:
    if (slot_)
      return connect_failed(relay_->connect_error(), now);
    [[fallthrough]];
  case relay::status::no_answer:
    // A caller must not be able to get a worker killed by speaking a protocol that it lacks.
    if (relay_->may_be_in_wrong_protocol())
      return fail(call_error::function_error,
                  relay_ == &grpc_
                      ? "the gRPC call got no response; does the server speak HTTP/2 without TLS?"
                      : "the server speaks only HTTP/2, which only gRPC calls get",
                  now, worker_health::healthy);
    // The call may still be running in the worker, which therefore cannot take another.
    return fail(call_error::function_error, "the connection ended before a valid response", now,
                worker_health::broken);
  case relay::status::answered:
    if (auto reusable = relay_->finish(); reusable && slot_ && !settings().disable_keep_alive)
      context_.idle.keep(slot_.held().id, std::move(*reusable), now);
    return end(now, worker_health::healthy);
  case relay::status::running:
    if (ends_with_client_ && !relay_->has_answer() && client_.client_left())
      return fail(call_error::client_disconnect, {}, now, worker_health::healthy);
    if (phase_ == phase::connecting) {
      phase_ = phase::relaying;
      sent_at_ = now;
      phase_ends_ = never;
    }
    if (const auto [limit, what] = time_limit(); now >= limit)
      time_out(what, now);
  }
}

void call::connect_failed(int cause, time_point now) {
  relay_->finish();
  phase_ = phase::pausing;
  phase_ends_ = now;
  if (is_reused_)
    return; // The kept connection had just closed, which says nothing about the worker.

  const auto timed_out = cause == ETIMEDOUT;
  const auto gives_up_worker = timed_out ? ++connect_timeouts_ >= settings().max_connect_timeouts
                                         : !is_our_own_trouble(cause);
  const auto health = gives_up_worker ? worker_health::broken : worker_health::healthy;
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
  if (relay_->is_websocket())
    return {limits.streaming && limits.streaming->total > 0s ? sent_at_ + limits.streaming->total
                                                             : never,
            call_error::stream_max_duration};
  if (!limits.streaming)
    return {sent_at_ + limits.timeout, call_error::function_timeout};
  const auto [idle, total] = *limits.streaming;
  const auto idle_ends = std::max(sent_at_, relay_->last_heard()) +
                         (idle > 0s ? idle : settings().stream_idle_timeout);
  if (total > 0s && sent_at_ + total <= idle_ends)
    return {sent_at_ + total, call_error::stream_max_duration};
  return {idle_ends, call_error::stream_idle};
}

void call::time_out(call_error limit, time_point now) {
  if (relay_->is_websocket()) // Closing a WebSocket is enough to free its worker.
    return fail(limit, {}, now, worker_health::healthy);
  if (relay_ == &grpc_) // Likewise, and the worker may have many other streams.
    return fail(limit, "the function ran out of time", now, worker_health::healthy);
  // A slow client must not be able to get a worker killed.
  const auto is_clients_fault = phase_ends_ == never && client_.waits_for_client();
  if (!is_clients_fault && limit != call_error::stream_max_duration)
    client_.count_as_failed();
  if (!is_clients_fault || relay_->has_answer())
    return fail(limit, "the function ran out of time", now,
                is_clients_fault ? worker_health::healthy : worker_health::broken);
  client_.refuse_slow_body();
  phase_ends_ = now + wind_down;
  run_relay(now);
}

void call::fail(call_error what, std::string_view detail, time_point now, worker_health health) {
  record_.failed(what, detail);
  client_.fail({what, detail, may_have_run()});
  end(now, health);
}

void call::end(time_point now, worker_health health) {
  leave_queue();
  relay_->finish();
  record_.end(slot_ ? std::string_view{slot_.held().worker} : "", now);
  slot_.release(now, health);
  board_.reset();
  metered_board_.reset();

  phase_ = phase::idle;
}

} // namespace troupe::net
