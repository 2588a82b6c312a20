#include "local/launcher/runtimes.hpp"

#include "base/failure.hpp"
#include "base/json.hpp"
#include "local/launcher/process.hpp"
#include "workers/images.hpp"

namespace troupe::local {

namespace {

using workers::runtime_for_image;

json::value read_manifest(const fs::path& path) {
  auto manifest = fs::exists(path) ? parse_json(read_file(path)) : nullptr;
  if (number_at(manifest, {"version"}) != 1)
    throw error{errc::unsupported, "the " + path.parent_path().filename().string() +
                                       " runtime is not installed in " +
                                       path.parent_path().parent_path().string() +
                                       "; run runtimes/install, or set --runtimes-dir"};
  return manifest;
}

std::vector<fs::path> mounts_in(const json::value& manifest) {
  std::vector<fs::path> mounts;
  for (const auto& folder : items_at(manifest, {"mounts"}))
    mounts.emplace_back(text_at(folder, {}));
  return mounts;
}

std::string unknown_image(std::string_view image) {
  return "'" + std::string{image} +
         "' names no runtime that Troupe has built in, and other images run only on a cluster; use "
         "ghcr.io/fission/python-env, ghcr.io/fission/node-env, ghcr.io/fission/go-env or "
         "ghcr.io/fission/binary-env, or give runtime.container.command (--command)";
}

/// Not cached, since the machine's packages may be upgraded while a node runs.
std::string version_of(const fs::path& interpreter) {
  std::string banner; // Such as `v20.1.0` or `Python 3.11.2`.
  process{{{interpreter, "--version"}, {}}}.follow([&](std::string_view line) { banner = line; });
  return banner.substr(std::min(banner.find_first_of("0123456789"), banner.size()));
}

} // namespace

std::optional<installed_builder> load_builder(const fs::path& runtimes_dir,
                                              std::string_view image) {
  const auto name = runtime_for_image(image, "builder");
  if (!name)
    return std::nullopt;
  const auto folder = runtimes_dir / (*name + "-builder");
  return installed_builder{folder, mounts_in(read_manifest(folder / "builder.json"))};
}

std::optional<finding> check_runnable(const fs::path& runtimes_dir, const runtime_spec& runtime) {
  if (!runtime.command.empty() || runtime.image.empty())
    return std::nullopt;
  if (!runtime_for_image(runtime.image))
    return finding{finding::severity::invalid, "spec.runtime.image", unknown_image(runtime.image)};
  const auto named = workers::version_in_image(runtime.image);
  // A runtime that is not installed is reported when a worker starts.
  if (named.empty() ||
      !fs::exists(runtimes_dir / *runtime_for_image(runtime.image) / "runtime.json"))
    return std::nullopt;
  const auto installed = version_of(load_runtime(runtimes_dir, runtime.image).interpreter);
  if ((installed + '.').starts_with(named + '.'))
    return std::nullopt;
  return finding{finding::severity::ignored, "spec.runtime.image",
                 "'" + runtime.image + "' names version " + named + ", but this machine runs " +
                     installed + "; for another, start it with runtime.container.command"};
}

installed_runtime load_runtime(const fs::path& runtimes_dir, std::string_view image) {
  const auto name = runtime_for_image(image);
  if (!name)
    throw error{errc::unsupported, unknown_image(image)};
  installed_runtime runtime;
  runtime.folder = runtimes_dir / *name;
  const auto manifest = read_manifest(runtime.folder / "runtime.json");
  runtime.interpreter = text_at(manifest, {"interpreter"});
  runtime.entry = text_at(manifest, {"entry"});
  for (const auto& word : items_at(manifest, {"arguments"}))
    runtime.arguments.push_back(text_at(word, {}));
  runtime.mounts = mounts_in(manifest);
  return runtime;
}

} // namespace troupe::local
