#include "monitor/x86_64/supervisor/instruction_length.h"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace mvee::supervisor {
namespace {

constexpr size_t kLongest = 15;

// What follows each opcode:
//   .  nothing         m  ModRM            b  a byte        B  ModRM and a byte     w  two bytes   e  three bytes
//   z  a word or dword Z  ModRM and that   v  up to a qword d  a dword              a  an address
//   t  ModRM, and a byte for `test`        T  the same with z
//   p  it is a prefix  r  it is REX        x  it leads to another table             !  it is invalid
constexpr std::string_view kOneByteOpcodes =
    "mmmmbz!!mmmmbz!x"
    "mmmmbz!!mmmmbz!!"
    "mmmmbzp!mmmmbzp!"
    "mmmmbzp!mmmmbzp!"
    "rrrrrrrrrrrrrrrr"
    "................"
    "!!xmppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZ!Bmmmmmmmmmmmm"
    "..........!....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..b!."
    "mmmm!!!.mmmmmmmm"
    "bbbbbbbbdd!b...."
    "p.pp..tT......mm";
constexpr std::string_view kTwoByteOpcodes =
    "mmmm!.....!.!m.B"
    "mmmmmmmmmmmmmmmm"
    "mmmm!!!!mmmmmmmm"
    "......!.x!x!!!!!"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "dddddddddddddddd"
    "mmmmmmmmmmmmmmmm"
    "...mBmmm...mBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";

// `next` is at the first byte of a longer opcode, and is left after its last.
char read_long_opcode(const uint8_t*& next) {
    const uint8_t escape = *next++;
    int table = 1;
    if (escape == 0x0f && kTwoByteOpcodes[*next] == 'x') {
        table = *next++ == 0x38 ? 2 : 3;
    } else if (escape != 0x0f) {
        if (escape != 0xc5) table = *next & (escape == 0xc4 ? 0x1f : 0x07);
        next += escape == 0xc5 ? 1 : escape == 0xc4 ? 2 : 3;
    }
    const uint8_t opcode = *next++;
    if (table == 1) return kTwoByteOpcodes[opcode];
    return table == 3 ? 'B' : table == 2 || table == 5 || table == 6 ? 'm' : '!';
}

size_t length_of_modrm(const uint8_t* modrm) {
    const int mode = *modrm >> 6;
    if (mode == 3) return 1;
    const bool has_index = (*modrm & 7) == 4;
    const bool has_no_base = mode == 0 && (modrm[has_index ? 1 : 0] & 7) == 5;
    return 1 + (has_index ? 1 : 0) + (mode == 2 || has_no_base ? 4 : mode);
}

}  // namespace

size_t instruction_length(Bytes code, size_t offset) {
    if (offset >= code.size()) return 0;
    const size_t available = std::min(code.size() - offset, kLongest);
    std::array<uint8_t, 2 * kLongest> bytes{};
    std::memcpy(bytes.data(), &code[offset], available);

    const uint8_t* next = bytes.data();
    bool is_narrow = false, is_wide = false, has_short_address = false;
    for (; kOneByteOpcodes[*next] == 'p' || kOneByteOpcodes[*next] == 'r'; ++next) {
        is_narrow = is_narrow || *next == 0x66;
        has_short_address = has_short_address || *next == 0x67;
        is_wide = (*next & 0xf8) == 0x48;
    }
    const char form = kOneByteOpcodes[*next] == 'x' ? read_long_opcode(next) : kOneByteOpcodes[*next++];
    const size_t word = is_narrow && !is_wide ? 2 : 4;
    const bool is_test = (*next & 0x30) == 0;

    size_t length = next - bytes.data();
    switch (form) {
        case '.': break;
        case 'm': length += length_of_modrm(next); break;
        case 'b': length += 1; break;
        case 'B': length += length_of_modrm(next) + 1; break;
        case 'w': length += 2; break;
        case 'e': length += 3; break;
        case 'z': length += word; break;
        case 'Z': length += length_of_modrm(next) + word; break;
        case 'v': length += is_wide ? 8 : word; break;
        case 'd': length += 4; break;
        case 'a': length += has_short_address ? 4 : 8; break;
        case 't': length += length_of_modrm(next) + (is_test ? 1 : 0); break;
        case 'T': length += length_of_modrm(next) + (is_test ? word : 0); break;
        default: return 0;
    }
    return length <= available ? length : 0;
}

}  // namespace mvee::supervisor
