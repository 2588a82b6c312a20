#pragma once

#include "cli/client.hpp"
#include "cli/output.hpp"

namespace troupe::cli {

/// Why a function that is ready may yet get no worker. Empty unless that environment says so.
[[nodiscard]] inline std::string trouble_of_environment(const client& node,
                                                        const std::string& name) {
  if (name.empty())
    return "";
  const json::value env = node.find(kind::environment, name).value_or(json::object{});
  const auto& ready = condition_of(env, "Ready");
  return text_at(ready, {"status"}) == "False"
             ? "environment '" + name + "' is not ready: " + text_at(ready, {"message"})
             : "";
}

} // namespace troupe::cli
