// mvee diversify: links fresh variants of a built program from the kit that it carries.
#include <random>

#include "compiler-plugins/linker/elf.h"
#include "compiler-plugins/linker/kit.h"
#include "compiler-plugins/linker/payload.h"
#include "compiler-plugins/linker/variants.h"
#include "compiler-plugins/tools/command.h"

namespace mvee::toolchain {
namespace {

void diversify(const Path& input, const Path& output, const Layout& layout, const Program& program,
               const bundle::Directory& directory) {
    const std::string_view packed = program.contents(directory.kit);
    const Kit kit = Kit::unpack(packed);
    Arguments arguments = kit.arguments;
    arguments.emplace_back("--strip-debug");
    if (const auto search_path = elf::search_path(program.bytes)) arguments.push_back("-rpath=" + search_path->text);

    if (!std::filesystem::is_directory(output.parent_path())) {
        throw Failure("cannot write " + output.string() + ": its folder does not exist");
    }
    if (std::filesystem::exists(output) && !std::filesystem::is_regular_file(output)) {
        throw Failure("cannot write " + output.string() + ": not a regular file");
    }
    // The output may be the only copy of the program, and about to be started: it changes in one step or not at all.
    const Scratch beside_output(output.parent_path());
    const Scratch scratch;
    kit.extract_to(scratch / "kit");
    std::filesystem::current_path(scratch / "kit");
    try {
        VariantLinker(arguments, layout).write(packed, beside_output / "program");
    } catch (const LinkFailure&) {
        throw Failure("cannot link " + output.string() + " from " + input.string());
    }
    std::filesystem::rename(beside_output / "program", output);
}

uint64_t random_seed() {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace
}  // namespace mvee::toolchain

int main(int argc, char** argv) {
    using namespace mvee::toolchain;
    namespace cl = llvm::cl;
    cl::OptionCategory options("Options");
    cl::opt<std::string> input(cl::Positional, cl::Required, cl::desc("PROGRAM"), cl::cat(options));
    cl::opt<std::string> output("o", cl::Required, cl::value_desc("FILE"), cl::desc("The new program; may be PROGRAM"),
                                cl::cat(options));
    cl::opt<uint64_t> seed("seed", cl::value_desc("N"), cl::desc("Decides the layouts; random by default"),
                           cl::cat(options));
    cl::opt<std::string> variants("variants", cl::value_desc("N"), cl::desc("How many; as in PROGRAM by default"),
                                  cl::cat(options));
    cl::opt<bool> reversed_first("reversed-first", cl::desc("Let a native run use a reversed variant"),
                                 cl::cat(options));

    const char* overview = "Makes fresh variants of a program that mvee-cc has built.\n";
    return run_command("mvee diversify", overview, options, {argv, argv + argc}, [&] {
        const Program program = Program::open(input.getValue());
        if (!program.payload) throw Failure(input + ": not an executable that mvee-cc has built");
        const mvee::bundle::Directory& directory = program.payload->directory;
        Options chosen;
        chosen.layout = {.seed = seed.getNumOccurrences() > 0 ? seed : random_seed(),
                         .variants = static_cast<unsigned>(directory.embedded_count + 1),
                         .reversed_first = reversed_first};
        if (variants.getNumOccurrences() > 0) chosen.take("--variants=" + variants);
        diversify(input.getValue(), std::filesystem::absolute(output.getValue()), chosen.layout, program, directory);
    });
}
