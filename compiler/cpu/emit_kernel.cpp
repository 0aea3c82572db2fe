#include "emit_kernel.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "emit_access.h"
#include "emit_arithmetic.h"
#include "node_marks.h"
#include "prefetcher.h"
#include "tracefuse/runtime/pipeline.h"

namespace tracefuse::detail::cpu {
namespace {

using llvm::BasicBlock;
using llvm::Value;
using loop::Code;
using loop::Instruction;
namespace intrinsic = llvm::Intrinsic;

// In a longer body masks cost next to nothing, and a second, unmasked copy would only slow compilation.
constexpr std::size_t longest_copied_body = 24;

// In a shorter loop, too many cache lines would be written partly past the caches and partly through them.
constexpr std::int64_t shortest_streamed_loop = 256;

enum Argument : std::uint8_t { words, pointers, scratch, reserve };

class KernelEmitter {
 public:
  KernelEmitter(const loop::Kernel& kernel, const Target& target, llvm::Function& function)
      : kernel_(kernel),
        target_(target),
        function_(function),
        ir_(BasicBlock::Create(function.getContext(), "", &function)),
        arithmetic_(ir_, target),
        values_(kernel.instructions.size()),
        memories_(kernel.memories.size()),
        prefetcher_(ir_, kernel, target) {}

  void run() {
    llvm::FastMathFlags flags;
    flags.setAllowContract(target_.fast_math);
    ir_.setFastMathFlags(flags);
    for (std::size_t i = 0; i < memories_.size(); ++i) {
      if (kernel_.memories[i].is_scratch) continue;
      Value* slot = ir_.CreateConstGEP1_64(ir_.getPtrTy(), function_.getArg(pointers), kernel_.memories[i].number);
      memories_[i] = ir_.CreateLoad(ir_.getPtrTy(), slot);
    }
    for (const loop::Value stage : kernel_.body) {
      stage_ = stage;
      emit_body({stage});
    }
    ir_.CreateRet(ir_.getInt64(0));
  }

 private:
  void emit_body(const std::vector<loop::Value>& body) {
    const llvm::DebugLoc outer = ir_.getCurrentDebugLocation();
    for (const loop::Value value : body) {
      mark_node(ir_, function_.getSubprogram(), kernel_[value].node);
      values_[value] = emit(kernel_[value], value);
    }
    ir_.SetCurrentDebugLocation(outer);
  }

  Value* emit(const Instruction& instruction, loop::Value self) {
    const std::vector<loop::Value>& operands = instruction.operands;
    switch (instruction.code) {
      case Code::constant: return arithmetic_.constant(instruction.literal);
      case Code::word: return ir_.CreateLoad(stored_type(instruction), word(instruction.number));
      case Code::report: return ir_.CreateStore(values_[operands[0]], word(instruction.number));
      case Code::lane: return lane_numbers<std::uint64_t>();
      case Code::compute: return compute(instruction);
      case Code::load: return load(instruction);
      case Code::load_run: return load_run(instruction);
      case Code::run_item: return ir_.CreateExtractValue(values_[operands[0]], instruction.number);
      case Code::store: store(instruction); break;
      case Code::combine: combine(instruction); break;
      case Code::append: append(instruction); break;
      case Code::allocate: allocate(instruction); break;
      case Code::variable: return variable(instruction);
      case Code::read: return read(operands[0]);
      case Code::write: write(operands[0], operands[1]); break;
      case Code::fold: return fold(instruction.op, operands[0]);
      case Code::scan: return scan(varying(operands[0]));
      case Code::fail: fail(instruction); break;
      case Code::barrier: break;
      case Code::repeat: repeat(instruction, self); break;
      case Code::scope: emit_body(instruction.body); break;
      case Code::serial: counted_loop(self, values_[operands[0]], values_[operands[1]], instruction.number); break;
      case Code::lanes: lanes_loop(instruction, self); break;
    }
    return nullptr;
  }

