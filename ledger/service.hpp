#pragma once

#include "base/duty.hpp"
#include "ledger/delivery.hpp"

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

namespace troupe::ledger {

/// A node's way to the ledger. One thread does the work that has gathered in one transaction, so
/// many requests share a sync. Any thread may use it.
class service {
public:
  using catalog_source = std::function<std::shared_ptr<const delivery_catalog>()>;

  /// It connects at its first work, and again after any failure.
  service(backend chosen, catalog_source catalog, const std::shared_ptr<const duty>& own_duty);
  service(const service&) = delete;
  service& operator=(const service&) = delete;
  ~service();

  /// `then` gets the `outcome` of `work(transaction&)` once that is committed: on the ledger's
  /// thread, or at once if too much waits. `bytes` is what the work holds. Work that fails with
  /// `errc::unavailable` may have been committed all the same.
  template <class Work, class Then>
  void submit(access mode, std::size_t bytes, Work work, Then then) {
    const auto result = std::make_shared<outcome<std::invoke_result_t<Work&, transaction&>>>();
    enqueue(
        {mode, bytes,
         [result, work = std::move(work)](transaction& ledger) mutable { *result = work(ledger); },
         [result, then = std::move(then)](std::optional<failure> why) mutable {
           if (why)
             *result = std::move(*why);
           then(std::move(*result));
         }});
  }

  /// The same for work without a result. Work is done in the order in which it was submitted.
  void submit_work(access mode, std::size_t bytes, std::function<void(transaction&)> work,
                   std::function<void(std::optional<failure>)> then) {
    enqueue({mode, bytes, std::move(work), std::move(then)});
  }

  /// For a thread that may block. The work may outlast `max_wait`, so it must own what it uses.
  template <class Work>
  auto run(access mode, Work work, duration max_wait = 40s) {
    using result = outcome<std::invoke_result_t<Work&, transaction&>>;
    const auto promised = std::make_shared<std::promise<result>>();
    auto awaited = promised->get_future();
    submit(mode, 0, std::move(work),
           [promised](result done) { promised->set_value(std::move(done)); });
    if (awaited.wait_for(max_wait) != std::future_status::ready)
      throw error{errc::unavailable, "the ledger gave no answer for " + format_duration(max_wait)};
    return value_of(awaited.get());
  }

  [[nodiscard]] ledger_service for_actors();

  [[nodiscard]] std::string_view name() const { return backend_.name; }
  /// Why transactions fail. Empty if they do not.
  [[nodiscard]] std::string trouble() const;

private:
  struct job {
    access mode = access::read;
    std::size_t bytes = 0;
    std::function<void(transaction&)> work;
    std::function<void(std::optional<failure>)> then;
    time_point since = steady_clock::now();
    std::optional<failure> refused = {};
  };

  class subscriber;

  void enqueue(job fresh);
  /// Empty once the service ends.
  [[nodiscard]] std::vector<job> await_batch();
  void serve();
  void begin(access mode);
  /// Returns the calls that have begun to wait.
  [[nodiscard]] std::vector<backlog_news> commit(std::vector<job>& batch);
  void abandon(std::vector<job>& batch, const std::exception& cause);
  void note_trouble(const std::string& why);
  void tell(const backlog_news& news);

  const backend backend_;
  const catalog_source catalog_;
  const process_identity self_;
  stop_flag stop_;
  std::unique_ptr<connection> database_;
  time_point full_until_;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<job> waiting_;
  std::size_t waiting_bytes_ = 0;
  bool is_ending_ = false;
  std::string trouble_;
  std::map<const subscriber*, ledger_service::listener> listeners_;

  std::jthread thread_; ///< Last, so that it ends before what it uses.
};

} // namespace troupe::ledger
