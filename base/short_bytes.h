/* base/short_bytes.h: for loops over texts that are mostly short, where a call of memcpy or memcmp costs more than the
 * work that it does. */
#pragma once
#include "base/base.h"

/* For a size from `width` to four times that: pieces that overlap need no branch on the size. */
INLINE size_t piece_start(size_t size, size_t width, size_t piece) { return MIN(piece * width, size - width); }

INLINE void copy_in_pieces(char *to, Bytes from, size_t width) {
    for (size_t piece = 0; piece < 4; piece++) {
        size_t at = piece_start(from.size, width, piece);
        memcpy(to + at, from.data + at, width);
    }
}

/* Of any size. Returns the end of the copy. */
INLINE char *copy_short(char *to, Bytes from) {
    if (from.size > 32)
        memcpy(to, from.data, from.size);
    else if (from.size > 8)
        copy_in_pieces(to, from, 8);
    else if (from.size > 1)
        copy_in_pieces(to, from, 2);
    else if (from.size)
        *to = *from.data;
    return to + from.size;
}

/* For up to 8 bytes: a word that no other text of the same size has. */
INLINE uint64_t word_of_short(Bytes text) {
    if (text.size < 2) return text.size ? (uint8_t)*text.data : 0;
    uint64_t word = 0;
    for (size_t piece = 0; piece < 4; piece++) {
        uint16_t pair;
        memcpy(&pair, text.data + piece_start(text.size, sizeof pair, piece), sizeof pair);
        word = word << 16 | pair;
    }
    return word;
}

/* As bytes_compare, and faster for those that differ early. */
INLINE int compare_short(Bytes a, Bytes b) {
    for (size_t at = 0; at < 16 && at + 8 <= MIN(a.size, b.size); at += 8) {
        uint64_t left = __builtin_bswap64(load64(a.data + at)), right = __builtin_bswap64(load64(b.data + at));
        if (left != right) return left < right ? -1 : 1;
    }
    return bytes_compare(a, b);
}
