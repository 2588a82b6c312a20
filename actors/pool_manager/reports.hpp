#pragma once

#include "base/failure.hpp"
#include "messages/changes.hpp"
#include "resources/conditions.hpp"

// The conditions that the pool manager writes. `trouble` is why loads, or starts, keep failing.
namespace troupe::actors {

/// For a package that the builder does not handle.
[[nodiscard]] status_report status_of(const package& code);
[[nodiscard]] status_report status_of(const environment& env,
                                      const std::optional<failure>& trouble);
[[nodiscard]] status_report status_of(const resolved_function& function,
                                      const std::optional<failure>& trouble);

/// If so, the function's status must wait for the build's end: Fission's CLI writes the function
/// right after its package, and gives up if the function's version has moved.
[[nodiscard]] bool has_only_begun_a_build(const resolved_function* before,
                                          const resolved_function& now);

} // namespace troupe::actors
