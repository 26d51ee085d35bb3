/* server/http/sql_routes.h: running, cancelling and profiling statements. Each function is a Handler. */
#pragma once
#include "server/http/exchange.h"

MUST_USE bool handle_sql(Exchange *exchange, Error *err);
MUST_USE bool handle_cancel(Exchange *exchange, Error *err);
MUST_USE bool handle_profile(Exchange *exchange, Error *err);
