#include "net/brokers/driver.hpp"

#include "base/back_off.hpp"
#include "net/brokers/broker.hpp"
#include "resources/brokers/brokers.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <utility>

namespace troupe::net {

namespace {

constexpr duration poll_interval = 250ms;
constexpr duration lag_interval = 1s;
/// How long a closing subscription may take to send its remaining replies and acknowledgements.
constexpr duration closing_limit = 5s;

std::unique_ptr<broker> make_broker(const subscription_plan& plan, broker::waker wake) {
  static const std::map<std::string, decltype(&make_kafka)> makers{
      {"kafka", make_kafka}, {"nats-jetstream", make_jetstream}};
  return makers.at(plan.broker)(plan, std::move(wake));
}

struct commands {
  std::size_t window = 0;
  std::vector<std::pair<message_id, record_source>> settled;
  bool is_closing = false;
};

/// Carries commands and wake-ups to the driver's thread, from the owner and the broker's library.
class command_queue {
public:
  void change(const std::function<void(commands&)>& edit) {
    {
      const std::scoped_lock lock{mutex_};
      edit(orders_);
      has_news_ = true;
    }
    changed_.notify_one();
  }

  [[nodiscard]] commands take(duration max_wait) {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, max_wait, [this] { return has_news_; });
    has_news_ = false;
    return {orders_.window, std::exchange(orders_.settled, {}), orders_.is_closing};
  }

private:
  std::mutex mutex_;
  std::condition_variable changed_;
  commands orders_;
  bool has_news_ = true;
};

/// What is the same for every broker: reconnecting, and a reply before its acknowledgement.
class driver {
public:
  driver(const subscription_plan& plan, const std::shared_ptr<command_queue>& box,
         const std::function<void(queue_update)>& tell)
      : box_{*box}, tell_{tell}, drops_failed_{plan.drops_failed},
        broker_{make_broker(plan, [box] { box->change([](commands&) {}); })} {}

  void run() {
    for (auto give_up_at = never;;) {
      auto [window, settled, is_closing] = box_.take(poll_interval);
      if (is_closing)
        give_up_at = std::min(give_up_at, steady_clock::now() + closing_limit);
      for (auto& [id, source] : settled)
        next_record(id, std::move(source));
      const auto owes_nothing = [&] { return replies_.empty() && acknowledgements_.empty(); };
      if (is_connected_ || !is_closing || !owes_nothing())
        turn(is_closing ? 0 : window);
      if (is_closing && (owes_nothing() || steady_clock::now() >= give_up_at))
        break;
    }
    if (is_connected_)
      broker_->leave();
  }

private:
  struct reply {
    record_source source;
    queue_record record;
    time_point publish_at = {}; ///< `never` while the broker has it.
    back_off pauses = {};
    std::string trouble = {};
  };

  void next_record(message_id id, record_source source) {
    replies_.erase(id);
    if (auto record = source ? source() : std::nullopt)
      replies_[id] = {std::move(source), std::move(*record)};
    else
      acknowledgements_.push_back(id);
  }

  void turn(std::size_t window) {
    broker_update news;
    try {
      if (!is_connected_ && steady_clock::now() >= connect_at_) {
        broker_->connect(news);
        is_connected_ = true;
      }
      if (is_connected_)
        exchange(window, news);
    } catch (const std::exception& thrown) {
      is_connected_ = false;
      connect_at_ = steady_clock::now() + pauses_.next();
      news.messages.trouble = thrown.what();
      for (auto& [id, one] : replies_)
        one.publish_at = {};
    }
    for (const auto id : news.messages.recalled)
      replies_.erase(id);
    for (const auto& result : news.published)
      note(result);
    if (is_connected_ && !news.published.empty())
      box_.change([](commands&) {});
    report(std::move(news.messages));
  }

