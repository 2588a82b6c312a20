#include "actors/peers/through_peers.hpp"

#include <caf/send.hpp>

namespace troupe::actors {

namespace {

/// A client waits for its result without a deadline, so one must come even if the peers actor ends
/// with the call in its care.
class sure_listener {
public:
  sure_listener(call_id id, call_service::listener then) : id_{id}, then_{std::move(then)} {}
  sure_listener(const sure_listener&) = delete;
  sure_listener& operator=(const sure_listener&) = delete;

  ~sure_listener() { // NOLINT(bugprone-exception-escape): only for want of memory.
    tell({id_, call_disposition::unknown, "the node's links were restarted"});
  }

  void tell(call_result result) {
    if (const auto then = std::exchange(then_, nullptr))
      then(std::move(result));
  }

private:
  call_id id_;
  call_service::listener then_;
};

} // namespace

call_service
through_peers(const std::shared_ptr<const dispatch::published<node_directory>>& directory) {
  return {
      [directory](function_call call, call_service::listener then) {
        const auto listener = std::make_shared<sure_listener>(call.id, std::move(then));
        caf::anon_send(directory->load()->peers,
                       place_call{std::move(call), [listener](call_result result) {
                                    listener->tell(std::move(result));
                                  }});
      },
      [directory](call_id id) { caf::anon_send(directory->load()->peers, call_withdrawn{id}); }};
}

} // namespace troupe::actors
