#pragma once

// Kubernetes' rules for names.

#include <string_view>

namespace troupe {

inline constexpr const char* label_rule =
    "must be at most 63 lower-case letters, digits and '-', and start and end with a letter or "
    "digit";

inline constexpr const char* subdomain_rule =
    "must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at both "
    "ends and around each dot";

[[nodiscard]] bool is_dns_label(std::string_view text);
[[nodiscard]] bool is_dns_subdomain(std::string_view text);

} // namespace troupe
