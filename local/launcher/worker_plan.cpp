// What a worker's process is started with: its command, variables, folders and listener.

#include "local/launcher/runtimes.hpp"
#include "local/launcher/worker.hpp"
#include "net/io/sockets.hpp"
#include "resources/variables.hpp"
#include "workers/images.hpp"
#include "workers/own_server.hpp"
#include "workers/runtime_protocol.hpp"

namespace troupe::local {

namespace {

constexpr std::array shared_folders{"userfunc", "secrets", "configs"};

} // namespace

process_plan worker::prepare() {
  const auto& spec = env_->spec.runtime;
  std::vector<mount> mounts;
  for (const auto* name : shared_folders) {
    fs::create_directories(folder_ / name);
    mounts.push_back({folder_ / name, as_seen_inside(name)});
  }
  if (!host_.has_namespaces()) {
    fs::create_directory(folder_ / "tmp");
    mounts.push_back({folder_ / "tmp", as_seen_inside("tmp"), true});
  }

  process_plan plan{spec.command, spec.variables, as_seen_inside("tmp")};
  plan.variables.insert({{"PATH", system_search_path},
                         {"LANG", "C.UTF-8"},
                         {"HOME", plan.directory},
                         {"TMPDIR", plan.directory}});
  plan.variables["USERFUNCVOL"] = as_seen_inside("userfunc");
  plan.variables["TROUPE_SECRETS_DIR"] = as_seen_inside("secrets");
  plan.variables["TROUPE_CONFIGS_DIR"] = as_seen_inside("configs");
  if (!env_->spec.owner || env_->spec.owner->spec.runs_on != executor::container)
    plan.variables.merge(
        workers::listener_variables(host_.settings.function_url, as_seen_inside("userfunc")));

  if (env_->spec.owner)
    mount_volumes(*env_->spec.owner, mounts);

  if (workers::runs_own_server(*env_)) {
    if (workers::runtime_for_image(spec.image)) {
      const auto home =
          mount_runtime(load_runtime(host_.settings.runtimes_dir, spec.image), mounts);
      plan.variables["PATH"].insert(0, (home / "bin").string() + ':');
    }
    plan.variables.emplace("HOST", "127.0.0.1");
    plan.command = workers::server_command(*env_);
    workers::make_start_pipe(folder_ / "userfunc");
    prepare_command(plan, mounts);
  } else if (spec.command.empty()) {
    const auto runtime = load_runtime(host_.settings.runtimes_dir, spec.image);
    const auto home = mount_runtime(runtime, mounts);
    plan.command = {runtime.interpreter};
    plan.command.insert(plan.command.end(), runtime.arguments.begin(), runtime.arguments.end());
    plan.command.push_back(home / runtime.entry);
    // The socket has no name inside any sandbox, so no function can reach another's worker.
    const endpoint address{host_.socket_path(fs::path{id_} / "socket")};
    plan.inherited.push_back(net::listen_on(address));
    plan.variables["TROUPE_LISTEN_FD"] = "3";
    // Create the files while no caller waits: that takes longer than filling them.
    create_file(folder_ / "userfunc" / workers::code_name(spec), "", workers::code_mode);
    create_file(folder_ / "userfunc" / workers::token_name, "", 0644);
    const std::scoped_lock lock{mutex_};
    where_ = address;
  } else {
    prepare_command(plan, mounts);
  }
  return host_.confine(std::move(plan), mounts, false);
}

fs::path worker::mount_runtime(const installed_runtime& runtime, std::vector<mount>& mounts) const {
  auto home = host_.has_namespaces() ? "/runtime" : runtime.folder;
  mounts.push_back({runtime.folder, home});
  for (const auto& needed : runtime.mounts)
    mounts.push_back({needed, needed});
  return home;
}

void worker::mount_volumes(const function& owner, std::vector<mount>& mounts) const {
  for (const auto& [name, path] : owner.spec.worker->volumes) {
    if (!host_.has_namespaces())
      throw error{errc::unsupported,
                  "a volume needs a sandbox with namespaces, which this node lacks; see \"The "
                  "sandbox\" in docs/settings.md"};
    const auto folder = host_.settings.volumes_dir / owner.meta.key.ns / name;
    fs::create_directories(folder);
    mounts.push_back({folder, path, true});
  }
}

void worker::prepare_command(process_plan& plan, std::vector<mount>& mounts) {
  // Only one worker at a time can have a fixed port, so an update waits for the old worker's end.
  while (declared_port() != 0 &&
         host_.ports.is_taken_by(declared_port(), env_->spec.owner->meta.uid))
    if (stop_->is_raised(10ms))
      throw error{errc::interrupted, "another worker has its port; let it listen on $PORT"};
  const auto port = host_.ports.reserve();
  {
    const std::scoped_lock lock{mutex_};
    where_ = {"127.0.0.1", port};
  }
  plan.variables["PORT"] = std::to_string(port);
  if (env_->spec.owner && env_->spec.owner->spec.runs_on == executor::container)
    for (auto& word : plan.command)
      word = expand_variables(word, plan.variables);

  const auto program = find_program(plan.command.front(), plan.variables["PATH"]);
  if (!program.is_absolute() || !fs::is_regular_file(program))
    throw error{errc::not_found, "there is no program '" + plan.command.front() +
                                     "'; give an absolute path, or a name in " +
                                     plan.variables["PATH"]};
  plan.command.front() = program;
  if (const auto& isolation = host_.settings.isolation;
      isolation && !isolation->view.shows(program))
    mounts.push_back({program, program});
}

} // namespace troupe::local
