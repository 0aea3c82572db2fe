#include "tracefuse/runtime/manifest.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <filesystem>

#include "tracefuse/ir/errors.h"

namespace tracefuse {
namespace {

constexpr std::int64_t manifest_version = 1;

/// Takes each key out of the table as it reads it, so that what is left is unknown.
class Reader {
 public:
  explicit Reader(toml::table table) : table_(std::move(table)) {}

  template <class T>
  void read(std::string_view key, T& value) {
    if (const toml::node* node = table_.get(key)) convert(key, *node, value);
    table_.erase(key);
  }

  void finish() const {
    if (!table_.empty()) fail(table_.begin()->first.str(), table_.begin()->second, "is not a key of a manifest");
  }

 private:
  [[noreturn]] static void fail(std::string_view key, const toml::node& node, std::string_view problem) {
    throw ValueError(fmt::format("line {}: {} {}", node.source().begin.line, key, problem));
  }

  template <class T>
  static T exactly(std::string_view key, const toml::node& node, std::string_view problem) {
    if (const auto value = node.value_exact<T>()) return *value;
    fail(key, node, problem);
  }

  static void convert(std::string_view key, const toml::node& node, std::int64_t& value) {
    value = exactly<std::int64_t>(key, node, "must be an integer");
  }
  static void convert(std::string_view key, const toml::node& node, bool& value) {
    value = exactly<bool>(key, node, "must be true or false");
  }
  static void convert(std::string_view key, const toml::node& node, std::string& value) {
    value = exactly<std::string>(key, node, "takes text in quotes");
  }

  static void convert(std::string_view key, const toml::node& node, Device::Kind& value) {
    const std::string name = node.value_or(std::string());
    if (name != "host" && name != "cuda") fail(key, node, R"(may hold "host" and "cuda")");
    value = name == "host" ? Device::Kind::host : Device::Kind::cuda;
  }

  template <class T>
  static void convert(std::string_view key, const toml::node& node, std::vector<T>& values) {
    if (!node.is_array()) fail(key, node, "must be a list");
    values.clear();
    for (const toml::node& item : *node.as_array()) convert(key, item, values.emplace_back());
  }

  static void convert(std::string_view key, const toml::node& node, decltype(Manifest::offers)& values) {
    if (!node.is_table()) fail(key, node, "must be a table");
    for (const auto& [name, item] : *node.as_table()) convert(name.str(), item, values[std::string(name.str())]);
  }

  toml::table table_;
};

toml::table parse(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) throw ValueError("there is no such file");
  try {
    return toml::parse_file(path);
  } catch (const toml::parse_error& error) {
    throw ValueError(fmt::format("line {}: {}", error.source().begin.line, error.description()));
  }
}

}  // namespace

Manifest read_manifest(const std::string& path) {
  Reader reader(parse(path));
  std::int64_t version = 0;
  reader.read("manifest_version", version);
  if (version == 0) throw ValueError(fmt::format("it lacks manifest_version = {}", manifest_version));
  if (version != manifest_version) {
    throw ValueError(
        fmt::format("it has manifest_version {}, and this tracefuse reads version {}", version, manifest_version));
  }
  Manifest manifest;
  reader.read("name", manifest.name);
  reader.read("primary_types", manifest.primary_types);
  reader.read("secondary_types", manifest.secondary_types);
  reader.read("before", manifest.before);
  reader.read("after", manifest.after);
  reader.read("opt_in", manifest.is_opt_in);
  reader.read("devices", manifest.devices);
  reader.read("index_nplike", manifest.index_nplike);
  reader.read("from_dlpack", manifest.from_dlpack);
  reader.read("immutable", manifest.is_immutable);
  reader.read("library", manifest.library);
  reader.read("offers", manifest.offers);
  reader.finish();
  if (!manifest.library.empty())
    manifest.library = (std::filesystem::absolute(path).parent_path() / manifest.library).string();
  return manifest;
}

}  // namespace tracefuse
