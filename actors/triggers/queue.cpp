#include "actors/triggers/source_kinds.hpp"
#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>

namespace troupe::actors {

namespace {

constexpr std::size_t max_default_calls = 32;
constexpr std::string_view fact_prefix = "X-Troupe-Message-";

header_list headers_of(const trigger_plan& plan, const queue_spec& spec) {
  const auto& names =
      spec.is_keda ? find_broker(spec.broker)->keda_headers : fissions_queue_headers;
  header_list headers;
  headers.emplace_back(names.topic, spec.topic);
  headers.emplace_back(names.response_topic, spec.response_topic);
  headers.emplace_back(names.error_topic, spec.error_topic);
  if (!names.trigger.empty())
    headers.emplace_back(names.trigger, plan.meta().key.name);
  if (!spec.content_type.empty())
    headers.emplace_back("Content-Type", spec.content_type);
  return headers;
}

/// CGI and WSGI read `_` as `-`.
bool is_same_header(std::string_view one, std::string_view other) {
  const auto plain = [](char c) { return c == '_' ? '-' : to_lower(c); };
  return std::ranges::equal(one, other, {}, plain, plain);
}

/// What a trigger shares with its replies, which are made on the broker's thread.
struct reply_context {
  trigger_plan plan;
  std::function<void(const std::string& cause)> mark_failed;
  std::atomic<std::size_t> failures = 0;
};

/// Yields the records to try for one message: each is the fallback if the last was too large.
class replies {
public:
  replies(std::shared_ptr<reply_context> context, outbox::ended event)
      : context_{std::move(context)}, event_{std::move(event)},
        next_{event_.how == outbox::outcome::delivered ? form::response : form::error} {}

  std::optional<queue_record> operator()() {
    const auto& plan = context_->plan;
    const auto& spec = std::get<queue_spec>(plan.trigger->spec.source);
    auto& answer = event_.last;
    if (next_ == form::response) {
      next_ = form::refused_response;
      auto excerpt = answer.body.substr(0, answer_excerpt_bytes);
      return queue_record{spec.response_topic, std::move(answer.headers),
                          std::exchange(answer.body, std::move(excerpt))};
    }
    const auto has_no_other = next_ == form::none || spec.error_topic.empty();
    if (has_no_other && next_ != form::error && !plan.drops_failed())
      return std::nullopt;
    if (next_ == form::refused_response) {
      answer.cause = "the answer is too large for the broker";
      spdlog::warn("{}: a call failed: {}", title_of(plan), answer.cause);
      context_->mark_failed(answer.cause);
      next_ = form::error;
    }
    if (has_no_other) {
      spdlog::warn("{} dropped a message of {} bytes: {}", title_of(plan), event_.call.body.size(),
                   next_ == form::none ? "it is too large for the errorTopic"
                                       : "it has no errorTopic");
      return std::nullopt;
    }
    if (next_ == form::error)
      ordinal_ = ++context_->failures;
    header_list headers{{"MessageSource", spec.topic},
                        {"RecycleCounter", std::to_string(ordinal_)}};
    if (next_ == form::error) {
      next_ = form::bare_message;
      return queue_record{spec.error_topic, std::move(headers), json::serialize(error_record())};
    }
    next_ = form::none;
    headers.emplace_back("StatusCode", std::to_string(answer.status));
    std::ranges::copy_if(event_.call.headers, std::back_inserter(headers),
                         [](const auto& one) { return one.first.starts_with(fact_prefix); });
    return queue_record{spec.error_topic, std::move(headers), event_.call.body};
  }

private:
  enum class form : std::uint8_t { response, refused_response, error, bare_message, none };

  [[nodiscard]] json::object error_record() const {
    const auto& [id, how, call, answer] = event_;
    json::object headers;
    for (const auto& [name, value] : call.headers) {
      auto& values = headers.emplace(valid_utf8(name), json::array{}).first->value();
      values.get_array().emplace_back(valid_utf8(value));
    }
    json::object request{{"Message", valid_utf8(call.body)},
                         {"HTTPEndpoint", internal_path(call.target.function)},
                         {"Headers", std::move(headers)}};
    if (valid_utf8(call.body) != call.body)
      request["MessageBase64"] = base64_encode(call.body);
    return {{"FunctionHTTPRequest", std::move(request)},
            {"FunctionHTTPResponse",
             {{"ResponseBody", valid_utf8(answer.body.substr(0, answer_excerpt_bytes))},
              {"StatusCode", answer.status},
              {"ErrorString", valid_utf8(answer.cause)}}}};
  }

  std::shared_ptr<reply_context> context_;
  outbox::ended event_;
  std::size_t ordinal_ = 0; ///< Among the trigger's failures.
  form next_;
};

class queue final : public event_source {
public:
  queue(const trigger_plan& plan, outbox& events, const event_suppliers& suppliers,
        actor_executor on_actor)
      : plan_{plan}, spec_{std::get<queue_spec>(plan.trigger->spec.source)}, events_{events},
        suppliers_{suppliers}, on_actor_{std::move(on_actor)}, headers_{headers_of(plan, spec_)} {
    events_.set_rules({.highest_success = spec_.is_keda ? 299 : 200,
                       .max_retries = spec_.max_retries,
                       .keeps_failed = spec_.error_topic.empty() && !plan.drops_failed()});
    reply_context_->plan = plan;
    reply_context_->mark_failed = [this, on_actor = on_actor_](const std::string& cause) {
      on_actor([this, cause] { events_.mark_failed({cause, wall_now()}); });
    };
  }