  BasicBlock* new_block(const char* name = "") { return BasicBlock::Create(ir_.getContext(), name, &function_); }
  Value* word(int number) { return ir_.CreateConstGEP1_64(ir_.getInt64Ty(), function_.getArg(words), number); }
  Value* splat(Value* value) {
    return value->getType()->isVectorTy() ? value : ir_.CreateVectorSplat(target_.lanes(), value);
  }
  Value* varying(loop::Value value) { return splat(values_[value]); }
  Value* if_active(Value* condition) {
    return active_ != nullptr ? ir_.CreateAnd(splat(condition), active_) : condition;
  }
  Value* as_bits(Value* mask) {
    return ir_.CreateZExt(ir_.CreateBitCast(mask, ir_.getIntNTy(target_.lanes())), ir_.getInt64Ty());
  }

  template <class Integer>
  Value* lane_numbers() {
    std::vector<Integer> numbers(target_.lanes());
    std::iota(numbers.begin(), numbers.end(), 0);
    return llvm::ConstantDataVector::get(ir_.getContext(), numbers);
  }

  Value* compute(const Instruction& instruction) {
    std::vector<Value*> operands(instruction.operands.size());
    std::ranges::transform(instruction.operands, operands.begin(), [&](loop::Value operand) {
      return instruction.is_varying ? varying(operand) : values_[operand];
    });
    const DType dtype = kernel_[instruction.operands[0]].dtype;
    if (instruction.op == Op::cast) return arithmetic_.cast(operands[0], dtype, instruction.dtype);
    return arithmetic_.apply(instruction.op, dtype, operands, active_);
  }

  llvm::Type* stored_type(const Instruction& access) {
    return access.dtype == DType::bool_ ? ir_.getInt8Ty() : arithmetic_.type(access.dtype);
  }

  llvm::Type* unit(const Instruction& access) {
    return kernel_.memories[access.number].counts_bytes ? ir_.getInt8Ty() : stored_type(access);
  }

  Value* address(const Instruction& access) {
    return ir_.CreateGEP(unit(access), memories_[access.number], values_[access.operands[0]]);
  }

  Scattered places(const Instruction& access, Value* mask) {
    return {unit(access), memories_[access.number], values_[access.operands[0]], varying(access.operands[1]), mask};
  }

  Value* active_and(loop::Value mask) { return mask == loop::none ? active_ : if_active(varying(mask)); }

  // The step between lanes, if an offset is the lane's number times a uniform value.
  Value* stride_of(loop::Value offset) const {
    const Instruction& product = kernel_[offset];
    if (product.code != Code::compute || product.op != Op::multiply) return nullptr;
    const auto [a, b] = std::minmax(product.operands[0], product.operands[1], [&](loop::Value x, loop::Value y) {
      return !kernel_[x].is_varying && kernel_[y].is_varying;
    });
    return !kernel_[a].is_varying && kernel_[b].code == Code::lane ? values_[a] : nullptr;
  }

  Value* load_lanes(const Instruction& access) {
    llvm::Type* item = stored_type(access);
    llvm::Type* type = llvm::FixedVectorType::get(item, target_.lanes());
    Value* mask = active_and(access.operands[2]);
    Value* zero = llvm::Constant::getNullValue(type);
    if (kernel_.is_consecutive(access)) {
      prefetcher_.before_load(stage_, access, address(access));
      if (mask == nullptr) return ir_.CreateAlignedLoad(type, address(access), any_alignment);
      // Scratch has room for a whole vector past its end.
      if (!target_.has_masks && kernel_.memories[access.number].is_scratch && access.operands[2] == loop::none)
        return ir_.CreateSelect(mask, ir_.CreateAlignedLoad(type, address(access), any_alignment), zero);
      if (target_.has_masks || (target_.vector_bits == 256 && item_size(access.dtype) >= 4)) {
        return access.operands[2] == loop::none ? ir_.CreateMaskedLoad(type, address(access), any_alignment, mask, zero)
                                                : load_under_any_mask(ir_, target_, type, address(access), mask);
      }
    }
    Value* stride = unit(access) == item ? stride_of(access.operands[1]) : nullptr;
    if (stride != nullptr && mask == nullptr) return strided_load(ir_, target_, item, address(access), stride);
    return gather(ir_, target_, item, places(access, mask));
  }

