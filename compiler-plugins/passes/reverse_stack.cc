#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/StackSafetyAnalysis.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler-plugins/passes/marks.h"
#include "compiler-plugins/passes/passes.h"
#include "compiler-plugins/runtime/mirror.h"

namespace mvee::passes {
namespace {

using namespace llvm;

// Leaves the other half of the reach to spills, padding and alignment.
constexpr uint64_t kLargestSpan = MVEE_MIRROR_REACH / 2;
// A mirror's axis is a multiple of this, so reflection keeps alignments up to it.
constexpr uint64_t kLargestAlignment = 4096;

using Objects = SmallVector<AllocaInst*>;

struct Rule {
    Value* value;
    Value* sign;
};

// The caller puts a struct argument into its own frame, so one whose address is used needs a copy.
bool copy_by_value_arguments(Function& function) {
    bool copied = false;
    for (Argument& argument : function.args()) {
        if (!argument.hasByValAttr() || argument.use_empty()) continue;
        const auto has_musttail = [](const BasicBlock& block) { return block.getTerminatingMustTailCall() != nullptr; };
        const auto is_read = [](const User* user) {
            const auto* field = dyn_cast<GetElementPtrInst>(user);
            return isa<LoadInst>(user) || (field != nullptr && field->hasAllConstantIndices() &&
                                           all_of(field->users(), [](const User* use) { return isa<LoadInst>(use); }));
        };
        if (all_of(argument.users(), is_read) || any_of(function, has_musttail)) continue;

        IRBuilder<> builder(&function.getEntryBlock().front());
        AllocaInst* copy = builder.CreateAlloca(argument.getParamByValType());
        copy->setAlignment(std::max(copy->getAlign(), argument.getParamAlign().valueOrOne()));
        argument.replaceAllUsesWith(copy);
        builder.CreateMemCpy(copy, copy->getAlign(), &argument, argument.getParamAlign(), static_size(*copy));
        copied = true;
    }
    if (!copied) return false;
    // A tail call promises not to touch this frame, which now holds the copy.
    for (Instruction& instruction : instructions(function)) {
        auto* call = dyn_cast<CallInst>(&instruction);
        if (call != nullptr && call->isTailCall()) call->setTailCall(false);
    }
    return true;
}

class Frame {
public:
    explicit Frame(Function& function)
        : function_(function), module_(*function.getParent()), builder_(function.getContext()) {}

    void reverse(const Objects& objects) {
        const bool compact = gather_static_objects() <= kLargestSpan;
        Objects together;
        Objects apart;
        for (AllocaInst* object : objects) (compact && object->isStaticAlloca() ? together : apart).push_back(object);
        if (!together.empty()) reflect_together(together);
        for (AllocaInst* object : apart) reflect_apart(*object);
    }

private:
    // Moves them to the front, where they stay static when the entry block is split. Returns their total size.
    uint64_t gather_static_objects() {
        uint64_t total = 0;
        BasicBlock& entry = function_.getEntryBlock();
        for (Instruction& instruction : make_early_inc_range(entry)) {
            auto* object = dyn_cast<AllocaInst>(&instruction);
            if (object != nullptr && object->isStaticAlloca()) {
                total += static_size(*object) + object->getAlign().value();
                if (body_ != nullptr) object->moveBefore(body_);
            } else if (body_ == nullptr) {
                body_ = &instruction;
            }
        }
        return total;
    }

    // The latest point outside all loops that precedes every use, so that paths without the object pay nothing.
    Instruction* first_need(AllocaInst& object, const DominatorTree& dominators, const LoopInfo& loops) const {
        if (function_.hasOptNone()) return body_;  // A debugger can show it all along.
        Instruction* need = nullptr;
        for (const Use& use : object.uses()) {
            auto* user = cast<Instruction>(use.getUser());
            if (auto* phi = dyn_cast<PHINode>(user)) user = phi->getIncomingBlock(use)->getTerminator();
            if (user->isLifetimeStartOrEnd() || !dominators.isReachableFromEntry(user->getParent())) continue;
            need = need == nullptr ? user : dominators.findNearestCommonDominator(need, user);
        }
        return need == nullptr ? body_ : outside_loops(need, dominators, loops);
    }

    static Instruction* outside_loops(Instruction* point, const DominatorTree& dominators, const LoopInfo& loops) {
        while (const Loop* loop = loops.getLoopFor(point->getParent())) {
            point = dominators.getNode(loop->getHeader())->getIDom()->getBlock()->getTerminator();
        }
        return point;
    }

