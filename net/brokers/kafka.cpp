#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "net/brokers/kafka_client.hpp"

#include <algorithm>
#include <deque>
#include <span>
#include <utility>

namespace troupe::net {

namespace {

constexpr int answer_limit_ms = 5000;
constexpr duration commit_pause = 250ms;
/// How long messages in flight may take when their partitions are revoked. The whole group waits
/// meanwhile.
constexpr duration revocation_limit = 30s;
/// A fetch error is forgotten after this time, within which a lasting one recurs.
constexpr duration fetch_error_lifetime = 5s;

std::span<rd_kafka_topic_partition_t> items_of(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<std::size_t>(list.cnt)};
}

string_map consumer_properties(const subscription_plan& plan) {
  const auto group = setting(plan, "consumergroup");
  return {{"group.id", group.empty() ? plan.uid : group},
          // Static membership: a successor takes over at once, without waiting out our session.
          {"group.instance.id",
           "troupe-" + sha256{}.add_parts({plan.uid, plan.topic}).hex().substr(0, 24)},
          {"session.timeout.ms", "10000"},
          {"enable.auto.commit", "false"},
          {"enable.auto.offset.store", "false"},
          {"auto.offset.reset", "earliest"},
          {"queued.max.messages.kbytes", "4096"},
          {"queued.min.messages", "5000"},
          {"max.partition.fetch.bytes", "262144"},
          {"topic.metadata.refresh.interval.ms", "30000"}};
}

string_map producer_properties() {
  return {{"acks", "all"},
          {"linger.ms", "0"},
          {"max.in.flight", "1"},
          {"message.timeout.ms", "10000"},
          // The broker decides what is too large. It judges a whole batch, so batches stay small.
          {"message.max.bytes", "100000000"},
          {"batch.size", "4096"}};
}

queue_message copy_of(const rd_kafka_message_t& record, message_id id) {
  const auto text = [](const void* bytes, std::size_t size) {
    return size == 0 ? "" : std::string{static_cast<const char*>(bytes), size};
  };
  queue_message message{id, record.partition, {}, text(record.payload, record.len)};
  if (record.key != nullptr)
    message.facts.emplace_back("X-Troupe-Message-Key",
                               percent_encode(text(record.key, record.key_len)));
  if (record.payload == nullptr)
    message.facts.emplace_back("X-Troupe-Message-Tombstone", "true");
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&record, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return message;
  const char* name = nullptr;
  const void* value = nullptr;
  for (std::size_t i = 0, size = 0;
       rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++i)
    message.headers.emplace_back(name, text(value, size));
  return message;
}

/// Each partition has a queue of its own, so that a slow one holds up no other. A message stays in
/// flight until the broker has confirmed an offset beyond it.
class kafka final : public broker {
public:
  kafka(subscription_plan plan, waker wake) : plan_{std::move(plan)}, wake_{std::move(wake)} {}

  void connect(broker_update& news) override {
    recall_all(news);
    producer_.reset();
    consumer_.reset();
    rebalance_.reset();
    published_.clear();
    is_committing_ = is_assigned_ = false;
    consumer_ = std::make_unique<kafka_client>(
        RD_KAFKA_CONSUMER, plan_, consumer_properties(plan_),
        kafka_client::listeners{
            [this](bool is_assigned, const auto& list) {
              rebalance_ = {is_assigned,
                            kafka_partitions{rd_kafka_topic_partition_list_copy(&list)},
                            steady_clock::now()};
            },
            [this](auto code, const auto* offsets) { committed(code, offsets); }},
        wake_);
    auto topics = plan_.reply_topics;
    topics.insert(topics.begin(), plan_.topic);
    for (const auto& topic : topics)
      if (const auto obstacle = consumer_->obstacle_to(topic); !obstacle.empty())
        throw error{errc::unavailable, obstacle};
    outage_.clear();
    const kafka_partitions wanted{rd_kafka_topic_partition_list_new(1)};
    rd_kafka_topic_partition_list_add(wanted.get(), plan_.topic.c_str(), RD_KAFKA_PARTITION_UA);
    check_kafka(rd_kafka_subscribe(consumer_->get(), wanted.get()), "cannot subscribe");
  }

