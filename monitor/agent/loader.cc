#include "monitor/agent/loader.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "monitor/agent/mappings.h"
#include "monitor/agent/process.h"
#include "monitor/agent/signals.h"
#include "monitor/x86_64/agent/signal_frame.h"

namespace mvee::agent {
namespace {

// What a program built by mvee-cc looks for in its auxiliary vector.
constexpr uint64_t kAuxiliaryCallNumbers = 0x6d76'0001;
constexpr uint64_t kAuxiliaryAgentEntry = 0x6d76'0002;

uint64_t start_of(const Image& image) { return align_down(image.segments[0].address, kPageSize); }

uint64_t end_of(const Image& image) {
    const Segment& last = image.segments[image.segment_count - 1];
    return align_up(last.address + last.memory_size, kPageSize);
}

void map_segment(const Segment& segment, uint64_t bias, uint64_t start_in_file) {
    const uint64_t address = bias + segment.address;
    const uint64_t file_end = address + segment.file_size;
    Region region{.start = align_down(address, kPageSize), .end = 0, .protection = uint8_t(segment.protection)};
    if (segment.file_size != 0) {
        Region from_file = region;
        from_file.end = region.start = align_up(file_end, kPageSize);
        from_file.file_offset = align_down(start_in_file + segment.file_offset, kPageSize);
        from_file.backing = Backing::File;
        must(mappings::create(from_file));
        if (segment.memory_size > segment.file_size && (segment.protection & PROT_WRITE) != 0) {
            std::memset(reinterpret_cast<void*>(file_end), 0, from_file.end - file_end);
        }
    }
    region.end = align_up(address + segment.memory_size, kPageSize);
    if (region.end > region.start) must(mappings::create(region));
}

// Returns what was added to the file's addresses.
uint64_t map_image(const Image& image, uint64_t place) {
    const uint64_t bias = image.position_independent ? align_up(place, image.alignment) - start_of(image) : 0;
    mappings::receive_loan();
    for (const Segment& segment : std::span(image.segments.data(), image.segment_count)) {
        map_segment(segment, bias, image.start_in_file);
    }
    mappings::return_loan();
    return bias;
}

class Stack {
public:
    explicit Stack(uint64_t top) : pointer_(top) {}

    uint64_t push(const void* bytes, size_t size) {
        pointer_ -= size;
        std::memcpy(reinterpret_cast<void*>(pointer_), bytes, size);
        return pointer_;
    }
    uint64_t* allocate_words(size_t count) {
        pointer_ = align_down(pointer_ - count * sizeof(uint64_t), 16);
        return reinterpret_cast<uint64_t*>(pointer_);
    }

private:
    uint64_t pointer_;
};

// Writes pointers to the next `count` strings, and a null one.
void point_to_strings(uint64_t*& word, const char*& strings, size_t count) {
    for (; count > 0; --count) {
        *word++ = to_word(strings);
        while (*strings++ != 0) {
        }
    }
    *word++ = 0;
}

uint64_t build_stack(const StartMessage& start, uint64_t program_bias, uint64_t interpreter_bias) {
    // The real limit comes with the strings, which need room before that.
    const int protection = PROT_READ | PROT_WRITE | (start.program.wants_executable_stack ? PROT_EXEC : 0);
    process.limits.stack = start.strings_size + kPageSize;
    mappings::grow_stack(protection);
    const uint64_t strings_address = mappings::stack_top() - sizeof(uint64_t) - start.strings_size;
    StartFacts facts{};
    Call(syscalls::kStart, &facts, strings_address, start.strings_size).ask_quietly();
    process.limits = facts.limits;
    process.masks_addresses = facts.masks_addresses != 0;
    mappings::grow_stack(protection);
    threads::entry_of(threads::current).id = facts.thread_id;
    signals::ignore(facts.ignored_signals);

    Stack stack(strings_address);
    const uint64_t platform = stack.push("x86_64", sizeof "x86_64");
    const uint64_t random_bytes = stack.push(start.random_bytes.data(), start.random_bytes.size());
    constexpr size_t kAuxiliaryWords = 2 * 24;
    uint64_t* const bottom = stack.allocate_words(3 + facts.argument_count + facts.environment_count + kAuxiliaryWords);
    uint64_t* word = bottom;
    const char* strings = reinterpret_cast<const char*>(strings_address);
    *word++ = facts.argument_count;
    point_to_strings(word, strings, facts.argument_count);
    point_to_strings(word, strings, facts.environment_count);

    const auto add = [&](uint64_t type, uint64_t value) {
        *word++ = type;
        *word++ = value;
    };
    add(AT_MINSIGSTKSZ, kSignalFrameSize);
    add(AT_HWCAP, facts.processor_features);
    add(AT_PAGESZ, kPageSize);
    add(AT_CLKTCK, 100);
    add(AT_PHDR, program_bias + start.program.headers_address);
    add(AT_PHENT, sizeof(Elf64_Phdr));
    add(AT_PHNUM, start.program.header_count);
    add(AT_BASE, interpreter_bias);
    add(AT_FLAGS, 0);
    add(AT_ENTRY, program_bias + start.program.entry);
    add(AT_UID, facts.user);
    add(AT_EUID, facts.effective_user);
    add(AT_GID, facts.group);
    add(AT_EGID, facts.effective_group);
    add(AT_SECURE, facts.user != facts.effective_user || facts.group != facts.effective_group);
    add(AT_RANDOM, random_bytes);
    add(AT_HWCAP2, 0);  // Without FSGSBASE, so that the agent knows each thread's segment bases.
    add(AT_EXECFN, to_word(strings));
    add(AT_PLATFORM, platform);
    if (process.permutes_calls) {
        add(kAuxiliaryCallNumbers, to_word(process.call_numbers.data()));
        add(kAuxiliaryAgentEntry, to_word(call_entry));
    }
    return to_word(bottom);
}

}  // namespace

void load_program(const StartMessage& start) {
    const uint64_t program_bias = map_image(start.program, process.window.base + process.layout.program);
    process.image_start = program_bias + start_of(start.program);
    process.image_end = program_bias + end_of(start.program);

    Registers& registers = threads::current->registers;
    registers.instruction_pointer = program_bias + start.program.entry;
    uint64_t interpreter_bias = 0;
    if (const Image& interpreter = start.interpreter; interpreter.segment_count != 0) {
        const uint64_t size = end_of(interpreter) - start_of(interpreter) + interpreter.alignment - kPageSize;
        interpreter_bias = map_image(interpreter, mappings::choose_place(size));
        registers.instruction_pointer = interpreter_bias + interpreter.entry;
    }
    registers.stack_pointer = build_stack(start, program_bias, interpreter_bias);
}

}  // namespace mvee::agent
