#pragma once

#include "messages/queries.hpp"

#include <caf/typed_response_promise.hpp>

#include <map>

namespace troupe::actors {

/// This node's queries that await another node's reply. Each is answered, however it ends.
class open_queries {
public:
  using promise = caf::typed_response_promise<query_answered>;

  open_queries() = default;
  open_queries(const open_queries&) = delete;
  open_queries& operator=(const open_queries&) = delete;
  ~open_queries() {
    for (auto& [id, one] : open_)
      one.reply.deliver(caf::make_error(caf::sec::request_receiver_down));
  }

  /// Returns the id to send with the query.
  [[nodiscard]] std::uint64_t add(std::string node, promise reply) {
    open_[++last_id_] = {std::move(node), std::move(reply)};
    return last_id_;
  }

  void answer(query_answered answered) {
    if (auto one = open_.extract(answered.id))
      one.mapped().reply.deliver(std::move(answered));
  }

  void link_closed(const std::string& node) {
    for (auto& [id, one] : open_)
      if (one.node == node)
        one.reply.deliver(
            query_answered{id, failure{errc::unavailable, "the link to " + node + " broke"}});
    std::erase_if(open_, [&](const auto& one) { return one.second.node == node; });
  }

private:
  struct query {
    std::string node;
    promise reply;
  };

  std::map<std::uint64_t, query> open_;
  std::uint64_t last_id_ = 0;
};

} // namespace troupe::actors
