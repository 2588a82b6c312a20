#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

// Each takes any bytes. It may throw `troupe::error`, which is how a parser refuses its input.
// Any other exception, a sanitizer's report, or a `require` that fails is a finding.
namespace troupe::fuzz {

void http(std::string_view input);
void http2(std::string_view input);
void tokens(std::string_view input);
void lines(std::string_view input);
void routes(std::string_view input);
void cron(std::string_view input);
void durations(std::string_view input);
void specs(std::string_view input);
void dumps(std::string_view input);
void watches(std::string_view input);

inline void require(bool holds, const char* claim) {
  if (holds)
    return;
  (void)std::fprintf(stderr, "it does not hold that %s\n", claim);
  std::abort();
}

} // namespace troupe::fuzz