  void poll(std::size_t window, broker_update& news) override {
    consumer_->poll();
    if (producer_)
      producer_->poll();
    std::ranges::move(std::exchange(published_, {}), std::back_inserter(news.published));
    if (rebalance_)
      follow_rebalance(*rebalance_, news);
    if (const auto offsets = finished_offsets();
        offsets->cnt > 0 && !is_committing_ && steady_clock::now() >= commit_at_) {
      check_kafka(rd_kafka_commit(consumer_->get(), offsets.get(), 1), "cannot commit");
      is_committing_ = true;
    }
    consume(rebalance_ ? 0 : window, news);
    if (steady_clock::now() > fetch_failed_at_ + fetch_error_lifetime)
      fetch_error_.clear();
    if (consumer_->has_had_errors() && steady_clock::now() >= probe_at_) {
      outage_ = consumer_->obstacle_to(plan_.topic);
      probe_at_ = steady_clock::now() + 1s;
    }
    for (const auto& trouble : {outage_, consumer_->group_error(), fetch_error_, commit_error_}) {
      if (is_assigned_ || !trouble.empty())
        news.messages.trouble = trouble;
      if (!trouble.empty())
        break;
    }
  }

  void publish(message_id id, const queue_record& record, broker_update& /*news*/) override {
    if (!producer_)
      producer_ = std::make_unique<kafka_client>(
          RD_KAFKA_PRODUCER, plan_, producer_properties(),
          kafka_client::listeners{
              .delivered = [this](message_id of, auto code) { delivered(of, code); }},
          wake_);
    auto* headers = rd_kafka_headers_new(record.headers.size());
    for (const auto& [name, value] : record.headers)
      rd_kafka_header_add(headers, name.data(), std::ssize(name), value.data(), std::ssize(value));
    // NOLINTBEGIN(performance-no-int-to-ptr): the library only hands it back.
    const auto code = rd_kafka_producev(
        producer_->get(), RD_KAFKA_V_TOPIC(record.topic.c_str()),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_VALUE(const_cast<char*>(record.body.data()), record.body.size()),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(reinterpret_cast<void*>(id)),
        RD_KAFKA_V_END);
    // NOLINTEND(performance-no-int-to-ptr)
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_headers_destroy(headers);
      delivered(id, code);
    }
  }

  void acknowledge(message_id id) override {
    if (const auto found = held_.extract(id))
      for (auto& one : partitions_.at(found.mapped()).in_flight)
        one.is_finished |= one.id == id;
  }

  queue_lag lag() override {
    queue_lag waiting;
    for (const auto& [number, one] : partitions_) {
      std::int64_t first = 0;
      std::int64_t end = 0; // As of the last fetch.
      rd_kafka_get_watermark_offsets(consumer_->get(), plan_.topic.c_str(), number, &first, &end);
      // Until we have taken a message, we only know what the library has fetched.
      waiting[number] = one.next_offset
                            ? std::max<std::int64_t>(end - *one.next_offset, 0)
                            : static_cast<std::int64_t>(rd_kafka_queue_length(one.records.get()));
    }
    return waiting;
  }

  void leave() override { check_kafka(commit_and_wait(*finished_offsets()), "cannot commit"); }

private:
  struct taken {
    message_id id = 0;
    std::int64_t offset = 0;
    bool is_finished = false;
  };

  struct partition {
    kafka_queue records;
    std::deque<taken> in_flight = {};
    std::optional<std::int64_t> next_offset = {};
  };

  struct rebalance {
    bool is_assignment = false; ///< Otherwise all partitions are revoked.
    kafka_partitions partitions;
    time_point since;
  };

