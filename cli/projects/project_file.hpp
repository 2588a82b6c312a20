#pragma once

#include "cli/command.hpp"
#include "cli/files/document.hpp"

#include <optional>

namespace troupe::cli {

inline constexpr const char* project_file_name = "troupe.yaml";
inline constexpr const char* schema_file_name = "troupe.schema.json";

/// A project's folder, and what its `troupe.yaml` says, if it has one.
struct project_file {
  fs::path folder;
  std::string name;
  bool is_named = false; ///< By a flag or the file, and not just after its folder.
  std::string ns;        ///< Empty unless a stage chooses it.
  std::optional<document> source;
  /// Each function's settings, with those of the project and the stage filled in.
  json::object functions;

  /// Reads the operand, `--name` and `--stage`.
  explicit project_file(const arguments& args);

  /// The mark on the objects that deploying it makes.
  [[nodiscard]] std::string owner_uid() const { return "troupe-deploy-" + name; }
};

/// The operand, or else the working folder.
[[nodiscard]] fs::path project_folder(const arguments& args);

/// `My_Shop` gives `my-shop`.
[[nodiscard]] std::string name_of_folder(const fs::path& folder);

/// The JSON Schema of `troupe.yaml`.
[[nodiscard]] std::string_view project_schema();

/// Adds the members of `changes` to those of `base`, at every depth. Anything else is replaced.
void merge_into(json::object& base, const json::object& changes);

} // namespace troupe::cli
