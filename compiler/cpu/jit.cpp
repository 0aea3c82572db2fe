#include "jit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <llvm/ExecutionEngine/Orc/DebugObjectManagerPlugin.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <llvm/Object/SymbolSize.h>
#include <unistd.h>

#include <atomic>

#include "llvm_errors.h"
#include "target.h"
#include "tracefuse/runtime/environment.h"
#include "tracefuse/runtime/headroom.h"

namespace tracefuse::detail::cpu {
namespace {

namespace orc = llvm::orc;

constexpr std::array math_libraries{"libmvec.so.1", "libm.so.6"};
constexpr std::size_t bytes_to_link = std::size_t{8} << 20U;

// `perf` reads this file, under this name, for code that no file holds.
void tell_perf(const std::string& object, const std::string& symbol, orc::ExecutorAddr address) {
  const auto file = checked(llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, symbol)));
  for (const auto& [each, size] : llvm::object::computeSymbolSizes(*file)) {
    if (size == 0 || checked(each.getName()) != symbol) continue;
    const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
    const std::string line = fmt::format("{:x} {:x} {}\n", address.getValue(), size, symbol);
    const int map = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    const bool is_written = map >= 0 && write(map, line.data(), line.size()) == std::ssize(line);
    if (map >= 0) close(map);
    if (!is_written) throw ValueError(fmt::format("TRACEFUSE_SYMBOLS: cannot write {}", path));
  }
}

/// ORC's linker alone. `LLJIT` would also set up a code generator, which a kernel from the disk cache does not need.
class Linker {
 public:
  Linker() {
    for (const char* library : math_libraries) {
      auto generator = orc::DynamicLibrarySearchGenerator::Load(library, '\0');
      if (generator) math_.addGenerator(std::move(*generator));
      else llvm::consumeError(generator.takeError());
    }
    if (!publishes_symbols_) return;
    auto registrar = std::make_unique<orc::EPCDebugObjectRegistrar>(
        session_, orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderGDBWrapper));
    layer_.addPlugin(std::make_unique<orc::DebugObjectManagerPlugin>(session_, std::move(registrar), false, true));
  }

  // Each kernel has a library of its own, since one that left the cache may still be in use under the same name.
  CompiledKernel load(const std::string& object, const std::string& symbol) {
    orc::JITDylib& library = session_.createBareJITDylib(std::to_string(libraries_++));
    // gdb is never told that code has gone, so then it stays.
    const std::shared_ptr<void> code(nullptr, [this, &library](void*) {
      if (publishes_symbols_) return;
      llvm::consumeError(session_.removeJITDylib(library));
      session_.getSymbolStringPool()->clearDeadEntries();
    });
    library.addToLinkOrder(math_);
    check(layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object, symbol)));
    const orc::ExecutorAddr address = checked(session_.lookup({&library}, symbol)).getAddress();
    if (publishes_symbols_) tell_perf(object, symbol, address);
    return {address.toPtr<HostKernel>(), symbol, code};
  }

 private:
  const bool publishes_symbols_ = flag_from_environment("TRACEFUSE_SYMBOLS");
  // Which dispatcher is the default differs between versions, and one with threads would not survive a fork.
  orc::ExecutionSession session_{
      checked(orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer layer_{session_};
  orc::JITDylib& math_ = session_.createBareJITDylib("math");
  std::atomic<std::int64_t> libraries_ = 0;
};

}  // namespace

void* find_math_function(const std::string& name) {
  static void* const library = dlopen(math_libraries[0], RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name.c_str()) : nullptr;
}

CompiledKernel load_kernel(const std::string& object, const std::string& symbol) {
  require_headroom(bytes_to_link + (2 * object.size()));
  // Never destroyed: kernels may be running, or be unloaded, while statics are torn down.
  static Linker& linker = *new Linker;
  return linker.load(object, symbol);
}

}  // namespace tracefuse::detail::cpu
