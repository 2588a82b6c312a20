// The sandbox for machines that bar new namespaces. The kernel refuses whatever is not listed.

#include "base/failure.hpp"
#include "local/launcher/sandbox.hpp"
#include "local/launcher/system_call_filter.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

namespace troupe::local {

namespace {

// Debian 12's headers end at version 2 of Landlock.
constexpr long version_with_truncation = 3;
constexpr long version_with_scopes = 6;
constexpr std::uint64_t truncation = 1U << 14U;
constexpr std::uint64_t signal_scope = 1U << 1U;

struct ruleset_attributes {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scopes = 0;
};

constexpr std::uint64_t everything = 2 * truncation - 1;
constexpr std::uint64_t reading =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t rewriting = reading | LANDLOCK_ACCESS_FS_WRITE_FILE | truncation;

class landlock_sandbox final : public sandbox {
public:
  explicit landlock_sandbox(const host_view& shown) : sandbox{shown} {
    if (version_ < version_with_truncation)
      throw error{errc::unsupported, "it needs Linux 6.2 with Landlock turned on"};
    if (is_real_root())
      throw error{errc::unsupported, "its workers would have root's rights"};
  }

  [[nodiscard]] bool has_namespaces() const override { return false; }

  [[nodiscard]] process_plan wrap(process_plan plan, const std::vector<mount>& mounts,
                                  bool /*is_job*/) const override {
    const ruleset_attributes barred{everything, 0,
                                    version_ >= version_with_scopes ? signal_scope : 0};
    const auto rules = std::make_shared<file_descriptor>(
        static_cast<int>(syscall(SYS_landlock_create_ruleset, &barred, sizeof barred, 0)));
    if (!*rules)
      throw_errno("cannot make Landlock's rules");
    for (const auto& path : view.listed)
      allow(*rules, path, reading);
    // Other processes' memory, variables and files stay closed, since Landlock bars tracing them.
    for (const auto* path :
         {"/proc", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"})
      allow(*rules, path, rewriting);
    for (const auto& one : mounts)
      allow(*rules, one.source, one.is_writable ? everything : reading);
    plan.confine = [rules, filter = filter_] {
      if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
          syscall(SYS_landlock_restrict_self, rules->get(), 0) != 0)
        throw_errno("cannot enforce Landlock's rules");
      install_system_call_filter(filter);
    };
    return plan;
  }

private:
  void allow(const file_descriptor& rules, const fs::path& path, std::uint64_t rights) const {
    for (const auto& secret : view.hidden)
      if (is_within(secret, fs::canonical(path)))
        throw error{errc::unsupported,
                    "it cannot hide " + secret.string() + " inside " + path.string()};
    const auto place = open_file(path, O_PATH);
    if (!fs::is_directory(path))
      rights &= rewriting & ~std::uint64_t{LANDLOCK_ACCESS_FS_READ_DIR};
    const landlock_path_beneath_attr rule{rights, place.get()};
    if (syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
      throw_errno("cannot let workers see " + path.string());
  }

  long version_ = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  // Landlock would let a worker connect to any socket of the user's, such as another worker's.
  std::string filter_ = system_call_filter(local_sockets::barred);
};

} // namespace

std::shared_ptr<const sandbox> make_landlock_sandbox(const host_view& view) {
  auto made = std::make_shared<landlock_sandbox>(view);
  made->check();
  return made;
}

} // namespace troupe::local
