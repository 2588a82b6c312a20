#include "resources/route_scope.hpp"

#include "base/failure.hpp"
#include "resources/names.hpp"

#include <algorithm>

namespace troupe {

route_scope::route_scope(std::string_view text) : host_{text.substr(0, text.find('/'))} {
  if (text.empty() || (!host_.empty() && !is_dns_subdomain(host_)))
    throw error{errc::bad_request, "must be HOST, HOST/PATH or /PATH, with the host in lower case "
                                   "and without a scheme or a port"};
  path_ = {text == host_ ? "/" : text.substr(host_.size()), true};
  if (path_.has_variables())
    throw error{errc::bad_request, "must have no variable; it covers all that is below its path"};
}

bool route_scope::covers(const trigger_spec& route) const {
  const auto own = path_.steps();
  const auto is_same = [](const path_template::step& literal, const path_template::step& other) {
    return !other.is_variable && other.text == literal.text;
  };
  return route.host.substr(0, route.host.find(':')) == host_ &&
         std::ranges::mismatch(own, route.path.steps(), is_same).in1 == own.end();
}

} // namespace troupe
