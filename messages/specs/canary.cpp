#include "messages/specs/readers.hpp"

namespace troupe::specs {

canary_spec read_canary(const field& spec) {
  for (const auto* key : {"trigger", "newfunction", "oldfunction"})
    (void)spec[key].required().label();
  spec.unsupported("a CanaryConfig is stored, but not run yet");
  return {};
}

} // namespace troupe::specs
