#include "net/io/event_loop.hpp"

#include "messages/failure.hpp"
#include "net/io/io_driver.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace troupe::net {

namespace {

constexpr duration longest_sleep = 1h;

// Waking a thread costs the sender more than the request does, above all in a virtual machine. So a
// loop with many busy sockets sleeps until several have something, and one with few never does.
constexpr duration period_length = 2ms;
constexpr unsigned busy_sockets_per_batched_one = 16;
/// The burst that follows a pause of the machine is late enough already.
constexpr unsigned busy_periods_before_batching = 3;

class doorbell final : public watched_socket {
public:
  explicit doorbell(event_loop& loop)
      : watched_socket{loop, file_descriptor{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)}} {
    prepare_next_turn();
  }

  void became_ready() override { prepare_next_turn(); }

  void prepare() override {
    eventfd_t rings = 0;
    eventfd_read(descriptor(), &rings);
    driver().await(*this, side::input, POLLIN);
  }
};

/// Is readable whenever the listener is. io_uring keeps what it watches open for a moment after
/// the process has died, and a successor would find the port taken.
file_descriptor lookout_for(const file_descriptor& listener) {
  file_descriptor lookout{epoll_create1(EPOLL_CLOEXEC)};
  epoll_event arrivals{EPOLLIN, {}};
  if (!lookout || epoll_ctl(lookout.get(), EPOLL_CTL_ADD, listener.get(), &arrivals) != 0)
    throw_errno("cannot watch a listener");
  return lookout;
}

} // namespace

watched_socket::watched_socket(event_loop& loop, file_descriptor descriptor)
    : loop_{loop}, descriptor_{std::move(descriptor)} {
  if (!descriptor_)
    throw_errno("cannot get a descriptor");
  driver().add(*this);
}

void watched_socket::close() {
  owner = nullptr;
  is_closed_ = true;
  driver().remove(*this);
}

void watched_socket::prepare_next_turn() {
  if (!std::exchange(is_to_prepare_, true))
    loop_.to_prepare_.emplace_back(this);
}

void watched_socket::wake_owner() {
  if (!std::exchange(is_to_wake_, true))
    loop_.to_wake_.emplace_back(this);
}

event_loop::event_loop(io_backend backend)
    : driver_{backend == io_backend::io_uring ? make_uring_driver() : make_epoll_driver()},
      doorbell_{new doorbell{*this}} {}

event_loop::~event_loop() = default;

void event_loop::run() {
  driver_->start();
  while (!is_stopped_) {
    prepare_sockets();
    take_turn();
    const auto now = steady_clock::now();
    count_busy_sockets(now);
    wake_owners();
    ring_timers(now);
    run_posted();
  }
  driver_->stop();
  to_prepare_.clear();
  to_wake_.clear();
}

void event_loop::stop() {
  post([this] { is_stopped_ = true; });
}

void event_loop::post(std::function<void()> work) {
  std::unique_lock lock{mutex_};
  posted_.push_back(std::move(work));
  if (std::exchange(is_asleep_, false)) {
    lock.unlock();
    eventfd_write(doorbell_->descriptor(), 1);
  }
}

void event_loop::prepare_sockets() {
  in_hand_.swap(to_prepare_);
  for (const auto& socket : in_hand_) {
    socket->is_to_prepare_ = false;
    if (!socket->is_closed_)
      socket->prepare();
  }
  in_hand_.clear();
}

void event_loop::take_turn() {
  if (!to_prepare_.empty() || !to_wake_.empty())
    return driver_->turn(0s, 1);
  auto patience = timers_.empty() ? longest_sleep
                                  : std::clamp(timers_.begin()->first - steady_clock::now(), 0ns,
                                               longest_sleep);
  {
    const std::scoped_lock lock{mutex_};
    is_asleep_ = posted_.empty();
    patience = is_asleep_ ? patience : 0s;
  }
  driver_->turn(patience, batch_);
  const std::scoped_lock lock{mutex_};
  is_asleep_ = false;
}

void event_loop::count_busy_sockets(time_point now) {
  if (const auto period = now.time_since_epoch() / period_length; period != period_) {
    const auto batch = period == period_ + 1 ? busy_sockets_ / busy_sockets_per_batched_one : 0;
    busy_periods_ = batch > 1 ? std::min(busy_periods_ + 1, busy_periods_before_batching) : 0;
    batch_ = busy_periods_ == busy_periods_before_batching ? batch : 1;
    busy_sockets_ = 0;
    period_ = period;
  }
  for (const auto& socket : to_wake_)
    busy_sockets_ += std::exchange(socket->last_period_, period_) != period_ ? 1 : 0;
}

void event_loop::wake_owners() {
  in_hand_.swap(to_wake_);
  for (const auto& socket : in_hand_) {
    socket->is_to_wake_ = false;
    if (socket->owner != nullptr)
      socket->owner->wake();
  }
  in_hand_.clear();
}

void event_loop::ring_timers(time_point now) {
  // Counted, since an owner may ask again for a time that has passed.
  for (auto left = timers_.size(); left > 0 && !timers_.empty() && timers_.begin()->first <= now;
       --left) {
    auto& timer = *timers_.begin()->second;
    timer.arm(never);
    timer.owner_.wake();
  }
}

void event_loop::run_posted() {
  std::vector<std::function<void()>> batch;
  {
    const std::scoped_lock lock{mutex_};
    batch.swap(posted_);
  }
  for (auto& work : batch)
    std::exchange(work, nullptr)();
}

void wake_timer::arm(time_point deadline) {
  if (armed_ != never)
    loop_.timers_.erase({armed_, this});
  armed_ = deadline;
  if (armed_ != never)
    loop_.timers_.emplace(armed_, this);
}

acceptor::acceptor(event_loop& loop, file_descriptor listener, sleeper& owner)
    : listener_{std::move(listener)}, lookout_{new watched_socket{loop, lookout_for(listener_)}} {
  lookout_->owner = &owner;
}

acceptor::~acceptor() {
  lookout_->close();
}

file_descriptor acceptor::accept() {
  file_descriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!client && errno == EAGAIN && !lookout_->awaits(watched_socket::side::input)) {
    lookout_->driver().await(*lookout_, watched_socket::side::input, POLLIN);
    errno = EAGAIN;
  }
  return client;
}

} // namespace troupe::net
