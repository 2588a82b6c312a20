#pragma once

#include "api/context.hpp"
#include "messages/protocols/peers.hpp"

// The parts of the admin API that span nodes.
namespace troupe::api {

/// This node's reply.
[[nodiscard]] node_reply reply_to(const context& api, const node_query& query);

/// The named node's reply, or this node's for an empty name. Throws if the reply is a failure.
[[nodiscard]] node_reply ask(const context& api, const std::string& node, const node_query& query,
                             duration max_wait = effect_limit);

[[nodiscard]] json::object document_in(const node_reply& view);
[[nodiscard]] node_view view_of(const json::object& document);

struct node_answer {
  known_node node;
  json::object body = {};
  std::string error = {}; ///< Why there is no body.
};

/// The views of all nodes, by name. A node that is silent, or fails, has an error.
[[nodiscard]] std::vector<node_answer> ask_every_node(const context& api, const node_query& query,
                                                      duration max_wait);

/// An entry for the `gaps` of a view that spans nodes.
[[nodiscard]] json::object gap(std::string_view node, std::string_view error);

/// As `node_client::await_effect`, on every node. Throws, naming them, if ready nodes lag.
void await_effect_everywhere(const context& api, kind what, const object_key& key,
                             store_version version, duration max_wait);

} // namespace troupe::api
