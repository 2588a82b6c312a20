#include "api/signed_upload.hpp"

#include "base/text.hpp"
#include "net/auth/fission_signature.hpp"

#include <algorithm>
#include <atomic>
#include <ctime>

namespace troupe::api {

namespace {

constexpr std::int64_t max_clock_skew_seconds = 60;

// A signature can be checked only after the body, so these bound what a stranger can make us store.
constexpr std::uint64_t max_body_bytes = 256U << 20U;
constexpr int max_unverified_requests = 8;

std::atomic<int>& unverified_requests() {
  static std::atomic<int> count = 0;
  return count;
}

[[noreturn]] void refuse(const std::string& why) {
  throw refusal{401, "Unauthorized", why};
}

} // namespace

signature_check::signature_check(const std::vector<std::string>& keys, request& call)
    : keys_{keys}, call_{call},
      is_needed_{std::any_of(call.stream().head().headers.begin(),
                             call.stream().head().headers.end(),
                             [](const auto& one) { return one.name == net::unverified_header; })} {
  if (!is_needed_)
    return;
  if (keys_.empty())
    refuse("this node takes no signatures, since FISSION_INTERNAL_AUTH_SECRET is not set");
  signed_at_ = parse_integer<std::uint32_t>(call.header(net::fission_timestamp_header)).value_or(0);
  if (std::abs(signed_at_ - std::time(nullptr)) > max_clock_skew_seconds)
    refuse("the signature's time is more than a minute off");
  if (++unverified_requests() > max_unverified_requests) {
    --unverified_requests();
    throw refusal{429, "TooManyRequests", "too many signed requests are open; try again"};
  }
}

signature_check::~signature_check() {
  if (is_needed_)
    --unverified_requests();
}

void signature_check::add(std::string_view body_piece) {
  if (!is_needed_)
    return;
  size_ += body_piece.size();
  if (size_ > max_body_bytes)
    throw error{errc::too_large, "a signed upload may have 256 MiB; use troupe's own CLI for more"};
  body_.add(body_piece);
}

void signature_check::verify() {
  if (!is_needed_)
    return;
  const auto digest = body_.hex();
  const net::storage_request signed_part{call_.method(), call_.stream().head().target, digest,
                                         signed_at_, call_.header(net::fission_namespace_header)};
  if (std::none_of(keys_.begin(), keys_.end(), [&](const std::string& key) {
        return equal_secrets(net::fission_signature(key, signed_part),
                             call_.header(net::fission_signature_header));
      }))
    refuse("the signature is wrong; see the Secret fission-internal-auth");
  is_needed_ = false;
  --unverified_requests();
}

} // namespace troupe::api
