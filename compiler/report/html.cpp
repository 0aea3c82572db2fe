// The report: one page that holds the picture, and as JSON all that its script shows beside it.

#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>

#include "outline.h"

namespace tracefuse::detail {

extern const char* const report_page;
extern const char* const report_style;
extern const char* const report_script;

namespace {

class PageData {
 public:
  std::string write(const Outline& outline, const Graph& graph, const std::string& explanation,
                    const std::vector<KernelTiming>& timings) && {
    json_.StartObject();
    text("explanation", explanation);
    objects("inputs", graph.module().inputs, [&](const Port& port) { write_port(port); });
    objects("outputs", graph.module().outputs, [&](const Port& port) { write_port(port); });
    objects("groups", outline.groups, [&](const Outline::Group& group) { write_group(group, timings); });
    objects("items", outline.items, [&](const Outline::Item& item) { write_item(item); });
    json_.EndObject();
    // With no `<`, no text can end the element that holds it.
    std::string safe;
    for (const char c : std::string_view(buffer_.GetString(), buffer_.GetSize()))
      safe += c == '<' ? "\\u003c" : std::string(1, c);
    return safe;
  }

 private:
  void text(const char* key, const std::string& value) {
    json_.Key(key);
    json_.String(value.data(), static_cast<rapidjson::SizeType>(value.size()));
  }

  template <class Number>
  void number(const char* key, Number value) {
    json_.Key(key);
    if constexpr (std::is_integral_v<Number>) json_.Int64(static_cast<std::int64_t>(value));
    else json_.Double(value);
  }

  void numbers(const char* key, const std::vector<std::size_t>& values) {
    json_.Key(key);
    json_.StartArray();
    for (const std::size_t value : values) json_.Uint64(value);
    json_.EndArray();
  }

  template <class Items, class Write>
  void objects(const char* key, const Items& items, Write write_members) {
    json_.Key(key);
    json_.StartArray();
    for (const auto& item : items) {
      json_.StartObject();
      write_members(item);
      json_.EndObject();
    }
    json_.EndArray();
  }

  void write_port(const Port& port) {
    text("name", port.name);
    text("type", port.type.str());
  }

  void write_group(const Outline::Group& group, const std::vector<KernelTiming>& timings) {
    text("title", group.title);
    text("role", colours_of(group.role).name);
    text("colour", colours_of(group.role).line);
    number("loops", group.kernel.loops.size());
    objects("code", group.kernel.code, [&](const auto& code) {
      text("stage", code.first);
      text("text", code.second);
    });
    const auto timing = std::ranges::find_if(timings, [&](const KernelTiming& each) {
      return each.work == group.kernel.work && each.symbol == group.kernel.symbol && each.device == group.device;
    });
    if (timing == timings.end()) return;
    number("timing", timing - timings.begin());
    number("calls", timing->calls);
    number("seconds", timing->seconds);
    number("bytes", timing->bytes);
  }

  void write_item(const Outline::Item& item) {
    number("id", item.id);
    number("root", item.root);
    text("label", item.label);
    text("type", item.node.type.str());
    Node bare = item.node;
    bare.origin = nullptr;
    // A table's values could fill the page.
    if (bare.values.size() > most_values) bare.values.resize(most_values);
    text("text", to_text(bare).substr(bare.type.str().size() + std::string_view(" = ").size()) +
                     (bare.values.size() < item.node.values.size() ? " and more" : ""));
    text("reason", item.reason);
    text("storage", item.storage);
    numbers("operands", item.operands);
    numbers("groups", item.groups);
    objects("outputs", item.outputs, [&](const std::string& name) { text("name", name); });
    if (const Origin* origin = item.node.origin.get(); origin != nullptr && !origin->file.empty()) {
      text("call", origin->function);
      text("file", origin->file);
      number("line", origin->line);
      text("source", origin->source);
    }
  }

  static constexpr std::size_t most_values = 16;
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> json_{buffer_};
};

}  // namespace

std::string html_text(const Outline& outline, const Graph& graph, const std::string& explanation,
                      const std::vector<KernelTiming>& timings) {
  return fmt::format(fmt::runtime(report_page), fmt::arg("style", report_style), fmt::arg("script", report_script),
                     fmt::arg("picture", svg_text(outline)),
                     fmt::arg("data", PageData().write(outline, graph, explanation, timings)));
}

}  // namespace tracefuse::detail