    void reflect_together(const Objects& objects) {
        const DominatorTree dominators(function_);
        const LoopInfo loops(dominators);
        SmallVector<Instruction*> needs;
        Instruction* earliest = nullptr;
        for (AllocaInst* object : objects) {
            needs.push_back(first_need(*object, dominators, loops));
            earliest = earliest ? dominators.findNearestCommonDominator(earliest, needs.back()) : needs.back();
        }
        builder_.SetInsertPoint(outside_loops(earliest, dominators, loops));
        // Not an object's address: that would count as a use, and keep its place from being shared.
        const Rule rule = with_sign(find_rule(builder_.CreateStackSave()));
        for (const auto& [object, need] : zip(objects, needs)) {
            builder_.SetInsertPoint(need);
            reflect(*object, pad(*object), rule);
        }
    }

    // For an object that may lie far from the stack pointer. One that is larger than a rule's reach stays in place.
    void reflect_apart(AllocaInst& object) {
        Value* size = pad(object);
        builder_.SetInsertPoint(object.isStaticAlloca() ? body_ : object.getNextNode());
        Value* place = builder_.CreateFreeze(&object);
        Value* found = find_rule(place);
        Value* fits = builder_.CreateICmpULE(size, builder_.getInt64(MVEE_MIRROR_REACH));
        reflect(object, size, with_sign(builder_.CreateSelect(fits, found, in_place())), place);
    }

    // Reflection swaps an object's start and end, so the end must be aligned too. Returns the new size.
    Value* pad(AllocaInst& object) {
        const Align unit = std::max(object.getAlign(), Align(2));
        Type* type = object.getAllocatedType();
        if (object.isStaticAlloca()) {
            const uint64_t size = static_size(object);
            const uint64_t padded = alignTo(std::max<uint64_t>(size, 1), unit);
            if (padded != size) resize(object, ArrayType::get(builder_.getInt8Ty(), padded), builder_.getInt64(1));
            return builder_.getInt64(padded);
        }
        IRBuilder<> before(&object);
        Value* count = before.CreateZExtOrTrunc(object.getArraySize(), before.getInt64Ty());
        Value* size = before.CreateMul(count, before.getInt64(object.getDataLayout().getTypeAllocSize(type)));
        size = before.CreateAnd(before.CreateAdd(size, before.getInt64(unit.value() - 1)), -unit.value());
        resize(object, before.getInt8Ty(), size);
        return size;
    }

    static void resize(AllocaInst& object, Type* type, Value* count) {
        object.setAllocatedType(type);
        object.setOperand(0, count);
    }

    Value* in_place() { return builder_.getInt64(MVEE_RULE_IN_PLACE); }
    Rule with_sign(Value* rule) { return {rule, builder_.CreateAShr(rule, 63)}; }

    // The run-time's symbols are weak, so that the object also works in a program that mvee-cc did not link.
    GlobalVariable* rules() {
        return cast<GlobalVariable>(module_.getOrInsertGlobal(MVEE_RULES_SYMBOL, builder_.getInt64Ty(), [&] {
            return new GlobalVariable(module_, builder_.getInt64Ty(), false, GlobalValue::ExternalWeakLinkage, nullptr,
                                      MVEE_RULES_SYMBOL);
        }));
    }

    Value* ask_for_rule(Value* place) {
        Type* word = builder_.getInt64Ty();
        auto* find = cast<Function>(module_.getOrInsertFunction(MVEE_FIND_RULE_SYMBOL, word, word).getCallee());
        find->setLinkage(GlobalValue::ExternalWeakLinkage);
        find->setCallingConv(CallingConv::PreserveMost);
        find->addFnAttr(Attribute::NoUnwind);
        find->addFnAttr(Attribute::NonLazyBind);  // A lazy binder would clobber preserved registers.
        CallInst* call = builder_.CreateCall(find, place);
        call->setCallingConv(CallingConv::PreserveMost);
        return call;
    }

    // Emits `condition ? alternative() : otherwise` with a branch.
    Value* choose(Value* condition, MDNode* weights, function_ref<Value*()> alternative, Value* otherwise) {
        Instruction* next = &*builder_.GetInsertPoint();
        BasicBlock* before = next->getParent();
        Instruction* end = SplitBlockAndInsertIfThen(condition, next, false, weights);
        builder_.SetInsertPoint(end);
        Value* value = alternative();
        builder_.SetInsertPoint(next);
        PHINode* result = builder_.CreatePHI(otherwise->getType(), 2);
        result->addIncoming(value, end->getParent());
        result->addIncoming(otherwise, before);
        return result;
    }

