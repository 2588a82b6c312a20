#include "cli/files/yaml.hpp"

#include "base/text.hpp"
#include "cli/command.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>

namespace troupe::cli {

namespace {

using form = yaml_node::form;

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_nodes = 1'000'000;
constexpr std::size_t max_text_bytes = 64U << 20U;

/// Builds the tree from events, which unlike yaml-cpp's own tree lets us count what aliases cost.
class tree_builder final : public YAML::EventHandler {
public:
  std::vector<yaml_node::child> documents;

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp reports empty documents for ever at a token that it has no use for.
    if (std::exchange(last_start_, mark.pos) == mark.pos)
      throw YAML::ParserException{mark, "unexpected character"};
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add_scalar(mark, anchor, form::null, "null");
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (valid_utf8(text) != text)
      throw YAML::ParserException{mark, "this text is not UTF-8; save the file as UTF-8"};
    if (tag.starts_with('!') && tag.size() > 1)
      throw YAML::ParserException{mark, "the tag " + tag + " is not supported"};
    const auto is_text = tag == "!" || tag.ends_with(":str") || tag.ends_with(":binary");
    add_scalar(mark, anchor, is_text ? form::quoted : form::plain, text);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw YAML::ParserException{mark, "an alias must not stand within its own anchor"};
    count(mark, found->second.size);
    attach(mark, YAML::NullAnchor, found->second);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, form::list);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, form::map);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

private:
  /// A node's size with every alias expanded.
  struct extent {
    std::size_t nodes = 1;
    std::size_t bytes = 0;
    std::size_t depth = 0;
  };

  struct finished {
    std::shared_ptr<const yaml_node> node;
    extent size;
  };

  struct unfinished {
    YAML::Mark mark;
    YAML::anchor_t anchor;
    yaml_node node;
    extent size = {1, 0, 1};
    std::optional<yaml_node::child> awaiting_value = {};
    std::set<std::string> keys = {};
    std::vector<std::shared_ptr<const yaml_node>> to_merge = {};
  };

  void count(const YAML::Mark& mark, const extent& more) {
    total_.nodes += more.nodes;
    total_.bytes += more.bytes;
    if (total_.nodes > max_nodes || total_.bytes > max_text_bytes)
      throw YAML::ParserException{mark, "with its aliases expanded, the file exceeds the limit of "
                                        "1,000,000 nodes or 64 MiB"};
    if (open_.size() + more.depth > max_depth)
      throw YAML::ParserException{mark, "this is nested deeper than the limit of " +
                                            std::to_string(max_depth) + " levels"};
  }

  void add_scalar(const YAML::Mark& mark, YAML::anchor_t anchor, form shape,
                  const std::string& text) {
    const extent size{1, text.size(), 0};
    count(mark, size);
    attach(mark, anchor, {std::make_shared<const yaml_node>(yaml_node{shape, text, {}}), size});
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor, form shape) {
    count(mark, {1, 0, 1});
    open_.push_back({mark, anchor, {shape, {}, {}}});
  }

  void close() {
    auto last = std::move(open_.back());
    open_.pop_back();
    for (const auto& source : last.to_merge) {
      for (const auto& inherited : source->children)
        if (last.keys.insert(inherited.key).second)
          last.node.children.push_back(inherited);
    }
    attach(last.mark, last.anchor,
           {std::make_shared<const yaml_node>(std::move(last.node)), last.size});
  }

  void attach(const YAML::Mark& mark, YAML::anchor_t anchor, const finished& value) {
    if (anchor != YAML::NullAnchor)
      anchors_[anchor] = value;
    if (open_.empty()) {
      if (value.node->shape != form::null)
        documents.push_back({"", mark.line + 1, value.node});
      return;
    }
    auto& parent = open_.back();
    parent.size = {parent.size.nodes + value.size.nodes, parent.size.bytes + value.size.bytes,
                   std::max(parent.size.depth, value.size.depth + 1)};
    if (parent.node.shape == form::list)
      parent.node.children.push_back({"", mark.line + 1, value.node});
    else if (parent.awaiting_value)
      add_value(parent, std::exchange(parent.awaiting_value, {}).value(), value.node);
    else
      add_key(parent, mark, *value.node);
    if (std::any_of(parent.to_merge.begin(), parent.to_merge.end(),
                    [](const auto& one) { return one->shape != form::map; }))
      throw YAML::ParserException{mark, "<< takes a map, or a list of maps"};
  }

