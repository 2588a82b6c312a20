#include "local/launcher/build.hpp"

#include "local/launcher/memory_guard.hpp"
#include "local/launcher/runtimes.hpp"
#include "workers/open_builds.hpp"

#include <fcntl.h>

#include <algorithm>

namespace troupe::local {

namespace {

constexpr duration stop_check_interval = 50ms;

class build {
public:
  build(host& machine, const run_build& order, const net::wait_limit& limit)
      : host_{machine}, order_{order}, limit_{limit},
        folder_{machine.settings.run_dir / ("build-" + order.id)} {}

  /// Returns the result's id in storage.
  std::string run() {
    fs::create_directories(outside("packages"));
    host_.code.unpack(order_.code->spec.build->source, false, outside(source_name), limit_);
    take_cache();
    const auto ending = execute(plan());
    if (!limit_.stop->is_raised()) // The package may be gone.
      keep_cache();
    if (ending != clean_exit)
      throw error{errc::load_failed, "the build command " + ending};

    // Without namespaces a process may outlive the build, so move the result out of its reach.
    const auto result = outside(host_.has_namespaces() ? result_name : "result");
    if (fs::exists(fs::symlink_status(outside(result_name))))
      fs::rename(outside(result_name), result);
    const auto archive =
        workers::pack_result(result, outside("result.zip"), order_.env->spec.runtime.keep_archive,
                             host_.settings.unpacking);
    auto id = sha256_of_file(archive);
    commit_file(open_file(archive, O_RDONLY), archive, host_.settings.archives_dir / id);
    return id;
  }

private:
  static constexpr const char* source_name = "packages/source";
  static constexpr const char* result_name = "packages/deployment";
  static constexpr const char* cache_name = "packages/cache";

  [[nodiscard]] fs::path outside(const char* name) const { return folder_.get() / name; }
  [[nodiscard]] fs::path inside(const char* name) const {
    return host_.has_namespaces() ? fs::path{"/"} / name : outside(name);
  }

  /// The cache is moved, so that no two builds ever share it. A build can do without.
  void take_cache() const {
    std::error_code is_missing;
    for (const auto& kept : fs::directory_iterator{caches_, is_missing})
      if (order_.can_use_cache(kept.path().filename().native()))
        fs::rename(kept.path(), outside(cache_name), is_missing);
    remove_tree(caches_);
    fs::create_directory(outside(cache_name));
  }

  void keep_cache() const {
    std::error_code is_lost;
    if (fs::is_directory(fs::symlink_status(outside(cache_name))) &&
        fs::create_directories(caches_, is_lost))
      fs::rename(outside(cache_name), caches_ / order_.cache_label(), is_lost);
  }

  [[nodiscard]] process_plan plan() const {
    const auto& spec = order_.env->spec.builder;
    // On disk, unlike a worker's `/tmp`: compilers and package managers keep much there.
    fs::create_directory(outside("tmp"));
    std::vector<mount> mounts{{outside("packages"), "/packages", true},
                              {outside("tmp"), "/tmp", true}};

    process_plan plan{order_.command, spec.variables,
                      inside(fs::is_directory(outside(source_name)) ? source_name : "packages")};
    plan.variables.insert({{"PATH", system_search_path},
                           {"LANG", "C.UTF-8"},
                           {"HOME", inside("tmp")},
                           {"TMPDIR", inside("tmp")}});
    plan.variables["SRC_PKG"] = inside(source_name);
    plan.variables["DEPLOY_PKG"] = inside(result_name);
    plan.variables["BUILD_CACHE"] = inside(cache_name);

    auto& program = plan.command.front();
    const auto wants_builder = program == "build" || program == "/build";
    if (const auto builder = load_builder(host_.settings.runtimes_dir, spec.image)) {
      const auto home = host_.has_namespaces() ? "/builder" : builder->folder;
      mounts.push_back({builder->folder, home});
      for (const auto& needed : builder->mounts)
        mounts.push_back({needed, needed});
      plan.variables["PATH"].insert(0, (home / "bin").string() + ':');
      if (wants_builder)
        program = home / "bin/build";
      else if (fs::path{program}.has_parent_path() && fs::path{program}.is_relative())
        plan.command.insert(plan.command.begin(), home / "bin/run-script");
    } else if (wants_builder) {
      throw error{errc::unsupported,
                  "'" + spec.image +
                      "' names no builder that Troupe has built in, and other images run only on a "
                      "cluster; use ghcr.io/fission/python-builder, node-builder, go-builder or "
                      "binary-builder, "
                      "or a script of your own with --buildcmd"};
    }
    // The shell finds the program by the build's own PATH and folder, and stays as process 1.
    plan.command.insert(plan.command.begin(), {"/bin/sh", "-c", R"("$@"; exit)", "build"});
    return host_.confine(std::move(plan), mounts, true);
  }

  [[nodiscard]] std::string execute(process_plan plan) const {
    const process command{std::move(plan)};
    host_.last_resort.watch(command.id());
    memory_guard memory{command, order_.env->spec.builder.memory_limit, false, host_.pressure,
                        [this] { return order_.id; }};
    auto is_abandoned = false;
    auto ending = command.follow(
        [&](std::string_view line) {
          if (!is_abandoned)
            host_.logs.append(order_.code->meta.uid, order_.id, line);
        },
        [&] {
          is_abandoned = limit_.stop->is_raised();
          if (is_abandoned || limit_.deadline <= steady_clock::now())
            command.kill_group();
          return std::min(memory.look(), stop_check_interval);
        });
    host_.last_resort.forget(command.id());
    return memory.verdict().value_or(std::move(ending));
  }

  host& host_;
  const run_build& order_;
  const net::wait_limit& limit_;
  scratch_path folder_;
  fs::path caches_ = host_.settings.build_caches_dir / order_.code->meta.uid;
};

} // namespace

build_result build_in_process(host& machine, const run_build& order, const net::wait_limit& limit) {
  build_result result;
  try {
    result.archive = build{machine, order, limit}.run();
  } catch (const std::exception& thrown) {
    result.reason = workers::reason_for_failure(thrown, order, limit);
  }
  result.log = machine.logs.text_of(order.code->meta.uid, order.id);
  return result;
}

} // namespace troupe::local
