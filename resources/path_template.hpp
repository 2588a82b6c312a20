#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace troupe {

/// A request's path, split at its slashes before any escape is decoded.
class request_path {
public:
  /// Stands for a decoded `%2F`, which must not separate segments. `%00` itself is refused.
  static constexpr char escaped_slash = '\0';

  request_path() = default;
  request_path(const request_path&) = delete;
  request_path& operator=(const request_path&) = delete;

  /// Views `raw`, which starts with a slash. Fails on a malformed escape.
  [[nodiscard]] bool assign(std::string_view raw, bool decode = true);

  /// `/a/` has the segments `a` and the empty one.
  [[nodiscard]] std::span<const std::string_view> segments() const { return segments_; }

  /// Segment `first` and all after it, with the slashes between them.
  [[nodiscard]] std::string_view from(std::size_t first) const;

private:
  std::string decoded_;
  std::vector<std::string_view> segments_;
};

/// A trigger's URL or prefix, with its `{name}` and `{name:regex}` variables.
///
/// Leading segments that are plain text or one whole `{name}` are *steps*, which a route table
/// can index. Whatever follows the first other segment is one regular expression, the *tail*.
class path_template {
public:
  enum class extent : std::uint8_t {
    exact,           ///< A URL.
    below,           ///< A prefix that ends in a slash.
    exact_and_below, ///< Any other prefix.
  };

  struct step {
    bool is_variable = false;
    std::string text; ///< The literal, or the variable's name.
  };

  struct variable {
    std::string_view name;
    std::string_view value;
  };

  static constexpr std::size_t max_length = 2048;

  path_template() = default;

  /// Throws `errc::bad_request` with the reason.
  path_template(std::string_view text, bool is_prefix);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] extent reach() const { return reach_; }
  [[nodiscard]] std::span<const step> steps() const { return steps_; }
  [[nodiscard]] bool has_variables() const { return has_variables_; }

  /// Equal for two templates that differ only in the names of their variables.
  [[nodiscard]] const std::string& shape() const { return shape_; }

  /// The number of segments as written, without a prefix's last slash.
  [[nodiscard]] std::size_t depth() const { return depth_; }

  /// Greater for the template that has a literal at the first segment where only one of two does.
  [[nodiscard]] const std::string& specificity() const { return specificity_; }

  /// For a path that fits `steps()`: whether it ends where the template does.
  [[nodiscard]] bool ends_at(const request_path& path) const;

  /// For a path that fits `steps()`: whether it goes on below the template.
  [[nodiscard]] bool is_above(const request_path& path) const;

  /// Appends the variables of a path that matches. They view this template and `path`.
  void capture(const request_path& path, std::vector<variable>& found) const;

private:
  struct tail;

  std::string text_;
  std::string shape_;
  std::string specificity_;
  std::vector<step> steps_;
  std::shared_ptr<const tail> tail_;
  std::size_t depth_ = 0;
  extent reach_ = extent::exact;
  bool has_variables_ = false;
};

} // namespace troupe