  void exchange(std::size_t window, broker_update& news) {
    const auto now = steady_clock::now();
    for (auto& [id, one] : replies_) {
      if (one.publish_at <= now) {
        broker_->publish(id, one.record, news);
        one.publish_at = never;
      }
    }
    for (const auto id : acknowledgements_)
      broker_->acknowledge(id);
    acknowledgements_.clear();
    broker_->poll(window, news);
    if (now >= measure_lag_at_) {
      measure_lag_at_ = now + lag_interval;
      news.messages.lag = broker_->lag();
    }
    // Reset the back-off late, or a failure that shows after connecting would be retried at once.
    if (now > connect_at_ + back_off::longest)
      pauses_.reset();
  }

  void note(const publish_result& result) {
    const auto found = replies_.find(result.id);
    if (found == replies_.end())
      return;
    auto& one = found->second;
    if (!result.problem)
      return next_record(result.id, nullptr);
    if (result.problem->code == errc::too_large) {
      if (auto other = one.source()) {
        one = {std::move(one.source), std::move(*other)};
        return;
      }
      if (drops_failed_)
        return next_record(result.id, nullptr);
    }
    one.trouble = "cannot publish to " + one.record.topic + ": " + result.problem->message;
    one.publish_at = steady_clock::now() + one.pauses.next();
  }

  void report(queue_update news) {
    if (news.trouble)
      broker_trouble_ = news.trouble;
    // The lag at a broker in trouble is unknown, whatever its library remembers.
    if (broker_trouble_ != "")
      news.lag.emplace();
    if (news.lag == told_lag_)
      news.lag.reset();
    else if (news.lag)
      told_lag_ = *news.lag;
    auto trouble = broker_trouble_;
    for (const auto& [id, one] : replies_)
      if (trouble == "")
        trouble = one.trouble;
    news.trouble = std::exchange(told_trouble_, trouble) == trouble ? std::nullopt : trouble;
    if (news.trouble || news.lag || !news.arrived.empty() || !news.recalled.empty())
      tell_(std::move(news));
  }

  command_queue& box_;
  const std::function<void(queue_update)>& tell_;
  bool drops_failed_;
  std::unique_ptr<broker> broker_;
  bool is_connected_ = false;
  time_point connect_at_;
  back_off pauses_;
  std::map<message_id, reply> replies_;
  std::vector<message_id> acknowledgements_;
  std::optional<std::string> broker_trouble_;
  std::optional<std::string> told_trouble_;
  time_point measure_lag_at_;
  queue_lag told_lag_;
};

class driven_subscription final : public subscription {
public:
  driven_subscription() = default;
  driven_subscription(const driven_subscription&) = delete;
  driven_subscription& operator=(const driven_subscription&) = delete;
  ~driven_subscription() override { close(); }

  void set_window(std::size_t messages) override {
    box->change([&](commands& wanted) { wanted.window = messages; });
  }

  void settle(message_id id, record_source reply) override {
    box->change([&](commands& wanted) { wanted.settled.emplace_back(id, std::move(reply)); });
  }

  void close() override {
    box->change([](commands& wanted) { wanted.is_closing = true; });
  }

  const std::shared_ptr<command_queue> box = std::make_shared<command_queue>();
};

} // namespace

std::unique_ptr<subscription> subscribe(task_group& threads, subscription_plan plan,
                                        std::function<void(queue_update)> tell) {
  auto made = std::make_unique<driven_subscription>();
  threads.run([box = made->box, plan = std::move(plan), tell = std::move(tell)] {
    pthread_setname_np(pthread_self(), "troupe-queue");
    try {
      driver{plan, box, tell}.run();
    } catch (const std::exception& thrown) {
      spdlog::warn("queue {} may repeat some messages: {}", plan.trigger.text(), thrown.what());
    }
    tell({.is_closed = true});
  });
  return made;
}

std::string setting(const subscription_plan& plan, std::string_view name) {
  const auto found = plan.settings.find(name);
  return found == plan.settings.end() ? "" : found->second;
}

bool wants_tls(const subscription_plan& plan) {
  if (plan.settings.contains("tls"))
    return is_enabled(setting(plan, "tls"));
  return plan.settings.contains("ca") || plan.settings.contains("cert");
}

} // namespace troupe::net
