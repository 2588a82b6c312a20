#include "net/proxy/settings.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

class variable_reader {
public:
  explicit variable_reader(const std::function<const char*(const char*)>& lookup)
      : lookup_{lookup} {}

  [[nodiscard]] std::string_view text(const char* name) const {
    const auto* value = lookup_(name);
    return trim(value != nullptr ? value : "");
  }

  void read(const char* name, bool& setting) const {
    const auto value = text(name);
    if (is_any_of(value, {"true", "t", "1"}))
      setting = true;
    else if (is_any_of(value, {"false", "f", "0"}))
      setting = false;
    else if (!value.empty())
      refuse(name, "true or false");
  }

  void read(const char* name, unsigned& setting) const {
    if (text(name).empty())
      return;
    setting = parse_integer<unsigned>(text(name)).value_or(0);
    if (setting == 0)
      refuse(name, "a whole number above 0");
  }

  template <class Duration>
  void read(const char* name, Duration& setting, std::string_view bare_unit = {}) const {
    std::string value{text(name)};
    if (value.empty())
      return;
    if (parse_integer<unsigned>(value))
      value += bare_unit;
    const auto length = parse_duration(value).value_or(0s);
    if (length == 0s)
      refuse(name, "a positive duration such as 50ms or 1m30s");
    setting = length;
  }

private:
  [[noreturn]] void refuse(const char* name, const char* expected) const {
    throw error{errc::bad_request, std::string{name} + " must be " + expected + ", not '" +
                                       std::string{text(name)} + "'"};
  }

  const std::function<const char*(const char*)>& lookup_;
};

} // namespace

router_settings read_router_settings(const std::function<const char*(const char*)>& lookup) {
  const variable_reader variables{lookup};
  router_settings settings;
  auto& trips = settings.round_tripper;
  variables.read("ROUTER_ROUND_TRIP_TIMEOUT", trips.timeout);
  variables.read("ROUTER_ROUNDTRIP_TIMEOUT_EXPONENT", trips.exponent);
  variables.read("ROUTER_ROUND_TRIP_MAX_RETRIES", trips.max_attempts);
  variables.read("ROUTER_ROUND_TRIP_KEEP_ALIVE_TIME", trips.tcp_keep_alive);
  variables.read("ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE", trips.disable_keep_alive);
  variables.read("ROUTER_ROUND_TRIP_MAX_IDLE_CONNS_PER_HOST", trips.max_idle_per_worker);
  // Fission has two names for each of these. The second wins, and the first allows bare seconds.
  variables.read("ROUTER_ROUND_TRIP_SVC_ADDRESS_MAX_RETRIES", trips.max_connect_timeouts);
  variables.read("ROUTER_SVC_ADDRESS_MAX_RETRIES", trips.max_connect_timeouts);
  variables.read("ROUTER_ROUND_TRIP_SVC_ADDRESS_UPDATE_TIMEOUT", trips.max_wait, "s");
  variables.read("ROUTER_SVC_ADDRESS_UPDATE_TIMEOUT", trips.max_wait);
  variables.read("ROUTER_STREAM_IDLE_TIMEOUT", trips.stream_idle_timeout);
  variables.read("ROUTER_STRUCTURED_ERRORS", settings.structured_errors);
  variables.read("USE_ENCODED_PATH", settings.use_encoded_path);
  variables.read("DEBUG_ENV", settings.debug);
  variables.read("DISPLAY_ACCESS_LOG", settings.displays_access_log);

  for (const auto* name : {"ROUTER_UNTAP_SERVICE_TIMEOUT", "ROUTER_INCREMENTAL_ROUTES",
                           "ROUTER_ENDPOINTSLICE_CACHE_MODE", "ROUTER_ENDPOINTSLICE_ENDPOINT_LB",
                           "GATEWAY_API_ENABLED", "GATEWAY_DEFAULT_PARENTREF"})
    if (!variables.text(name).empty())
      settings.ignored.emplace_back(name);
  return settings;
}

} // namespace troupe::net