  Value* load_one(const Instruction& access) {
    Value* from = address(access);
    if (access.operands[2] != loop::none)
      from = ir_.CreateSelect(values_[access.operands[2]], from, address_of_zero(ir_));
    return ir_.CreateAlignedLoad(stored_type(access), from, any_alignment);
  }

  Value* load(const Instruction& access) {
    return decoded(access, access.is_varying ? load_lanes(access) : load_one(access));
  }

  Value* load_run(const Instruction& access) {
    Value* run = llvm::PoisonValue::get(llvm::ArrayType::get(
        llvm::FixedVectorType::get(arithmetic_.type(access.dtype), target_.lanes()), loop::run_length));
    const auto prefetch = [&](Value* address) { prefetcher_.before_load(stage_, access, address); };
    unsigned place = 0;
    for (Value* items : gather_runs(ir_, target_, places(access, active_), prefetch))
      run = ir_.CreateInsertValue(run, decoded(access, items), place++);
    return run;
  }

  Value* decoded(const Instruction& access, Value* loaded) {
    if (kernel_.memories[access.number].is_swapped && item_size(access.dtype) > 1) {
      llvm::Type* bits = loaded->getType()->getWithNewType(ir_.getIntNTy(8 * item_size(access.dtype)));
      loaded = ir_.CreateBitCast(ir_.CreateUnaryIntrinsic(intrinsic::bswap, ir_.CreateBitCast(loaded, bits)),
                                 loaded->getType());
    }
    return access.dtype == DType::bool_ ? ir_.CreateIsNotNull(loaded) : loaded;
  }

  Value* to_store(const Instruction& access) {
    Value* value = access.operands[1] == loop::none ? values_[access.operands[2]] : varying(access.operands[2]);
    return access.dtype == DType::bool_ ? ir_.CreateZExt(value, value->getType()->getWithNewBitWidth(8)) : value;
  }

  void store(const Instruction& access) {
    Value* value = to_store(access);
    const bool is_uniform = access.operands[1] == loop::none;
    const auto store_lane = [&](unsigned lane, Value* place) {
      ir_.CreateAlignedStore(ir_.CreateExtractElement(value, lane), place, any_alignment);
    };
    if (!is_uniform && !kernel_.is_consecutive(access))
      for_each_place(ir_, target_, places(access, active_), store_lane);
    else if (!is_uniform && active_ != nullptr) ir_.CreateMaskedStore(value, address(access), any_alignment, active_);
    else if (streams_ == nullptr || !can_stream(access)) ir_.CreateAlignedStore(value, address(access), any_alignment);
    else if (Value* step = stream(ir_, value, address(access), streams_); step_ == nullptr) step_ = step;
  }

  [[nodiscard]] bool can_stream(const Instruction& access) const {
    if (access.code != Code::store || !kernel_.is_consecutive(access)) return false;
    return !kernel_.memories[access.number].is_scratch &&
           std::ranges::none_of(kernel_.instructions, [&](const Instruction& each) {
             return (each.code == Code::load || each.code == Code::load_run || each.code == Code::combine) &&
                    each.number == access.number;
           });
  }

  // A short first step aligns the stores, and does some items twice. So the body may only store, and not where it
  // loads.
  [[nodiscard]] bool streams_results(const Instruction& lanes) const {
    const auto is_repeatable = [&](loop::Value value) {
      const Instruction& each = kernel_[value];
      const auto loads_it = [&](loop::Value other) {
        return kernel_[other].code == Code::load && kernel_[other].number == each.number;
      };
      if (each.code == Code::store) return std::ranges::none_of(lanes.body, loads_it);
      return each.code == Code::compute || each.code == Code::load;
    };
    return target_.has_streaming_stores && std::ranges::all_of(lanes.body, is_repeatable) &&
           std::ranges::any_of(lanes.body, [&](loop::Value value) { return can_stream(kernel_[value]); });
  }

