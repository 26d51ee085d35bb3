/* Bytes and integers to and from the texts that encode them. */
#include "plugins/functions/encoded/bytes.h"

#include "base/text/base64.h"
#include "plugins/functions/pack.h"
#include "plugins/functions/text/slice.h"

static bool is_hex(Bytes format, bool *hex, Error *err) {
    *hex = ascii_is_word(format, "hex");
    return *hex || ascii_is_word(format, "base64") ||
           error_set(err, ERR_DATA, "unknown encoding \"%.*s\": use hex or base64", BYTES_SHOWN(format));
}

BY_ROW(encode) {
    bool hex;
    prefetch_later_text(call, row);
    TRY(is_hex(TEXT_ARG(1), &hex, err));
    if (hex) {
        char *at = give_room(call, out, row, 2 * TEXT_ARG(0).size, err);
        if (at) hex_write(TEXT_ARG(0), at);
        return at;
    }
    Buffer *text = call_buffer(call, err);
    TRY(text);
    base64_put(text, TEXT_ARG(0));
    return give_buffer(call, out, row, text, err);
}

static bool hex_decode(Bytes text, char *to, size_t *size) {
    *size = text.size / 2;
    for (size_t i = 0; i < *size; i++) {
        int byte = hex_pair_value(text.data + 2 * i);
        TRY(byte >= 0);
        to[i] = (char)byte;
    }
    return text.size % 2 == 0;
}

/* Both decoders write behind where they read, so text with spaces is decoded in place once it has lost them. */
BY_ROW(decode) {
    Bytes text = TEXT_ARG(0);
    bool hex;
    char *at = give_room(call, out, row, text.size, err);
    TRY(at && is_hex(TEXT_ARG(1), &hex, err));
    bool (*read)(Bytes, char *, size_t *) = hex ? hex_decode : base64_decode;
    if (read(text, at, &out->texts[row].size)) return true;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        at[size] = text.data[i];
        size += !ascii_is_space(text.data[i]);
    }
    return read((Bytes){at, size}, at, &out->texts[row].size) ||
           error_set(err, ERR_DATA, "\"%.*s\" is not %s", BYTES_SHOWN(text), hex ? "hexadecimal" : "base64");
}

static bool check_utf8_named(const Call *call, uint32_t row, Error *err) {
    return call->arg_count == 1 || ascii_is_word(TEXT_ARG(1), "utf8") || ascii_is_word(TEXT_ARG(1), "utf-8") ||
           error_set(err, ERR_DATA, "cannot convert text to or from \"%.*s\", only UTF8", BYTES_SHOWN(TEXT_ARG(1)));
}

BY_ROW(convert_to) { return check_utf8_named(call, row, err) && give_text(out, row, TEXT_ARG(0)); }

BY_ROW(convert_from) {
    size_t valid = utf8_valid_prefix(TEXT_ARG(0));
    if (valid < TEXT_ARG(0).size)
        return error_set(err, ERR_DATA, "the bytes are not UTF-8 from byte %zu on", valid + 1);
    return convert_to_row(call, row, out, err);
}

BY_ROW(integer_to_hex) {
    uint64_t bits = (uint64_t)INTEGER_ARG(0);
    size_t size = DIVIDE_UP(MAX(bit_width(bits), 1U), 4);
    char *at = give_room(call, out, row, size, err);
    for (; at && size; bits >>= 4) at[--size] = "0123456789abcdef"[bits & 15];
    return at;
}

BY_ROW(parse_long) {
    int64_t radix = call->arg_count > 1 ? INTEGER_ARG(1) : 10, value = 0;
    if (radix < 2 || radix > 36) return error_set(err, ERR_DATA, "a radix is from 2 to 36, not %lld", (long long)radix);
    Bytes text = TEXT_ARG(0);
    bool negative = text_starts_with(text, BYTES("-"));
    text = text_after(text, negative || text_starts_with(text, BYTES("+")));
    if (radix == 16 && text.size > 2 && ascii_is_word(text_head(text, 2), "0x")) text = text_after(text, 2);
    bool valid = text.size;
    for (size_t i = 0; valid && i < text.size; i++) {
        int digit = digit_value(text.data[i]);
        valid = digit < radix && !__builtin_mul_overflow(value, radix, &value) &&
                !__builtin_add_overflow(value, negative ? -digit : digit, &value);
    }
    return valid ? give_integer(out, row, value) : give_null(call, out, row, err);
}