    Value* find_rule(Value* pointer) {
        MDBuilder weights(function_.getContext());
        const auto look_up = [&] {
            Type* word = builder_.getInt64Ty();
            Value* place = builder_.CreatePtrToInt(pointer, word);
            Value* slot = builder_.CreateGEP(word, rules(), builder_.CreateLShr(place, MVEE_GRANULE_BITS));
            LoadInst* rule = builder_.CreateAlignedLoad(word, slot, Align(8));
            rule->setAtomic(AtomicOrdering::Unordered);
            const auto ask = [&] { return ask_for_rule(place); };
            return choose(builder_.CreateIsNull(rule), weights.createUnlikelyBranchWeights(), ask, rule);
        };
        return choose(builder_.CreateIsNotNull(rules()), weights.createLikelyBranchWeights(), look_up, in_place());
    }

    // `spared` is a use of the object that goes on meaning its place.
    void reflect(AllocaInst& object, Value* size, const Rule& rule, const Value* spared = nullptr) {
        Value* half = builder_.CreateLShr(size, 1);
        Value* place = builder_.CreatePtrToInt(&object, builder_.getInt64Ty());
        Value* middle = builder_.CreateXor(builder_.CreateAdd(builder_.CreateAdd(place, half), rule.value), rule.sign);
        Value* address =
            builder_.CreatePtrAdd(builder_.CreateIntToPtr(middle, object.getType()), builder_.CreateNot(half));

        describe(object, address);
        object.replaceUsesWithIf(address, [&](const Use& use) {
            const auto* user = cast<Instruction>(use.getUser());
            return user != place && user != spared && !user->isLifetimeStartOrEnd();
        });
    }

    // Tells debuggers where the variable is, through a slot that outlives the register.
    void describe(AllocaInst& object, Value* address) {
        if (!findDVRDeclares(&object).empty() || !findDbgDeclares(&object).empty()) {
            AllocaInst* slot = IRBuilder<>(&function_.getEntryBlock().front()).CreateAlloca(object.getType());
            builder_.CreateStore(address, slot, true);
            DIBuilder debug_info(module_);
            replaceDbgDeclare(&object, slot, debug_info, DIExpression::DerefBefore, 0);
        }
        if (object.isUsedByMetadata()) ValueAsMetadata::handleRAUW(&object, address);
    }

    Function& function_;
    Module& module_;
    IRBuilder<> builder_;
    Instruction* body_ = nullptr;  // The first instruction after the static objects.
};

bool is_eligible(const Function& function) {
    return !function.isDeclaration() && !function.hasFnAttribute(kForwardStackAttribute) &&
           !function.hasFnAttribute(Attribute::Naked) && !function.hasFnAttribute(Attribute::SanitizeAddress) &&
           !function.hasFnAttribute(Attribute::SafeStack);
}

Objects objects_at_risk(Function& function, const StackSafetyGlobalInfo& safety) {
    Objects objects;
    for (Instruction& instruction : instructions(function)) {
        auto* object = dyn_cast<AllocaInst>(&instruction);
        if (object != nullptr && object->getAlign() <= kLargestAlignment && !safety.isSafe(*object)) {
            objects.push_back(object);
        }
    }
    return objects;
}

}  // namespace

PreservedAnalyses ReverseStack::run(Module& module, ModuleAnalysisManager& analyses) {
    bool changed = false;
    for (Function& function : module) changed |= is_eligible(function) && copy_by_value_arguments(function);
    if (changed) analyses.invalidate(module, PreservedAnalyses::none());

    // The analysis looks across functions, so it must be finished before any of them changes.
    const StackSafetyGlobalInfo& safety = analyses.getResult<StackSafetyGlobalAnalysis>(module);
    SmallVector<std::pair<Function*, Objects>> work;
    for (Function& function : module) {
        if (is_eligible(function)) work.emplace_back(&function, objects_at_risk(function, safety));
    }
    for (const auto& [function, objects] : work) {
        if (!objects.empty()) Frame(*function).reverse(objects);
    }
    return PreservedAnalyses::none();
}

}  // namespace mvee::passes
