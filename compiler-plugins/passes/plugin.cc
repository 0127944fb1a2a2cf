// Puts the passes into Clang's pipeline.
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>

#include "compiler-plugins/passes/passes.h"

namespace {

void add_passes(llvm::PassBuilder& builder) {
    builder.registerPipelineStartEPCallback([](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(llvm::createModuleToFunctionPassAdaptor(mvee::passes::ZeroLocals()));
    });
    builder.registerOptimizerLastEPCallback([](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(mvee::passes::ReverseStack());
        passes.addPass(mvee::passes::AlignThreadLocals());
        passes.addPass(mvee::passes::MarkObject());
    });
}

}  // namespace

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
    return {LLVM_PLUGIN_API_VERSION, "mvee", "1", add_passes};
}
