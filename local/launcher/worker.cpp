// A worker's life as a process. `worker_load.cpp` gives it a function.

#include "local/launcher/worker.hpp"

#include "local/launcher/listeners.hpp"
#include "local/launcher/memory_guard.hpp"
#include "local/launcher/runtimes.hpp"
#include "messages/digest.hpp"
#include "messages/text.hpp"
#include "messages/variables.hpp"
#include "net/io/sockets.hpp"
#include "workers/runtime_protocol.hpp"

#include <poll.h>

#include <algorithm>
#include <csignal>

namespace troupe::local {

namespace {

constexpr std::size_t kept_output_bytes = 1024;
constexpr std::array shared_folders{"userfunc", "secrets", "configs"};

std::string id_for(const environment& env) {
  const auto& name = (env.spec.owner ? env.spec.owner->meta : env.meta).key.name;
  return name.substr(0, 40) + '-' + random_hex(5);
}

bool accepts_connections(const endpoint& where) {
  const auto socket = net::connect_to(where);
  pollfd connecting{socket.get(), POLLOUT, 0};
  return socket && poll(&connecting, 1, 100) == 1 && connecting.revents == POLLOUT;
}

} // namespace

worker::worker(host& machine, std::shared_ptr<const environment> env)
    : host_{machine}, env_{std::move(env)}, id_{id_for(*env_)},
      folder_{machine.settings.run_dir / id_},
      function_uid_{env_->spec.owner ? env_->spec.owner->meta.uid : ""} {}

std::string worker::run() {
  std::string ending;
  auto was_out_of_memory = false;
  try {
    auto plan = prepare();
    {
      const std::scoped_lock lock{mutex_};
      host_.last_resort.watch(process_.emplace(std::move(plan)).id());
      if (killed_)
        process_->kill_group();
      phase_ = phase::running;
    }
    phase_changed_.notify_all();
    memory_guard memory{*process_, env_->spec.runtime.memory_limit,
                        host_.settings.isolation.has_value()};
    ending = memory.explain(process_->follow([this](std::string_view line) { record_output(line); },
                                             [&] { return memory.look(); }));
    was_out_of_memory = memory.has_killed();
  } catch (const std::exception& thrown) {
    ending = std::string{"could not start: "} + thrown.what();
  }
  {
    const std::scoped_lock lock{mutex_};
    if (process_)
      host_.last_resort.forget(process_->id());
    process_.reset();
    host_.ports.release(where_.port);
    connection_ = {};
    host_.settings.first_calls->close(where_.address);
    // A router may notice a death, and have the worker stopped, before we get here.
    if ((!killed_ || was_out_of_memory) && !function_uid_.empty())
      host_.logs.append(function_uid_, id_, "troupe: the worker " + ending);
    if (!last_output_.empty())
      ending += ", after printing: " + valid_utf8(trim(last_output_));
    ending_ = ending;
    phase_ = phase::ended;
  }
  stop_->raise();
  phase_changed_.notify_all();
  const std::scoped_lock lock{files_mutex_};
  remove_tree(folder_);
  code_.reset();
  return ending;
}

bool worker::await_ready(time_point deadline) {
  std::unique_lock lock{mutex_};
  phase_changed_.wait(lock, [this] { return phase_ != phase::preparing; });
  const auto address = where_;
  if (address.port == 0) {
    // Our runtimes inherit a socket that already listens, so one request can simply wait.
    lock.unlock();
    try {
      auto reply = send({.target = "/healthz"}, deadline);
      (void)reply.read_body(65'536);
      keep_connection(reply);
      return true;
    } catch (const error&) {
      return false;
    }
  }
  for (duration pause = 2ms; phase_ == phase::running && steady_clock::now() < deadline;
       pause = std::min<duration>(pause + 1ms, 100ms)) {
    lock.unlock();
    if (accepts_connections(address) || has_taken_declared_port())
      return true;
    lock.lock();
    phase_changed_.wait_for(lock, pause);
  }
  return false;
}

void worker::terminate() {
  const auto runtime = runtime_process();
  if (runtime == 0)
    return kill();
  const std::scoped_lock lock{mutex_};
  killed_ = true;
  if (process_)
    ::kill(runtime, SIGTERM);
}

void worker::kill() {
  stop_->raise();
  const std::scoped_lock lock{mutex_};
  killed_ = true;
  if (process_)
    process_->kill_group();
}

endpoint worker::where() const {
  const std::scoped_lock lock{mutex_};
  return where_;
}

pid_t worker::outer_process() const {
  const std::scoped_lock lock{mutex_};
  return process_ ? process_->id() : 0;
}

pid_t worker::runtime_process() const {
  const auto outer = outer_process();
  return outer != 0 && host_.settings.isolation ? sandbox::inner_process(outer) : outer;
}

process_plan worker::prepare() {
  const auto& isolation = host_.settings.isolation;
  const auto& spec = env_->spec.runtime;
  std::vector<mount> mounts;
  for (const auto* name : shared_folders) {
    fs::create_directories(folder_ / name);
    mounts.push_back({folder_ / name, as_seen_inside(name)});
  }
  if (!isolation)
    fs::create_directory(folder_ / "tmp");

  process_plan plan{spec.command, spec.variables, as_seen_inside("tmp")};
  plan.variables.insert({{"PATH", system_search_path},
                         {"LANG", "C.UTF-8"},
                         {"HOME", plan.directory},
                         {"TMPDIR", plan.directory}});
  plan.variables["USERFUNCVOL"] = as_seen_inside("userfunc");
  plan.variables["TROUPE_SECRETS_DIR"] = as_seen_inside("secrets");
  plan.variables["TROUPE_CONFIGS_DIR"] = as_seen_inside("configs");

  if (spec.command.empty()) {
    const auto runtime = load_runtime(host_.settings.runtimes_dir, spec.image);
    const auto home = isolation ? "/runtime" : runtime.folder;
    mounts.push_back({runtime.folder, home});
    for (const auto& needed : runtime.mounts)
      mounts.push_back({needed, needed});
    plan.command = {runtime.interpreter};
    plan.command.insert(plan.command.end(), runtime.arguments.begin(), runtime.arguments.end());
    plan.command.push_back(home / runtime.entry);
    // The socket has no name inside any sandbox, so no function can reach another's worker.
    const endpoint address{host_.socket_path(fs::path{id_} / "socket")};
    plan.inherited.push_back(net::listen_on(address));
    plan.variables["TROUPE_LISTEN_FD"] = "3";
    // Creating a file takes longer than filling it, and now no caller waits.
    create_file(folder_ / "userfunc" / workers::code_name(spec), "", workers::code_mode);
    const std::scoped_lock lock{mutex_};
    where_ = address;
  } else {
    prepare_command(plan, mounts);
  }
  return isolation ? isolation->wrap(std::move(plan), mounts) : std::move(plan);
}

void worker::prepare_command(process_plan& plan, std::vector<mount>& mounts) {
  // A command with a fixed port runs once at a time, as after its predecessor in an update.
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
  if (declared_port() != 0)
    for (auto& word : plan.command)
      word = expand_variables(word, plan.variables);

  const auto program = find_program(plan.command.front(), plan.variables["PATH"]);
  if (!program.is_absolute() || !fs::is_regular_file(program))
    throw error{errc::not_found, "there is no program '" + plan.command.front() +
                                     "'; give an absolute path, or a name in " +
                                     plan.variables["PATH"]};
  plan.command.front() = program;
  if (const auto& isolation = host_.settings.isolation; isolation && !isolation->shows(program))
    mounts.push_back({program, program});
}

/// Zero unless it is a container.
std::uint16_t worker::declared_port() const {
  return env_->spec.owner ? env_->spec.owner->spec.worker->port : std::uint16_t{};
}

/// A container's command may ignore `$PORT`, and listen where it would in a pod. Connecting would
/// not tell, since any program on this machine may have that port.
bool worker::has_taken_declared_port() {
  const auto declared = declared_port();
  const auto ports = declared != 0 ? listening_ports(outer_process()) : std::set<std::uint16_t>{};
  const std::scoped_lock lock{mutex_};
  if (ports.empty() || ports.contains(where_.port) || phase_ != phase::running)
    return false;
  if (!ports.contains(declared)) {
    if (!std::exchange(has_noted_port_, true))
      host_.logs.append(function_uid_, id_,
                        "troupe: the command listens on port " + std::to_string(*ports.begin()) +
                            ", but gets calls only on $PORT or on its declared port " +
                            std::to_string(declared));
    return false;
  }
  host_.ports.release(std::exchange(where_.port, declared));
  host_.ports.note_taken(declared, function_uid_);
  return true;
}

void worker::record_output(std::string_view line) {
  const std::scoped_lock lock{mutex_};
  if (!function_uid_.empty())
    host_.logs.append(function_uid_, id_, line);
  if (!is_generic_)
    return;
  last_output_.append(line).append("\n");
  last_output_.erase(0, last_output_.size() - std::min(last_output_.size(), kept_output_bytes));
}

fs::path worker::as_seen_inside(const char* folder) const {
  return (host_.settings.isolation ? "/" : folder_) / folder;
}

} // namespace troupe::local
