-- The 50 functions of each event whose own share differs most between some hosts and the rest.
--
--   echo web7 > hosts.txt
--   clickhouse-client --format PrettyCompact --query "$(cat host_against_rest.sql)" \
--       --external --file hosts.txt --name chosen --structure 'host String'
--
-- The names come in as a table, so that none is ever part of the query's text.
SELECT
    event,
    name,
    round(100 * here / greatest(whole_here, 1), 2) AS host_percent,
    round(100 * rest / greatest(whole_rest, 1), 2) AS rest_percent,
    round(host_percent - rest_percent, 2) AS difference
FROM
(
    SELECT
        event,
        stack[-1] AS name,
        sumIf(weight, host IN chosen) AS here,
        sumIf(weight, host NOT IN chosen) AS rest
    FROM profiles
    GROUP BY event, name
) AS functions
ALL INNER JOIN
(
    SELECT
        event,
        sumIf(weight, host IN chosen) AS whole_here,
        sumIf(weight, host NOT IN chosen) AS whole_rest
    FROM profiles
    GROUP BY event
) AS events USING event
WHERE whole_here > 0
ORDER BY event, abs(difference) DESC, name
LIMIT 50 BY event
