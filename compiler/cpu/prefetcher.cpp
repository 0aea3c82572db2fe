#include "prefetcher.h"

#include <algorithm>

#include "emit_access.h"

namespace tracefuse::detail::cpu {
namespace {

using loop::Code;

// What one core reads while a load from main memory is under way.
constexpr std::uint64_t distance = 4096;
// Where lanes go down many rows at each step along them, so that all that is fetched must fit the first cache.
constexpr std::uint64_t distance_in_each_row = 512;
// Among more, the stages are of many lengths, and how far they would fetch is unknown.
constexpr std::ptrdiff_t most_later_stages = 4;

bool is_long(const loop::Instruction& each) { return each.code == Code::lanes && each.trips() == loop::Trips::many; }

}  // namespace

Prefetcher::Prefetcher(llvm::IRBuilder<>& ir, const loop::Kernel& kernel, const Target& target)
    : ir_(ir), kernel_(kernel), target_(target) {
  for (const loop::Value stage : kernel.body) survey(stage, stage, false);
  for (auto& [memory, source] : sources_) {
    if (!source.is_read_again) continue;
    source.frontier = ir_.CreateAlloca(ir_.getPtrTy());
    ir_.CreateStore(address_of_zero(ir_), source.frontier);
  }
}

void Prefetcher::survey(loop::Value stage, loop::Value value, bool in_lanes) {
  const loop::Instruction& each = kernel_[value];
  const bool reads_on = each.code == Code::load_run || (each.code == Code::load && kernel_.is_consecutive(each));
  if (reads_on && !kernel_.memories[each.number].is_scratch) {
    Source& source = sources_.try_emplace(each.number, Source{stage}).first->second;
    source.is_read_again = source.is_read_again || source.first_stage != stage;
  }
  if (is_long(each) && std::ranges::count(long_stages_, stage) == 0) long_stages_.push_back(stage);
  for (const loop::Value inner : each.body) {
    if (in_lanes && kernel_[inner].code == Code::load) loads_down_rows_.insert(&kernel_[inner]);
    survey(stage, inner, in_lanes || each.code == Code::lanes);
  }
}

std::uint64_t Prefetcher::vector_bytes(int memory) const {
  return std::uint64_t{target_.lanes()} * item_size(kernel_.memories[memory].dtype);
}

void Prefetcher::fetch(llvm::Value* address, std::uint64_t bytes, bool into_first_cache) {
  for (std::uint64_t done = 0; done < bytes; done += cache_line) {
    ir_.CreateIntrinsic(ir_.getVoidTy(), llvm::Intrinsic::prefetch,
                        {ir_.CreateConstGEP1_64(ir_.getInt8Ty(), address, done), ir_.getInt32(0),
                         ir_.getInt32(into_first_cache ? 3 : 2), ir_.getInt32(1)});
  }
}

void Prefetcher::before_load(loop::Value stage, const loop::Instruction& load, llvm::Value* address) {
  const auto found = sources_.find(load.number);
  if (found == sources_.end() || found->second.first_stage != stage) return;
  llvm::Value* ahead = ir_.CreateConstGEP1_64(ir_.getInt8Ty(), address,
                                              loads_down_rows_.contains(&load) ? distance_in_each_row : distance);
  fetch(ahead, load.code == Code::load_run ? 1 : vector_bytes(load.number), true);
  if (found->second.frontier != nullptr) ir_.CreateStore(ahead, found->second.frontier);
}

// Each later stage takes an equal share.
void Prefetcher::in_trip(loop::Value stage, const loop::Instruction& lanes) {
  if (!is_long(lanes)) return;
  for (const auto& [memory, source] : sources_) {
    const std::ptrdiff_t later = long_stages_.end() - std::ranges::upper_bound(long_stages_, source.first_stage);
    if (source.frontier == nullptr || stage <= source.first_stage || later > most_later_stages) continue;
    const std::uint64_t share = vector_bytes(memory) / later;
    llvm::Value* next = ir_.CreateConstGEP1_64(ir_.getInt8Ty(), ir_.CreateLoad(ir_.getPtrTy(), source.frontier), share);
    fetch(next, share, false);
    ir_.CreateStore(next, source.frontier);
  }
}

}  // namespace tracefuse::detail::cpu
