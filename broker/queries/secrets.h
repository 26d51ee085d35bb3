/* broker/queries/secrets.h: keeping secrets out of what is remembered of a statement. SQL does not mark them, so any
 * statement that looks as if it might hold one has all of its text values hidden. */
#pragma once
#include "base/memory.h"

/* Whether it has a word such as "password", or a URL with a user or a query. */
bool sql_may_hold_secret(Bytes sql);
/* Appends the statement without its strings and comments. It need not be whole or valid. */
void sql_put_hidden(Buffer *out, Bytes sql);
/* Appends a message or a line of a plan, up to where it begins to quote a value. */
void text_put_hidden(Buffer *out, Bytes text);
