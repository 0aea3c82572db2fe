// Draws an outline with no need for Graphviz. Groups and their loops are stacked in the order that they run, so the
// picture has one width, and its layout takes time in proportion to its size.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "outline.h"
#include "tracefuse/ir/plain_text.h"

namespace tracefuse::detail {
namespace {

constexpr int columns = 5;
constexpr int item_width = 144;
constexpr int gutter = 18;
constexpr int item_height = 34;
constexpr int column_step = item_width + gutter;
constexpr int row_step = item_height + 20;
constexpr int margin = 18;
constexpr int title_height = 28;
constexpr int band_title_height = 22;
constexpr int width = (columns * column_step) - gutter + (2 * margin);
constexpr std::size_t longest_label = 20;
constexpr std::size_t longest_number = 16;
constexpr std::size_t longest_type = 22;
constexpr std::size_t longest_source = 90;
// A longer edge is faint, so that it does not hide those that it crosses.
constexpr int longest_plain_edge = 3 * row_step;

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '&' || c == '<' || c == '>' || c == '"') result += fmt::format("&#{};", static_cast<int>(c));
    else result += is_control(c) ? ' ' : c;
  }
  return result;
}

// The end of a dotted name tells more than its start.
std::string shortened(const std::string& text, std::size_t longest, bool keeps_end) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool continues_character = (static_cast<unsigned char>(text[i]) & 0xC0U) == 0x80U;
    if (!continues_character) starts.push_back(i);
  }
  if (starts.size() <= longest) return text;
  return keeps_end ? "…" + text.substr(starts[starts.size() - longest + 1]) : text.substr(0, starts[longest - 1]) + "…";
}

class Drawing {
 public:
  explicit Drawing(const Outline& outline) : outline_(outline), places_(outline.items.size()) {}

