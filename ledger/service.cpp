#include "ledger/service.hpp"

#include "base/back_off.hpp"
#include "base/text.hpp"
#include "ledger/runs.hpp"
#include "ledger/schema.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

namespace troupe::ledger {

namespace {

constexpr std::size_t max_waiting = 20'000;
constexpr std::size_t max_waiting_bytes = 256U << 20U;
/// Work up to this size is taken even while large work is not.
constexpr std::size_t small_bytes = 16U << 10U;

constexpr std::size_t max_batch = 1000;
constexpr std::size_t max_batch_bytes = 16U << 20U;

/// Work that has waited this long is refused, since its caller is about to give up.
constexpr duration max_queue_time = 10s;

/// A full disk counts as a trouble for this long, unless something new is stored. Reads go on
/// working meanwhile, and prove nothing.
constexpr duration full_memory = 1min;

/// The `duty` claim that a process holds for as long as it lives.
std::string claim_of(std::uint64_t process) {
  return "calls of " + std::to_string(process);
}

process_identity identity_within(const std::shared_ptr<const duty>& own_duty) {
  const auto id = random_number() >> 1U;
  if (!own_duty->claim(claim_of(id)))
    throw_errno("cannot lock the data folder for stored calls");
  return {id, [own_duty](std::uint64_t other) {
            return own_duty->is_claimed_elsewhere(claim_of(other));
          }};
}

std::string announcement_of(std::uint64_t sender, const backlog_news& news) {
  return fmt::format("{} {} {} {} {}", sender, news.key.function.ns, news.key.function.name,
                     news.key.trigger, news.due.time_since_epoch().count());
}

/// Nothing for the empty announcement, which says that some may have been missed.
std::optional<backlog_news> news_in(std::string_view announcement) {
  const auto words = split(announcement, ' ');
  if (words.size() != 5)
    return std::nullopt;
  backlog_news news{{{std::string{words[1]}, std::string{words[2]}}, std::string{words[3]}}};
  assign_number(news.due, parse_integer<std::uint64_t>(words[4]).value_or(0));
  return news;
}

} // namespace

/// Hears of this node's commits, and on a thread of its own of those of other nodes.
class service::subscriber {
public:
  subscriber(service& owner, ledger_service::listener hear) : owner_{owner} {
    if (owner.backend_.listen)
      thread_ = std::jthread{[this, hear] { follow_others(hear); }};
    const std::scoped_lock lock{owner_.mutex_};
    owner_.listeners_[this] = std::move(hear);
  }

  subscriber(const subscriber&) = delete;
  subscriber& operator=(const subscriber&) = delete;

  ~subscriber() {
    stop_.raise();
    const std::scoped_lock lock{owner_.mutex_};
    owner_.listeners_.erase(this);
  }

private:
  void follow_others(const ledger_service::listener& hear) const {
    const auto own_prefix = std::to_string(owner_.self_.id) + ' ';
    for (back_off pauses; !stop_.is_raised(pauses.next());) {
      try {
        owner_.backend_.listen(stop_, [&](std::string_view announcement) {
          pauses.reset();
          if (!announcement.starts_with(own_prefix))
            hear(news_in(announcement));
        });
      } catch (const std::exception& thrown) {
        spdlog::debug("cannot listen to the ledger: {}", thrown.what());
      }
    }
  }

