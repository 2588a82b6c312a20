#pragma once

#include "api/request.hpp"
#include "messages/digest.hpp"

#include <string>
#include <vector>

namespace troupe::api {

/// Stands in for the token of a request to `/v1/archive` that came with a signature of Fission's
/// instead. With a token it checks nothing. A refusal is thrown.
class signature_check {
public:
  /// Refuses all that can be told without the body.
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
