// The sandbox of choice: new namespaces, made by bubblewrap.

#include "base/failure.hpp"
#include "local/launcher/memory_probe.hpp"
#include "local/launcher/sandbox.hpp"
#include "local/launcher/system_call_filter.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

namespace troupe::local {

namespace {

using words = std::vector<std::string>;

void add(words& options, std::initializer_list<std::string> more) {
  options.insert(options.end(), more);
}

/// Passes `content` to the process as an inherited file, and returns its descriptor number.
std::string pass_as_file(process_plan& plan, std::string_view content) {
  file_descriptor file{memfd_create("sandbox", MFD_CLOEXEC)};
  if (!file)
    throw_errno("cannot make a file in memory");
  write_all(file, content);
  lseek(file.get(), 0, SEEK_SET);
  plan.inherited.push_back(std::move(file));
  return std::to_string(STDERR_FILENO + plan.inherited.size());
}

/// Leaves a folder alone that is nobody's already, such as a volume: a worker could swap one of its
/// folders for a link while we walk it.
void give_to_nobody(const fs::path& folder) {
  if (struct stat facts{}; lstat(folder.c_str(), &facts) == 0 && facts.st_uid == nobody)
    return;
  const auto give = [](const fs::path& path) {
    if (lchown(path.c_str(), nobody, nobody) != 0)
      throw_errno("cannot change the owner of " + path.string());
  };
  for (const auto& entry : fs::recursive_directory_iterator{folder})
    give(entry.path());
  give(folder);
}

/// Has the program run as `nobody`. `setpriv` still has root's rights, so the program's variables,
/// such as LD_PRELOAD, pass through it under harmless names, and `env` then restores them.
void drop_root(process_plan& inner) {
  inner.variables.emplace("PWD", inner.directory);
  string_map disguised;
  std::string assignments = "--ignore-environment --";
  for (auto& [name, value] : inner.variables) {
    const auto number = std::to_string(disguised.size() / 2);
    disguised['N' + number] = name;
    disguised['V' + number] = std::move(value);
    assignments.append(" ${N").append(number).append("}=${V").append(number).append("}");
  }
  inner.variables = std::move(disguised);
  const auto id = std::to_string(nobody);
  inner.command.insert(inner.command.begin(),
                       {system_program("setpriv", "util-linux"), "--reuid", id, "--regid", id,
                        "--clear-groups", "--inh-caps=-all", "--pdeathsig=keep",
                        system_program("env", "coreutils"), "--split-string", assignments});
}

class bubblewrap_sandbox final : public sandbox {
public:
  explicit bubblewrap_sandbox(const host_view& shown) : sandbox{shown} {
    add(options_, {"--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"});
    if (is_root_) {
      add(options_, {"--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"});
      umask(022); // `nobody` must be able to read the code that the node unpacks.
    } else {
      add(options_, {"--unshare-user-try"});
    }
    add(options_, {"--proc", "/proc", "--dev", "/dev"});
    // By default a tmpfs may take half the machine's memory, even within a control group's limit.
    const auto size = std::to_string(measure_memory().capacity / 2);
    for (const auto* folder : {"/dev/shm", "/tmp"})
      add(options_, {"--perms", "1777", "--size", size, "--tmpfs", folder});
    for (const auto& path : view.listed)
      bind({path, path}, options_);
  }

  [[nodiscard]] bool has_namespaces() const override { return true; }

  [[nodiscard]] process_plan wrap(process_plan inner, const std::vector<mount>& mounts,
                                  bool is_job) const override {
    auto options = options_;
    for (const auto& one : mounts) {
      bind(one, options);
      if (is_root_ && one.is_writable)
        give_to_nobody(one.source);
    }
    if (is_root_)
      drop_root(inner);
    process_plan outer{{program_}, {}, "/", std::move(inner.inherited)};
    add(options, {"--remount-ro", "/", "--remount-ro", "/dev", "--chdir", inner.directory,
                  "--seccomp", pass_as_file(outer, filter_)});
    if (is_job)
      add(options, {"--as-pid-1"});
    // Variables go in the `--args` file. In bubblewrap's own environment LD_PRELOAD would act
    // outside the sandbox, and every user of the machine can read its command line.
    for (const auto& [name, value] : inner.variables)
      add(options, {"--setenv", name, value});
    std::string packed;
    for (const auto& option : options)
      packed.append(option).push_back('\0');
    add(outer.command, {"--args", pass_as_file(outer, packed), "--"});
    outer.command.insert(outer.command.end(), inner.command.begin(), inner.command.end());
    return outer;
  }

private:
  void bind(const mount& shown, words& options) const {
    // A mount would make its missing parents itself, but closed to any user but root.
    add(options, {"--dir", shown.target.parent_path()});
    add(options, {shown.is_writable ? "--bind" : "--ro-bind-try", shown.source, shown.target});
    const auto real = fs::canonical(shown.source);
    // The tmpfs that hides a folder is writable, for later mounts, but too small to hoard memory.
    for (const auto& secret : view.hidden)
      if (is_within(secret, real))
        add(options, {"--size", "4096", "--tmpfs", shown.target / secret.lexically_relative(real)});
  }

  std::string program_ = system_program("bwrap", "bubblewrap");
  std::string filter_ = system_call_filter(local_sockets::allowed);
  bool is_root_ = is_real_root();
  words options_;
};

} // namespace

std::shared_ptr<const sandbox> make_bubblewrap_sandbox(const host_view& view) {
  auto made = std::make_shared<bubblewrap_sandbox>(view);
  made->check();
  return made;
}

} // namespace troupe::local