  void combine(const Instruction& access) {
    Value* values = to_store(access);
    for_each_place(ir_, target_, places(access, active_and(access.operands[3])), [&](unsigned lane, Value* place) {
      const std::array<Value*, 2> pair{ir_.CreateExtractElement(values, lane),
                                       ir_.CreateLoad(stored_type(access), place)};
      ir_.CreateStore(arithmetic_.apply(access.op, access.dtype, pair), place);
    });
  }

  void append(const Instruction& access) {
    Value* keep = values_[access.operands[1]];
    // The lanes that are on come first.
    if (keep == ir_.getTrue()) ir_.CreateAlignedStore(to_store(access), address(access), any_alignment);
    else compress(ir_, target_, to_store(access), splat(if_active(keep)), address(access));
  }

  void allocate(const Instruction& instruction) {
    const loop::Memory& memory = kernel_.memories[instruction.number];
    llvm::Type* integer = ir_.getInt64Ty();
    auto* type = llvm::FunctionType::get(ir_.getPtrTy(), {ir_.getPtrTy(), integer, integer, integer}, false);
    Value* count = ir_.CreateAdd(values_[instruction.operands[0]], ir_.getInt64(target_.lanes()));  // room for `append`
    Value* room = ir_.CreateCall(
        type, function_.getArg(reserve),
        {function_.getArg(scratch), ir_.getInt64(memory.number), count, ir_.getInt64(item_size(memory.dtype))});
    return_if(ir_.CreateIsNull(room), [&] { return ir_.getInt64(-1); });
    memories_[instruction.number] = room;
  }

  void return_if(Value* condition, llvm::function_ref<Value*()> status) {
    BasicBlock* failed = new_block("failed");
    BasicBlock* passed = new_block();
    ir_.CreateCondBr(condition, failed, passed, llvm::MDBuilder(ir_.getContext()).createUnlikelyBranchWeights());
    ir_.SetInsertPoint(failed);
    ir_.CreateRet(status());
    ir_.SetInsertPoint(passed);
  }

  void fail(const Instruction& instruction) {
    Value* failing = as_bits(splat(if_active(values_[instruction.operands[0]])));
    return_if(ir_.CreateIsNotNull(failing), [&] {
      if (instruction.operands[1] != loop::none) {
        Value* first = ir_.CreateBinaryIntrinsic(intrinsic::cttz, failing, ir_.getTrue());
        ir_.CreateStore(ir_.CreateExtractElement(varying(instruction.operands[1]), first), word(Word::failed_row));
      }
      return ir_.getInt64(instruction.number);
    });
  }

  Value* variable(const Instruction& instruction) {
    Value* initial = instruction.is_varying ? varying(instruction.operands[0]) : values_[instruction.operands[0]];
    BasicBlock& entry = function_.getEntryBlock();
    Value* slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(initial->getType());
    ir_.CreateStore(initial, slot);
    return slot;
  }

  Value* read(loop::Value variable) {
    return ir_.CreateLoad(llvm::cast<llvm::AllocaInst>(values_[variable])->getAllocatedType(), values_[variable]);
  }

  void write(loop::Value variable, loop::Value value) {
    Value* written = kernel_[variable].is_varying ? varying(value) : values_[value];
    // Lanes that are off matter only to a variable that outlives their loop.
    if (kernel_[variable].is_varying && active_ != nullptr && variable < masking_loop_)
      written = ir_.CreateSelect(active_, written, read(variable));
    ir_.CreateStore(written, values_[variable]);
  }

