#pragma once

#include "builder.h"

namespace tracefuse::detail {

/// Items that lanes pack into a memory, from its start.
class Appender {
 public:
  Appender(loop::Builder& builder, int memory)
      : builder_(builder), memory_(memory), count_(builder.variable(builder.integer(0), false)) {}

  [[nodiscard]] int memory() const { return memory_; }
  [[nodiscard]] Size count() const { return builder_.read_size(count_); }
  [[nodiscard]] Size operator[](const Size& entry) const {
    return loop::Builder::symbol(builder_.cast(builder_.load(memory_, entry), DType::int64));
  }

  void append(loop::Value keep, loop::Value value) const {
    const Size before = count();
    builder_.append(memory_, before, keep, value);
    set_count(before + loop::Builder::symbol(builder_.fold(Op::add, keep)));
  }
  void set_count(const Size& count) const { builder_.write(count_, builder_.integer(count)); }

 private:
  loop::Builder& builder_;
  int memory_;
  loop::Value count_;
};

}  // namespace tracefuse::detail
