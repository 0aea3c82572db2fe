#include "opaque.h"

#include <fmt/core.h>

namespace tracefuse::detail {
namespace {

// The description is Awkward's text of the type. A field's name can look like a mark, which only refuses more.
// JSON of no one type is described in words.
bool may_hold(std::string_view description, Hidden what) {
  if (description.starts_with("mixed ")) return true;
  const auto has = [&](std::string_view mark) { return description.find(mark) != std::string_view::npos; };
  switch (what) {
    case Hidden::lists: return has("*");
    case Hidden::none: return has("?") || has("option[");
    case Hidden::floats: return has("float") || has("complex");
    case Hidden::records: return has("union[");
  }
  return true;
}

}  // namespace

void refuse_hidden(const Recorder& recorder, const Columns& items, Hidden what) {
  const Columns& inside = items.without_option();
  if (inside.is(Columns::Form::opaque) && may_hold(inside.name, what)) refuse_inside(recorder, inside);
}

void refuse_inside(const Recorder& recorder, const Columns& opaque) {
  recorder.fail(ErrorKind::unsupported,
                fmt::format("cannot reach into {}; do this step outside the compiled function", opaque.name));
}

}  // namespace tracefuse::detail
