#pragma once

#include "actors/watcher/catalog.hpp"
#include "base/failure.hpp"

#include <string>
#include <variant>
#include <vector>

// Objects for tests. Each `spec` argument is JSON members, without the braces.
namespace troupe::test {

inline const time_point start = time_point{} + 1h;

/// Its uid is `uid-NAME`.
stored_object object(const std::string& name, const std::string& spec, store_version version = 1);

stored_object environment_object(const std::string& spec = R"("poolsize": 1)",
                                 store_version version = 1);
stored_object package_object(const std::string& code = "code", store_version version = 1);
stored_object function_object(const std::string& name, const std::string& spec = {},
                              store_version version = 1);

function_ptr make_function(const std::string& spec = {}, const std::string& code = "code",
                           const std::string& name = "f");

/// The members that make a function run on workers of its own.
std::string newdeploy(int min_scale, int max_scale);

/// The effects of one type, in order.
template <class T, class Effects>
std::vector<T> all_of(const Effects& effects) {
  std::vector<T> found;
  for (const auto& effect : effects)
    if (const auto* one = std::get_if<T>(&effect))
      found.push_back(*one);
  return found;
}

/// What `work` throws. Its message is empty if it throws nothing.
template <class Work>
failure thrown_by(Work work) {
  try {
    work();
  } catch (const error& problem) {
    return failure_of(problem);
  }
  return {};
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

} // namespace troupe::test
