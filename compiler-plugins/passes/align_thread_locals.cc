#include <llvm/IR/Module.h>

#include "compiler-plugins/passes/passes.h"

namespace mvee::passes {

llvm::PreservedAnalyses AlignThreadLocals::run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    constexpr llvm::Align kCommonAlignment = llvm::Align::Constant<16>();
    for (llvm::GlobalVariable& variable : module.globals()) {
        if (!variable.isThreadLocal() || variable.isDeclaration() || variable.hasSection()) continue;
        variable.setAlignment(std::max(module.getDataLayout().getPreferredAlign(&variable), kCommonAlignment));
    }
    return llvm::PreservedAnalyses::all();
}

}  // namespace mvee::passes
