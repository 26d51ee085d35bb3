-- Each line is a kind and a query. Answers are a few rows, so that neither system is timed on how it sends them.
sort: SELECT event_id FROM events ORDER BY event_id OFFSET {all_but_five}
sort: SELECT ts, event_id, user_id, price FROM events ORDER BY user_id, ts DESC, event_id OFFSET {all_but_five}
sort: SELECT event_id, latency_ms, bytes FROM events ORDER BY bytes * 1e0 / latency_ms DESC, event_id OFFSET {all_but_five}
sort: SELECT country, city, device, event_id FROM events ORDER BY country, city, device, event_id OFFSET {all_but_five}
sort: SELECT url, title, event_id FROM events ORDER BY url, event_id OFFSET {all_but_five}
window: SELECT sum(n * (event_id % 100)) FROM (SELECT event_id, row_number() OVER (PARTITION BY user_id ORDER BY ts, event_id) AS n FROM events)
window: SELECT sum(place * (event_id % 100)) FROM (SELECT event_id, rank() OVER (PARTITION BY country ORDER BY latency_ms DESC) AS place FROM events)
window: SELECT sum(total % 1000) FROM (SELECT sum(bytes) OVER (ORDER BY ts) AS total FROM events)
window: SELECT sum(worst), sum(usual) FROM (SELECT max(latency_ms) OVER w AS worst, avg(latency_ms) OVER w AS usual FROM events WINDOW w AS (PARTITION BY tenant ORDER BY ts, event_id ROWS 99 PRECEDING))
window: SELECT before, count(*) FROM (SELECT action, lag(action) OVER (PARTITION BY user_id ORDER BY ts, event_id) AS before FROM events) WHERE action = 'buy' GROUP BY 1 ORDER BY 1 NULLS LAST
percentile: SELECT median(bytes), percentile_cont(0.99) WITHIN GROUP (ORDER BY latency_ms) FROM events
percentile: SELECT device, percentile_disc(0.95) WITHIN GROUP (ORDER BY bytes) FROM events GROUP BY 1 ORDER BY 1
percentile: SELECT count(*), sum(usual) FROM (SELECT median(latency_ms) AS usual FROM events GROUP BY user_id)