  Value* fold(Op op, loop::Value operand) {
    const DType dtype = kernel_[operand].dtype;
    Value* lanes = varying(operand);
    if (active_ != nullptr) lanes = ir_.CreateSelect(active_, lanes, splat(arithmetic_.constant(identity(op, dtype))));
    if (dtype == DType::bool_ && op == Op::add) return ir_.CreateUnaryIntrinsic(intrinsic::ctpop, as_bits(lanes));
    if (dtype == DType::bool_) return op == Op::maximum ? ir_.CreateOrReduce(lanes) : ir_.CreateAndReduce(lanes);
    for (unsigned half = target_.lanes() / 2; half > 0; half /= 2) {
      const std::array halves{ir_.CreateShuffleVector(lanes, llvm::createSequentialMask(0, half, 0)),
                              ir_.CreateShuffleVector(lanes, llvm::createSequentialMask(half, half, 0))};
      lanes = arithmetic_.apply(op, dtype, halves);
    }
    return ir_.CreateExtractElement(lanes, std::uint64_t{0});
  }

  Value* scan(Value* lanes) {
    Value* zero = llvm::Constant::getNullValue(lanes->getType());
    for (unsigned shift = 1; shift < target_.lanes(); shift *= 2) {
      lanes = ir_.CreateAdd(
          lanes, ir_.CreateShuffleVector(zero, lanes,
                                         llvm::createSequentialMask(target_.lanes() - shift, target_.lanes(), 0)));
    }
    return lanes;
  }

  // Runs the body from `begin` while the position is below `end`, and returns the position that it stops at.
  // With `masked`, lanes past the end are off; `at_least_once` then skips the first test.
  Value* counted_loop(loop::Value self, Value* begin, Value* end, std::int64_t step, bool masked = false,
                      bool at_least_once = false) {
    BasicBlock* before = ir_.GetInsertBlock();
    BasicBlock* body = new_block("loop");
    BasicBlock* after = new_block();
    ir_.CreateCondBr(at_least_once ? ir_.getTrue() : ir_.CreateICmpSLT(begin, end), body, after);
    ir_.SetInsertPoint(body);
    llvm::PHINode* position = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    values_[self] = position;
    if (masked) active_ = lanes_below(ir_.CreateSub(end, position));
    if (kernel_[self].code == Code::lanes) prefetcher_.in_trip(stage_, kernel_[self]);
    emit_body(kernel_[self].body);
    if (masked) active_ = nullptr;
    Value* next = ir_.CreateNSWAdd(position, step_ != nullptr ? std::exchange(step_, nullptr) : ir_.getInt64(step));
    BasicBlock* last = ir_.GetInsertBlock();
    ir_.CreateCondBr(ir_.CreateICmpSLT(next, end), body, after);
    after->moveAfter(last);
    ir_.SetInsertPoint(after);
    llvm::PHINode* stop = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    for (llvm::PHINode* phi : {position, stop}) {
      phi->addIncoming(begin, before);
      phi->addIncoming(next, last);
    }
    return stop;
  }

  void repeat(const Instruction& instruction, loop::Value self) {
    Value* const outer_active = active_;
    const loop::Value outer_loop = masking_loop_;
    BasicBlock* test = new_block("repeat");
    BasicBlock* body = new_block();
    BasicBlock* after = new_block();
    ir_.CreateBr(test);
    ir_.SetInsertPoint(test);
    Value* goes_on = read(instruction.operands[0]);
    if (goes_on->getType()->isVectorTy()) {
      active_ = if_active(goes_on);
      masking_loop_ = self;
      goes_on = ir_.CreateOrReduce(active_);
    }
    ir_.CreateCondBr(goes_on, body, after);
    ir_.SetInsertPoint(body);
    emit_body(instruction.body);
    ir_.CreateBr(test);
    after->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(after);
    active_ = outer_active;
    masking_loop_ = outer_loop;
  }

