#pragma once

#include "api/request.hpp"
#include "base/digest.hpp"

#include <string>
#include <vector>

namespace troupe::api {

/// Authenticates a request to `/v1/archive` that has Fission's signature instead of a token. Checks
/// nothing if the request had a token. A refusal is thrown.
class signature_check {
public:
  /// Makes the checks that need no body.
  signature_check(const std::vector<std::string>& keys, request& call);
  signature_check(const signature_check&) = delete;
  signature_check& operator=(const signature_check&) = delete;
  ~signature_check();

  void add(std::string_view body_piece);
  void verify();

private:
  const std::vector<std::string>& keys_;
  request& call_;
  bool is_needed_;
  std::int64_t signed_at_ = 0;
  std::uint64_t size_ = 0;
  sha256 body_;
};

} // namespace troupe::api
