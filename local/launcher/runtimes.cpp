#include "local/launcher/runtimes.hpp"

#include "messages/failure.hpp"
#include "messages/json.hpp"
#include "workers/runtime_protocol.hpp"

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
         "ghcr.io/fission/python-env, ghcr.io/fission/node-env or "
         "ghcr.io/fission/binary-env, or give runtime.container.command (--command)";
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

std::optional<finding> check_runnable(const runtime_spec& runtime) {
  if (!runtime.command.empty() || runtime.image.empty() || runtime_for_image(runtime.image))
    return std::nullopt;
  return finding{finding::severity::invalid, "spec.runtime.image", unknown_image(runtime.image)};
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
