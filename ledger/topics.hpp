#pragma once

#include "ledger/calls.hpp"

// Built-in topics. An event is a stored call for each of its topic's triggers.
namespace troupe::ledger {

struct event {
  std::string content_type;
  std::string body;
  header_list context = {}; ///< The headers that tie it to its cause, such as the request id.
  std::uint32_t depth = 0;
};

/// Those of the headers that belong in `event::context`.
[[nodiscard]] header_list context_in(const header_list& headers);

/// Returns the number of receivers. Refuses with `errc::at_capacity` unless all can take it.
std::size_t publish(transaction& ledger, const object_key& topic, const event& published);
/// The two halves of `publish`.
void vet(transaction& ledger, const object_key& topic, const event& published);
std::size_t add(transaction& ledger, const object_key& topic, const event& published);

/// The newest events, oldest first.
[[nodiscard]] std::vector<event_record> peek(transaction& ledger, const object_key& topic,
                                             std::uint64_t count);

/// How many of a trigger's events may run at once. With one, they keep their order.
[[nodiscard]] std::size_t concurrency_of(const queue_spec& trigger);

/// Removes up to `limit` excerpts that have expired, and returns how many.
std::size_t sweep_events(transaction& ledger, std::size_t limit);

} // namespace troupe::ledger