  static void add_key(unfinished& map, const YAML::Mark& mark, const yaml_node& key) {
    if (key.shape == form::list || key.shape == form::map)
      throw YAML::ParserException{mark,
                                  "a key must be text; quote a value that starts with { or ["};
    if (key.text != "<<" && !map.keys.insert(key.text).second)
      throw YAML::ParserException{mark, "duplicate key '" + key.text +
                                            "'; remove one, or put --- between two documents"};
    map.awaiting_value = {key.text, mark.line + 1, nullptr};
  }

  static void add_value(unfinished& map, yaml_node::child entry,
                        const std::shared_ptr<const yaml_node>& value) {
    entry.value = value;
    if (entry.key != "<<")
      map.node.children.push_back(std::move(entry));
    else if (value->shape != form::list)
      map.to_merge.push_back(value);
    else
      for (const auto& item : value->children)
        map.to_merge.push_back(item.value);
  }

  std::vector<unfinished> open_;
  std::map<YAML::anchor_t, finished> anchors_;
  extent total_;
  int last_start_ = -1;
};

std::vector<yaml_node::child> read_documents(const std::string& text) {
  // Without an end marker, yaml-cpp accepts a quote that is never closed.
  std::istringstream input{text + (text.ends_with('\n') ? "...\n" : "\n...\n")};
  tree_builder tree;
  for (YAML::Parser parser{input}; parser.HandleNextDocument(tree);) {
  }
  return std::move(tree.documents);
}

bool is_strict_json(const std::string& text) {
  json::error_code problem;
  json::parse_options options;
  options.max_depth = max_json_depth;
  (void)json::parse(text, problem, {}, options);
  return !problem;
}

std::string explain(const YAML::Exception& problem, std::string_view text) {
  const auto lines = split(text, '\n');
  const auto at =
      std::min(static_cast<std::size_t>(std::max(problem.mark.line, 0)), lines.size() - 1);
  for (const auto nearby : {at, at - std::min<std::size_t>(at, 1)}) {
    const auto line = lines[nearby];
    const auto number = std::to_string(nearby + 1);
    if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos &&
        !trim(text).starts_with('{'))
      return number + ": YAML cannot be indented with a tab; use spaces";
    if (line.find("\u00a0") != std::string_view::npos)
      return number + ": this line has a no-break space, as from a web page; use a plain one";
    if (line.starts_with("```"))
      return number + ": this is a Markdown fence; remove it";
  }
  return std::to_string(at + 1) + ": " +
         (problem.msg == YAML::ErrorMsg::DOC_IN_SCALAR ? "a quote before this line is never closed"
                                                       : problem.msg);
}

} // namespace

json::value typed_scalar(const yaml_node& scalar) {
  static const RE2 yes{"y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"};
  static const RE2 no{"n|N|no|No|NO|false|False|FALSE|off|Off|OFF"};
  static const RE2 integer{"([-+]?(?:0x[0-9a-fA-F]+|[0-9]+))"};
  static const RE2 real{R"(([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?))"};
  if (scalar.shape != form::plain)
    return scalar.shape == form::null ? json::value{} : json::value(scalar.text);
  if (RE2::FullMatch(scalar.text, yes) || RE2::FullMatch(scalar.text, no))
    return RE2::FullMatch(scalar.text, yes);
  auto digits = scalar.text;
  if (!digits.starts_with('_'))
    std::erase(digits, '_');
  if (std::int64_t whole = 0; RE2::FullMatch(digits, integer, RE2::CRadix(&whole)))
    return whole;
  constexpr double exact_up_to = 1e15;
  if (double number = 0; RE2::FullMatch(digits, real, &number))
    return std::abs(number) < exact_up_to && number == std::trunc(number)
               ? json::value(static_cast<std::int64_t>(number))
               : json::value(number);
  return json::value(scalar.text);
}

std::vector<yaml_node::child> parse_yaml(const std::string& text, const std::string& file) {
  // YAML would take the comments of a JSON file for keys.
  if (const auto as_json =
          text.find("//") == std::string::npos && text.find("/*") == std::string::npos
              ? nullptr
              : json_or_null(text);
      as_json.is_structured() && !is_strict_json(text))
    return parse_yaml(json::serialize(as_json), file);
  try {
    return read_documents(text);
  } catch (const YAML::Exception& problem) {
    // JSON writes some characters as surrogates, which YAML refuses.
    if (const auto as_json = json_or_null(text);
        as_json.is_structured() && problem.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE))
      return parse_yaml(json::serialize(as_json), file);
    refuse(file + ':' + explain(problem, text));
  }
}

} // namespace troupe::cli
