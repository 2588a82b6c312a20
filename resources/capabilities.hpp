#pragma once

namespace troupe {

/// What an installation's store and launcher can do. Code tests these, never where it runs.
struct capabilities {
  // The launcher.
  bool run_pods = false; ///< Images and pod specs take effect.

  // The store.
  bool cascade_deletes = false; ///< It honours finalizers and owner references.
  /// It also holds Kubernetes' own kinds, such as pods and Ingresses, and other programs' Secrets.
  bool hold_foreign_objects = false;
  bool order_across_kinds = false; ///< Its changes arrive in the order in which they were made.
  /// It checks a write by our rules, and answers once the write has taken effect.
  bool confirm_writes = false;
  bool span_nodes = false; ///< Several nodes may share it.
};

inline constexpr capabilities machine_capabilities{.order_across_kinds = true,
                                                   .confirm_writes = true};
inline constexpr capabilities kubernetes_capabilities{
    .run_pods = true, .cascade_deletes = true, .hold_foreign_objects = true, .span_nodes = true};

} // namespace troupe
