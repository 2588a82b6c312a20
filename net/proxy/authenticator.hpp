#pragma once

#include "net/proxy/answers.hpp"

#include <map>
#include <mutex>

namespace troupe::net {

/// Gives out and checks the tokens of the public listener. Safe to use from several threads.
class authenticator {
public:
  static constexpr std::size_t max_login_bytes = 4096;

  explicit authenticator(auth_settings settings) : settings_{std::move(settings)} {}

  [[nodiscard]] const std::string& login_path() const { return settings_.path; }

  [[nodiscard]] answer log_in(std::string_view body, std::string_view client, wall_time now);

  /// Nothing if that value of `Authorization` will do.
  [[nodiscard]] std::optional<answer> refusal_of(std::string_view authorization,
                                                 wall_time now) const;

private:
  struct attempts {
    wall_time since;
    unsigned failed = 0;
  };

  [[nodiscard]] attempts& attempts_of(std::string_view client, wall_time now);

  auth_settings settings_;
  std::mutex mutex_;
  std::map<ip_address, attempts> attempts_;
  wall_time swept_at_;
};

} // namespace troupe::net
