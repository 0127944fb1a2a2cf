#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include "compiler-plugins/passes/marks.h"
#include "compiler-plugins/passes/passes.h"

namespace mvee::passes {

llvm::PreservedAnalyses MarkObject::run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    // The flag "e" keeps the section out of the linked program.
    const auto mark = [&](const std::string& name) {
        module.appendModuleInlineAsm(".pushsection \"" + name + "\",\"e\",@progbits\n.popsection");
    };
    mark(llvm::Triple(module.getTargetTriple()).isMusl() ? kMuslMark : kSystemMark);
    if (llvm::any_of(module, [](const auto& function) { return function.hasFnAttribute(kForwardStackAttribute); })) {
        mark(kForwardStackMark);
    }
    return llvm::PreservedAnalyses::all();
}

}  // namespace mvee::passes
