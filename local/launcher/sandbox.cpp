#include "local/launcher/sandbox.hpp"

#include "base/failure.hpp"

#include <algorithm>
#include <array>
#include <fstream>

namespace troupe::local {

namespace {

/// Programs, libraries, and what name resolution, TLS and time zones read. Not all of `/etc`,
/// which holds other programs' credentials.
constexpr std::array system_paths{"/usr",
                                  "/bin",
                                  "/sbin",
                                  "/lib",
                                  "/lib32",
                                  "/lib64",
                                  "/etc/passwd",
                                  "/etc/group",
                                  "/etc/hosts",
                                  "/etc/resolv.conf",
                                  "/etc/host.conf",
                                  "/etc/nsswitch.conf",
                                  "/etc/gai.conf",
                                  "/etc/services",
                                  "/etc/protocols",
                                  "/etc/ld.so.cache",
                                  "/etc/localtime",
                                  "/etc/timezone",
                                  "/etc/ssl/certs",
                                  "/etc/ssl/openssl.cnf",
                                  "/etc/pki/tls/certs",
                                  "/etc/alternatives",
                                  "/etc/mime.types",
                                  "/etc/os-release",
                                  "/etc/fonts",
                                  "/sys/devices/system/cpu"};

} // namespace

host_view::host_view(const std::vector<fs::path>& extra_folders,
                     std::vector<fs::path> secret_folders)
    : listed(system_paths.begin(), system_paths.end()), hidden{std::move(secret_folders)} {
  listed.insert(listed.end(), extra_folders.begin(), extra_folders.end());
  std::erase_if(listed, [](const fs::path& path) { return !fs::exists(path); });
}

bool host_view::shows(const fs::path& path) const {
  return std::ranges::any_of(listed,
                             [&](const fs::path& folder) { return is_within(path, folder); });
}

void sandbox::check() const {
  std::string error_text;
  const auto end = process{wrap({{"/bin/sh", "-c", ":"}, {}}, {}, false)}.follow(
      [&](std::string_view line) { error_text = line; });
  if (end != clean_exit)
    throw error{errc::unsupported, error_text.empty() ? "a trial " + end : error_text};
}

pid_t process_inside(pid_t outer) {
  // The sandbox's own process 1 stands between `outer` and the program.
  const auto init = children_of(outer);
  const auto inner = init.empty() ? init : children_of(init.front());
  return inner.empty() ? 0 : inner.front();
}

bool is_real_root() {
  std::ifstream ranges{"/proc/self/uid_map"};
  for (std::uint64_t first = 0, outside = 0, count = 0; ranges >> first >> outside >> count;)
    if (first <= nobody && nobody < first + count)
      return geteuid() == 0;
  return geteuid() == 0 && !ranges.is_open();
}

std::string system_program(const std::string& name, const std::string& package) {
  const auto path = find_program(name, system_search_path);
  if (path.empty())
    throw error{errc::unsupported, name + " is not installed (the package is " + package + ')'};
  return path;
}

} // namespace troupe::local
