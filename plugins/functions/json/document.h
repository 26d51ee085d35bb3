/* plugins/functions/json/document.h: the first argument of a JSON function, which is a JSON value or its text. */
#pragma once
#include "plugins/functions/json/path.h"
#include "plugins/functions/pack.h"

typedef struct {
    struct JsonScanner *scanner;
    Buffer padded, result;
    JsonPath path;  /* Empty unless the function fills it. */
    bool only_keys; /* If the path leads to an object, its values may be left out, as nulls. */
} DocumentReader;

MUST_USE DocumentReader *document_reader(Call *call, Error *err);
/* Finds what the reader's path leads to in a row: with a wildcard, an array of it all; empty when there is nothing.
 * The text lasts for the batch. Text that is not JSON is ERR_DATA. */
MUST_USE bool document_find(DocumentReader *reader, Call *call, uint32_t row, Bytes *json, Error *err);
/* Leaves VARCHAR, to be parsed, and makes any other first argument JSON. */
MUST_USE bool resolve_document(Signature *signature, Error *err);