  Value* lanes_below(Value* remaining) {
    Value* count = ir_.CreateTrunc(ir_.CreateBinaryIntrinsic(intrinsic::smin, remaining, ir_.getInt64(target_.lanes())),
                                   ir_.getInt32Ty());
    if (!target_.has_masks) return ir_.CreateICmpSLT(lane_numbers<std::uint32_t>(), splat(count));
    Value* bits = ir_.CreateNot(ir_.CreateShl(ir_.getInt32(~0U), count));
    return ir_.CreateBitCast(ir_.CreateTrunc(bits, ir_.getIntNTy(target_.lanes())),
                             llvm::FixedVectorType::get(ir_.getInt1Ty(), target_.lanes()));
  }

  void lanes_loop(const Instruction& instruction, loop::Value self) {
    Value* begin = values_[instruction.operands[0]];
    Value* end = ir_.CreateBinaryIntrinsic(intrinsic::smax, values_[instruction.operands[1]], begin);
    const bool is_short = instruction.trips() != loop::Trips::many;
    masking_loop_ = self;
    if (!is_short && !prefers_one_body(instruction)) {
      if (streams_results(instruction)) {
        streams_ = ir_.CreateAnd(ir_.CreateIsNotNull(ir_.CreateLoad(ir_.getInt64Ty(), word(Word::streams_results))),
                                 ir_.CreateICmpSGE(ir_.CreateSub(end, begin), ir_.getInt64(shortest_streamed_loop)));
      }
      begin = counted_loop(self, begin, ir_.CreateSub(end, ir_.getInt64(target_.lanes() - 1)), target_.lanes());
      streams_ = nullptr;
    }
    counted_loop(self, begin, end, target_.lanes(), true, is_short && is_harmless_when_empty(instruction));
  }

  [[nodiscard]] bool prefers_one_body(const Instruction& lanes) const {
    const bool has_strided_load = std::ranges::any_of(lanes.body, [&](loop::Value value) {
      return kernel_[value].code == Code::load && kernel_[value].is_varying &&
             stride_of(kernel_[value].operands[1]) != nullptr;
    });
    return target_.has_masks && lanes.body.size() > longest_copied_body && !has_strided_load;
  }

  // Whether a list is empty is hard to predict, so a trip with all lanes off beats a branch, if it does nothing.
  [[nodiscard]] bool is_harmless_when_empty(const Instruction& lanes) const {
    return std::ranges::all_of(lanes.body, [&](loop::Value value) {
      const Instruction& each = kernel_[value];
      const bool is_access = each.code == Code::load || each.code == Code::store || each.code == Code::append;
      return each.code == Code::compute || (is_access && each.operands[1] != loop::none);
    });
  }

  const loop::Kernel& kernel_;
  const Target& target_;
  llvm::Function& function_;
  llvm::IRBuilder<> ir_;
  Arithmetic arithmetic_;
  std::vector<Value*> values_;
  std::vector<Value*> memories_;
  Prefetcher prefetcher_;
  loop::Value stage_ = loop::none;
  /// The lanes that are on; null for all.
  Value* active_ = nullptr;
  loop::Value masking_loop_ = loop::none;
  /// In a loop that may write past the caches: whether it does, and how far its first store wants the next trip to be.
  Value* streams_ = nullptr;
  Value* step_ = nullptr;
};

}  // namespace

void emit_kernel(const loop::Kernel& kernel, const Target& target, const std::string& name, llvm::Module& module,
                 llvm::DISubprogram* scope) {
  llvm::Type* pointer = llvm::PointerType::get(module.getContext(), 0);
  auto* type =
      llvm::FunctionType::get(llvm::Type::getInt64Ty(module.getContext()), {pointer, pointer, pointer, pointer}, false);
  llvm::Function& function = *llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function.setDoesNotThrow();
  function.setSubprogram(scope);
  function.addParamAttr(words, llvm::Attribute::NoAlias);
  for (const char* attribute : {"prefer-vector-width", "min-legal-vector-width"})
    function.addFnAttr(attribute, std::to_string(target.vector_bits));
  KernelEmitter(kernel, target, function).run();
}

}  // namespace tracefuse::detail::cpu
