#pragma once

#include "base/json.hpp"

namespace troupe::api {

/// RFC 7386.
void apply_merge_patch(json::value& target, const json::value& patch);

/// RFC 6902. Throws `errc::bad_request`, naming the operation that failed.
void apply_json_patch(json::value& target, const json::value& operations);

} // namespace troupe::api
