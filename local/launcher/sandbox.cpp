#include "local/launcher/sandbox.hpp"

#include "messages/failure.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>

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

void add(std::vector<std::string>& options, std::initializer_list<std::string> words) {
  options.insert(options.end(), words);
}

} // namespace

sandbox::sandbox(const std::vector<fs::path>& extra_folders, std::vector<fs::path> hidden)
    : program_{find_program("bwrap", system_search_path)}, hidden_{std::move(hidden)} {
  if (program_.empty())
    throw error{errc::unsupported, "bwrap is not installed (the package is bubblewrap)"};
  add(options_,
      {"--die-with-parent", "--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--cap-drop",
       "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"});
  listed_.assign(system_paths.begin(), system_paths.end());
  listed_.insert(listed_.end(), extra_folders.begin(), extra_folders.end());
  for (const auto& path : listed_)
    if (fs::exists(path))
      bind({path, path}, options_);

  std::string complaint;
  const auto end = process{wrap({{"/bin/sh", "-c", ":"}, {}}, {})}.follow(
      [&](std::string_view line) { complaint = line; });
  if (end != clean_exit)
    throw error{errc::unsupported, complaint.empty() ? "bwrap " + end : complaint};
}

process_plan sandbox::wrap(process_plan inner, const std::vector<mount>& mounts) const {
  auto options = options_;
  for (const auto& one : mounts)
    bind(one, options);
  add(options, {"--remount-ro", "/", "--chdir", inner.directory});
  // Not through bubblewrap's own environment, where LD_PRELOAD would act outside the sandbox,
  // and not on its command line, which every user of the machine can read.
  for (const auto& [name, value] : inner.variables)
    add(options, {"--setenv", name, value});
  net::file_descriptor list{memfd_create("sandbox-options", MFD_CLOEXEC)};
  if (!list)
    throw_errno("cannot make a file in memory");
  std::string packed;
  for (const auto& option : options)
    packed.append(option).push_back('\0');
  write_all(list, packed);
  lseek(list.get(), 0, SEEK_SET);

  process_plan outer{{program_, "--args", std::to_string(3 + inner.inherited.size()), "--"}, {}};
  outer.command.insert(outer.command.end(), inner.command.begin(), inner.command.end());
  outer.inherited = std::move(inner.inherited);
  outer.inherited.push_back(std::move(list));
  return outer;
}

process_plan sandbox::wrap_job(process_plan inner, const std::vector<mount>& mounts) const {
  auto outer = wrap(std::move(inner), mounts);
  outer.command.insert(outer.command.begin() + 1, "--as-pid-1");
  return outer;
}

void sandbox::bind(const mount& shown, std::vector<std::string>& options) const {
  add(options, {shown.is_writable ? "--bind" : "--ro-bind-try", shown.source, shown.target});
  const auto real = fs::canonical(shown.source);
  for (const auto& secret : hidden_)
    if (is_within(secret, real))
      add(options, {"--tmpfs", shown.target / secret.lexically_relative(real)});
}

bool sandbox::shows(const fs::path& path) const {
  return std::any_of(listed_.begin(), listed_.end(),
                     [&](const fs::path& folder) { return is_within(path, folder); });
}

pid_t sandbox::inner_process(pid_t outer) {
  // Between them stands the sandbox's own process 1.
  const auto init = children_of(outer);
  const auto inner = init.empty() ? init : children_of(init.front());
  return inner.empty() ? 0 : inner.front();
}

} // namespace troupe::local