  std::string draw() && {
    for (std::size_t number = 0; number < outline_.groups.size(); ++number) draw_group(number);
    std::string edges;
    for (std::size_t position = 0; position < outline_.items.size(); ++position) {
      for (const std::size_t operand : outline_.items[position].operands) edges += edge(operand, position);
    }
    return fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"-1 -1 {0} {1}\" "
        "font-family=\"system-ui, sans-serif\" font-size=\"12\" fill=\"#1c2430\">\n"
        "{2}<g fill=\"none\" stroke=\"#7b8594\">\n{3}</g>\n{4}</svg>\n",
        width + 2, bottom_ + 2, grounds_, edges, items_);
  }

 private:
  struct Place {
    int column = -1;
    int top = 0;

    [[nodiscard]] int left() const { return margin + (column * column_step); }
  };
  using Row = std::vector<std::pair<double, std::size_t>>;

  void draw_group(std::size_t number) {
    const Outline::Group& group = outline_.groups[number];
    const Colours colours = colours_of(group.role);
    const int top = bottom_;
    std::string titles;
    std::string source;
    bottom_ += title_height;
    for (const Outline::Band& band : group.bands) {
      if (!band.title.empty()) {
        titles += fmt::format(
            "<path d=\"M0 {0}H{1}\" stroke=\"{2}\" stroke-opacity=\".25\"/>"
            "<text x=\"{3}\" y=\"{4}\" font-size=\"11\" fill=\"#566170\">{5}</text>\n",
            bottom_, width, colours.line, margin, bottom_ + 15, escaped(band.title));
        if (std::exchange(source, band.source) != band.source) draw_source(source, colours);
        bottom_ += band_title_height;
      }
      for (const std::vector<std::size_t>& layer : layers_of(band)) place_layer(layer);
      for (const std::size_t position : band.items) draw_item(position, colours);
      bottom_ -= 6;
    }
    grounds_ += fmt::format(
        "<g class=\"group\" data-group=\"{}\"><rect y=\"{}\" width=\"{}\" height=\"{}\" rx=\"8\" fill=\"{}\" "
        "stroke=\"{}\"{}/>\n"
        "<text x=\"{}\" y=\"{}\" font-weight=\"600\" fill=\"{}\">{}</text>\n{}</g>\n",
        number, top, width, bottom_ - top, colours.ground, colours.line,
        group.role == Outline::Role::transfer ? " stroke-dasharray=\"6 4\"" : "", margin, top + 19, colours.line,
        escaped(group.title), titles);
    bottom_ += margin;
  }

  // Above the edges, and with a rim that hides them.
  void draw_source(const std::string& source, const Colours& colours) {
    items_ += fmt::format(
        "<text x=\"{}\" y=\"{}\" font-size=\"10\" font-family=\"monospace\" text-anchor=\"end\" stroke=\"{}\" "
        "stroke-width=\"4\" "
        "paint-order=\"stroke\">{}</text>\n",
        width - margin, bottom_ + 15, colours.ground, escaped(shortened(source, longest_source, false)));
  }

  // Each item is as late as its users in the band allow, which keeps a constant beside its use.
  [[nodiscard]] std::vector<std::vector<std::size_t>> layers_of(const Outline::Band& band) const {
    std::map<std::size_t, std::size_t> heights;
    for (const std::size_t position : band.items) heights[position] = 0;
    std::size_t highest = 0;
    for (std::size_t i = band.items.size(); i-- > 0;) {
      const std::size_t own = heights[band.items[i]];
      highest = std::max(highest, own);
      for (const std::size_t operand : outline_.items[band.items[i]].operands) {
        if (operand < band.items[i] && heights.contains(operand))
          heights[operand] = std::max(heights[operand], own + 1);
      }
    }
    std::vector<std::vector<std::size_t>> layers(highest + 1);
    for (const auto& [position, height] : heights) layers[highest - height].push_back(position);
    return layers;
  }

  // An item goes beneath its near operands, or with none beside the item before it. All lean toward the middle.
  void place_layer(const std::vector<std::size_t>& layer) {
    Row wanted;
    constexpr double middle = (columns - 1) / 2.0;
    double column = middle;
    for (const std::size_t position : layer) {
      double sum = 0;
      double count = 0;
      for (const std::size_t operand : outline_.items[position].operands) {
        if (places_[operand].column < 0 || bottom_ - places_[operand].top > longest_plain_edge) continue;
        sum += places_[operand].column;
        ++count;
      }
      if (count > 0) column = (sum + (middle / 2)) / (count + 0.5);
      wanted.emplace_back(column, position);
    }
    for (auto first = wanted.begin(); first != wanted.end();) {
      const auto end = first + std::min<std::ptrdiff_t>(columns, wanted.end() - first);
      place_row({std::exchange(first, end), end});
    }
  }

  void place_row(Row row) {
    std::ranges::sort(row);
    // Items that want one place spread to both sides of it.
    const double crowding = std::max(static_cast<double>(row.size() - 1) - (row.back().first - row.front().first), 0.0);
    int next = 0;
    for (int i = 0; i < std::ssize(row); ++i) {
      const int last = columns - static_cast<int>(row.size()) + i;
      const int column = std::clamp(static_cast<int>(std::lround(row[i].first - (crowding * 0.51))), next, last);
      places_[row[i].second] = {column, bottom_};
      next = column + 1;
    }
    bottom_ += row_step;
  }

  void draw_item(std::size_t position, const Colours& colours) {
    const Outline::Item& item = outline_.items[position];
    const bool is_constant = item.node.op == Op::constant;
    const bool has_buffer = !item.storage.empty() || item.node.op == Op::transfer;
    const std::string type = item.node.type.str();
    items_ += fmt::format(
        "<g class=\"node\" data-item=\"{position}\" transform=\"translate({x} {y})\"><title>%{id} {label}: "
        "{type}</title>"
        "<rect width=\"{width}\" height=\"{height}\" rx=\"{corner}\" fill=\"{fill}\" stroke=\"{line}\" "
        "stroke-opacity=\"{opacity}\" "
        "stroke-width=\"{stroke}\"/>"
        "<text x=\"8\" y=\"14\">{short_label}</text>"
        "<text x=\"{right}\" y=\"28\" font-size=\"9\" text-anchor=\"end\" fill=\"#566170\">%{id}</text>"
        "<text x=\"8\" y=\"28\" font-size=\"9\" fill=\"#566170\">{short_type}</text></g>\n",
        fmt::arg("position", position), fmt::arg("x", places_[position].left()), fmt::arg("y", places_[position].top),
        fmt::arg("id", item.id), fmt::arg("label", escaped(item.label)), fmt::arg("type", escaped(type)),
        fmt::arg("width", item_width), fmt::arg("height", item_height),
        fmt::arg("corner", item.node.op == Op::transfer ? 14 : 5),
        fmt::arg("fill", is_constant ? "#ffffff" : colours.item), fmt::arg("line", colours.line),
        fmt::arg("opacity", has_buffer ? 1 : 0.4), fmt::arg("stroke", item.outputs.empty() ? 1 : 3),
        fmt::arg("short_label", escaped(shortened(item.label, is_constant ? longest_number : longest_label,
                                                  item.node.op == Op::input))),
        fmt::arg("right", item_width - 6), fmt::arg("short_type", escaped(shortened(type, longest_type, false))));
  }

  [[nodiscard]] std::string edge(std::size_t from, std::size_t to) const {
    const int x1 = places_[from].left() + (item_width / 2);
    const int x2 = places_[to].left() + (item_width / 2);
    const int y1 = places_[from].top + item_height;
    const int y2 = places_[to].top;
    const int length = std::abs(y2 - y1);
    std::string path = fmt::format("M{} {}C{} {} {} {} {} {}", x1, y1, x1, (y1 + y2) / 2, x2, (y1 + y2) / 2, x2, y2);
    // Past other rows it keeps between the columns, where it cannot seem to join their items.
    if (y2 < y1 || length > row_step) {
      const int lane = x2 + ((x1 > x2 ? 1 : -1) * column_step / 2) + (static_cast<int>(from % 3) * 4) - 4;
      path = fmt::format("M{0} {1}C{0} {2} {4} {3} {4} {5}V{6}C{4} {7} {9} {8} {9} {10}", x1, y1, y1 + 14, y1 + 2, lane,
                         y1 + 20, y2 - 20, y2 - 2, y2 - 14, x2, y2);
    }
    return fmt::format("<path data-from=\"{}\" data-to=\"{}\" d=\"{}\"{}/>\n", from, to, path,
                       length > longest_plain_edge ? " stroke-opacity=\".35\"" : "");
  }

  const Outline& outline_;
  std::vector<Place> places_;
  int bottom_ = 0;
  std::string grounds_;
  std::string items_;
};

}  // namespace

std::string svg_text(const Outline& outline) { return Drawing(outline).draw(); }

}  // namespace tracefuse::detail
