#pragma once

#include "ledger/attempts.hpp"
#include "ledger/calls.hpp"

// How a stored call ends, and who hears of it in the same commit.
namespace troupe::ledger {

/// The rules of one backlog, from its function and any trigger as they are now.
struct backlog_rules {
  retry_policy retry;
  duration max_age = {};
  std::size_t concurrency = 0;
  call_destination on_success = {};
  call_destination on_failure = {};
  /// Its calls are a topic's events, whose destinations get an answer or an event as it is.
  bool is_topic = false;
  bool drops_failed = false;
};

[[nodiscard]] backlog_rules rules_of(const delivery_catalog& catalog, const backlog_key& key);

/// Ends the call and tells its destination. If that cannot take the news, the call becomes a dead
/// letter, so that nothing is lost and nothing grows without a limit. The caller saves the call.
void conclude(transaction& ledger, call_record& call, ending how, const backlog_rules& rules);

} // namespace troupe::ledger
