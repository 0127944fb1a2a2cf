// Clang zeroes a variable where it is declared. That leaves out one whose declaration a goto or a switch jumps over,
// and the padding of temporaries. Clang gives the former no lifetime markers, so they are zeroed on entry.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler-plugins/passes/passes.h"

namespace mvee::passes {
namespace {

using namespace llvm;

bool is_zeroed_by_clang(const User* user) {
    const auto* instruction = cast<Instruction>(user);
    const MDNode* annotations = instruction->getMetadata(LLVMContext::MD_annotation);
    return annotations != nullptr && any_of(annotations->operands(), [](const MDOperand& annotation) {
               return annotation.equalsStr("auto-init");
           });
}

// True for parameters and most scalars, which are by far the most locals.
bool is_set_on_entry(const AllocaInst& local) {
    return any_of(local.users(), [&](const User* user) {
        const auto* store = dyn_cast<StoreInst>(user);
        return store != nullptr && store->getPointerOperand() == &local && store->getParent() == local.getParent() &&
               store->getValueOperand()->getType() == local.getAllocatedType();
    });
}

SmallVector<Instruction*> lifetime_starts(AllocaInst& local) {
    SmallVector<Instruction*> starts;
    for (User* user : local.users()) {
        auto* marker = dyn_cast<IntrinsicInst>(user);
        if (marker != nullptr && marker->getIntrinsicID() == Intrinsic::lifetime_start) starts.push_back(marker);
    }
    return starts;
}

void zero(AllocaInst& local, Instruction* before) {
    IRBuilder<> builder(before);
    Type* type = local.getAllocatedType();
    if (!local.isArrayAllocation() && type->isIntOrPtrTy()) {
        builder.CreateAlignedStore(Constant::getNullValue(type), &local, local.getAlign());
    } else {
        builder.CreateMemSet(&local, builder.getInt8(0), static_size(local), local.getAlign());
    }
}

}  // namespace

PreservedAnalyses ZeroLocals::run(Function& function, FunctionAnalysisManager& /*analyses*/) {
    if (function.hasFnAttribute(Attribute::Naked) || function.isPresplitCoroutine()) return PreservedAnalyses::all();
    BasicBlock& entry = function.getEntryBlock();
    SmallVector<AllocaInst*> locals;
    for (Instruction& instruction : make_range(entry.begin(), entry.getFirstNonPHIOrDbgOrAlloca())) {
        auto* local = dyn_cast<AllocaInst>(&instruction);
        if (local != nullptr && local->isStaticAlloca() && !is_set_on_entry(*local)) locals.push_back(local);
    }
    for (AllocaInst* local : locals) {
        const SmallVector<Instruction*> starts = lifetime_starts(*local);
        if (starts.empty()) {
            zero(*local, &*entry.getFirstNonPHIOrDbgOrAlloca());
        } else if (none_of(local->users(), is_zeroed_by_clang)) {
            for (Instruction* start : starts) zero(*local, start->getNextNode());
        }
    }
    return PreservedAnalyses::allInSet<CFGAnalyses>();
}

}  // namespace mvee::passes
