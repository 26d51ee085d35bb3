-- Each line is a kind and a query that must hold nearly every row.
grouping: SELECT count(*), sum(n * total) FROM (SELECT count(*) AS n, sum(bytes) AS total FROM events GROUP BY event_id, user_id)
join: SELECT count(*), sum(a.latency_ms * b.bytes), sum(a.ip % 1000 * b.tenant), max(a.ts), min(b.ts) FROM events a JOIN events b ON a.event_id = b.event_id
sort: SELECT ts, event_id, user_id, bytes, city FROM events ORDER BY user_id, ts, event_id OFFSET {all_but_five}
window: SELECT sum(n * (event_id % 100)), sum(total) FROM (SELECT event_id, row_number() OVER w AS n, sum(bytes) OVER w AS total FROM events WINDOW w AS (PARTITION BY user_id ORDER BY ts, event_id))
