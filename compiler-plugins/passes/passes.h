// The passes that mvee-cc adds to Clang.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/PassManager.h>

namespace mvee::passes {

inline uint64_t static_size(const llvm::AllocaInst& object) {
    return object.getAllocationSize(object.getDataLayout()).value_or(llvm::TypeSize::getZero()).getFixedValue();
}

// A pass that runs at -O0 too.
template <typename Pass>
struct Required : llvm::PassInfoMixin<Pass> {
    static bool isRequired() { return true; }

private:
    Required() = default;
    friend Pass;
};

// Zeroes the locals that -ftrivial-auto-var-init misses. Runs before the optimiser.
struct ZeroLocals : Required<ZeroLocals> {
    static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);
};

// Addresses the locals that might overflow by the rule in runtime/mirror.h. Runs after the optimiser.
struct ReverseStack : Required<ReverseStack> {
    static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses);
};

// Gives thread-local variables one alignment, so that they take the same room in any order.
struct AlignThreadLocals : Required<AlignThreadLocals> {
    static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses);
};

// Lets the linker tell this object from a plain one.
struct MarkObject : Required<MarkObject> {
    static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses);
};

}  // namespace mvee::passes
