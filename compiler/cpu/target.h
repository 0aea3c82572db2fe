#pragma once

#include <string>

namespace tracefuse::detail::cpu {

/// The processor that code is generated for, and how exactly.
struct Target {
  std::string triple;
  std::string processor;
  std::string features;
  int vector_bits = 128;
  /// Whether masked loads, stores and compression are single instructions.
  bool has_masks = false;
  /// The instruction set's letter in the names of glibc's vector math functions.
  char libmvec_isa = 'b';
  bool fast_math = false;
  bool has_fma = false;
  bool has_streaming_stores = false;
  /// Whether it is of another architecture than the host, so that its code can only be read.
  bool is_foreign = false;

  /// A vector of float32; wider dtypes take two registers.
  [[nodiscard]] unsigned lanes() const { return static_cast<unsigned>(vector_bits) / 32; }
};

/// An empty name means the host's.
Target make_target(const std::string& triple, const std::string& processor, bool fast_math);

/// The address of a function of libmvec, or null if this system lacks it.
void* find_math_function(const std::string& name);

}  // namespace tracefuse::detail::cpu
