#pragma once

#include "messages/builds.hpp"
#include "net/blocking/byte_stream.hpp"

#include <map>
#include <memory>

namespace troupe::workers {

/// The flags that end a launcher's builds. All are raised when this object ends.
class open_builds {
public:
  open_builds() = default;
  open_builds(const open_builds&) = delete;
  open_builds& operator=(const open_builds&) = delete;
  ~open_builds() { keep({}); }

  [[nodiscard]] net::wait_limit open(const run_build& order) {
    const auto flag = flags_[order.id] = std::make_shared<stop_flag>();
    return {steady_clock::now() + order.timeout, flag};
  }

  void keep(const keep_builds& wanted) {
    std::erase_if(flags_, [&](const auto& one) {
      if (!wanted.ids.contains(one.first))
        one.second->raise();
      return !wanted.ids.contains(one.first);
    });
  }

  void stop(const std::string& id) const {
    if (const auto found = flags_.find(id); found != flags_.end())
      found->second->raise();
  }

  [[nodiscard]] bool contains(const std::string& id) const { return flags_.contains(id); }

private:
  std::map<std::string, std::shared_ptr<stop_flag>> flags_;
};

/// Any failure after the deadline is reported as a timeout.
[[nodiscard]] inline std::string reason_for_failure(const std::exception& thrown,
                                                    const run_build& order,
                                                    const net::wait_limit& limit) {
  if (steady_clock::now() < limit.deadline)
    return thrown.what();
  return "the build took longer than " + format_duration(order.timeout) +
         "; see --build-timeout, or the annotation " + std::string{build_timeout_annotation};
}

} // namespace troupe::workers
