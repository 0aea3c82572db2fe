#include "generate.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <map>
#include <mutex>
#include <set>

#include "emit_kernel.h"
#include "llvm_errors.h"
#include "node_marks.h"
#include "tracefuse/runtime/headroom.h"

namespace tracefuse::detail::cpu {
namespace {

// The loop IR arrives vectorised, with invariants hoisted, so only cleaning up is left.
constexpr const char* passes = "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

constexpr std::size_t bytes_for_any_kernel = std::size_t{16} << 20U;
constexpr std::size_t bytes_per_instruction = std::size_t{32} << 10U;

#if LLVM_VERSION_MAJOR >= 21
llvm::Triple as_argument(const std::string& triple) { return llvm::Triple(triple); }
#else
std::string as_argument(const std::string& triple) { return triple; }
#endif

void initialise_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
#ifdef TRACEFUSE_EMITS_AARCH64
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
#endif
  });
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  initialise_llvm();
  std::string problem;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(as_argument(target.triple), problem);
  if (found == nullptr) throw UnsupportedError("this build generates no code for " + target.triple);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      found->createTargetMachine(as_argument(target.triple), target.processor, target.features, options,
                                 llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

// A machine takes as long to set up as a small kernel to compile, and serves one thread at a time.
std::shared_ptr<llvm::TargetMachine> borrow_machine(const Target& target) {
  static auto& mutex = *new std::mutex;
  static auto& idle = *new std::multimap<std::string, std::unique_ptr<llvm::TargetMachine>>;
  const std::string key = target.triple + target.processor + target.features;
  std::unique_lock lock(mutex);
  auto entry = idle.extract(key);
  lock.unlock();
  return {(entry ? std::move(entry.mapped()) : make_machine(target)).release(), [key](llvm::TargetMachine* machine) {
            const std::scoped_lock giving_back(mutex);
            idle.emplace(key, machine);
          }};
}

std::shared_ptr<llvm::TargetMachine> machine_with_room_for(const loop::Kernel& kernel, const Target& target) {
  require_headroom(bytes_to_compile(kernel));
  return borrow_machine(target);
}

/// One kernel as optimised LLVM IR. Each has a context of its own, so threads compile side by side.
class Compilation {
 public:
  Compilation(const loop::Kernel& kernel, const Target& target, const std::string& name, bool marks_nodes)
      : machine_(machine_with_room_for(kernel, target)), module_(name, context_) {
    module_.setDataLayout(machine_->createDataLayout());
    module_.setTargetTriple(as_argument(target.triple));
    emit_kernel(kernel, target, name, module_, marks_nodes ? make_scope(module_, name) : nullptr);
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module_, &stream)) raise(ErrorKind::internal, "invalid LLVM IR: " + problems);
    optimise();
  }

  std::string text() { return marked_text(module_); }

  std::string assembly() {
    return marked_assembly(generate(llvm::CodeGenFileType::AssemblyFile), machine_->getMCAsmInfo()->getCommentString());
  }

  std::string generate(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager manager;
    ensure(!machine_->addPassesToEmitFile(manager, stream, nullptr, type), "LLVM generates code for this processor");
    manager.run(module_);
    return std::string(bytes);
  }

 private:
  void optimise() {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine_.get());
    builder.registerModuleAnalyses(modules);
    builder.registerFunctionAnalyses(functions);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);
    llvm::ModulePassManager manager;
    check(builder.parsePassPipeline(manager, passes));
    manager.run(module_, modules);
  }

  std::shared_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
};

void choose_vectors(Target& target, llvm::function_ref<bool(const char*)> has_feature) {
  const llvm::Triple triple(target.triple);
  target.has_fma = triple.isX86() ? has_feature("fma") : triple.isAArch64();
  target.has_streaming_stores = triple.isX86();
  if (!triple.isX86()) {
    target.libmvec_isa = 'n';
  } else if (std::ranges::all_of(std::array{"avx512f", "avx512bw", "avx512dq", "avx512vl"}, has_feature)) {
    target.vector_bits = 512;
    target.has_masks = true;
    target.libmvec_isa = 'e';
  } else if (has_feature("avx2")) {
    target.vector_bits = 256;
    target.libmvec_isa = 'd';
  }
}

// Asks the processor, and not a code generator, which kernels from the disk cache never need.
Target detect_host() {
  Target target{
      .triple = llvm::sys::getProcessTriple(), .processor = llvm::sys::getHostCPUName().str(), .features = {}};
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  std::set<std::string> sorted;
  for (const auto& feature : features) sorted.insert((feature.second ? "+" : "-") + feature.first().str());
  for (const std::string& feature : sorted) target.features += (target.features.empty() ? "" : ",") + feature;
  choose_vectors(target, [&](const char* name) { return features.lookup(name); });
  return target;
}

}  // namespace

Target make_target(const std::string& triple, const std::string& processor, bool fast_math) {
  static const Target& host = *new Target(detect_host());
  Target target = host;
  if (!processor.empty()) {
    target = {.triple = triple.empty() ? host.triple : triple, .processor = processor, .features = {}};
    target.is_foreign = llvm::Triple(target.triple).getArch() != llvm::Triple(host.triple).getArch();
    const auto machine = borrow_machine(target);
    choose_vectors(target, [&](const char* name) {
      return machine->getMCSubtargetInfo()->checkFeatures(std::string("+") + name);
    });
  }
  target.fast_math = fast_math;
  return target;
}

std::size_t bytes_to_compile(const loop::Kernel& kernel) {
  return bytes_for_any_kernel + (bytes_per_instruction * kernel.instructions.size());
}

std::string object_code(const loop::Kernel& kernel, const Target& target, const std::string& name) {
  return Compilation(kernel, target, name, false).generate(llvm::CodeGenFileType::ObjectFile);
}

std::string llvm_text(const loop::Kernel& kernel, const Target& target, const std::string& name) {
  return Compilation(kernel, target, name, true).text();
}

std::string assembly_text(const loop::Kernel& kernel, const Target& target, const std::string& name) {
  return Compilation(kernel, target, name, true).assembly();
}

}  // namespace tracefuse::detail::cpu
