#include "monitor/x86_64/supervisor/site_scan.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "monitor/x86_64/supervisor/code_file.h"
#include "monitor/x86_64/supervisor/decoder.h"

namespace mvee::supervisor {
namespace {

constexpr size_t kContext = 64;

constexpr size_t kSeedSearchRange = 1024;
// The multiplier with which glibc stirs the names of temporary files.
constexpr uint64_t kTemporaryNameMultiplier = 0x27bb'2ee6'87b0'b0fd;

// Offsets at which a site's opcode, or the multiplier, may begin.
std::vector<size_t> find_candidates(Bytes file, CodeFile::Range range) {
    std::vector<size_t> candidates;
    const auto equals = [](__m128i bytes, uint8_t value) {
        return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(static_cast<char>(value)));
    };
    for (size_t offset = range.start; offset < range.end && offset + sizeof(__m128i) + 2 <= file.size();
         offset += sizeof(__m128i)) {
        const __m128i first = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&file[offset]));
        const __m128i second = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&file[offset + 1]));
        const __m128i opcodes =
            equals(second, 0x31) | equals(second, 0xa2) | equals(second, 0xc7) | equals(second, 0x01);
        const __m128i matches = (equals(first, 0x0f) & opcodes) | (equals(first, 0xfd) & equals(second, 0xb0));
        for (unsigned bits = _mm_movemask_epi8(matches); bits != 0; bits &= bits - 1) {
            if (offset + std::countr_zero(bits) < range.end) candidates.push_back(offset + std::countr_zero(bits));
        }
    }
    return candidates;
}

bool is_everyday(const Instruction& instruction) {
    constexpr std::array kEveryday{
        X86_INS_MOV,  X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_MOVUPS, X86_INS_MOVAPS,
        X86_INS_LEA,  X86_INS_XOR,    X86_INS_XORPS, X86_INS_OR,    X86_INS_AND,    X86_INS_ADD,    X86_INS_SUB,
        X86_INS_CMP,  X86_INS_TEST,   X86_INS_SHL,   X86_INS_SHR,   X86_INS_PUSH,   X86_INS_POP,    X86_INS_CALL,
        X86_INS_RET,  X86_INS_JMP,    X86_INS_JE,    X86_INS_JNE,   X86_INS_JB,     X86_INS_JBE,    X86_INS_JA,
        X86_INS_JAE,  X86_INS_NOP,    X86_INS_INT3,  X86_INS_XCHG,  X86_INS_LFENCE, X86_INS_MFENCE, X86_INS_ENDBR64,
        X86_INS_SETB, X86_INS_CPUID,  X86_INS_RDTSC, X86_INS_RDTSCP};
    return std::ranges::find(kEveryday, instruction.id) != kEveryday.end();
}

// A trap in the wrong place would corrupt an instruction or a table, so doubt counts against a site.
bool is_instruction(CodeFile& file, size_t offset) {
    const Bytes bytes = file.bytes();
    // Most candidates are part of another instruction, which shows without the unwinding tables.
    if (!may_be_boundary(bytes, offset, kContext)) return false;
    if (const auto boundary = file.boundary_before(offset)) return leads_to(bytes, *boundary, offset).value_or(false);
    const std::vector<Instruction> before = decode_backwards(bytes, offset, kContext);
    return before.size() >= 6 && std::ranges::count_if(before, is_everyday) * 10 >= ssize(before) * 9;
}

