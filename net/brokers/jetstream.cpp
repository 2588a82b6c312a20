#include "base/text.hpp"
#include "base/url.hpp"
#include "net/brokers/jetstream_consumer.hpp"

#include <algorithm>
#include <deque>
#include <utility>

namespace troupe::net {

namespace {

constexpr duration pull_lifetime = 5s;
constexpr duration answer_limit = 5s;
/// A server that crashes forgets its latest acknowledgements.
constexpr std::size_t remembered_acknowledgements = 4096;

// JetStream's `err_code`.
constexpr std::int64_t message_too_large = 10'054;
constexpr std::int64_t headers_too_large = 10'097;

std::string header_of(const nats_message& message, std::string_view name) {
  const auto found = std::ranges::find(message.headers, name, &header_list::value_type::first);
  return found == message.headers.end() ? "" : found->second;
}

/// The stream's sequence number and the time, which stay the same in each delivery.
std::string identity_of(std::string_view ack_subject) {
  const auto tokens = split(ack_subject, '.');
  constexpr std::size_t short_form = 9;
  const std::size_t sequence = tokens.size() > short_form ? 7 : 5;
  return std::string{tokens.at(sequence)}.append("-").append(tokens.at(sequence + 2));
}

/// A server that refuses to describe the consumer has not said that nothing waits.
std::optional<std::int64_t> pending_in(const json::value& consumer_info) {
  if (!value_at(consumer_info, {"num_pending"}).is_number())
    return std::nullopt;
  return number_at(consumer_info, {"num_pending"});
}

/// Sends pull requests itself, since the library's fetch would block the thread that must
/// acknowledge. An unacknowledged message stays ours across a reconnect.
class jetstream final : public broker {
public:
  jetstream(subscription_plan plan, waker wake) : plan_{std::move(plan)}, wake_{std::move(wake)} {}

  void connect(broker_update& news) override {
    unconfirmed_.clear();
    pending_.reset();
    link_.reset();
    link_ = std::make_unique<nats_link>(plan_, wake_);
    const auto consumer = establish_consumer(*link_, plan_);
    consumer_ = consumer.path;
    // Whoever deletes a consumer wants its messages again.
    if (std::exchange(consumer_created_, consumer.created) != consumer.created || consumer.is_new)
      remember_at_most(0);
    const auto limit = [&](const char* key, std::int64_t ours) {
      const auto theirs = number_at(consumer.config, {key});
      return theirs > 0 ? std::min(theirs, ours) : ours;
    };
    renew_every_ = duration{limit("ack_wait", default_ack_wait.count())} / 4;
    pull_lifetime_ = duration{limit("max_expires", pull_lifetime.count())};
    max_batch_ = static_cast<std::size_t>(limit("max_batch", 1'000'000));
    asked_ = 0;
    renew_at_ = {};
    news.messages.trouble = "";
  }

  void poll(std::size_t window, broker_update& news) override {
    const auto now = steady_clock::now();
    receive(news);
    link_->check_connection();
    if (now >= renew_at_) {
      renew_at_ = now + renew_every_;
      for (const auto& [id, message] : held_)
        link_->publish({.subject = message.ack_subject, .body = "+WPI"});
    }
    std::erase_if(unconfirmed_, [&](const auto& one) {
      if (now > one.second + answer_limit)
        news.published.push_back({one.first, failure{errc::unavailable, "no confirmation came"}});
      return now > one.second + answer_limit;
    });
    if (asked_ > 0 && now > pulled_at_ + pull_lifetime_ + answer_limit)
      throw error{errc::unavailable, "the consumer " + consumer_ + " does not answer"};
    // A quarter of the window at a time, since a request costs the server as much as a message.
    if (const auto taken = held_.size() + asked_;
        taken + std::max<std::size_t>(window / 4, 1) <= window)
      pull(std::min(window - taken, max_batch_));
  }

  void publish(message_id id, const queue_record& record, broker_update& news) override {
    nats_message message{record.topic, link_->inbox() + '.' + std::to_string(id), {}, record.body};
    // The library misreads an empty value, and the server would obey its own headers.
    for (const auto& header : record.headers)
      if (!header.second.empty() &&
          !equal_ignoring_case(std::string_view{header.first}.substr(0, 5), "Nats-"))
        message.headers.push_back(header);
    // With an id, the stream drops a repeated publication.
    message.headers.emplace_back("Nats-Msg-Id",
                                 join({consumer_, consumer_created_, held_.at(id).identity,
                                       record.topic, std::to_string(record.body.size())},
                                      "-"));
    try {
      link_->publish(message);
      unconfirmed_[id] = steady_clock::now();
    } catch (const error& refusal) {
      news.published.push_back({id, failure_of(refusal)});
    }
  }

