#include "resources/builds.hpp"

#include "base/text.hpp"

#include <array>
#include <sstream>

namespace troupe {

std::string_view name_of(build_phase phase) {
  constexpr std::array names{"", "pending", "running", "succeeded", "failed", "none"};
  return names.at(static_cast<std::size_t>(phase));
}

std::string build_record::text() const {
  return (is_built ? "built=" : "given=") + code + " content=" + content + " attempt=" + attempt;
}

build_record build_record::from_text(std::string_view text) {
  build_record record;
  for (const auto word : split(text, ' ')) {
    const auto parts = split(word, '=');
    const auto name = parts.front();
    if (name == "built" || name == "given") {
      record.code = parts.back();
      record.is_built = name == "built";
    } else if (name == "content") {
      record.content = parts.back();
    } else if (name == "attempt") {
      record.attempt = parts.back();
    }
  }
  return record;
}

bool is_build_over(const package& code) {
  const auto& build = code.spec.build;
  return !build || code.blocker() != nullptr ||
         (is_final(build->status.phase) && build->status.record &&
          build->observed_generation == code.meta.generation);
}

std::vector<std::string> split_build_command(std::string_view command) {
  if (trim(command).find_first_of(std::string_view{";|&`$()<>\r\n\0", 12}) !=
      std::string_view::npos)
    throw error{errc::bad_request,
                "the build command runs without a shell, and may hold none of ; | & ` $ ( ) < > or "
                "a line break; put it in a script, such as ./build.sh"};
  std::vector<std::string> words;
  std::istringstream text{std::string{command}};
  for (std::string word; text >> word;)
    words.push_back(word);
  if (words.empty())
    words.emplace_back("/build");
  return words;
}

} // namespace troupe
