#include "rules.h"

enum { RULE_PASSES = 1, RULE_ESTABLISHED = 2 };
enum { MAX_RULES = 4096, VALUE_SIZE = 16 };

struct range {
    field_value first;
    field_value last;
};

struct rule {
    uint8_t flags;
    // The ranges of field f are those from bounds[f] up to bounds[f + 1].
    uint32_t bounds[FIELD_COUNT + 1];
};

struct ruleset {
    struct buffer compiled;
    struct buffer rules;
    struct buffer ranges;
};

static struct ruleset current;

static bool take_ranges(struct span* from, struct buffer* ranges) {
    struct span list;
    if (!take_counted(from, &list)) return false;
    struct range previous = {};
    for (bool first = true; list.size > 0; first = false) {
        struct span bytes;
        if (!take_span(&list, 2 * VALUE_SIZE, &bytes)) return false;
        const struct range range = {big_endian(bytes.data, VALUE_SIZE),
                                    big_endian(bytes.data + VALUE_SIZE, VALUE_SIZE)};
        if (range.first > range.last || (!first && range.first <= previous.last)) return false;
        append(ranges, &range, sizeof range);
        previous = range;
    }
    return true;
}

static bool parse(struct span compiled, struct ruleset* set) {
    append(&set->compiled, compiled.data, compiled.size);
    struct rule rule = {};
    for (int count = 0; take_value(&compiled, &rule.flags, 1); count++) {
        if (count == MAX_RULES || rule.flags & ~(RULE_PASSES | RULE_ESTABLISHED)) return false;
        rule.bounds[0] = rule.bounds[FIELD_COUNT];
        for (int field = 0; field < FIELD_COUNT; field++) {
            if (!take_ranges(&compiled, &set->ranges)) return false;
            rule.bounds[field + 1] = set->ranges.size / sizeof(struct range);
        }
        append(&set->rules, &rule, sizeof rule);
    }
    return true;
}

bool rules_replace(struct span compiled) {
    struct ruleset parsed = {};
    const bool valid = parse(compiled, &parsed);
    const struct ruleset unused = valid ? current : parsed;
    if (valid) current = parsed;
    free(unused.compiled.data);
    free(unused.rules.data);
    free(unused.ranges.data);
    return valid;
}

struct span rules_compiled(void) { return (struct span){current.compiled.data, current.compiled.size}; }

uint32_t rules_count(void) { return current.rules.size / sizeof(struct rule); }

static bool contains(uint32_t start, uint32_t end, field_value value) {
    const struct range* ranges = (const struct range*)current.ranges.data;
    while (start < end) {
        const uint32_t middle = start + (end - start) / 2;
        if (value < ranges[middle].first) {
            end = middle;
        } else if (value > ranges[middle].last) {
            start = middle + 1;
        } else {
            return true;
        }
    }
    return false;
}

static bool matches(const struct rule* rule, const struct packet* packet) {
    for (int field = 0; field < FIELD_COUNT; field++) {
        const uint32_t start = rule->bounds[field];
        const uint32_t end = rule->bounds[field + 1];
        if (start < end && !contains(start, end, packet->fields[field])) return false;
    }
    return true;
}

bool rules_pass(const struct packet* packet, bool established) {
    const struct rule* rules = (const struct rule*)current.rules.data;
    for (uint32_t index = 0, count = rules_count(); index < count; index++) {
        const struct rule* rule = &rules[index];
        if ((established || !(rule->flags & RULE_ESTABLISHED)) && matches(rule, packet)) {
            return rule->flags & RULE_PASSES;
        }
    }
    return false;
}
