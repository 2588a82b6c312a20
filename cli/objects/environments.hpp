#pragma once

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/client.hpp"
#include "cli/output.hpp"
#include "workers/images.hpp"

namespace troupe::cli {

/// Why the environment is not ready, or empty. Even a ready function then gets no worker.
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

/// Empty unless the environment's workers may run another version than its image's name states.
[[nodiscard]] inline std::string remark_on_runtime(const client& node, const json::object& env) {
  const auto image = text_at(env, {"spec", "runtime", "image"});
  if (workers::version_in_image(image).empty() ||
      (!node.can().run_pods && !items_at(env, {"spec", "runtime", "container", "command"}).empty()))
    return "";
  try {
    return text_at(node.fetch({.target = "/admin/runtime?image=" + percent_encode(image)}),
                   {"remark"});
  } catch (const error&) {
    return ""; // Objects can be written while no node runs.
  }
}

} // namespace troupe::cli
