#include "net/proxy/server.hpp"

#include "net/proxy/io_thread.hpp"

#include <cerrno>
#include <deque>
#include <future>

namespace troupe::net {

namespace {

constexpr duration accept_pause = 50ms;

/// Then the thread's other connections get a turn.
constexpr int accepts_per_turn = 256;

/// Above the public limit, so that an operator can still reach a node that is full.
constexpr std::size_t admin_reserve = 64;

/// Accepts on the first I/O thread, and deals connections to all of them in turn.
class listener final : public sleeper {
public:
  listener(std::deque<io_thread>& threads, std::atomic<std::size_t>& open, file_descriptor socket,
           bool is_admin)
      : threads_{threads}, open_{open}, is_admin_{is_admin},
        limit_{threads.front().context().config.clients.max_connections +
               (is_admin ? admin_reserve : 0)},
        acceptor_{*threads.front().context().loop, std::move(socket), *this},
        timer_{*threads.front().context().loop, *this} {}

  void wake() override {
    for (int turn = 0; turn < accepts_per_turn; ++turn) {
      if (!accept_one())
        return;
    }
    timer_.wake_by(steady_clock::now());
  }

  /// Returns whether another may be waiting.
  bool accept_one() {
    if (open_ < limit_) {
      if (auto client = acceptor_.accept()) {
        ++open_;
        threads_[next_++ % threads_.size()].adopt(std::move(client), is_admin_);
        return true;
      }
      if (errno == EAGAIN || errno == ECONNABORTED)
        return errno == ECONNABORTED;
    }
    // At the limit, or out of descriptors: new clients wait in the kernel's backlog.
    timer_.wake_by(steady_clock::now() + accept_pause);
    return false;
  }

private:
  std::deque<io_thread>& threads_;
  std::atomic<std::size_t>& open_;
  bool is_admin_;
  std::size_t limit_;
  std::size_t next_ = 0;
  acceptor acceptor_;
  wake_timer timer_;
};

} // namespace

struct server::state {
  server_config config;
  std::atomic<std::size_t> open = 0;
  std::deque<io_thread> threads;
  std::list<listener> listeners;

  /// Runs `work` on the thread that owns the listeners, and waits for it.
  void on_first_thread(const std::function<void()>& work) {
    const auto task = std::make_shared<std::packaged_task<void()>>(work);
    auto finished = task->get_future();
    threads.front().context().loop->post([task] { (*task)(); });
    finished.get();
  }
};

server::server(server_config config, file_descriptor public_listener,
               file_descriptor admin_listener)
    : state_{std::make_unique<state>()} {
  auto& s = *state_;
  s.config = std::move(config);
  for (auto& meter : *s.config.meters)
    s.threads.emplace_back(s.config, meter, s.open);
  s.on_first_thread([&] {
    if (public_listener)
      s.listeners.emplace_back(s.threads, s.open, std::move(public_listener), false).wake();
    s.listeners.emplace_back(s.threads, s.open, std::move(admin_listener), true).wake();
  });
}

server::~server() {
  for (auto& thread : state_->threads)
    thread.stop();
}

void server::begin_leaving() {
  for (auto& thread : state_->threads)
    thread.begin_leaving();
}

void server::drain() {
  state_->on_first_thread([this] {
    // Closing a listener resets the clients in its backlog, whose connect has already succeeded.
    for (auto& one : state_->listeners)
      while (one.accept_one()) {
      }
    state_->listeners.clear();
  });
  for (auto& thread : state_->threads)
    thread.drain();
}

std::size_t server::open_connections() const {
  return state_->open;
}

call_service server::calls() {
  const auto thread_for = [this](call_id id) {
    return &state_->threads[id % state_->threads.size()];
  };
  return {[thread_for](function_call wanted, call_service::listener then) {
            auto* thread = thread_for(wanted.id);
            thread->place_call(std::move(wanted), std::move(then));
          },
          [thread_for](call_id id) { thread_for(id)->withdraw(id); }};
}

std::shared_ptr<void> call_door::open_to(server& target) {
  lead_to(target.calls());
  return {this, [](call_door* door) { door->lead_to({}); }};
}

void call_door::lead_to(call_service target) {
  const std::scoped_lock lock{mutex_};
  target_ = std::move(target);
}

call_service call_door::calls() {
  return {[this](function_call wanted, call_service::listener then) {
            const std::scoped_lock lock{mutex_};
            if (target_.call)
              target_.call(std::move(wanted), std::move(then));
            else
              then({wanted.id, call_fate::not_sent, "the node is starting or stopping"});
          },
          [this](call_id id) {
            const std::scoped_lock lock{mutex_};
            if (target_.withdraw)
              target_.withdraw(id);
          }};
}

} // namespace troupe::net
