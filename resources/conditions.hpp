#pragma once

#include "resources/resources.hpp"

#include <vector>

namespace boost::json {
class object;
}

namespace troupe {

struct condition {
  enum class truth : std::uint8_t { no, yes, unknown };

  std::string type;
  truth status = truth::unknown;
  std::string reason;
  std::string message;
};

/// The one condition that is not written by the actor which owns the rest of a status.
inline constexpr std::string_view ingress_condition = "IngressReady";

/// The status of one object, as the actor that owns it sees it.
struct status_report {
  kind what = kind::function;
  object_key key;
  std::string uid; ///< Keeps a late report off a new object of the same name.
  std::int64_t generation = 0;
  std::vector<condition> conditions;
  std::string build_status;   ///< Packages only.
  bool is_on_ingress = false; ///< It sets or removes `ingress_condition`, and nothing else.
  std::string canary_status = {};
};

/// Starts a report, with a `Supported` condition if the object asks for something that we lack.
[[nodiscard]] status_report report_on(kind what, const resource_base& object);

/// A condition keeps its `lastTransitionTime` while its status stays the same.
void apply_report(const status_report& report, boost::json::object& status);

/// The reason that a condition gives for a finding which keeps an object from working.
[[nodiscard]] const char* reason_for(const finding& blocker);

} // namespace troupe
