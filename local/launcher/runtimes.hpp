#pragma once

#include "base/files.hpp"
#include "resources/resources.hpp"

#include <optional>

namespace troupe::local {

/// One of our own runtimes, as `runtimes/install` lays it out.
struct installed_runtime {
  fs::path folder;
  fs::path interpreter;
  std::vector<std::string> arguments;
  std::string entry;
  std::vector<fs::path> mounts; ///< What the interpreter needs beyond the system's folders.
};

struct installed_builder {
  fs::path folder;
  std::vector<fs::path> mounts;
};

/// Nothing if the image names none of our builders. Throws, with a remedy, if it is not installed.
[[nodiscard]] std::optional<installed_builder> load_builder(const fs::path& runtimes_dir,
                                                            std::string_view image);

/// Why this machine cannot run the environment, if it cannot.
[[nodiscard]] std::optional<finding> check_runnable(const fs::path& runtimes_dir,
                                                    const runtime_spec& runtime);

/// Throws, with a remedy, if the image is unknown or its runtime is not installed.
[[nodiscard]] installed_runtime load_runtime(const fs::path& runtimes_dir, std::string_view image);

} // namespace troupe::local
