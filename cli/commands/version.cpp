#include "base/build_info.hpp"
#include "cli/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output.hpp"

namespace troupe::cli {

namespace {

void show_version(const arguments& args) {
  const auto& build = this_build();
  json::object versions{
      {"client",
       {{"GitCommit", build.commit}, {"BuildDate", build.date}, {"Version", build.version}}}};
  try {
    if (!args.is_on("client-only"))
      versions["server"] = value_at(client{args}.fetch({.target = "/_version"}), {"Build"});
  } catch (const error& problem) {
    warn(problem.what());
  }
  say(to_yaml(versions));
}

} // namespace

command version_command() {
  return {"version",
          "Show the version of this program and of the node",
          {{"client-only", takes::nothing, "Do not ask a node"}},
          show_version};
}

} // namespace troupe::cli
