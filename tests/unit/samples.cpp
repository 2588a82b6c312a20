#include "tests/unit/samples.hpp"

#include "base/text.hpp"

namespace troupe::test {

stored_object object(const std::string& name, const std::string& spec, store_version version) {
  const auto number = std::to_string(version);
  return {{"default", name},
          version,
          R"({"metadata": {"namespace": "default", "name": ")" + name + R"(", "uid": "uid-)" +
              name + R"(", "resourceVersion": ")" + number + R"(", "generation": )" + number +
              R"(}, "spec": {)" + spec + "}}"};
}

stored_object environment_object(const std::string& spec, store_version version) {
  return object("env", spec + R"(, "version": 3, "runtime": {"image": "python-env"})", version);
}

stored_object package_object(const std::string& code, store_version version) {
  return object("pkg",
                R"("environment": {"name": "env"}, "deployment": {"literal": ")" +
                    base64_encode(code) + "\"}",
                version);
}

stored_object function_object(const std::string& name, const std::string& spec,
                              store_version version) {
  return object(name,
                spec + (spec.empty() ? "" : ",") +
                    R"("environment": {"name": "env"}, "package": {"packageref": {"name": "pkg"}})",
                version);
}

std::string newdeploy(int min_scale, int max_scale) {
  return R"("InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy", )"
         R"("SpecializationTimeout": 30, "MinScale": )" +
         std::to_string(min_scale) + R"(, "MaxScale": )" + std::to_string(max_scale) + "}}";
}

function_ptr make_function(const std::string& spec, const std::string& code,
                           const std::string& name) {
  actors::catalog known{"key"};
  known.put(kind::environment, environment_object());
  known.put(kind::package, package_object(code));
  known.put(kind::function, function_object(name, spec));
  return known.take_changes().functions.at(0).value;
}

} // namespace troupe::test
