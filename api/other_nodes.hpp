#pragma once

// The parts of the admin API that span nodes. A node asks another by sending it the same request
// over their link, with that node's name in `node`.

#include "api/node_client.hpp"
#include "messages/json.hpp"
#include "messages/protocols/peers.hpp"

namespace troupe::api {

struct node_answer {
  known_node node;
  json::object body = {};
  std::string error = {}; ///< Why there is none.
};

/// The answers of all nodes, by name. `own` gives this one's, and `target` ends where a parameter
/// can follow. A node that is silent, or fails, has an error.
[[nodiscard]] std::vector<node_answer> ask_every_node(const node_client& node,
                                                      const std::string& target, duration patience,
                                                      const std::function<json::object()>& own,
                                                      const std::string& method = "GET");

/// An entry for the `gaps` of a view that spans nodes.
[[nodiscard]] json::object gap(std::string_view node, std::string_view error);

/// As `node_client::await_effect`, on every node. Throws, with their names, if any that is ready
/// lags.
void await_effect_everywhere(const node_client& node, kind what, const object_key& key,
                             store_version version, duration patience);

} // namespace troupe::api