static const Function functions[] = {
    {"encode", FN_CHECKED, encode, .args = {TYPE_BINARY, TYPE_VARCHAR}, TYPE_VARCHAR, .usage = "encode(bytes, format)",
     .doc = "Bytes as `hex` or `base64` text, on one line where PostgreSQL breaks base64 into lines.",
     .example = {"encode('né', 'hex')", "6ec3a9"}},
    {"decode", FN_CHECKED | FN_PARTIAL, decode, .args = {TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_BINARY,
     .usage = "decode(text, format)",
     .doc = "The bytes that `hex` or `base64` text encodes. Spaces and line breaks are ignored.",
     .example = {"length(decode('6ec3a9', 'hex'))", "3"}},
    {"to_base64", .expansion = "encode($1, 'base64')", .args = {TYPE_BINARY}, .aliases = {"tobase64"},
     .usage = "to_base64(bytes)", .doc = "Bytes as base64.", .example = {"to_base64('varve')", "dmFydmU="}},
    {"from_base64", .expansion = "decode($1, 'base64')", .args = {TYPE_VARCHAR}, .aliases = {"frombase64"},
     .usage = "from_base64(text)", .doc = "The bytes that base64 encodes.",
     .example = {"to_hex(from_base64('/w=='))", "ff"}},
    {"decode_base64_utf8", .expansion = "convert_from(decode($1, 'base64'))", .args = {TYPE_VARCHAR},
     .usage = "decode_base64_utf8(text)", .doc = "The text that base64 encodes.",
     .example = {"decode_base64_utf8('dmFydmU=')", "varve"}},
    {"to_hex", FN_CHECKED, integer_to_hex, .args = {TYPE_BIGINT}, TYPE_VARCHAR, .usage = "to_hex(x)",
     .doc = "Bytes, or an integer's 64 bits without leading zeros, as hexadecimal digits.",
     .example = {"to_hex(255)", "ff"}},
    {"to_hex", .expansion = "encode($1, 'hex')", .args = {TYPE_BINARY}},
    {"from_hex", .expansion = "decode($1, 'hex')", .args = {TYPE_VARCHAR}, .aliases = {"unhex"},
     .usage = "from_hex(text)", .doc = "The bytes that hexadecimal digits spell.",
     .example = {"from_utf8(from_hex('6869'))", "hi"}},
    {"convert_to", FN_CHECKED, convert_to, .args = {TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_BINARY, .optional = 1,
     .aliases = {"to_utf8", "toutf8"}, .usage = "convert_to(text[, 'UTF8'])", .doc = "The bytes of a text.",
     .example = {"length(convert_to('né', 'UTF8'))", "3"}},
    {"convert_from", FN_CHECKED | FN_PARTIAL, convert_from, .args = {TYPE_BINARY, TYPE_VARCHAR}, TYPE_VARCHAR,
     .optional = 1, .aliases = {"from_utf8", "fromutf8"}, .usage = "convert_from(bytes[, 'UTF8'])",
     .doc = "The text that bytes hold, which must be valid UTF-8.",
     .example = {"convert_from(decode('6ec3a9', 'hex'), 'UTF8')", "né"}},
    {"parse_long", FN_PURE | FN_STRICT, parse_long, .makes_nulls = true, .args = {TYPE_VARCHAR, TYPE_BIGINT},
     TYPE_BIGINT, .optional = 1, .usage = "parse_long(text[, radix])", .doc = "The BIGINT that a text spells, or NULL.",
     .example = {"parse_long('-ff', 16)", "-255"}},
};
DEFINE_PACK(encoding_pack, "Encodings", functions);
