#include "tracefuse/runtime/backend_array.h"

#include <fmt/core.h>

#include <algorithm>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/rows.h"
#include "tracefuse/runtime/selection.h"

namespace tracefuse {
namespace {

using Form = Type::Form;

// Only data could tell.
constexpr double assumed_list_length = 8;

double bytes_of(const Type& type, std::vector<bool>::const_iterator& part) {
  double own = 0;
  if (type.form() != Form::regular && type.form() != Form::record && *part++)
    own = type.form() == Form::number ? item_size(type.dtype()) : 8;
  double inside = 0;
  for (const Type& content : type.contents()) inside += bytes_of(content, part);
  if (type.form() == Form::regular) return inside * static_cast<double>(type.size().constant_term());
  return own + (inside * (type.form() == Form::var ? assumed_list_length : 1));
}

class MemorySource final : public BackendArray {
 public:
  explicit MemorySource(Array array)
      : array_(array.type().kind() == Kind::python ? Array(array.parts()[0]) : std::move(array)) {}

  [[nodiscard]] const Type& type() const override { return array_.type(); }
  [[nodiscard]] ReadPolicy policy() const override { return {ReadPolicy::Overlap::all}; }

  [[nodiscard]] Array read(const ReadRequest& request) const override {
    if (type().kind() != Kind::awkward)
      return Array(detail::selected(array_.parts()[0], detail::selection_of(request.axes)));
    const auto& rows = std::get<Range>(request.axes[0]);
    return detail::slice_rows(array_, rows.start, rows.count);
  }

 private:
  Array array_;
};

class ConcatenatedSource final : public BackendArray {
 public:
  explicit ConcatenatedSource(std::vector<Source> sources) : sources_(std::move(sources)) {
    if (sources_.empty()) throw ValueError("there are no sources to concatenate");
    for (const Source& source : sources_) {
      const Type& first = sources_[0]->type();
      const Type& own = source->type();
      if (own.form() != Form::regular || first.form() != Form::regular ||
          detail::with_length(own, 0) != detail::with_length(first, 0))
        throw TypeError(fmt::format("cannot concatenate sources of {} and {}", first.str(), own.str()));
      starts_.push_back(starts_.back() + own.size().constant_term());
    }
    type_ = detail::with_length(sources_[0]->type(), starts_.back());
  }

  [[nodiscard]] const Type& type() const override { return type_; }

  [[nodiscard]] Array read(const ReadRequest& request) const override {
    const auto& rows = std::get<Range>(request.axes[0]);
    ReadRequest own = request;
    std::vector<Array> pieces;
    for (Range rest = rows; rest.count > 0;) {
      const auto end = std::ranges::upper_bound(starts_, rest.start);
      const std::int64_t count = std::min(rest.count, ((*end - 1 - rest.start) / rest.step) + 1);
      own.axes[0] = Range{rest.start - end[-1], count, rest.step};
      pieces.push_back(sources_[end - starts_.begin() - 1]->read(own));
      rest = {rest.start + (count * rest.step), rest.count - count, rest.step};
    }
    if (!pieces.empty()) return pieces.size() == 1 ? pieces[0] : detail::concatenate_arrays(pieces);
    own.axes[0] = Range{};
    return sources_[0]->read(own);
  }

  [[nodiscard]] std::vector<std::int64_t> piece_ends(std::size_t axis) const override {
    if (axis != 0) return sources_[0]->piece_ends(axis);
    std::vector<std::int64_t> ends;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      for (const std::int64_t end : sources_[i]->piece_ends(0)) ends.push_back(starts_[i] + end);
      ends.push_back(starts_[i + 1]);
    }
    return ends;
  }

  [[nodiscard]] ReadPolicy policy() const override {
    ReadPolicy least = sources_[0]->policy();
    for (const Source& each : sources_)
      least = {std::min(least.overlap, each->policy().overlap), least.is_cheap && each->policy().is_cheap};
    return least;
  }

  [[nodiscard]] double bytes_per_row(const std::vector<bool>& parts) const override {
    return (*std::ranges::max_element(sources_, {},
                                      [](const Source& each) { return each->type().size().constant_term(); }))
        ->bytes_per_row(parts);
  }

 private:
  std::vector<Source> sources_;
  std::vector<std::int64_t> starts_{0};
  Type type_;
};

}  // namespace

double BackendArray::bytes_per_row(const std::vector<bool>& parts) const {
  auto next = parts.begin();
  return bytes_of(type().content(), next);
}

Source as_source(Array array) { return std::make_shared<MemorySource>(std::move(array)); }

Source concatenate_sources(std::vector<Source> sources) {
  return sources.size() == 1 ? sources[0] : std::make_shared<ConcatenatedSource>(std::move(sources));
}

}  // namespace tracefuse
