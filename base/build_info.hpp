#pragma once

#include <string_view>

namespace troupe {

struct build_info {
  std::string_view version;
  std::string_view commit;
  std::string_view date; ///< Of the commit, so that a build can be reproduced.
};

[[nodiscard]] const build_info& this_build();

} // namespace troupe
