#include "tracefuse/runtime/nplike.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/op.h"
#include "tracefuse/runtime/array_type.h"

namespace tracefuse {
namespace {

// A name stands in TRACEFUSE_BACKEND_ORDER, and before a GPU's number.
bool is_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  return !name.empty() && name[0] != '-' && name != "no-fallback" && std::ranges::all_of(name, is_allowed);
}

bool is_qualified(std::string_view name) {
  const std::size_t colon = name.find(':');
  return colon != std::string_view::npos && colon > 0 && colon + 1 < name.size() && name[colon + 1] != ':' &&
         name.find_first_of("~@") == std::string_view::npos;
}

void check_offered(std::string_view name) {
  if (const auto op = detail::parse_op(name); op && !detail::can_be_offered(*op))
    throw ValueError(
        fmt::format("it offers {}; of the built-in ops, only matmul and arithmetic on floats can be offered", name));
}

void check(const Manifest& manifest) {
  if (!is_name(manifest.name))
    throw ValueError(fmt::format("'{}' is not a name for a back end; use letters, digits, _ and -", manifest.name));
  if (manifest.primary_types.empty()) throw ValueError("it has no primary type");
  if (manifest.devices.empty()) throw ValueError("it has no device");
  for (const auto* types : {&manifest.primary_types, &manifest.secondary_types}) {
    for (const std::string& type : *types) {
      if (!is_qualified(detail::class_in(type)))
        throw ValueError(fmt::format("the type '{}' is not written as module:qualname, or as c++:name", type));
    }
  }
  if (!manifest.from_dlpack.empty() && !is_qualified(manifest.from_dlpack))
    throw ValueError(fmt::format("from_dlpack is '{}', and not module:qualname", manifest.from_dlpack));
  for (const auto& [op, target] : manifest.offers) {
    check_offered(op);
    if (!is_qualified(target) && (manifest.library.empty() || target.empty() || target.find(':') != std::string::npos))
      throw ValueError(
          fmt::format("it offers {} as '{}', which is not module:qualname or a library's symbol", op, target));
  }
}

}  // namespace

Nplike::Nplike(Manifest manifest, Implementations implementations)
    : manifest_(std::move(manifest)), implementations_(std::move(implementations)) {
  check(manifest_);
  for (const auto& [op, implementation] : implementations_) {
    check_offered(op);
    if (!implementation.run) throw ValueError(fmt::format("its version of {} has nothing to run", op));
  }
}

bool Nplike::computes_on(Device::Kind kind) const { return std::ranges::count(manifest_.devices, kind) > 0; }

bool Nplike::offers(std::string_view op) const {
  return implementations_.contains(op) || manifest_.offers.contains(op);
}

const Implementation* Nplike::given(std::string_view op) const {
  const auto found = implementations_.find(op);
  return found == implementations_.end() ? nullptr : &found->second;
}

}  // namespace tracefuse
