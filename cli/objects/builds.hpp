#pragma once

#include "cli/client.hpp"

namespace troupe::cli {

inline constexpr const char* failed_build_advice =
    "; see 'troupe pkg logs', and 'troupe pkg rebuild' to try again";

/// Called a few times a second during a wait, which it can end by throwing.
using interruption = std::function<void()>;

/// Prints the log of a package's latest build; with `follow`, until that ends.
void print_build_log(const client& node, const std::string& name, bool follow,
                     const interruption& check = {});

/// Has the package built again, though its content is the same.
void request_build(const client& node, const std::string& name);

/// Why the package's current content failed to build. Empty if it did not, or a new build is due.
[[nodiscard]] std::string build_failure_of(const json::object& stored);

/// Whether the package runs code given beside its source, such as a hotfix, and no build is due.
[[nodiscard]] bool is_source_bypassed(const json::object& stored);

/// Follows the build if one is due, and returns the package once every router has the result.
/// Throws, with the reason, if it failed.
json::object await_build(const client& node, const std::string& name,
                         const interruption& check = {});

} // namespace troupe::cli
