#include "resources/path_template.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace troupe {

bool request_path::assign(std::string_view raw, bool decode) {
  auto path = raw.substr(1);
  if (decode && path.find('%') != std::string_view::npos) {
    decoded_.clear();
    for (const auto escaped : split(path, '/')) {
      auto segment = percent_decode(escaped);
      if (!segment || segment->find(escaped_slash) != std::string::npos)
        return false;
      std::replace(segment->begin(), segment->end(), '/', escaped_slash);
      decoded_.append(*segment).append("/");
    }
    decoded_.pop_back();
    path = decoded_;
  }
  segments_.clear();
  for (auto end = path.find('/'); end != std::string_view::npos; end = path.find('/')) {
    segments_.push_back(path.substr(0, end));
    path.remove_prefix(end + 1);
  }
  segments_.push_back(path);
  return true;
}

std::string_view request_path::from(std::size_t first) const {
  return {segments_[first].begin(), segments_.back().end()};
}

namespace {

/// Literal text if it has no name, or else a variable with its regular expression, if any.
struct piece {
  std::string name;
  std::string text;
};

using segment = std::vector<piece>;

[[noreturn]] void refuse(const std::string& reason) {
  throw error{errc::bad_request, reason};
}

std::unique_ptr<RE2> compile(const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_dot_nl(true);
  options.set_max_mem(1 << 20);
  auto regex = std::make_unique<RE2>(pattern, options);
  if (!regex->ok())
    refuse("bad regular expression: " + regex->error());
  return regex;
}

/// Takes `{name}` or `{name:regex}` off the front of `text`.
piece take_variable(std::string_view& text) {
  std::size_t end = 0;
  for (int open = 1; open > 0;) {
    if (++end >= text.size())
      refuse("unbalanced braces: a '{' is never closed");
    open += static_cast<int>(text[end] == '{') - static_cast<int>(text[end] == '}');
  }
  const auto inside = text.substr(1, end - 1);
  text.remove_prefix(end + 1);

  const auto colon = inside.find(':');
  piece variable{.name = std::string{inside.substr(0, colon)}, .text = {}};
  const auto fits_header = [](char c) { return is_alphanumeric(c) || c == '_' || c == '-'; };
  if (variable.name.empty() ||
      !std::all_of(variable.name.begin(), variable.name.end(), fits_header))
    refuse("a variable needs a name of letters, digits, '_' and '-', as in {id}");
  if (colon != std::string_view::npos) {
    variable.text = inside.substr(colon + 1);
    if (variable.text.empty())
      refuse("variable '" + variable.name + "' has an empty regular expression");
    compile(variable.text); // Checked alone, so that it cannot close our enclosing group.
  }
  return variable;
}

std::vector<segment> read_segments(std::string_view text) {
  std::vector<segment> segments;
  std::vector<std::string> names;
  while (!text.empty()) {
    if (text.front() == '/') {
      segments.emplace_back();
      text.remove_prefix(1);
    } else if (text.front() == '}') {
      refuse("unbalanced braces: a '}' was never opened");
    } else if (text.front() == '{') {
      const auto& name = segments.back().emplace_back(take_variable(text)).name;
      // Variables travel in headers, whose names ignore case.
      if (std::any_of(names.begin(), names.end(),
                      [&](const auto& seen) { return equal_ignoring_case(seen, name); }))
        refuse("variable '" + name + "' appears twice");
      names.push_back(name);
    } else {
      const auto literal = text.substr(0, text.find_first_of("/{}"));
      segments.back().push_back({.name = {}, .text = std::string{literal}});
      text.remove_prefix(literal.size());
    }
  }
  return segments;
}

bool is_literal(const segment& pieces) {
  return pieces.empty() || (pieces.size() == 1 && pieces.front().name.empty());
}

bool is_step(const segment& pieces) {
  return is_literal(pieces) || (pieces.size() == 1 && pieces.front().text.empty());
}

std::string group_name(std::size_t index) {
  return "troupe" + std::to_string(index);
}

} // namespace

struct path_template::tail {
  std::vector<std::string> names;
  std::unique_ptr<RE2> whole;
  std::unique_ptr<RE2> with_more;

  explicit tail(std::span<const segment> segments) {
    std::string pattern;
    for (const auto& pieces : segments) {
      for (const auto& [name, text] : pieces) {
        if (name.empty()) {
          pattern += RE2::QuoteMeta(text);
          continue;
        }
        pattern += "(?P<" + group_name(names.size()) + ">" + (text.empty() ? "[^/]+" : text) + ")";
        names.push_back(name);
      }
      pattern += '/';
    }
    with_more = compile(pattern + "\\C*");
    pattern.pop_back();
    whole = compile(pattern);
  }
};

path_template::path_template(std::string_view text, bool is_prefix) : text_{text} {
  if (!text.starts_with('/'))
    refuse("must start with '/'");
  if (text.size() > max_length)
    refuse("must be at most " + std::to_string(max_length) + " bytes long");
  if (std::any_of(text.begin(), text.end(), is_control))
    refuse("must not hold control characters");
  if (is_prefix)
    reach_ = text.ends_with('/') ? extent::below : extent::exact_and_below;
  if (reach_ == extent::below)
    text.remove_suffix(1);

  const auto segments = read_segments(text);
  depth_ = segments.size();
  for (const auto& pieces : segments) {
    specificity_ += is_literal(pieces) ? '1' : '0';
    shape_ += '/';
    for (const auto& part : pieces)
      shape_ += part.name.empty() ? part.text : '{' + part.text + '}';
  }
  has_variables_ = specificity_.find('0') != std::string::npos;
  specificity_.erase(specificity_.find_last_not_of('0') + 1);

  auto next = segments.begin();
  for (; next != segments.end() && is_step(*next); ++next) {
    const auto only = next->empty() ? piece{} : next->front();
    steps_.push_back(only.name.empty() ? step{false, only.text} : step{true, only.name});
  }
  if (next != segments.end())
    tail_ = std::make_shared<tail>(std::span{next, segments.end()});
}

bool path_template::ends_at(const request_path& path) const {
  if (reach_ == extent::below)
    return false;
  if (!tail_)
    return path.segments().size() == steps_.size();
  return path.segments().size() > steps_.size() &&
         RE2::FullMatch(path.from(steps_.size()), *tail_->whole);
}

bool path_template::is_above(const request_path& path) const {
  return reach_ != extent::exact && path.segments().size() > steps_.size() &&
         (!tail_ || RE2::FullMatch(path.from(steps_.size()), *tail_->with_more));
}

void path_template::capture(const request_path& path, std::vector<variable>& found) const {
  for (std::size_t i = 0; i < steps_.size(); ++i)
    if (steps_[i].is_variable)
      found.push_back({steps_[i].text, path.segments()[i]});
  if (!tail_)
    return;
  const auto& regex = ends_at(path) ? *tail_->whole : *tail_->with_more;
  const auto rest = path.from(steps_.size());
  std::vector<re2::StringPiece> groups(1 + regex.NumberOfCapturingGroups());
  regex.Match(rest, 0, rest.size(), RE2::ANCHOR_BOTH, groups.data(),
              static_cast<int>(groups.size()));
  for (std::size_t i = 0; i < tail_->names.size(); ++i) {
    const auto group = groups[regex.NamedCapturingGroups().at(group_name(i))];
    found.push_back({tail_->names[i], {group.data(), group.size()}});
  }
}

} // namespace troupe
