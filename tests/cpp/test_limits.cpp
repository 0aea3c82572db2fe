#include <unistd.h>

#include <fstream>

#include "../../runtime/src/memory_limit.h"
#include "../../runtime/src/memory_pool.h"
#include "catch.h"
#include "tracefuse/ir/limits.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;

TEST_CASE("the lowest limit of the control groups around the process counts") {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("tracefuse-groups-" + std::to_string(getpid()));
  const auto write = [&](const char* name, const char* text) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  CHECK(detail::control_group_limit(root) == SIZE_MAX);
  write("proc/self/cgroup", "0::/jobs/mine\n");
  write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  write("sys/fs/cgroup/jobs/memory.max", "3000\n");
  write("sys/fs/cgroup/memory.max", "5000\n");
  CHECK(detail::control_group_limit(root) == 3000);
  write("proc/self/cgroup", "5:cpu:/jobs\n4:memory:/hidden/from/the/container\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  CHECK(detail::control_group_limit(root) == 7000);
  fs::remove_all(root);
}

TEST_CASE("memory that is granted counts before it is touched, and room only once it is claimed") {
  const std::size_t most = detail::memory_limit() / 5 * 3;
  std::shared_ptr<void> granted = detail::allocate_bytes(most);
  CHECK_THROWS_AS(detail::allocate_bytes(most), MemoryError);
  const std::shared_ptr<void> room = detail::allocate_room(most);
  CHECK_THROWS_AS(detail::claim_room(room.get(), most), MemoryError);
  granted.reset();
  CHECK_NOTHROW(detail::claim_room(room.get(), most));
}

TEST_CASE("types, sizes and text past their limits are refused") {
  const auto repeated = [](auto value, int times, const auto& step) {
    for (int i = 0; i < times; ++i) value = step(value, Size::symbol("n" + std::to_string(i)));
    return value;
  };
  const Size n = Size::symbol("n");
  CHECK_THROWS_WITH(repeated(Type("int8"), 1000, [](const Type& type, const Size&) { return Type::var(type); }),
                    says("a type cannot be nested more than 200 deep"));
  CHECK_THROWS_WITH(repeated(n, 99, [](const Size& size, const Size& other) { return size * (other + 1); }),
                    says("a symbolic size has grown past 4096 terms"));
  CHECK_THROWS_WITH(repeated(n, 99, [](const Size& size, const Size&) { return size * size; }), says("256 factors"));
  CHECK_THROWS_WITH(repeated(n, 99, Size::floor_divide), says("64 levels"));
  CHECK_THROWS_WITH(repeated(n, 99, [](const Size& size, const Size& other) { return Size::min(size * other, size); }),
                    says("65536 characters"));
  const std::string spaces(detail::longest_formula, ' ');
  CHECK_THROWS_WITH(Type(spaces + "int8"), says("has 16777220 bytes, and the limit is 16777216"));
  CHECK_THROWS_WITH(Expression(spaces + "x"), says("<expression> has 16777217 bytes, and the limit is 16777216"));
}

TEST_CASE("a graph past its limit is refused") {
  detail::Module module;
  for (std::size_t i = 0; i < detail::most_graph_nodes; ++i) module.append({});
  CHECK_THROWS_WITH(module.append({}), says("a graph cannot have more than 2000000 nodes; write a long loop with"));
}
