#include "local/launcher/system_call_filter.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>

namespace troupe::local {

namespace {

constexpr int most_system_calls = 1024;

constexpr auto refused = std::to_array<std::string_view>(
    {// Mounts and namespaces.
     "chroot", "fsconfig", "fsmount", "fsopen", "fspick", "mount", "mount_setattr", "move_mount",
     "open_by_handle_at", "open_tree", "pivot_root", "setns", "umount2", "unshare",
     // The machine.
     "acct", "clock_settime", "delete_module", "finit_module", "init_module", "ioperm", "iopl",
     "kexec_file_load", "kexec_load", "quotactl", "quotactl_fd", "reboot", "setdomainname",
     "sethostname", "settimeofday", "swapoff", "swapon", "syslog", "vhangup",
     // Parts of the kernel with a history of exploits, and the user's keyrings.
     "add_key", "bpf", "fanotify_init", "io_uring_enter", "io_uring_register", "io_uring_setup",
     "keyctl", "perf_event_open", "request_key", "userfaultfd", "uselib", "vmsplice"});

/// These calls have rules on their arguments. A filter cannot read the arguments of `clone3`, so it
/// fails with ENOSYS, which makes the C library use `clone`.
constexpr auto conditional =
    std::to_array<std::string_view>({"clone", "clone3", "socket", "socketpair"});

constexpr scmp_datum_t new_namespaces = CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET |
                                        CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

class filter {
public:
  filter() {
    check(context_ ? 0 : -ENOMEM);
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
  }

  void add(std::uint32_t action, int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    check(seccomp_rule_add_array(context_.get(), action, call,
                                 static_cast<unsigned>(conditions.size()), conditions.begin()));
  }

  [[nodiscard]] std::string program() const {
    const file_descriptor file{memfd_create("seccomp", MFD_CLOEXEC)};
    check(seccomp_export_bpf(context_.get(), file.get()));
    return read_file("/proc/self/fd/" + std::to_string(file.get()));
  }

private:
  static void check(int status) {
    if (status == 0)
      return;
    errno = -status;
    throw_errno("cannot make the filter of system calls");
  }

  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                             seccomp_release};
};

} // namespace

std::string system_call_filter(local_sockets sockets) {
  filter rules;
  for (int call = 0; call < most_system_calls; ++call)
    if (const std::unique_ptr<char, decltype(&std::free)> name{
            seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call), std::free};
        name && std::ranges::count(conditional, name.get()) == 0)
      rules.add(std::ranges::count(refused, name.get()) > 0 ? SCMP_ACT_ERRNO(EPERM)
                                                            : SCMP_ACT_ALLOW,
                call);

  rules.add(SCMP_ACT_ALLOW, SCMP_SYS(clone), {{0, SCMP_CMP_MASKED_EQ, new_namespaces, 0}});
  for (const scmp_datum_t family : {AF_INET, AF_INET6, AF_NETLINK})
    rules.add(SCMP_ACT_ALLOW, SCMP_SYS(socket), {{0, SCMP_CMP_EQ, family, 0}});
  if (sockets == local_sockets::allowed) {
    rules.add(SCMP_ACT_ALLOW, SCMP_SYS(socket), {{0, SCMP_CMP_EQ, AF_UNIX, 0}});
    rules.add(SCMP_ACT_ALLOW, SCMP_SYS(socketpair));
  } else {
    // An end of a datagram pair could send to any other socket.
    constexpr scmp_datum_t type_bits = 0xf;
    for (const scmp_datum_t type : {SOCK_STREAM, SOCK_SEQPACKET})
      rules.add(SCMP_ACT_ALLOW, SCMP_SYS(socketpair), {{1, SCMP_CMP_MASKED_EQ, type_bits, type}});
  }
  return rules.program();
}

void install_system_call_filter(std::string program) {
  const sock_fprog code{static_cast<unsigned short>(program.size() / sizeof(sock_filter)),
                        reinterpret_cast<sock_filter*>(program.data())};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &code) != 0)
    throw_errno("cannot filter system calls");
}

} // namespace troupe::local
