#include "messages/specs/readers.hpp"

namespace troupe::specs {

dormant_spec read_dormant(kind what, const field& spec) {
  dormant_spec result{what, {}};
  if (what == kind::canary) {
    (void)spec["trigger"].required().label();
    result.functions = {spec["newfunction"].required().label(),
                        spec["oldfunction"].required().label()};
  } else {
    const auto* subject = what == kind::time_trigger    ? "cron"
                          : what == kind::queue_trigger ? "topic"
                                                        : "type";
    (void)spec[subject].required().text();
    for (auto& function : read_functions(spec["functionref"].required()))
      result.functions.push_back(std::move(function.name));
  }
  spec.unsupported(std::string{"a "}.append(info_of(what).name) + " is stored, but not run yet");
  return result;
}

} // namespace troupe::specs
