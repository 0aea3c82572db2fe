#include "node_marks.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FormattedStream.h>

#include <algorithm>
#include <array>

namespace tracefuse::detail::cpu {
namespace {

// Line 0 means none.
constexpr int first_line = 1;

class NodeComments final : public llvm::AssemblyAnnotationWriter {
 public:
  explicit NodeComments(llvm::Module& module) {
    for (llvm::Function& function : module) {
      for (const llvm::Instruction& each : llvm::instructions(function)) {
        if (each.getDebugLoc()) lines_[&each] = each.getDebugLoc().getLine();
      }
    }
  }

  void printInfoComment(const llvm::Value& value, llvm::formatted_raw_ostream& stream) override {
    if (const unsigned line = lines_.lookup(&value); line >= first_line) stream << "  ; %" << line - first_line;
  }

 private:
  llvm::DenseMap<const llvm::Value*, unsigned> lines_;
};

}  // namespace

llvm::DISubprogram* make_scope(llvm::Module& module, const std::string& function) {
  llvm::DIBuilder builder(module);
  llvm::DIFile* file = builder.createFile("graph", "");
  builder.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "", true, "", 0, "",
                            llvm::DICompileUnit::DebugDirectivesOnly);
  llvm::DISubprogram* scope = builder.createFunction(file, function, "", file, 0,
                                                     builder.createSubroutineType(builder.getOrCreateTypeArray({})), 0,
                                                     llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition);
  builder.finalize();
  return scope;
}

void mark_node(llvm::IRBuilder<>& ir, llvm::DISubprogram* scope, int node) {
  if (scope != nullptr) ir.SetCurrentDebugLocation(llvm::DILocation::get(ir.getContext(), node + first_line, 0, scope));
}

std::string marked_text(llvm::Module& module) {
  NodeComments comments(module);
  llvm::StripDebugInfo(module);
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, &comments);
  return text;
}

std::string marked_assembly(std::string_view assembly, std::string_view comment_start) {
  constexpr std::array only_for_debuggers{"\t.file\t1", "\t.cfi_",      "\t.section\t.debug",
                                          ".Ltmp",      ".Lfunc_begin", ".Lline"};
  std::string text;
  unsigned current = 0;
  for (llvm::StringRef line : llvm::split(assembly, '\n')) {
    if (line.consume_front("\t.loc\t1 ")) {
      line.consumeInteger(10, current);
      continue;
    }
    if (std::ranges::any_of(only_for_debuggers, [&](const char* start) { return line.starts_with(start); })) continue;
    const bool is_marked = current >= first_line && line.starts_with("\t") && !line.starts_with("\t.");
    text += line.str() + (is_marked ? fmt::format("  {} %{}\n", comment_start, current - first_line) : "\n");
  }
  return text;
}

}  // namespace tracefuse::detail::cpu
