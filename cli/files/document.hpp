#pragma once

#include "base/json.hpp"
#include "cli/files/yaml.hpp"

#include <map>

namespace troupe::cli {

/// One object of a YAML or JSON file, as the JSON that its kind's schema calls for.
class document {
public:
  /// Corrects the case of keys, and warns of those that the kind does not have.
  document(const yaml_node::child& root, std::string file);

  /// For a file without a `kind`.
  document(const yaml_node::child& root, std::string file, const json::value& schema);
  /// For an object that was made from what stands at `origin`, which begins every message about it.
  document(json::object made, std::string origin)
      : object{std::move(made)}, file_{std::move(origin)} {}

  json::object object;

  [[nodiscard]] std::string kind_name() const { return text_at(object, {"kind"}); }
  [[nodiscard]] const std::string& file() const { return file_; }

  /// `FILE:LINE: FIELD: message`, with the line of the nearest thing that was written.
  [[nodiscard]] std::string locate(std::string_view field, std::string_view message) const;

  /// `FILE:LINE`
  [[nodiscard]] std::string origin_of(std::string_view field) const;

private:
  json::value convert(const yaml_node& node, const json::value& schema, const std::string& path);
  json::object convert_map(const yaml_node& node, const json::value& schema,
                           const std::string& path);

  std::string file_;
  std::map<std::string, int> lines_;
};

/// A file's objects, those in a list included.
[[nodiscard]] std::vector<document> read_documents(const fs::path& file);

} // namespace troupe::cli
