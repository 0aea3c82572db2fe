#include "arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "files.h"
#include "terminal.h"
#include "tracefuse/runtime/npy.h"
#include "value_text.h"

namespace tracefuse::cli {
namespace {

namespace fs = std::filesystem;
using JsonKind = JsonValues::Kind;

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

bool is_name(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 && text[0] != '.' &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
}

std::string member_name(const std::string& of, std::string_view member) {
  return (of.empty() ? "" : of + ".") + std::string(member);
}

// A pipe can be read only once, and then holds text.
std::string first_bytes(const fs::path& path) {
  std::string bytes(4, '\0');
  if (std::error_code ignored; fs::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

// As JSON spells what people type: `08`, `.5`, `inf`, `True`. Nothing for what can only be a file's name.
std::optional<std::string> as_json(const std::string& value) {
  if (std::error_code ignored; fs::exists(value, ignored)) return std::nullopt;
  if (value.starts_with('[') || value.starts_with('{')) return value;
  if (value == "true" || value == "True") return "true";
  if (value == "false" || value == "False") return "false";
  const std::string_view digits = std::string_view(value).substr(value.starts_with('+') ? 1 : 0);
  for (const DType dtype : {DType::int64, DType::uint64}) {
    if (const auto integer = Scalar::parse(dtype, digits)) return integer->str();
  }
  const auto number = Scalar::parse(DType::float64, digits);
  return number ? std::optional(json_number(*number)) : std::nullopt;
}

class Opener {
 public:
  Opener(const Types& types, JsonValues& json) : types_(types), json_(json) {}

  void open(const std::string& binding) {
    const std::size_t equals = binding.find('=');
    const bool is_named = equals != std::string::npos && is_name(binding.substr(0, equals));
    const std::string name = is_named ? binding.substr(0, equals) : "";
    source_ = is_named ? binding.substr(equals + 1) : binding;
    if (const auto literal = as_json(source_)) {
      add_json(name, json_.read(*literal, "the value of " + (is_named ? name : source_), false), false);
      return;
    }
    show_status("reading " + source_);
    const std::string start = first_bytes(source_);
    const std::string extension = extension_of(source_);
    if (start == "\x93NUM" || (extension == ".npy" && !start.starts_with("PK"))) {
      add_npy(name, {});
    } else if (start == "PK\3\4" || extension == ".npz") {
      for (const std::string& member : npz_members(source_)) add_npy(member_name(name, member), {member});
    } else {
      add_json(name, read_json(extension), false);
    }
  }

  std::vector<NamedArgument> arguments;

 private:
  std::size_t read_json(const std::string& extension) {
    const std::string text = read_text(source_);
    const bool is_lines = is_of_json_lines(extension);
    try {
      const std::size_t value = json_.read(text, source_ == "-" ? "standard input" : source_, is_lines);
      if (is_lines) note_odd_lines(json_.children(value));
      return value;
    } catch (const ValueError& error) {
      if (is_lines || extension.empty() || extension.ends_with("json")) throw;
      throw ValueError(
          fmt::format("{}\nThe formats that can be read are .npy, .npz, JSON and JSON Lines", error.what()));
    }
  }

  void note_odd_lines(const std::vector<std::size_t>& rows) const {
    if (rows.empty()) note(source_ + " has no rows");
    if (rows.size() == 1 && json_.kind(rows[0]) == JsonKind::list)
      note(source_ + " has one line, so its list is one row; if the list's items are the rows, name it .json");
  }

  void add(NamedArgument argument) {
    if (argument.name.empty())
      throw ValueError(fmt::format("{0} is one array, so it needs a name, as in x={0}", source_));
    if (std::ranges::count(arguments, argument.name, &NamedArgument::name) > 0)
      throw ValueError(fmt::format("two arguments are named '{}'", argument.name));
    arguments.push_back(std::move(argument));
  }

  void add_npy(const std::string& name, const NpyOptions& options) {
    try {
      const std::vector<std::string> fields = detail::npy_fields(source_, options);
      if (fields.empty()) add({name, open_npy(source_, options)});
      for (const std::string& field : fields) {
        NpyOptions inner = options;
        inner.field.push_back(field);
        add_npy(member_name(name, field), inner);
      }
    } catch (const UnsupportedError& error) {
      if (!options.member && options.field.empty()) throw;
      add({.name = name, .problem = error.what()});
    }
  }

  void add_json(const std::string& name, std::size_t value, bool is_member) {
    const JsonKind kind = json_.kind(value);
    const auto given = types_.find(name);
    if (kind == JsonKind::object && given == types_.end()) {
      for (const std::size_t key : json_.children(value)) {
        if (!name.empty() || !json_.text(key).empty()) add_json(member_name(name, json_.text(key)), key + 1, true);
      }
    } else if (is_member && given == types_.end() && (kind == JsonKind::string || kind == JsonKind::null)) {
      add({.name = name, .problem = fmt::format("{} ({})", json_.description(value), json_.place(value))});
    } else {
      add({name, array_of(json_, value, given != types_.end() ? std::optional(given->second) : std::nullopt)});
    }
  }

  const Types& types_;
  JsonValues& json_;
  std::string source_;
};

}  // namespace

Types parse_types(const std::vector<std::string>& declarations) {
  Types types;
  for (const std::string& each : declarations) {
    const std::size_t colon = each.find(':');
    const std::string name = trimmed(each.substr(0, colon));
    if (colon == std::string::npos || !is_name(name))
      throw ValueError(fmt::format("--arg takes a name and a type, as in 'x: n * var * float32', not '{}'", each));
    try {
      if (!types.emplace(name, trimmed(each.substr(colon + 1))).second) throw ValueError("it has a type already");
    } catch (const Error& error) {
      throw ValueError(fmt::format("--arg {}: {}", name, error.what()));
    }
  }
  return types;
}

std::vector<NamedArgument> open_arguments(const std::vector<std::string>& bindings, const Types& types,
                                          JsonValues& json) {
  Opener opener(types, json);
  for (const std::string& binding : bindings) opener.open(binding);
  return std::move(opener.arguments);
}

}  // namespace tracefuse::cli
