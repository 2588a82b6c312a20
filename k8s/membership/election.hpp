#pragma once

#include "k8s/client/api_client.hpp"
#include "k8s/membership/held_terms.hpp"
#include "resources/kinds.hpp"

namespace troupe::k8s {

/// Competes, through a Lease, for a role that only one node may hold. Clocks are never compared: a
/// holder counts from before its write, and the other nodes from when they saw that write.
class election {
public:
  struct hooks {
    std::function<bool()> is_eligible;
    /// Called after the last term has ended, before we take the Lease. If it throws, we do not.
    std::function<void()> prepare;
    std::function<void(term)> announce;
  };

  election(api_client api, object_key lease, const node_identity& me, role which,
           std::shared_ptr<held_terms> held, hooks calls);

  /// Blocks until `stop` is raised, and then hands the role on.
  void run(const std::shared_ptr<const stop_flag>& stop);

private:
  void step(const api_client& api);
  [[nodiscard]] json::object read(const api_client& api);
  [[nodiscard]] bool is_vacant(const std::string& holder) const;
  term write(const api_client& api, json::object lease,
             const std::string& holder); // NOLINT(*-nodiscard)
  void resign(const char* why);
  void release();

  api_client api_;
  object_key key_;
  std::string own_prefix_;
  std::string identity_;
  role role_;
  std::shared_ptr<held_terms> terms_;
  hooks hooks_;
  bool is_holder_ = false;
  time_point renewed_at_;
  std::string seen_version_;
  time_point expires_at_ = never; ///< When the Lease last seen expires, by our clock.
};

} // namespace troupe::k8s