  /// librdkafka's own synchronous commit has no time limit.
  [[nodiscard]] rd_kafka_resp_err_t
  commit_and_wait(const rd_kafka_topic_partition_list_t& offsets) const {
    if (offsets.cnt == 0)
      return RD_KAFKA_RESP_ERR_NO_ERROR;
    const kafka_queue answers{rd_kafka_queue_new(consumer_->get())};
    if (const auto code =
            rd_kafka_commit_queue(consumer_->get(), &offsets, answers.get(), nullptr, nullptr))
      return code;
    const c_pointer<rd_kafka_event_t, rd_kafka_event_destroy> answer{
        rd_kafka_queue_poll(answers.get(), answer_limit_ms)};
    return answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  }

  void follow_rebalance(const rebalance& change, broker_update& news) {
    if (change.is_assignment) {
      take_up(*change.partitions);
    } else {
      const auto are_still_ours = rd_kafka_assignment_lost(consumer_->get()) == 0;
      if (are_still_ours && !held_.empty() && steady_clock::now() < change.since + revocation_limit)
        return;
      if (are_still_ours)
        (void)commit_and_wait(*finished_offsets()); // Or the next owner repeats the messages.
      recall_all(news);
      check_kafka(rd_kafka_assign(consumer_->get(), nullptr), "cannot give up partitions");
    }
    rebalance_.reset();
  }

  void take_up(rd_kafka_topic_partition_list_t& assigned) {
    if (assigned.cnt > 0 && !equal_ignoring_case(setting(plan_, "offsetresetpolicy"), "earliest"))
      start_new_partitions(assigned);
    for (const auto& one : items_of(assigned)) {
      auto& records = partitions_[one.partition].records;
      records.reset(rd_kafka_queue_get_partition(consumer_->get(), one.topic, one.partition));
      if (!records)
        throw error{errc::unavailable, "cannot open partition " + std::to_string(one.partition)};
      rd_kafka_queue_forward(records.get(), nullptr);
      consumer_->wake_for(records.get());
    }
    check_kafka(rd_kafka_assign(consumer_->get(), &assigned), "cannot take up partitions");
    is_assigned_ = true;
  }

  /// Starts new partitions at `plan_.since`. librdkafka's `latest` would skip until it connects.
  void start_new_partitions(rd_kafka_topic_partition_list_t& assigned) {
    auto* client = consumer_->get();
    check_kafka(rd_kafka_committed(client, &assigned, answer_limit_ms), "cannot read offsets");
    const kafka_partitions fresh{rd_kafka_topic_partition_list_new(0)};
    std::map<std::int32_t, std::int64_t> ends;
    for (const auto& one : items_of(assigned)) {
      check_kafka(one.err, "cannot read offsets");
      if (std::int64_t first = 0; one.offset < 0) {
        check_kafka(rd_kafka_query_watermark_offsets(client, one.topic, one.partition, &first,
                                                     &ends[one.partition], answer_limit_ms),
                    "cannot find a partition's end");
        rd_kafka_topic_partition_list_add(fresh.get(), one.topic, one.partition)->offset =
            plan_.since.time_since_epoch().count();
      }
    }
    if (fresh->cnt == 0)
      return;
    check_kafka(rd_kafka_offsets_for_times(client, fresh.get(), answer_limit_ms), "cannot seek");
    for (auto& one : items_of(*fresh)) {
      check_kafka(one.err, "cannot seek");
      if (one.offset < 0)
        one.offset = ends.at(one.partition);
    }
    check_kafka(commit_and_wait(*fresh), "cannot commit");
  }

  void recall_all(broker_update& news) {
    for (const auto& [id, number] : std::exchange(held_, {}))
      news.messages.recalled.push_back(id);
    partitions_.clear();
    commit_error_.clear();
    fetch_error_.clear();
  }