  void acknowledge(message_id id) override {
    const auto found = held_.find(id);
    if (found == held_.end())
      return;
    link_->publish({.subject = found->second.ack_subject, .body = "+ACK"});
    acknowledged_.push_back(std::move(found->second.identity));
    held_.erase(found);
    remember_at_most(remembered_acknowledgements);
  }

  queue_lag lag() override {
    link_->publish({"$JS.API.CONSUMER.INFO." + consumer_, link_->inbox() + ".info"});
    return pending_ ? queue_lag{{0, *pending_}} : queue_lag{};
  }

  void leave() override {
    link_->close_inbox();
    broker_update unwanted;
    receive(unwanted);
    for (const auto& [id, message] : held_)
      link_->publish({.subject = message.ack_subject, .body = "-NAK"});
    link_->flush();
  }

private:
  struct claim {
    std::string identity;
    std::string ack_subject;
  };

  void remember_at_most(std::size_t count) {
    for (; acknowledged_.size() > count; acknowledged_.pop_front())
      known_.erase(acknowledged_.front());
  }

  void pull(std::size_t count) {
    link_->publish(
        {"$JS.API.CONSUMER.MSG.NEXT." + consumer_,
         link_->inbox() + ".pull",
         {},
         json::serialize(json::object{{"batch", count}, {"expires", pull_lifetime_.count()}})});
    asked_ += count;
    pulled_at_ = steady_clock::now();
  }

  void receive(broker_update& news) {
    std::string refusal;
    for (auto& message : link_->take()) {
      const auto last_token = message.subject.substr(message.subject.rfind('.') + 1);
      if (message.reply_to.starts_with("$JS.ACK."))
        take(std::move(message), news);
      else if (last_token == "info")
        pending_ = pending_in(json_or_null(message.body));
      else if (const auto id = parse_integer<message_id>(last_token))
        confirm(*id, message, news);
      else if (const auto unfilled = header_of(message, "Nats-Pending-Messages"); !unfilled.empty())
        asked_ -= std::min(asked_, parse_integer<std::size_t>(unfilled).value_or(0));
      else if (header_of(message, "Status") == "408")
        asked_ = 0;
      else
        refusal = header_of(message, "Status") + ' ' + header_of(message, "Description");
    }
    if (!refusal.empty())
      throw error{errc::unavailable, "the consumer " + consumer_ + " answers " + refusal};
  }

  void take(nats_message message, broker_update& news) {
    asked_ -= std::min<std::size_t>(asked_, 1);
    auto identity = identity_of(message.reply_to);
    const auto [place, is_new] = known_.try_emplace(identity, last_id_ + 1);
    if (is_new) {
      held_[++last_id_] = {std::move(identity), std::move(message.reply_to)};
      news.messages.arrived.push_back(
          {last_id_,
           {},
           std::move(message.headers),
           std::move(message.body),
           header_list{{"X-Troupe-Message-Subject", percent_encode(message.subject)}}});
    } else if (!held_.contains(place->second)) {
      link_->publish({.subject = message.reply_to, .body = "+ACK"});
    }
  }

  void confirm(message_id id, const nats_message& answer, broker_update& news) {
    if (unconfirmed_.erase(id) == 0)
      return;
    const auto body = json_or_null(answer.body);
    const auto code = number_at(body, {"error", "err_code"});
    const auto refusal = text_at(body, {"error", "description"});
    auto& problem = news.published.emplace_back(publish_result{id}).problem;
    if (code == message_too_large || code == headers_too_large)
      problem = {errc::too_large, refusal};
    else if (number_at(body, {"seq"}) == 0 || !refusal.empty())
      problem = {errc::unavailable, refusal.empty() ? "no stream holds that subject" : refusal};
  }

  subscription_plan plan_;
  waker wake_;
  std::unique_ptr<nats_link> link_;
  std::string consumer_; ///< `STREAM.NAME`.
  std::string consumer_created_;
  duration renew_every_{};
  duration pull_lifetime_{};
  std::size_t max_batch_ = 1;

  std::size_t asked_ = 0;               ///< What the open pull requests may still bring.
  std::optional<std::int64_t> pending_; ///< Undelivered messages, as the server last reported.
  time_point pulled_at_;
  time_point renew_at_;
  message_id last_id_ = 0;
  std::map<message_id, claim> held_;
  std::map<message_id, time_point> unconfirmed_;
  std::deque<std::string> acknowledged_;
  std::map<std::string, message_id> known_; ///< The identities in `held_` and `acknowledged_`.
};

} // namespace

std::unique_ptr<broker> make_jetstream(subscription_plan plan, broker::waker wake) {
  return std::make_unique<jetstream>(std::move(plan), std::move(wake));
}

} // namespace troupe::net
