#include "resources/specs/readers.hpp"

namespace troupe::specs {

canary_spec read_canary(const spec_input& from) {
  const auto& [object, meta, can] = from;
  const auto spec = object["spec"];
  canary_spec result{
      spec["trigger"].required().label(),
      spec["newfunction"].required().label(),
      spec["oldfunction"].required().label(),
      20,
      2min,
      static_cast<std::uint32_t>(spec["failurethreshold"].number(0, 100).value_or(0))};
  if (!result.new_function.empty() && result.new_function == result.old_function)
    spec["newfunction"].invalid("must differ from oldfunction");
  if (spec["weightincrement"].present())
    result.step = static_cast<std::uint32_t>(spec["weightincrement"].number(1, 100).value_or(1));
  if (spec["duration"].has_content())
    result.interval = parse_duration(spec["duration"].text()).value_or(0s);
  if (result.interval < 1s)
    spec["duration"].invalid("must be a duration of at least 1s, such as 2m, not '" +
                             spec["duration"].text() + "'");
  (void)spec["failureType"].one_of({"status-code"});

  // Fission writes no `observedGeneration`, so a status without one counts for this generation.
  const auto status = object["status"]["status"].text();
  result.has_ended =
      !status.empty() && status != "pending" &&
      object["status"]["observedGeneration"].number().value_or(meta.generation) == meta.generation;
  return result;
}

} // namespace troupe::specs
