#include "net/io/event_loop.hpp"

#include "base/failure.hpp"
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
/// One busy period is not enough: the burst that follows a pause of the machine is late already.
constexpr unsigned busy_periods_before_batching = 3;

class wakeup_fd final : public watched_socket {
public:
  explicit wakeup_fd(event_loop& loop)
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

/// An epoll descriptor that is readable whenever the listener is. If io_uring watched the listener,
/// it would keep the port taken for a moment after the process has died.
file_descriptor readiness_for(const file_descriptor& listener) {
  file_descriptor readiness{epoll_create1(EPOLL_CLOEXEC)};
  epoll_event arrivals{EPOLLIN, {}};
  if (!readiness || epoll_ctl(readiness.get(), EPOLL_CTL_ADD, listener.get(), &arrivals) != 0)
    throw_errno("cannot watch a listener");
  return readiness;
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
      wakeup_fd_{new wakeup_fd{*this}} {}

event_loop::~event_loop() = default;

void event_loop::run() {
  driver_->start();
  while (!is_stopped_) {
    prepare_sockets();
    take_turn();
    const auto now = steady_clock::now();
    count_busy_sockets(now);
    wake_owners();
    fire_timers(now);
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
    eventfd_write(wakeup_fd_->descriptor(), 1);
  }
}

void event_loop::prepare_sockets() {
  processing_.swap(to_prepare_);
  for (const auto& socket : processing_) {
    socket->is_to_prepare_ = false;
    if (!socket->is_closed_)
      socket->prepare();
  }
  processing_.clear();
}

void event_loop::take_turn() {
  if (!to_prepare_.empty() || !to_wake_.empty())
    return driver_->turn(0s, 1);
  auto max_wait = timers_.empty() ? longest_sleep
                                  : std::clamp(timers_.begin()->first - steady_clock::now(), 0ns,
                                               longest_sleep);
  {
    const std::scoped_lock lock{mutex_};
    is_asleep_ = posted_.empty();
    max_wait = is_asleep_ ? max_wait : 0s;
  }
  driver_->turn(max_wait, batch_);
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
  processing_.swap(to_wake_);
  for (const auto& socket : processing_) {
    socket->is_to_wake_ = false;
    if (socket->owner != nullptr)
      socket->owner->wake();
  }
  processing_.clear();
}

void event_loop::fire_timers(time_point now) {
  // The loop is bounded, since an owner may ask again for a time that has passed.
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

acceptor::acceptor(event_loop& loop, file_descriptor listener, io_handler& owner)
    : listener_{std::move(listener)},
      readiness_{new watched_socket{loop, readiness_for(listener_)}} {
  readiness_->owner = &owner;
}

acceptor::~acceptor() {
  readiness_->close();
}

file_descriptor acceptor::accept() {
  file_descriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!client && errno == EAGAIN && !readiness_->awaits(watched_socket::side::input)) {
    readiness_->driver().await(*readiness_, watched_socket::side::input, POLLIN);
    errno = EAGAIN;
  }
  return client;
}

} // namespace troupe::net
