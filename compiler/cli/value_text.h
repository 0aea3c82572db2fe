#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "json_document.h"

// An array of the host as text. `json` has the values that its opaque items stand for.
namespace tracefuse::cli {

using Sink = std::function<void(std::string_view)>;

std::string json_string(std::string_view text);
/// NaN and the infinities are written as Python writes them.
std::string json_number(const Scalar& number);
void write_json(const Array& array, const JsonValues& json, const Sink& sink);
/// A line for each row.
void write_json_lines(const Array& array, const JsonValues& json, const Sink& sink);
/// With only the ends of long lists. Gives whether that is all of it.
bool write_in_short(const Array& array, const JsonValues& json, const Sink& sink);

}  // namespace tracefuse::cli
