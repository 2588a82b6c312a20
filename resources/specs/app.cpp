// The fields that Troupe adds to a Function for apps: its handler format, and its volumes.

#include "base/files.hpp"
#include "base/text.hpp"
#include "resources/specs/readers.hpp"
#include <fmt/format.h>

namespace troupe::specs {

namespace {

constexpr std::size_t max_volumes = 16;

/// A volume above or below one of these would hide what a worker needs.
constexpr std::array reserved_folders{"/bin",   "/configs", "/dev",      "/etc",     "/lib",
                                      "/lib64", "/opt",     "/proc",     "/runtime", "/secrets",
                                      "/sbin",  "/sys",     "/userfunc", "/usr"};

std::string read_volume_path(const field& json) {
  const auto path =
      (fs::path{read_process_text(json.required())} / "").lexically_normal().parent_path();
  if (!path.is_absolute())
    json.invalid("must be an absolute path, such as /data; the package's own folder is read-only");
  else if (!path.has_relative_path() ||
           std::ranges::any_of(reserved_folders, [&](auto one) { return is_within(path, one); }))
    json.invalid("would hide files that the worker needs; choose a path such as /data");
  return path;
}

} // namespace

const handler_format* read_handler(const field& json) {
  if (const auto* found = find_handler(json.text()))
    return found;
  std::vector<std::string> names;
  std::ranges::transform(handler_formats, std::back_inserter(names),
                         [](const auto& one) { return std::string{one.name}; });
  json.invalid("must be one of " + join(names, ", "));
  return find_handler("");
}

void check_handler(const field& spec, const function_spec& function) {
  if (function.handler->is_app() && function.runs_on == executor::container)
    spec["handler"].invalid("cannot be set for a container, which has no package");
  if (function.is_server() && trim(spec["run"].text()).empty())
    spec["run"].invalid("is required for the handler server; give a command that listens on $PORT");
  for (const auto* key : {"run", "port"})
    if (!function.is_server() && spec[key].has_content())
      spec[key].invalid("needs the handler server");
  if (!function.is_static()) {
    if (spec["fallback"].has_content())
      spec["fallback"].invalid("needs the handler static");
    return;
  }
  if (function.runs_on != executor::poolmgr)
    spec["handler"].invalid("static has no workers, so it cannot have another executor");
  for (const auto* key : {"env", "envFrom", "secrets", "configmaps", "volumes"})
    spec[key].ignored_if_set("has no effect on static files");
}

std::vector<volume> read_volumes(const field& list) {
  std::vector<volume> volumes;
  for (const auto& json : list.items()) {
    if (volumes.size() == max_volumes) {
      list.invalid(fmt::format("may have at most {} entries", max_volumes));
      break;
    }
    volume next{json["name"].label(), read_volume_path(json["path"])};
    if (next.name.empty())
      json["name"].invalid("is required");
    for (const auto& [name, path] : volumes)
      if (name == next.name || is_within(path, next.path) || is_within(next.path, path))
        json.invalid(fmt::format("repeats the name, or overlaps the path, of {}:{}", name, path));
    volumes.push_back(std::move(next));
  }
  return volumes;
}

} // namespace troupe::specs