  service& owner_;
  stop_flag stop_;
  std::jthread thread_;
};

service::service(backend chosen, catalog_source catalog,
                 const std::shared_ptr<const duty>& own_duty)
    : backend_{std::move(chosen)}, catalog_{std::move(catalog)}, self_{identity_within(own_duty)},
      thread_{[this] { serve(); }} {
  pthread_setname_np(thread_.native_handle(), "troupe-ledger");
}

service::~service() {
  {
    const std::scoped_lock lock{mutex_};
    is_ending_ = true;
  }
  stop_.raise();
  has_work_.notify_one();
}

ledger_service service::for_actors() {
  return {[this](delivery_round round, auto then) {
            submit(
                access::write, 0,
                [this, round = std::move(round)](transaction& ledger) {
                  return run_round(ledger, round, self_);
                },
                std::move(then));
          },
          [this](dead_letter letter, auto then) {
            const auto bytes = letter.call.body.size();
            submit(
                access::write, bytes,
                [letter = std::move(letter)](transaction& ledger) mutable {
                  return add_dead_letter(ledger, std::move(letter));
                },
                std::move(then));
          },
          [this](const version_ptr& version, auto then) {
            submit(
                access::read, 0,
                [version](transaction& ledger) { return has_runs(ledger, *version); },
                std::move(then));
          },
          [this](ledger_service::listener hear) {
            return std::make_shared<subscriber>(*this, std::move(hear));
          }};
}

std::string service::trouble() const {
  const std::scoped_lock lock{mutex_};
  return trouble_;
}

void service::enqueue(job fresh) {
  std::unique_lock lock{mutex_};
  if (waiting_.size() >= max_waiting ||
      (fresh.bytes > small_bytes && waiting_bytes_ + fresh.bytes > max_waiting_bytes)) {
    lock.unlock();
    return fresh.then(failure{errc::unavailable, "too many requests wait for the ledger"});
  }
  waiting_bytes_ += fresh.bytes;
  waiting_.push_back(std::move(fresh));
  lock.unlock();
  has_work_.notify_one();
}

std::vector<service::job> service::await_batch() {
  std::unique_lock lock{mutex_};
  has_work_.wait(lock, [this] { return is_ending_ || !waiting_.empty(); });
  std::vector<job> batch;
  std::size_t bytes = 0;
  while (!is_ending_ && !waiting_.empty() && batch.size() < max_batch && bytes < max_batch_bytes) {
    bytes += batch.emplace_back(std::move(waiting_.front())).bytes;
    waiting_.pop_front();
  }
  waiting_bytes_ -= bytes;
  return batch;
}

void service::serve() {
  while (true) {
    auto batch = await_batch();
    if (batch.empty())
      return;
    std::vector<backlog_news> all_news;
    try {
      all_news = commit(batch);
    } catch (const std::exception& thrown) {
      abandon(batch, thrown);
    }
    for (auto& one : batch)
      one.then(std::move(one.refused));
    for (const auto& news : all_news)
      tell(news);
  }
}

void service::abandon(std::vector<job>& batch, const std::exception& cause) {
  database_.reset();
  if (dynamic_cast<const disk_full*>(&cause) != nullptr)
    full_until_ = steady_clock::now() + full_memory;
  if (failure_of(cause).code != errc::interrupted)
    note_trouble(cause.what());
  // Even a refusal may rest on what has just been rolled back.
  for (auto& one : batch)
    one.refused = failure{errc::unavailable, cause.what()};
}

void service::begin(access mode) {
  try {
    if (database_)
      return database_->begin(mode);
  } catch (const error& problem) { // The server may have restarted while the connection was idle.
    spdlog::debug("reconnecting to the ledger: {}", problem.what());
  }
  database_.reset();
  database_ = open(backend_, stop_);
  database_->begin(mode);
}

std::vector<backlog_news> service::commit(std::vector<job>& batch) {
  begin(std::ranges::max_element(batch, {}, &job::mode)->mode);
  const auto catalog = catalog_();
  transaction ledger{*database_, *catalog, wall_now(), random_number};
  const auto too_old = steady_clock::now() - max_queue_time;
  for (auto& one : batch) {
    try {
      if (one.since < too_old)
        throw refusal{errc::unavailable, "the ledger is too slow for its load"};
      one.work(ledger);
    } catch (const refusal& why) {
      one.refused = failure_of(why);
    }
  }
  auto all_news = ledger.finish();
  for (const auto& news : all_news)
    database_->announce(announcement_of(self_.id, news));
  database_->commit();
  if (ledger.has_inserted())
    full_until_ = {};
  if (steady_clock::now() >= full_until_)
    note_trouble({});
  return all_news;
}

void service::note_trouble(const std::string& why) {
  const std::scoped_lock lock{mutex_};
  if (why == trouble_)
    return;
  trouble_ = why;
  if (why.empty())
    spdlog::info("the ledger works again");
  else
    spdlog::warn("the ledger does not work, so stored calls wait or are refused: {}", why);
}

void service::tell(const backlog_news& news) {
  const std::scoped_lock lock{mutex_};
  for (const auto& [key, hear] : listeners_)
    hear(news);
}

} // namespace troupe::ledger
