#include "net/proxy/server.hpp"

#include "net/proxy/io_thread.hpp"

#include <cerrno>
#include <deque>
#include <future>

namespace troupe::net {

namespace {

constexpr duration accept_pause = 50ms;

// How long an idle connection stays open during a drain, since a request may be on its way.
constexpr duration idle_grace_in_stop = 250ms;
constexpr duration idle_grace_in_restart = 5s;

/// After this many accepts, the thread's other connections get a turn.
constexpr int accepts_per_turn = 256;

/// Above the public limit, so that an operator and running calls can still reach a full node.
constexpr std::size_t admin_reserve = 64;

/// Accepts on the first I/O thread, and deals connections to all of them in turn.
class listener final : public io_handler {
public:
  listener(std::deque<io_thread>& threads, std::atomic<std::size_t>& open, file_descriptor socket,
           listener_kind by)
      : threads_{threads}, open_{open}, kind_{by},
        limit_{threads.front().context().config.clients.max_connections +
               (caller{{}, by}.is_insider() ? admin_reserve : 0)},
        acceptor_{*threads.front().context().loop, std::move(socket), *this},
        timer_{*threads.front().context().loop, *this} {}

  void wake() override {
    for (int turn = 0; turn < accepts_per_turn; ++turn) {
      if (!accept_one())
        return;
    }
    timer_.wake_by(steady_clock::now());
  }

  [[nodiscard]] listener_kind kind() const { return kind_; }

  /// Returns whether another client may be waiting.
  bool accept_one() {
    if (open_ < limit_) {
      if (auto client = acceptor_.accept()) {
        ++open_;
        threads_[next_++ % threads_.size()].adopt(std::move(client), kind_);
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
  listener_kind kind_;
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

server::server(server_config config, std::vector<listening_socket> listeners)
    : state_{std::make_unique<state>()} {
  auto& s = *state_;
  s.config = std::move(config);
  for (auto& meter : *s.config.meters)
    s.threads.emplace_back(s.config, meter, s.open);
  s.on_first_thread([&] {
    for (auto& [by, socket] : listeners)
      s.listeners.emplace_back(s.threads, s.open, std::move(socket), by).wake();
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
    // Calls that are still running may need other functions, or the ledger, in order to finish.
    state_->listeners.remove_if([](auto& one) { return one.kind() != listener_kind::functions; });
  });
  for (auto& thread : state_->threads)
    thread.drain(idle_grace_in_stop, false);
}

void server::hand_over() {
  state_->on_first_thread([this] { state_->listeners.clear(); });
  for (auto& thread : state_->threads)
    thread.drain(idle_grace_in_restart, true);
}

std::size_t server::open_connections() const {
  const auto& count_turns = state_->config.count_turns;
  return std::max<std::size_t>(state_->open, count_turns ? count_turns() : 0);
}

void server::place_call(function_call wanted, call_service::listener then) {
  auto& thread = state_->threads[wanted.id % state_->threads.size()];
  thread.place_call(std::move(wanted), std::move(then));
}

void server::withdraw(call_id id) {
  state_->threads[id % state_->threads.size()].withdraw(id);
}

} // namespace troupe::net
