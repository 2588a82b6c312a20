#include "cli/commands/code.hpp"

#include "cli/commands/shared.hpp"
#include "cli/files/packing_filter.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/builds.hpp"
#include "cli/specs/writer.hpp"
#include "net/blocking/download.hpp"
#include "resources/archive_url.hpp"
#include "resources/resources.hpp"

#include <unistd.h>

#include <algorithm>
#include <iostream>

namespace troupe::cli {

namespace {

/// What the flags say of a source, or of a deployment.
struct code_request {
  std::vector<std::string> inputs;
  std::string checksum_flag;
  bool is_one_file = false;
};

json::object refer_to_url(const arguments& args, const code_request& request) {
  const auto& url = request.inputs.front();
  auto checksum = args.text(request.checksum_flag);
  if (checksum.empty() && !args.is_on("insecure")) {
    const auto folder = temporary_folder();
    const auto copy = folder->get() / "download";
    auto response = net::open_url(url, {});
    save_archive(response, open_output(copy), "");
    checksum = local_archive{copy}.digest();
  }
  json::object archive{{"type", "url"}, {"url", url}};
  if (!checksum.empty())
    archive["checksum"] = {{"type", "sha256"}, {"sum", checksum}};
  return archive;
}

/// `--exclude` and `--include`, as the lines of a `.gitignore`.
std::vector<std::string> exclusions_in(const arguments& args) {
  auto lines = args.texts("exclude");
  for (const auto& pattern : args.texts("include"))
    lines.push_back('!' + pattern);
  return lines;
}

void refuse_exclusions(const arguments& args, const std::string& reason) {
  if (!exclusions_in(args).empty())
    refuse("--exclude and --include choose among the files of --deploy or --src, but " + reason);
}

local_archive pack(const arguments& args, const code_request& request) {
  if (const auto& file = request.inputs.front(); request.is_one_file) {
    if (!fs::exists(file))
      refuse("there is no file " + file);
    if (!fs::is_regular_file(file))
      refuse(file + " is not a file; --deploy takes folders");
    return local_archive{fs::path{file}};
  }
  packing_filter filter{".", exclusions_in(args)};
  std::vector<fs::path> matches;
  for (const auto& pattern : request.inputs) {
    const auto found = matches_of("", pattern);
    if (found.empty())
      refuse("no file matches '" + pattern + "'");
    matches.insert(matches.end(), found.begin(), found.end());
    filter.note_named(pattern);
  }
  if (matches.size() == 1 && fs::is_regular_file(matches[0]) && workers::is_zip_file(matches[0])) {
    refuse_exclusions(args, "a zip is stored as it is");
    return local_archive{matches[0]};
  }
  const auto members = filter.members_of(matches);
  filter.report();
  if (members.empty())
    refuse("every file is left out; see --exclude and .troupeignore");
  return local_archive{members};
}

json::object refer_to(const arguments& args, const client& node, const code_request& request,
                      std::string& file_name) {
  const auto& inputs = request.inputs;
  if (std::any_of(inputs.begin(), inputs.end(), is_web_url)) {
    if (inputs.size() > 1)
      refuse("a URL cannot be combined with other files; it must name the whole archive");
    refuse_exclusions(args, "a URL is stored as it is");
    return refer_to_url(args, request);
  }
  const auto archive = pack(args, request);
  if (const auto& flag_name = request.checksum_flag;
      args.has(flag_name) && !equal_ignoring_case(args.text(flag_name), archive.digest()))
    refuse("the code's SHA-256 is " + archive.digest() + ", not what --" + flag_name + " says");
  if (auto* specs = node.specs())
    return specs->add_upload(name_after(inputs.front()), inputs, exclusions_in(args));
  archive.store(node);
  file_name = archive.file_name();
  return archive.reference();
}

} // namespace

flags code_flags() {
  return flags{
             {"code", takes::text, "One file or URL, stored as it is"},
             {"deployarchive,deploy", takes::texts,
              "A zip or a URL, or files, folders and globs to zip"},
             {"sourcearchive,source,src", takes::texts, "The same, for the environment's builder"},
             {"exclude", takes::texts, "Files to leave out of the zip, as a line of a .gitignore"},
             {"include", takes::texts, "Files to ship that would be left out, such as .env"},
             {"buildcmd", takes::text, "The build command [the environment's]"},
             {"wait", takes::nothing, "Follow the build and the load, and fail if either does"},
             {"deploychecksum", takes::text, "The SHA-256 that the code must have"},
             {"srcchecksum", takes::text, "The SHA-256 that the source must have"},
             {"insecure", takes::nothing, "Store a URL without a checksum"}} +
         unsupported("code cannot come from an OCI registry; use --code or --deploy", takes::text,
                     {"oci"});
}

bool has_code(const arguments& args) {
  const auto has_deployment = args.has("code") || args.has("deployarchive");
  if (args.has("deploychecksum") && !has_deployment)
    refuse("--deploychecksum needs --code or --deploy");
  if (args.has("srcchecksum") && !args.has("sourcearchive"))
    refuse("--srcchecksum needs --src");
  if (!args.has("deployarchive") && !args.has("sourcearchive"))
    refuse_exclusions(args, "neither is given");
  return has_deployment || args.has("sourcearchive");
}

workers::zip_members local_files_of(const arguments& args) {
  packing_filter filter{".", exclusions_in(args)};
  std::vector<fs::path> matches;
  for (const auto& pattern : args.texts(args.has("code")            ? "code"
                                        : args.has("deployarchive") ? "deployarchive"
                                                                    : "sourcearchive"))
    std::ranges::copy_if(matches_of("", pattern), std::back_inserter(matches), [](const auto& one) {
      return fs::is_regular_file(one) || fs::is_directory(one);
    });
  return filter.members_of(matches);
}

packed_code::packed_code(const arguments& args, const client& node) {
  if (args.has("code") && args.has("deployarchive"))
    refuse("give either --code or --deploy, not both");
  if (std::string unused; args.has("sourcearchive"))
    source_ = refer_to(args, node, {args.texts("sourcearchive"), "srcchecksum"}, unused);
  if (args.has("code"))
    deployment_ = refer_to(args, node, {{args.text("code")}, "deploychecksum", true}, file_name_);
  if (args.has("deployarchive"))
    deployment_ = refer_to(args, node, {args.texts("deployarchive"), "deploychecksum"}, file_name_);
  if (args.has("buildcmd"))
    build_command_ = args.text("buildcmd");
}

void packed_code::store_in(json::object& package) const {
  auto& spec = object_at(package, {"spec"});
  if (source_)
    spec["source"] = *source_;
  if (deployment_)
    spec["deployment"] = *deployment_;
  if (build_command_)
    spec["buildcmd"] = *build_command_;
  if (build_command_ && members_at(spec, {"source"}).empty())
    warn("--buildcmd has no effect on a package without a source");
  if (!file_name_.empty())
    object_at(package, {"metadata", "annotations"})[source_name_annotation] = file_name_;
  else if ((source_ || deployment_) &&
           members_at(package, {"metadata", "annotations"}).contains(source_name_annotation))
    object_at(package, {"metadata", "annotations"}).erase(source_name_annotation);
}

std::string name_after(const std::string& path) {
  std::string name;
  const auto stem = path.substr(0, path.find('?'));
  for (const char c : stem.substr(stem.rfind('/') + 1, 50)) {
    if (is_alphanumeric(c))
      name += to_lower(c);
    else if (!name.empty() && name.back() != '-')
      name += '-';
  }
  return (name.empty() ? "package-" : name + (name.back() == '-' ? "" : "-")) + random_hex(2);
}

void follow_build_if_asked(const arguments& args, const client& node, const std::string& package) {
  if (node.specs() != nullptr)
    return;
  if (args.has("sourcearchive") && !args.has("code") && !args.has("deployarchive") &&
      is_source_bypassed(node.get(kind::package, package)))
    request_build(node, package);
  if (args.is_on("wait"))
    await_build(node, package);
  else if (args.has("sourcearchive") && isatty(STDERR_FILENO) == 1)
    std::cerr << "To follow its build: troupe pkg logs --name " << package << " --follow\n";
}

json::object draft_package(const client& node, const std::string& name,
                           const std::string& environment) {
  auto package = node.draft(kind::package, name);
  object_at(package, {"spec"})["environment"] = reference_to(node, kind::environment, environment);
  return package;
}

void guard_shared_package(const arguments& args, const client& node, const std::string& name,
                          const std::string& new_user) {
  if (args.is_on("force"))
    return;
  auto users = functions_using(node, kind::package, name);
  if (!new_user.empty() && std::find(users.begin(), users.end(), new_user) == users.end())
    users.push_back(new_user);
  if (users.size() > 1)
    refuse("Package '" + name + "' is used by " + join(users, ", ") +
           "; pass --force to update them all");
}

void write_archive(const client& node, const json::object& package, const std::string& part,
                   const std::string& file_name) {
  if (file_name.empty() && isatty(STDOUT_FILENO) == 1) {
    // Go through `std::cout`, which escapes the terminal control characters in the code.
    const auto folder = temporary_folder();
    write_archive(node, package, part, folder->get() / part);
    std::cout << read_file(folder->get() / part);
    return;
  }
  const auto literal = text_at(package, {"spec", part, "literal"});
  const auto url = text_at(package, {"spec", part, "url"});
  const auto id = archive_id_in(url);
  if (literal.empty() && url.empty())
    refuse("Package '" + name_of(package) + "' holds no " + part + " archive");
  if (!literal.empty())
    return write_all(open_output(file_name), base64_decode(literal).value_or(""));
  auto response =
      id ? node.open({.target = std::string{archive_query} + *id}) : net::open_url(url, {});
  export_archive(response, file_name,
                 id.value_or(text_at(package, {"spec", part, "checksum", "sum"})));
}

} // namespace troupe::cli
