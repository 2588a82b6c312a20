#pragma once

#include "actors/peers/mesh.hpp"
#include "messages/calls.hpp"

namespace troupe::actors {

/// The router node for that call, or empty if none can take it. A function's calls keep to one
/// router, so that its workers need not be shared, and a key's so that they keep their order.
[[nodiscard]] std::string choose_router(const std::map<std::string, mesh::peer>& peers,
                                        const function_call& call);

/// Remembers the calls that cross a link, in both directions.
class call_relay {
public:
  struct origin {
    std::string node;
    call_id id = 0;

    auto operator<=>(const origin&) const = default;
  };

  // This node's calls that run on another node.
  void placed(call_id id, std::string router, call_service::listener then);
  void answered(call_result result);
  /// Empty if the call is not on another node.
  [[nodiscard]] std::string router_of(call_id id) const;

  // Other nodes' calls, which get a local id while they run here.
  [[nodiscard]] call_id admit(origin from);
  [[nodiscard]] std::optional<call_id> own_id_of(const origin& from) const;
  /// Nothing if the link has closed meanwhile.
  [[nodiscard]] std::optional<origin> served(call_id own_id);

  /// Ends our calls to `node`, and returns the local ids of its calls, which nobody awaits now.
  [[nodiscard]] std::vector<call_id> link_closed(const std::string& node);

private:
  struct placement {
    std::string router;
    call_service::listener then;
  };

  std::map<call_id, placement> placed_;
  std::map<call_id, origin> origins_;
  std::map<origin, call_id> own_ids_;
};

} // namespace troupe::actors
