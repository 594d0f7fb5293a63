-- The table for the rows of `pmcprof export --to jsonl`.
--
--   clickhouse-client < table.sql
--   pmcprof export logs/*.pmc --to jsonl |
--       clickhouse-client --query 'INSERT INTO profiles FORMAT JSONEachRow'
--
-- The engine adds up rows with one key only when it merges parts, so queries sum too.
CREATE TABLE IF NOT EXISTS profiles
(
    host String,
    event String,
    time DateTime,
    samples UInt64,
    weight UInt64,
    unit String,
    thread String,
    stack Array(String)
)
ENGINE = SummingMergeTree((samples, weight))
PARTITION BY toYYYYMM(time)
ORDER BY (event, host, time, thread, stack)
