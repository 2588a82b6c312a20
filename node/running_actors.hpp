#pragma once

#include "actors/supervisor/supervisor.hpp"
#include "api/service.hpp"
#include "ledger/service.hpp"
#include "net/links/links.hpp"
#include "net/proxy/server.hpp"
#include "node/late_bound.hpp"
#include "node/settings.hpp"
#include "turns/runner.hpp"

#include <caf/actor_system_config.hpp>

namespace troupe::node {

/// The actor system with its supervisor and links. Its destructor ends every actor, and so every
/// worker that is a process.
class running_actors {
public:
  /// `on_death` is called, on any thread, if the supervisor ends before this object does.
  running_actors(const node_settings& settings, actors::node_plan plan,
                 const std::optional<ledger::backend>& backend, std::function<void()> on_death);
  running_actors(const running_actors&) = delete;
  running_actors& operator=(const running_actors&) = delete;
  ~running_actors();

  [[nodiscard]] api::node_client client();

  /// Starts and stops the actors that this calls for.
  void enter(duty::phase next);

  [[nodiscard]] const call_service& own_router() const { return plan_.links.own_router; }

  [[nodiscard]] turns::runner& own_turns() { return *turns_; }
  [[nodiscard]] turns::function_finder function_finder() const;

  /// Null without a ledger.
  [[nodiscard]] ledger::service* own_ledger() { return ledger_ ? &*ledger_ : nullptr; }

  /// Other nodes' queries are answered for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> share(api::service& service) { return api_.bind(service); }

  /// Triggers can call functions for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> share(net::server& server) { return server_.bind(server); }

private:
  [[nodiscard]] link_services services();
  [[nodiscard]] turns::surroundings surroundings(bool has_links);

  caf::actor_system_config config_;
  caf::actor_system system_;
  actors::node_plan plan_;
  late_bound<api::service> api_;
  late_bound<net::server> server_;
  std::optional<turns::runner> turns_;
  std::optional<ledger::service> ledger_; ///< Its work holds actors' handles, and uses the above.
  std::optional<net::links> links_;
  task_group subscriptions_;
  supervised_actor supervisor_;
};

} // namespace troupe::node
