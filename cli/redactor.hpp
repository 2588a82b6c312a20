#pragma once

#include "base/json.hpp"
#include "resources/kinds.hpp"

#include <set>

namespace troupe::cli {

/// Whether the name of a queue trigger's setting suggests a credential.
[[nodiscard]] bool is_credential(std::string_view setting);

/// Takes the `USER:PASSWORD@` out of each URL.
[[nodiscard]] std::string without_logins(std::string text);

/// Removes possible secrets from objects, and then from any text that quotes them.
class redactor {
public:
  /// Shorter values would match all over the place.
  static constexpr std::size_t min_secret_bytes = 6;

  /// Takes out code, data, the values of variables and arguments, and learns those values.
  [[nodiscard]] json::value strip(kind what, json::value object);
  /// Remembers a secret and each of its lines, also as JSON, base64 and URLs encode them.
  void learn(std::string_view secret);

  /// For when some secrets could not be learned: `scrub` then hides every field that might quote
  /// one.
  void hide_messages() { hides_messages_ = true; }
  [[nodiscard]] bool hides_messages() const { return hides_messages_; }

  /// Hides all that was learned, and the passwords and queries in URLs.
  [[nodiscard]] std::string scrub_text(std::string_view text) const;
  [[nodiscard]] json::value scrub(json::value value) const;

private:
  void take(json::value& secret);
  void strip_fields(json::value& value);
  void learn_from_url(std::string_view text);

  /// Keyed by their first `min_secret_bytes`.
  std::map<std::string, std::set<std::string>, std::less<>> secrets_;
  bool hides_messages_ = false;
};

} // namespace troupe::cli
