-- The 50 heaviest functions of each event, across all hosts.
--
--   clickhouse-client --format PrettyCompact < top_functions.sql
--
-- A function that recurses counts once in its total.
SELECT
    event,
    name,
    self_samples,
    round(100 * self_weight / whole, 2) AS self_percent,
    round(100 * total_weight / whole, 2) AS total_percent,
    hosts
FROM
(
    SELECT
        event,
        name,
        sumIf(samples, name = leaf) AS self_samples,
        sumIf(weight, name = leaf) AS self_weight,
        sum(weight) AS total_weight,
        uniqExact(host) AS hosts
    FROM
    (
        SELECT event, host, samples, weight, stack[-1] AS leaf, arrayJoin(arrayDistinct(stack)) AS name
        FROM profiles
    )
    GROUP BY event, name
) AS functions
ALL INNER JOIN
(
    SELECT event, sum(weight) AS whole FROM profiles GROUP BY event
) AS events USING event
ORDER BY event, self_percent DESC, total_percent DESC, name
LIMIT 50 BY event
