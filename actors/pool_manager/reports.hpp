#pragma once

#include "messages/changes.hpp"
#include "messages/conditions.hpp"
#include "messages/failure.hpp"

// The conditions that the pool manager writes. `trouble` is why loads, or starts, keep failing.
namespace troupe::actors {

/// For one that the builder has nothing to do with.
[[nodiscard]] status_report status_of(const package& code);
[[nodiscard]] status_report status_of(const environment& env,
                                      const std::optional<failure>& trouble);
[[nodiscard]] status_report status_of(const resolved_function& function,
                                      const std::optional<failure>& trouble);

/// Such a function's status must wait for the build's end. Fission's CLI writes it right after its
/// package, and gives up if its version has moved.
[[nodiscard]] bool has_only_begun_a_build(const resolved_function* before,
                                          const resolved_function& now);

} // namespace troupe::actors