  void consume(std::size_t window, broker_update& news) {
    std::size_t in_flight = 0;
    for (const auto& [number, one] : partitions_)
      in_flight += one.in_flight.size();
    const auto share =
        std::max<std::size_t>(2, window / std::max<std::size_t>(partitions_.size(), 1));
    // Round robin, from after the partition that was served last, so that none starves.
    auto next = partitions_.upper_bound(last_served_);
    for (std::size_t idle = 0; in_flight < window && idle < partitions_.size(); ++next) {
      ++idle;
      if (next == partitions_.end())
        next = partitions_.begin();
      if (next->second.in_flight.size() < share && take_one(next->second, news)) {
        last_served_ = next->first;
        ++in_flight;
        idle = 0;
      }
    }
  }

  bool take_one(partition& from, broker_update& news) {
    const c_pointer<rd_kafka_message_t, rd_kafka_message_destroy> record{
        rd_kafka_consume_queue(from.records.get(), 0)};
    if (!record)
      return false;
    if (record->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      fetch_error_ = std::string{"cannot fetch: "} + rd_kafka_err2str(record->err);
      fetch_failed_at_ = steady_clock::now();
      return false;
    }
    fetch_error_.clear();
    held_[++last_id_] = record->partition;
    from.in_flight.push_back({last_id_, record->offset});
    from.next_offset = record->offset + 1;
    news.messages.arrived.push_back(copy_of(*record, last_id_));
    return true;
  }

  [[nodiscard]] kafka_partitions finished_offsets() const {
    kafka_partitions offsets{rd_kafka_topic_partition_list_new(0)};
    for (const auto& [number, one] : partitions_)
      if (const auto open = std::ranges::find(one.in_flight, false, &taken::is_finished);
          open != one.in_flight.begin())
        rd_kafka_topic_partition_list_add(offsets.get(), plan_.topic.c_str(), number)->offset =
            std::prev(open)->offset + 1;
    return offsets;
  }

  void committed(rd_kafka_resp_err_t code, const rd_kafka_topic_partition_list_t* offsets) {
    is_committing_ = false;
    commit_error_.clear();
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      commit_error_ = std::string{"cannot commit: "} + rd_kafka_err2str(code);
      commit_at_ = steady_clock::now() + commit_pause;
      return;
    }
    for (const auto& one : items_of(*offsets))
      if (const auto found = partitions_.find(one.partition);
          found != partitions_.end() && one.err == RD_KAFKA_RESP_ERR_NO_ERROR)
        std::erase_if(found->second.in_flight, [&](const taken& message) {
          return message.is_finished && message.offset < one.offset;
        });
  }

  void delivered(message_id id, rd_kafka_resp_err_t code) {
    const auto is_too_large = code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                              code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
    published_.push_back({id});
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
      published_.back().problem = {is_too_large ? errc::too_large : errc::unavailable,
                                   rd_kafka_err2str(code)};
  }

  subscription_plan plan_;
  waker wake_;
  std::unique_ptr<kafka_client> consumer_;
  std::unique_ptr<kafka_client> producer_;       ///< Null until there is a reply.
  std::map<std::int32_t, partition> partitions_; ///< After the client, which must outlive them.
  std::map<message_id, std::int32_t> held_;      ///< Not acknowledged yet, with their partitions.
  std::optional<rebalance> rebalance_;
  std::vector<publish_result> published_;
  message_id last_id_ = 0;
  std::int32_t last_served_ = 0;
  bool is_assigned_ = false;
  bool is_committing_ = false;
  time_point commit_at_;
  time_point probe_at_;
  time_point fetch_failed_at_;
  std::string outage_;
  std::string fetch_error_;
  std::string commit_error_;
};

} // namespace

std::unique_ptr<broker> make_kafka(subscription_plan plan, broker::waker wake) {
  return std::make_unique<kafka>(std::move(plan), std::move(wake));
}

} // namespace troupe::net
