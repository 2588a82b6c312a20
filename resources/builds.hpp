#pragma once

#include "base/failure.hpp"
#include "resources/resources.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a Package says of its build.

namespace troupe {

inline constexpr std::string_view build_timeout_annotation = "troupe/build-timeout";
inline constexpr std::size_t max_stored_log_bytes = 65'536;

enum class build_phase : std::uint8_t { unset, pending, running, succeeded, failed, none };

[[nodiscard]] std::string_view name_of(build_phase phase);

[[nodiscard]] constexpr bool is_final(build_phase phase) {
  return phase == build_phase::succeeded || phase == build_phase::failed ||
         phase == build_phase::none;
}

/// What we remember of a package. It is kept as a condition's message: a status outlives a
/// replaced spec, and Fission's CRD would prune a field of our own.
struct build_record {
  static constexpr std::string_view condition_type = "BuildRecord";
  static constexpr std::string_view version = "V1"; ///< The condition's reason.

  std::string code;      ///< The digest of the last good deployment.
  bool is_built = false; ///< We built `code`, so archive storage has it.
  std::string content;   ///< The `build_spec::content` that `code` belongs to.
  std::string attempt;   ///< The content and builder that are waiting, running or have failed.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] static build_record from_text(std::string_view text);
  bool operator==(const build_record&) const = default;
};

struct build_status {
  build_phase phase = build_phase::unset;
  std::string message;
  std::optional<build_record> record;

  bool operator==(const build_status&) const = default;
};

struct build_spec {
  code_source source;
  std::string environment;
  std::string command; ///< Empty for the environment's.
  std::optional<duration> timeout;
  std::string content;    ///< A hash of all that decides whether to build.
  std::string built_from; ///< The deployment's content, if it is a build of ours.

  build_status status;
  std::int64_t observed_generation = 0;
  bool is_requested = false; ///< A client has written `pending`.
};

/// Whether the package's status is final, and speaks of its present content.
[[nodiscard]] bool is_build_over(const package& code);

/// The words of a build command, which runs without a shell. Throws if it was written for one.
[[nodiscard]] std::vector<std::string> split_build_command(std::string_view command);

} // namespace troupe
