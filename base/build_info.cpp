#include "base/build_info.hpp"

namespace troupe {

const build_info& this_build() {
  static constexpr build_info info{TROUPE_VERSION, TROUPE_COMMIT, TROUPE_COMMIT_DATE};
  return info;
}

} // namespace troupe