std::string_view text_of(const CodeFile& file) {
    return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

// For a shift of four bytes, which begins with a REX prefix.
uint8_t shifted_register(Bytes bytes, size_t offset, const Instruction& shift) {
    return (shift.detail.modrm & 7) | (static_cast<uint8_t>(bytes[offset]) & 1) << 3;
}

// rdrand, rdseed and rdpid share an opcode, and may have prefixes.
std::optional<Site> match_register_site(CodeFile& file, size_t opcode) {
    const Bytes bytes = file.bytes();
    const auto form = static_cast<uint8_t>(bytes[opcode + 2]);
    if (form < 0xf0) return std::nullopt;
    for (size_t start = opcode - std::min<size_t>(opcode, 2); start <= opcode; ++start) {
        const Bytes prefixes = bytes.subspan(start, opcode - start);
        Site site{start, SiteKind::Random, static_cast<uint8_t>(prefixes.size() + 3), static_cast<uint8_t>(form & 7),
                  4};
        const auto accept = [&](std::byte byte) {
            const auto prefix = static_cast<uint8_t>(byte);
            const bool is_rex = (prefix & 0xf0) == 0x40;
            if (prefix == 0x66) site.target_size = 2;
            if (prefix == 0xf3) site.kind = SiteKind::ReadCore;
            if (is_rex && (prefix & 8) != 0) site.target_size = 8;
            if (is_rex && (prefix & 1) != 0) site.target_register += 8;
            return is_rex || prefix == 0x66 || prefix == 0xf3;
        };
        if (std::ranges::all_of(prefixes, accept) && is_instruction(file, start)) return site;
    }
    return std::nullopt;
}

// Looks around a landmark for `lea variable(%rsp), %r` and then `shr $bits, %r`.
void find_address_seed(CodeFile& file, size_t landmark, size_t range, uint8_t bits, std::vector<Site>& sites) {
    const Bytes bytes = file.bytes();
    for (size_t offset = landmark - std::min(landmark, range); offset < landmark + range; ++offset) {
        if (offset + 4 > bytes.size() || bytes[offset + 1] != std::byte{0xc1} || bytes[offset + 3] != std::byte{bits})
            continue;
        const auto shift = decode(bytes, offset);
        if (!shift || shift->id != X86_INS_SHR || shift->detail.operands[0].type != X86_OP_REG) continue;
        for (const Instruction& earlier : decode_backwards(bytes, offset, 2 * kContext)) {
            const cs_x86_op& target = earlier.detail.operands[0];
            if (earlier.detail.op_count == 0 || target.type != X86_OP_REG ||
                target.reg != shift->detail.operands[0].reg)
                continue;
            const x86_reg base = earlier.detail.operands[1].mem.base;
            if (earlier.id == X86_INS_LEA && (base == X86_REG_RSP || base == X86_REG_RBP)) {
                const uint8_t number = shifted_register(bytes, offset, *shift);
                sites.push_back({offset, SiteKind::AddressSeed, static_cast<uint8_t>(shift->size), number, 8});
            }
            break;
        }
    }
}

void examine_candidate(CodeFile& file, size_t offset, std::vector<Site>& sites) {
    const Bytes bytes = file.bytes();
    const auto add = [&](SiteKind kind, uint8_t length) {
        if (is_instruction(file, offset)) sites.push_back({offset, kind, length, 0, 0});
    };
    switch (static_cast<uint8_t>(bytes[offset + 1])) {
        case 0x31: add(SiteKind::ReadCounter, 2); break;
        case 0xa2: add(SiteKind::Identify, 2); break;
        case 0x01:
            if (bytes[offset + 2] == std::byte{0xf9}) add(SiteKind::ReadCounterAndCore, 3);
            break;
        case 0xc7:
            if (const auto site = match_register_site(file, offset)) sites.push_back(*site);
            break;
        default:
            if (offset + 8 <= bytes.size() && std::memcmp(&bytes[offset], &kTemporaryNameMultiplier, 8) == 0) {
                find_address_seed(file, offset, kSeedSearchRange, 4, sites);
            }
    }
}

// Ruby mixes the upper half of a stack address into its seeds, just after it has counted the seed atomically.
void find_ruby_seeds(CodeFile& file, std::vector<Site>& sites) {
    constexpr std::string_view kAtomicAdd = "\xf0\x0f\xc1";
    if (!file.find_exported_function("rb_genrand_real")) return;
    const std::string_view text = text_of(file);
    for (const auto [start, end] : file.code()) {
        for (size_t offset = text.find(kAtomicAdd, start); offset < end; offset = text.find(kAtomicAdd, offset + 1)) {
            find_address_seed(file, offset, kContext, 32, sites);
        }
    }
}

// GNU's libiberty hashes all bits of an address, and gcc allocates in the order of such hashes.
void find_address_hashes(CodeFile& file, std::vector<Site>& sites) {
    constexpr std::string_view kBranchTarget = "\xf3\x0f\x1e\xfa", kPointerSeed = "\x34\x52\x13\x42";
    const auto entry = file.find_exported_function("iterative_hash");
    const std::string_view text = text_of(file);
    if (!entry || *entry > text.size() || !text.substr(*entry).starts_with(kBranchTarget)) return;
    sites.push_back({*entry, SiteKind::HashFunction, kBranchTarget.size(), 0, 0});

    // If the other function has been inlined somewhere, its copies must go on agreeing.
    const size_t seed = text.find(kPointerSeed);
    if (seed == std::string_view::npos || text.rfind(kPointerSeed) - seed > 2 * kContext) return;
    const size_t offset = seed + kPointerSeed.size();
    const auto shift = decode(file.bytes(), offset);
    if (shift && shift->id == X86_INS_SAR && shift->size == 4 && text[offset + 3] == 32 &&
        is_instruction(file, offset)) {
        sites.push_back({offset, SiteKind::UpperHalf, 4, shifted_register(file.bytes(), offset, *shift), 8});
    }
}

// jemalloc draws the offsets of large blocks, and the times of purging, from generators that it seeds with addresses.
// Any constant serves as well. Other generators share the multiplier, so only jemalloc's own library is changed.
void find_jemalloc_multipliers(CodeFile& file, std::vector<Site>& sites) {
    constexpr std::string_view kMultiplier = "\x2d\x7f\x95\x4c\x2d\xf4\x51\x58";
    constexpr size_t kOpcodeLength = 2;
    const std::string_view text = text_of(file);
    if (!file.find_exported_function("mallocx") || !text.contains("libjemalloc.so")) return;
    for (const auto [start, end] : file.code()) {
        for (size_t offset = text.find(kMultiplier, start + kOpcodeLength); offset < end;
             offset = text.find(kMultiplier, offset + 1)) {
            const auto load = decode(file.bytes(), offset - kOpcodeLength);
            if (load && load->id == X86_INS_MOVABS)
                sites.push_back({offset, SiteKind::Multiplier, kMultiplier.size(), 0, 0});
        }
    }
}

// OpenSSL mixes addresses into its generator, so its callers get the kernel's numbers instead.
void find_generators(const CodeFile& file, std::vector<Site>& sites) {
    if (!file.find_exported_function("RAND_bytes")) return;
    for (const auto& [name, kind] : {std::pair{"RAND_bytes", SiteKind::RandomFunction},
                                     {"RAND_priv_bytes", SiteKind::RandomFunction},
                                     {"RAND_bytes_ex", SiteKind::RandomFunctionWithContext},
                                     {"RAND_priv_bytes_ex", SiteKind::RandomFunctionWithContext}}) {
        if (const auto offset = file.find_exported_function(name)) sites.push_back({*offset, kind, 1, 0, 0});
    }
}

}  // namespace

std::vector<Site> find_sites(Bytes bytes) {
    CodeFile file(bytes);
    std::vector<Site> sites;
    for (const CodeFile::Range range : file.code()) {
        for (const size_t offset : find_candidates(bytes, range)) examine_candidate(file, offset, sites);
    }
    if (file.code().empty()) return sites;
    find_generators(file, sites);
    find_jemalloc_multipliers(file, sites);
    find_ruby_seeds(file, sites);
    find_address_hashes(file, sites);
    std::ranges::sort(sites, {}, &Site::file_offset);
    const auto duplicates = std::ranges::unique(sites, {}, &Site::file_offset);
    sites.erase(duplicates.begin(), duplicates.end());
    return sites;
}

}  // namespace mvee::supervisor
