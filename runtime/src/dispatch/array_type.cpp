#include "tracefuse/runtime/array_type.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <span>

namespace tracefuse::detail {
namespace {

std::string type_string(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  const std::string_view full = demangled ? demangled.get() : type.name();
  std::string name = "c++:";
  int depth = 0;
  for (const char letter : full) {
    if (letter == '<') ++depth;
    if (depth == 0) name += letter;
    if (letter == '>') --depth;
  }
  return name;
}

void add_with_bases(const std::type_info& type, int distance, ArrayType& described) {
  int& known = described.distances.try_emplace(type_string(type), distance).first->second;
  known = std::min(known, distance);
#ifdef __GLIBCXX__
  if (const auto* single = dynamic_cast<const abi::__si_class_type_info*>(&type)) {
    add_with_bases(*single->__base_type, distance + 1, described);
  } else if (const auto* several = dynamic_cast<const abi::__vmi_class_type_info*>(&type)) {
    for (const auto& base : std::span(&several->__base_info[0], several->__base_count)) {
      if (base.__is_public_p()) add_with_bases(*base.__base_type, distance + 1, described);
    }
  }
#endif
}

}  // namespace

ArrayType ArrayType::of(const std::type_info& type) {
  ArrayType described{type_string(type)};
  add_with_bases(type, 0, described);
  return described;
}

ArrayType ArrayType::plain(Device::Kind kind) {
  const std::string name = kind == Device::Kind::host ? "numpy:ndarray" : "tracefuse:DeviceArray";
  ArrayType described{name, {{name, 0}}};
  if (kind == Device::Kind::host) described.distances.emplace("c++:tracefuse::Buffer", 0);
  return described;
}

std::string_view class_in(std::string_view pattern) {
  return pattern.substr(pattern.starts_with('~') || pattern.starts_with('@') ? 1 : 0);
}

std::optional<int> ArrayType::looseness(std::string_view pattern) const {
  if (pattern == any_type) return 4 * abstract;
  const auto found = distances.find(class_in(pattern));
  if (found == distances.end()) return std::nullopt;
  const int distance = found->second;
  if (pattern.starts_with('@')) return 1 + abstract + distance;
  if (pattern.starts_with('~')) return distance < abstract ? std::optional(1 + distance) : std::nullopt;
  return distance == 0 ? std::optional(0) : std::nullopt;
}

}  // namespace tracefuse::detail
