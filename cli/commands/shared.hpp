#pragma once

#include "cli/client.hpp"
#include "cli/output.hpp"

// The flags and commands that several kinds have alike.
namespace troupe::cli {

/// The kind's command and its aliases, in the format of `command::names`.
[[nodiscard]] std::string command_names_of(kind what);
[[nodiscard]] std::optional<kind> kind_of_command(std::string_view name);

[[nodiscard]] flag name_flag(const std::string& noun);
[[nodiscard]] flags list_flags();
[[nodiscard]] flag ignore_not_found_flag();

/// `--labels` and `--annotation`.
[[nodiscard]] flags meta_flags();
void store_meta(const arguments& args, json::object& object);
/// Stores the labels of the flag `name`, which takes `a=b,c=d`.
void store_labels(const arguments& args, const std::string& name, json::object& labels);

/// `--mincpu`, `--maxcpu`, `--minmemory` and `--maxmemory`.
[[nodiscard]] flags resource_flags();
void store_resources(const arguments& args, json::object& object);
[[nodiscard]] columns resource_columns();

/// `--spec` and `--dry`.
[[nodiscard]] flags spec_flags();

[[nodiscard]] columns operator+(columns first, const columns& second);
[[nodiscard]] column name_column();
[[nodiscard]] column namespace_column();

/// Lists the objects that pass `keep`, which may be empty.
void list_objects_as_asked(const arguments& args, const client& node, kind what,
                           const columns& layout,
                           const std::function<bool(const json::value&)>& keep = {});

[[nodiscard]] command list_command(kind what, const std::string& noun, const columns& layout);
[[nodiscard]] command show_command(const std::string& names, kind what, const std::string& noun,
                                   const columns& layout);
[[nodiscard]] command wait_command(kind what, const std::string& noun);

/// Waits for `--for`, or else for the condition `type`, until `--timeout`.
void await_condition(const arguments& args, kind what, const std::string& name,
                     const std::string& type);
/// Says if an alias is not where it was sent, or with `--wait` waits until it is.
void confirm_alias(const arguments& args, const client& node, const std::string& name);

// For any kind of trigger.
[[nodiscard]] flag by_function_flag();
[[nodiscard]] bool calls(const json::value& trigger, const std::string& function);
[[nodiscard]] command delete_trigger_command(kind what);

/// For functions and environments.
[[nodiscard]] command pods_command(kind what, const std::string& noun);

/// A `{namespace, name}` reference. Warns if there is no such object.
[[nodiscard]] json::object reference_to(const client& node, kind what, const std::string& name);

/// Creates the object and prints a confirmation.
void create_object(const client& node, kind what, const std::string& noun,
                   const json::object& object);

/// Deletes the object and prints a confirmation. Honours `--ignorenotfound`.
void delete_object(const arguments& args, const client& node, kind what, const std::string& noun,
                   const std::string& name);

/// Deletes `--name`. Without `--force`, refuses if it is in use; `remedy` is the advice's verb.
void delete_unless_used(const arguments& args, const client& node, kind what,
                        const std::string& noun, const std::string& remedy);

/// The functions of the current namespace that refer to that environment, package, secret or config
/// map.
[[nodiscard]] std::vector<std::string> functions_using(const client& node, kind what,
                                                       const std::string& name);

/// The entries of a listing that comes in pages with a `nextToken`, up to `--limit`. Warns if there
/// are more.
[[nodiscard]] json::array fetch_pages(const arguments& args, const client& node,
                                      const std::string& target, std::string_view list_name);

/// A repeatable flag's values, where one value may also hold several between commas.
[[nodiscard]] std::vector<std::string> comma_separated(const arguments& args,
                                                       const std::string& name);

/// Doubles each `$$` that no `(` follows, since a function or a pod would read it as `$`.
[[nodiscard]] std::string with_dollars_kept(std::string value);

} // namespace troupe::cli
