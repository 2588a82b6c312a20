#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

#include <memory>
#include <string>
#include <vector>

namespace troupe::cli {

/// A value as it was written: whether `010` is a number depends on the field that it is for.
struct yaml_node {
  enum class form : std::uint8_t { null, plain, quoted, list, map };

  struct child {
    std::string key; ///< Empty in a list.
    int line = 0;
    std::shared_ptr<const yaml_node> value; ///< An alias shares its anchor's node.
  };

  form shape = form::null;
  std::string text;
  std::vector<child> children;
};

/// Types a scalar by YAML 1.1, as Kubernetes' tools do: `yes` is true, and `010` is 8.
[[nodiscard]] json::value typed_scalar(const yaml_node& scalar);

/// The documents that are not empty, with merge keys applied. Throws, as `FILE:LINE: cause`, for
/// bad syntax, a repeated key, or too much depth or expansion.
[[nodiscard]] std::vector<yaml_node::child> parse_yaml(const std::string& text,
                                                       const std::string& file);

} // namespace troupe::cli