  void start(const json::value& /*position*/, moment /*now*/) override {
    std::vector reply_topics{spec_.response_topic, spec_.error_topic};
    std::erase(reply_topics, "");
    subscription_ = suppliers_.subscribe(
        {plan_.meta().key, plan_.meta().uid, spec_.broker, spec_.topic, std::move(reply_topics),
         plan_.settings, plan_.created, plan_.drops_failed()},
        [this, on_actor = on_actor_](queue_update news) {
          on_actor([this, news = std::move(news)]() mutable { hear(std::move(news)); });
        });
  }

  void set_slots(std::size_t count) override {
    const auto is_serial = spec_.is_keda && find_broker(spec_.broker)->is_keda_serial;
    max_calls_ = std::min(count, is_serial ? 1 : max_default_calls);
    if (spec_.max_replicas > 0)
      max_calls_ = std::min(max_calls_, spec_.max_replicas);
    if (const auto chosen = plan_.settings.find("concurrent");
        count > 0 && chosen != plan_.settings.end())
      max_calls_ = parse_integer<std::size_t>(chosen->second).value_or(1);
    events_.set_max_calls(max_calls_);
  }

  void ended(outbox::ended event) override {
    const auto id = event.id;
    if (event.how == outbox::outcome::stored ||
        (event.how == outbox::outcome::delivered && spec_.response_topic.empty()))
      subscription_->settle(id, nullptr);
    else if (event.how != outbox::outcome::abandoned)
      subscription_->settle(id, replies{reply_context_, std::move(event)});
  }

  time_point advance(moment /*now*/) override {
    // The window is twice the calls, so that the next message is here when a call ends.
    if (const auto window = events_.is_closed() ? 0 : 2 * max_calls_ + events_.set_aside();
        std::exchange(window_, window) != window)
      subscription_->set_window(window);
    if (events_.is_closed() && events_.backlog() == 0)
      subscription_->close();
    return never;
  }

  [[nodiscard]] bool is_closed() const override { return is_closed_; }
  [[nodiscard]] source_health health() const override { return health_; }

  void describe(json::object& state, moment /*now*/) const override {
    state["source"] = spec_.topic;
    if (lag_.empty()) {
      // Any number of messages may wait at a broker that does not answer.
      if (!std::holds_alternative<connected>(health_))
        state["backlog"] = nullptr;
      return;
    }
    auto& partitions = state["lag"].emplace_array();
    for (const auto& [partition, messages] : lag_)
      partitions.push_back(json::object{{"partition", partition}, {"messages", messages}});
  }

private:
  void hear(queue_update news) {
    if (news.is_closed && !events_.is_closed())
      throw error{errc::internal, "its subscription has ended"};
    is_closed_ = news.is_closed;
    if (news.trouble)
      health_ = health_with(*news.trouble);
    if (news.lag)
      lag_ = std::move(*news.lag);
    for (auto& message : news.arrived)
      events_.add({message.id, call_for(message), message.partition});
    for (const auto id : news.recalled)
      events_.recall(id);
  }

  [[nodiscard]] bool is_triggers_own(std::string_view name) const {
    return is_same_header(name.substr(0, fact_prefix.size()), fact_prefix) ||
           std::ranges::any_of(headers_,
                               [&](const auto& own) { return is_same_header(own.first, name); });
  }

  [[nodiscard]] function_call call_for(queue_message& message) const {
    auto call = plan_.blank_call();
    call.headers = headers_;
    call.headers.insert(call.headers.end(), message.facts.begin(), message.facts.end());
    for (const auto& [name, value] : message.headers) {
      if (is_triggers_own(name))
        continue;
      call.headers.emplace_back(name, value);
      // CGI and WSGI servers drop a name with `_`, such as CloudEvents' `ce_id`.
      auto dashed = name;
      std::ranges::replace(dashed, '_', '-');
      if (dashed != name && std::ranges::none_of(message.headers, [&](const auto& one) {
            return equal_ignoring_case(one.first, dashed);
          }))
        call.headers.emplace_back(std::move(dashed), value);
    }
    call.body = std::move(message.body);
    call.wants_answer = !spec_.response_topic.empty();
    return call;
  }

  const trigger_plan& plan_;
  const queue_spec& spec_;
  outbox& events_;
  const event_suppliers& suppliers_;
  actor_executor on_actor_;
  header_list headers_;
  std::size_t max_calls_ = 0;
  std::size_t window_ = 0;
  std::shared_ptr<reply_context> reply_context_ = std::make_shared<reply_context>();
  source_health health_;
  queue_lag lag_;
  bool is_closed_ = false;
  std::unique_ptr<subscription> subscription_;
};

/// The ledger makes a stored call of each event, so the trigger has only a condition to report.
class built_in_topic final : public event_source {
public:
  explicit built_in_topic(bool has_ledger) : has_ledger_{has_ledger} {}

  void start(const json::value& /*position*/, moment /*now*/) override {}
  void ended(outbox::ended /*event*/) override {}
  time_point advance(moment /*now*/) override { return never; }

  [[nodiscard]] source_health health() const override {
    return health_with(has_ledger_ ? "" : no_ledger);
  }

  void describe(json::object& state, moment /*now*/) const override {
    for (const auto* count : {"delivered", "failed", "backlog", "inFlight"})
      state.erase(count);
  }

private:
  bool has_ledger_;
};

} // namespace

std::unique_ptr<event_source> make_queue(const trigger_plan& plan, outbox& events,
                                         const event_suppliers& suppliers,
                                         const actor_executor& on_actor) {
  if (std::get<queue_spec>(plan.trigger->spec.source).broker == brokers::built_in.name)
    return std::make_unique<built_in_topic>(suppliers.ledger.run_round != nullptr);
  return std::make_unique<queue>(plan, events, suppliers, on_actor);
}

} // namespace troupe::actors
